import copy

import numpy as np
import pytest
from turntables import clip, flat, subspace_sets, trained

import foveal
from foveal import Recognizer
from foveal.numerics.calibration import calibration_error


def unknown_share(recognizer, sets):
    return np.mean([match.label is None for _, match in recognizer.identify_each(sets)])


@pytest.fixture(scope="module")
def uneven():
    """Twenty classes whose sets differ in noise, as real takes do; the first four sets of ten train."""
    sets = subspace_sets(20, n_sets=34, n_views=30, noise=0)
    rng = np.random.default_rng(1)
    sets += rng.uniform(0.3, 1.5, (20, 34, 1, 1)) * rng.normal(size=sets.shape)
    return sets, Recognizer("precomputed").fit(*flat(sets[:10, :4]))


@pytest.mark.parametrize("length", [1, 3, 10, 30])
def test_queries_of_any_length_lose_few_and_strangers_are_stopped(uneven, length):
    sets, recognizer = uneven
    assert unknown_share(recognizer, flat(sets[:10, 4:, :length])[0]) < 0.15
    assert unknown_share(recognizer, flat(sets[10:, 4:, :length])[0]) > (0.75 if length == 1 else 0.9)


@pytest.mark.parametrize("rate", [0, 0.2, 0.5])
def test_the_rate_can_be_set_after_training(uneven, rate):
    sets, recognizer = uneven
    recognizer.set_params(false_reject_rate=rate)
    lost = unknown_share(recognizer, flat(sets[:10, 4:, :4])[0])
    recognizer.set_params(false_reject_rate=0.05)
    assert lost == pytest.approx(rate, abs=rate / 3)


def test_confidence_is_the_chance_of_being_right():
    sets = subspace_sets(8, n_sets=66, n_features=30, noise=4)
    recognizer = Recognizer("precomputed").fit(*flat(sets[:, :6]))
    queries, truth = flat(sets[:, 6:, :4])
    matches = [match for _, match in recognizer.identify_each(queries)]
    right = np.array([match.ranking[0][0] for match in matches]) == truth
    assert 0.3 < right.mean() < 0.9
    assert calibration_error(np.array([match.confidence for match in matches]), right) < 0.12


def test_a_model_of_one_class_knows_it_from_others():
    recognizer = Recognizer().fit([clip("gear", 0, take) for take in range(3)], ["gear"] * 3)
    own = recognizer.identify(clip("gear", 9, 5))
    others = [recognizer.identify(clip(name, 0, 5)) for name in ("nut", "mug", "bottle")]
    assert [match.label for match in [own, *others]] == ["gear", None, None, None]
    assert own.confidence > max(match.confidence for match in others)


def test_one_set_of_one_class_is_enough():
    sets = subspace_sets(2, n_sets=20, n_views=40, noise=0.5)
    recognizer = Recognizer("precomputed").fit(sets[0, :1], ["only"])
    assert unknown_share(recognizer, sets[0, 1:]) < 0.1
    assert unknown_share(recognizer, sets[1]) == 1


def test_repeated_turns_do_not_make_the_model_refuse_a_new_clip():
    names = ["bolt", "gear", "mug"]
    recognizer = Recognizer().fit([np.tile(clip(name, "white"), (4, 1, 1, 1)) for name in names], names)
    assert [recognizer.identify(clip(name, 9, 5)).label for name in [*names, "bottle"]] == [*names, None]


def test_a_class_with_few_views_is_not_judged_by_the_others():
    names = ["bolt", "gear", "mug"]
    recognizer = Recognizer().fit(
        [clip(name, "white", take) for name in names for take in (0, 1)], np.repeat(names, 2)
    )
    assert (
        recognizer.enroll(clip("nut", "white")[::6], "nut").identify(clip("nut", "white", 5)).label == "nut"
    )


@pytest.mark.parametrize(("n_classes", "n_views"), [(1, 2), (2, 16)])
def test_noise_is_unknown_to_the_smallest_models(n_classes, n_views, rng):
    names = ["bolt", "mug"][:n_classes]
    recognizer = Recognizer().fit([clip(name, "white")[:n_views] for name in names], names)
    match = recognizer.identify(rng.integers(0, 256, (5, 64, 64, 3), np.uint8))
    assert (match.label, match.confidence < 0.5) == (None, True)
    assert recognizer.identify(clip("bolt", "white")[0]).label == "bolt"


def test_repeating_a_view_changes_nothing():
    frames = clip("bottle", "white", 5)
    for views in ([frames[0]], list(frames[:3])):
        once, often = trained().identify(views), trained().identify(views + [views[-1]] * 20)
        assert (often.label, often.confidence) == (once.label, pytest.approx(once.confidence, abs=1e-4))


def test_blank_and_black_pictures_are_unknown():
    blanks = [np.full((64, 64, 3), level, np.uint8) for level in (0, 3, 128, 255)]
    assert [trained().identify(blank).label for blank in blanks] == [None] * 4


def test_the_users_strangers_are_refused(tmp_path):
    sets = subspace_sets(4, n_sets=12)
    sets[3] = 0.8 * sets[3] + sets[0, ::-1, ::-1]  # It passes for class 0.
    plain = Recognizer("precomputed").fit(*flat(sets[:3, :3]))
    told = Recognizer("precomputed").fit(*flat(sets[:3, :3]), strangers=sets[3, :3])
    copy.copy(plain).enroll(strangers=sets[3, :3]).save(tmp_path / "m")
    assert unknown_share(plain.set_params(false_reject_rate=0.001), sets[3, 3:]) < 0.5
    for recognizer in (told, foveal.load(tmp_path / "m")):
        assert unknown_share(recognizer.set_params(false_reject_rate=0.001), sets[3, 3:]) == 1
        assert unknown_share(recognizer, flat(sets[:3, 3:])[0]) < 0.1
        assert recognizer.similarity(sets[0]).shape == (12, 3)


def test_one_picture_is_one_stranger():
    assert (
        "and 1 views of strangers"
        in copy.copy(trained("gabor")).enroll(strangers=clip("nut", 9)[0]).describe()["learned from"]
    )
