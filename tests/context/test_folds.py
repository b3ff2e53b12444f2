import numpy as np
import pytest

from foveal.context.folds import assign_folds, find_groups
from foveal.numerics.conformal import effective_count


def unrelated(rng, n):
    return rng.normal(size=(n, 50)) / np.sqrt(50)


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


@pytest.mark.parametrize(("n_cameras", "n_frames"), [(30, 300), (3, 300), (100, 4000)])
def test_near_copies_are_grouped_in_any_order(rng, n_cameras, n_frames):
    cameras = rng.integers(n_cameras, size=n_frames)
    vectors = unrelated(rng, n_cameras)[cameras] + 0.1 * unrelated(rng, n_frames)
    assert same_partition(find_groups(vectors, [None] * n_frames), cameras)


def test_looser_copies_count_only_where_near_ones_abound(rng):
    scenes = unrelated(rng, 100)
    steps = unrelated(rng, 100)
    loose = scenes + 0.55 * steps / np.linalg.norm(steps, axis=1, keepdims=True)
    assert find_groups(np.vstack([scenes, loose]), [None] * 200).max() + 1 == 200
    assert same_partition(find_groups(np.vstack([scenes, loose, scenes]), [None] * 300), np.arange(300) % 100)


def test_names_join_scenes_and_a_single_name_counts_as_none(rng):
    vectors = unrelated(rng, 6)
    assert find_groups(vectors, ["a", "b", "a", None, None, "b"]).tolist() == [0, 1, 0, 2, 3, 1]
    assert find_groups(vectors, ["a"] * 6).tolist() == list(range(6))


def test_one_long_drive_is_cut_into_a_few_stretches(rng):
    groups = find_groups(np.cumsum(0.2 * unrelated(rng, 600), axis=0), ["drive"] * 600)
    assert (np.diff(groups) >= 0).all() and 10 <= groups.max() + 1 <= 20


def test_folds_keep_groups_whole_and_share_out_a_rare_class(rng):
    groups = np.arange(400) // 4
    present = np.column_stack([rng.random(400) < 0.5, groups < 4])
    folds = assign_folds(groups, present, 4)
    assert len(set(zip(groups, folds, strict=True))) == 100
    assert np.bincount(folds[present[:, 1]]).tolist() == [4] * 4
    assert np.ptp(np.bincount(folds)) <= 16
    assert set(assign_folds(groups % 2, present, 4)) == {0, 1}


def test_copies_are_worth_one_score(rng):
    scores = rng.random(50)
    assert effective_count(scores, np.arange(50)) == 50
    assert effective_count(scores.repeat(20), np.arange(50).repeat(20)) == pytest.approx(50, abs=1)
    assert effective_count(rng.random(1000), np.arange(50).repeat(20)) > 600


def test_copies_of_one_original_stay_together_across_folders(rng):
    originals = ["a", "b", None, None, "a", "c"]
    assert find_groups(unrelated(rng, 6), [None] * 6, originals).tolist() == [0, 1, 2, 3, 0, 4]


@pytest.mark.parametrize(("apart", "n_groups"), [(0.01, 10), (0.35, 20)])
def test_sites_are_joined_by_true_copies_and_not_by_looking_alike(rng, apart, n_groups):
    vectors = np.tile(unrelated(rng, 10), (2, 1))
    vectors[10:, 0] += apart
    assert find_groups(vectors.repeat(5, 0), np.arange(100) // 5).max() + 1 == n_groups


def test_copies_across_all_named_groups_leave_the_names_to_hold_out(rng):
    vectors = np.tile(unrelated(rng, 5), (2, 1))
    assert find_groups(vectors, list("aaaaabbbbb")).tolist() == [0] * 5 + [1] * 5
