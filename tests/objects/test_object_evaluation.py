import numpy as np
import pytest
from turntables import TAUGHT, clip, flat, subspace_sets, trained, training

from foveal import FovealError, Recognizer
from foveal.objects.baselines import mean_pooling, nearest_neighbour


def test_test_sets_with_a_wrong_label_and_a_stranger():
    sets = [clip(name, 9, 5) for name in [*TAUGHT, "gear", "nut"]]
    result = trained().evaluate(sets, [*TAUGHT, "mug", "nut"])
    assert (result.method, result.optimistic) == ("test sets", False)
    assert (result.accuracy, result.lost, result.stopped) == (0.8, 0, 1)
    assert result.confusions == [("mug", "gear", 1)]
    assert list(result.by_views) == [1, 2, 3, 5, 10]
    (mistake,) = result.mistakes
    assert mistake.outcome.source == "Set 4"
    assert [len(mistake.views), len(mistake.lookalike), mistake.views[0].shape] == [6, 6, (112, 112, 3)]


def test_cross_validation_keeps_sets_whole(rng):
    # Views of a set are alike and classes mean nothing, so any leak would score far above chance.
    sets = rng.normal(size=(40, 1, 50)) + 0.1 * rng.normal(size=(40, 10, 50))
    recognizer = Recognizer("precomputed")
    result = recognizer.evaluate(sets, np.arange(40) % 8)
    assert (result.method, result.optimistic, len(result.outcomes)) == ("cross-validation", False, 40)
    assert len({outcome.source for outcome in result.outcomes}) == 40
    assert max(result.accuracy, *result.baselines.values()) < 0.4
    assert not hasattr(recognizer, "classes_")


def test_more_views_are_more_accurate():
    result = Recognizer("precomputed").evaluate(*flat(subspace_sets(6, 4, 20, 30, noise=2.5)))
    assert result.by_views[1] + 0.2 < result.by_views[20] == result.accuracy
    assert result.accuracy > result.baselines["mean pooling"]


def test_single_sets_are_tested_on_runs_and_called_optimistic():
    result = Recognizer().evaluate([clip(name, "white") for name in TAUGHT], TAUGHT)
    assert (result.single_set_classes, len(result.outcomes)) == (TAUGHT, 16)
    assert "optimistic" in result.caveat
    assert result.outcomes[0].source == "Set 0, views 1-4"


def test_training_sets_are_never_test_sets(caplog):
    assert trained().evaluate(*training()).method == "cross-validation"
    mixed = trained().evaluate([training()[0][0], clip("gear", 9, 5)], ["bolt", "gear"])
    assert [outcome.source for outcome in mixed.outcomes] == ["Set 1"]
    assert "Left out 1 sets" in caplog.text


def test_nothing_to_test_on_is_an_error():
    with pytest.raises(FovealError, match="nothing to test on"):
        trained().evaluate([clip("nut")], ["nut"])


def test_baselines_on_known_values():
    gallery = [[np.array([[1.0, 0], [0, 1]])], [np.array([[1, 0.5]])]]
    queries = [np.array([[1, 0.1]]), np.array([[1, 0.9]])]
    assert nearest_neighbour(gallery, queries).tolist() == [0, 1]
    assert mean_pooling(gallery, queries).tolist() == [1, 0]


def test_one_view_is_judged_as_identify_would_judge_it():
    sets = [clip(name, 9, 5) for name in TAUGHT]
    singles = [frame for frames in sets for frame in frames]
    expected = trained("gabor").score(singles, np.repeat(TAUGHT, 16))
    result = trained("gabor").evaluate(sets, TAUGHT)
    assert result.by_views[1] == result.one_view.accuracy.value == expected < result.by_views[10] == 1


def test_a_few_taught_views_leave_the_rest_of_their_set_to_test_on():
    sets = subspace_sets(3, n_sets=1, n_views=30)[:, 0]
    assert (
        Recognizer("precomputed").fit(sets[:, :3], [0, 1, 2]).evaluate(sets, [0, 1, 2]).method == "test sets"
    )


def test_occasions_are_held_out_whole(rng):
    # Each class looks alike within a day and unlike between days, so only a leak can score.
    days = rng.normal(size=(4, 3, 1, 1, 50))
    sets = list((days + 0.1 * rng.normal(size=(4, 3, 2, 8, 50))).reshape(24, 8, 50))
    labels, groups = np.arange(24) // 6, np.arange(24) // 2 % 3
    assert Recognizer("precomputed").evaluate(sets, labels).accuracy == 1
    assert Recognizer("precomputed").evaluate(sets, labels, groups=groups).accuracy < 0.6


def test_figures_have_their_counts_and_name_each_mistake():
    sets, labels = flat(subspace_sets(4, 4, 10, 30, noise=2.5))
    result = Recognizer("precomputed").evaluate(sets, labels, views=3)
    assert {name: one.accuracy.n for name, one in result.figures.items()} == {
        "one view": 160,
        "3 views": 48,
        "whole sets": 16,
    }
    accuracy, wrong = result.one_view.accuracy, result.one_view.wrong
    assert accuracy.low < accuracy.value == 1 - len(wrong) / 160 < accuracy.high
    assert len({one.source for one in wrong}) == len(wrong) and wrong[0].source.startswith("view ")
    with pytest.raises(FovealError, match="has 11 views"):
        Recognizer("precomputed").evaluate(sets, labels, views=11)


def test_a_long_set_and_a_black_one_are_tested():
    result = trained("gabor").evaluate(
        [clip("gear", 9, 5, 70), np.zeros((40, 40), np.uint8)], ["gear", "dark"], views=40
    )
    assert (result.one_view.accuracy.n, result.figures["40 views"].accuracy.n, result.stopped) == (70, 1, 1)
