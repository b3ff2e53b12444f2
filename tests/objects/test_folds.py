import numpy as np
import pytest
from PIL import Image

from foveal import FovealError, Recognizer, read_objects
from foveal.io.objects import by_occasion
from foveal.objects.folds import deal
from foveal.objects.sets import occasions_of


def folds_of(lengths, labels=None, groups=None):
    sets = [np.random.default_rng(i).normal(size=(n, 8)) for i, n in enumerate(lengths)]
    return deal(
        Recognizer("precomputed").fit(sets, labels or [0] * len(sets), groups=groups).gallery_.samples
    )


@pytest.mark.parametrize("fold", range(4))
def test_held_out_runs_have_no_neighbours_in_training(fold):
    train, held = folds_of([100])[0].split(fold)
    apart = np.abs(np.flatnonzero(train)[:, None] - np.flatnonzero(held))
    assert (held.sum(), np.minimum(apart, 100 - apart).min()) == (25, 7)


def test_held_out_sets_stay_whole():
    (folds,) = folds_of([3, 9, 1, 4, 6])
    held = np.array([folds.split(fold)[1] for fold in range(4)])
    assert (held.sum(axis=0) == 1).all()
    assert all(len(set(held.argmax(axis=0)[folds.samples.sets == number])) == 1 for number in range(5))


def test_an_occasion_leaves_all_classes_together():
    groups = ["mon", "tue", "wed", "wed", "mon", "mon", "tue", "tue"]
    folds = folds_of([1] * 8, list("aaabbbcc"), groups)
    assert [one.numbers.tolist() for one in folds] == [[0, 1, 2], [2, 0, 0], [0, 1]]
    assert [one.n_occasions for one in folds] == [3, 2, 1]


def test_folders_name_the_occasions_unless_groups_or_a_pattern_do(tmp_path):
    for name in ("a/mon/1", "a/tue/1", "b/mon/1", "c/cam1-1", "c/cam2-1", "c/cam1-2"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / f"{name}.png")
    sets, labels = read_objects(tmp_path)
    assert occasions_of([*sets, sets[1].images, np.zeros(3)], None) == ["mon", "tue", "mon", "c", "tue", ""]
    parts, labels, occasions = by_occasion(sets, labels, r"cam\d", tmp_path)
    assert (labels[3:], occasions[2:], len(parts[3].images)) == (["c", "c"], [None, "cam1", "cam2"], 2)
    with pytest.raises(FovealError, match="each of the 4 sets"):
        occasions_of(sets, ["mon"])
