import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from turntables import TAUGHT, clip, flat, subspace_sets, trained

import foveal
from foveal import FovealError, Recognizer
from foveal.demo.streets import write_data
from foveal.subspace import MutualSubspaceClassifier


def test_enrolling_one_by_one_is_as_accurate_as_training_together():
    sets = subspace_sets(7, n_sets=42, noise=3)
    recognizer = Recognizer("precomputed")
    for label in (3, 0, 4, 6, 1, 5, 2):
        recognizer.enroll(sets[label, 0], label, sets[label, 1])
    together, queries = Recognizer("precomputed").fit(*flat(sets[:, :2])), flat(sets[:, 2:, :2])
    assert 0.4 < together.score(*queries) - 0.03 <= recognizer.score(*queries) < 1


@pytest.mark.parametrize("features", ["network", "gabor"])
def test_a_class_of_another_kind_leaves_the_other_verdicts_as_they_were(features, tmp_path):
    write_data(tmp_path)
    queries, model = [clip(name, 9, 5) for name in [*TAUGHT, "nut"]], trained(features)
    grown = copy.copy(model).enroll(tmp_path / "vehicles" / "taxi", "taxi")
    before, after = ([match.label for _, match in one.identify_each(queries)] for one in (model, grown))
    assert before == after == [*TAUGHT, None]
    assert grown.similarity(queries)[:, :4] == pytest.approx(model.similarity(queries), abs=1e-5)
    assert grown.identify(tmp_path / "vehicles" / "taxi").label == "taxi"


def test_a_full_class_adds_under_a_megabyte(tmp_path):
    trained().save(tmp_path / "before")
    first, *more = (clip("nut", i, i, 32) for i in range(4, 10))
    recognizer = copy.copy(trained()).enroll(first, "nut", *more)
    recognizer.save(tmp_path / "after")
    assert recognizer.gallery_.samples[-1].n_vectors == recognizer.max_views
    assert (tmp_path / "after").stat().st_size - (tmp_path / "before").stat().st_size < 1e6


def test_a_large_model_takes_a_class_without_learning_afresh():
    sets = subspace_sets(31, n_sets=6)
    old = [label for label in range(30) if label != 7]
    recognizer = Recognizer("precomputed").fit(flat(sets[old, :2])[0], np.repeat(old, 2))
    whitening = recognizer.gallery_.classifier.whitening
    recognizer.enroll(sets[7, 0], 7, sets[7, 1]).enroll(sets[12, 2], 12)
    assert recognizer.gallery_.classifier.whitening is whitening
    queries, truth = flat(sets[:, 3:])
    assert [match.label for _, match in recognizer.identify_each(queries)] == [*truth[:-3], None, None, None]
    for label in range(100, 116):
        recognizer.enroll(sets[30, 0], label, sets[30, 1])
    assert recognizer.gallery_.classifier.whitening is not whitening


def test_a_large_model_of_isolated_objects_takes_a_class():
    frames = {name: clip(name, "white") for name in ("bolt", "bottle", "gear", "mug")}
    sets = [np.rot90(views, turn, (1, 2)) for views in frames.values() for turn in range(3)]
    recognizer = Recognizer("gabor").fit(sets, [f"{name}{turn}" for name in frames for turn in range(3)])
    recognizer.enroll(clip("nut", 3), "doughnut")
    assert recognizer.gallery_.n_new == recognizer.gallery_.samples[6].n_vectors
    assert recognizer.predict([clip("nut", 9, 5), clip("mug", 9, 5)]).tolist() == ["doughnut", "mug0"]


def test_a_loaded_model_learns_without_its_images(tmp_path):
    trained().save(tmp_path / "m")
    recognizer = foveal.load(tmp_path / "m").enroll(clip("nut", 5), "nut")
    assert [recognizer.identify(clip(name, 9, 5)).label for name in ("nut", "gear")] == ["nut", "gear"]


def test_nothing_of_a_forgotten_class_stays(tmp_path):
    sets = subspace_sets(4)
    names = np.repeat(["a", "a much longer secret", "c", "d"], 3)
    Recognizer("precomputed").fit(flat(sets)[0], names).forget(names[3]).save(tmp_path / "forgot")
    Recognizer("precomputed").fit(flat(sets[[0, 2, 3]])[0], list("aaacccddd")).save(tmp_path / "never")
    assert (tmp_path / "forgot").read_bytes() == (tmp_path / "never").read_bytes()


def test_a_refused_change_leaves_the_model_as_it_was():
    recognizer = copy.copy(trained())
    for change, cause in (
        (lambda: recognizer.forget("cup"), "This model knows: bolt, bottle, gear, mug"),
        (lambda: recognizer.enroll(clip("nut"), 3), "all text or all whole numbers"),
        (lambda: recognizer.enroll("nowhere.mp4", "nut"), "nowhere.mp4"),
    ):
        with pytest.raises(FovealError, match=cause):
            change()
    assert recognizer.gallery_ is trained().gallery_
    with pytest.raises(FovealError, match="only class"):
        Recognizer().fit([clip("nut")], ["nut"]).forget("nut")


def test_many_new_sets_do_not_wear_the_first_away():
    recognizer = Recognizer("precomputed", max_views=40)
    for views in subspace_sets(1, n_sets=10, n_views=30)[0]:
        recognizer.enroll(views, "a")
    assert np.bincount(recognizer.gallery_.samples[0].sets).tolist() == [4] * 10


def test_threads_may_enroll_and_ask_at_once():
    sets = subspace_sets(12)
    recognizer = Recognizer("precomputed").fit(flat(sets[8:])[0], np.repeat(range(8, 12), 3))
    with ThreadPoolExecutor(4) as pool:
        changes = [pool.submit(recognizer.enroll, sets[label, 0], label) for label in range(8)]
        answers = {recognizer.identify(sets[9, 0]).label for _ in range(200)}
    assert (answers, [change.exception() for change in changes]) == ({9}, [None] * 8)
    assert recognizer.classes_.tolist() == list(range(12))


def test_hundreds_of_classes_stay_level_with_exact_msm():
    sets = subspace_sets(200, n_sets=2, n_views=30, n_features=256, noise=4.5)
    train, queries, labels = sets[:, 0], sets[:, 1, :10], list(range(200))
    exact = MutualSubspaceClassifier(4, 4, "all").fit(train, labels).score(queries, labels)
    assert Recognizer("precomputed").fit(train, labels).score(queries, labels) >= exact - 0.01 > 0.5
