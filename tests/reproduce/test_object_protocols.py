import numpy as np
import pytest

from foveal.errors import FovealError
from foveal.reproduce import protocols
from foveal.reproduce.protocols import ETH80_CLASSES, coil_open, eth80_full, eth80_short, take


def objects(picks):
    return [pick.object for pick in picks]


def permutations(seed):
    rng = np.random.default_rng(seed)
    return [(10 * i + rng.permutation(10)).tolist() for i in range(8)]


def test_each_of_five_drawn_objects_is_tested_once_against_the_other_four():
    drawn = [row[:5] for row in permutations(3)]
    splits = list(eth80_short(3))
    assert sum(len(split.queries) for split in splits) == 1640
    for fold, split in enumerate(splits):
        assert objects(split.queries) == [row[fold] for row in drawn for _ in range(41)]
        assert objects(split.train) == [i for row in drawn for i in row if i != row[fold]]
        assert all(pick.label == ETH80_CLASSES[pick.object // 10] for pick in split.train + split.queries)


def test_short_queries_are_runs_of_ten_that_wrap_round():
    queries = next(eth80_short(0)).queries
    assert queries[0].views.tolist() == list(range(10))
    assert queries[38].views.tolist() == [38, 39, 40, 0, 1, 2, 3, 4, 5, 6]


def test_the_full_protocol_halves_each_class():
    (split,) = eth80_full(7)
    assert objects(split.train) == [i for row in permutations(7) for i in row[:5]]
    assert objects(split.queries) == [i for row in permutations(7) for i in row[5:]]
    assert all(pick.views.tolist() == list(range(41)) for pick in split.train + split.queries)


def test_the_open_protocol_asks_about_the_unseen_half_turn_of_every_object():
    rng = np.random.default_rng(2)
    order, start = rng.permutation(20).tolist(), rng.integers(72)
    (split,) = coil_open(2)
    assert objects(split.train) == order[:10]
    assert split.train[0].views.tolist() == [(start + i) % 72 for i in range(36)]
    assert objects(split.queries) == [i for i in order for _ in range(6)]
    asked = np.concatenate([pick.views for pick in split.queries[:6]])
    assert asked.tolist() == [(start + i) % 72 for i in range(36, 72)]
    assert len({pick.label for pick in split.queries} - {pick.label for pick in split.train}) == 10


def test_splits_apply_to_arrays_and_to_lists():
    arrays = list(np.arange(80 * 41).reshape(80, 41))
    picks = next(eth80_short(0)).queries
    sets, labels = take(picks, arrays)
    assert sets[40].tolist() == [41 * picks[40].object + view for view in [40, *range(9)]]
    assert take(picks, [views.tolist() for views in arrays])[0] == [views.tolist() for views in sets]
    assert labels.tolist() == [label for label in ETH80_CLASSES for _ in range(41)]


def write_eth80(root, by_class):
    """Empty files will do, since nothing is decoded."""
    for label in ETH80_CLASSES:
        for name in (f"{label}{number}" for number in (*range(1, 10), 14)):
            folder = root / label / name if by_class else root / name
            (folder / "maps").mkdir(parents=True)
            for view in range(41):
                (folder / f"{name}-{view:03}-000.png").touch()
                (folder / "maps" / f"{name}-{view:03}-000-map.png").touch()


@pytest.mark.parametrize(("name", "by_class"), [("eth80", True), ("eth80-cropped256", False)])
def test_both_eth80_layouts_are_read_from_their_folder_or_its_parent(tmp_path, name, by_class):
    write_eth80(tmp_path / name, by_class)
    found = protocols.read_eth80(tmp_path, masked=True)
    assert found == protocols.read_eth80(tmp_path / name, masked=True)
    assert [views.source.name for views in found[8:11]] == ["apple9", "apple14", "car1"]
    assert found[79].masks[40].name == "tomato14-040-000-map.png"
    assert protocols.read_eth80(tmp_path)[0].masks is None

    found[12].images[0].unlink()
    with pytest.raises(FovealError, match="car3 has 40 images"):
        protocols.read_eth80(tmp_path)


@pytest.mark.parametrize("read", [protocols.read_eth80, protocols.read_coil20, protocols.clutter_backgrounds])
def test_a_folder_without_the_data_set_is_named(tmp_path, read):
    with pytest.raises(FovealError, match=tmp_path.name):
        read(tmp_path)


def test_the_real_data_sets_are_read_in_order(data):
    assert len(protocols.read_eth80(data, masked=True)) == 80
    coil = protocols.read_coil20(data)
    assert [path.name for path in coil[9].images[9:11]] == ["obj10__9.png", "obj10__10.png"]
    scenes = sorted(path.name for path in (data / "siftflow" / "images").iterdir())
    expected = [scenes[i] for i in np.random.default_rng(0).permutation(2686)[:80]]
    assert [path.name for path in protocols.clutter_backgrounds(data)] == expected
