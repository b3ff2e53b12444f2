from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from toy_scenes import HEIGHT, WIDTH, toy_scenes

from foveal import FovealError, ScenePrior
from foveal.context import JointModel
from foveal.gating.tiles import tile_settings, tiles_of
from foveal.io.videos import write_video

QUICK = JointModel(n_steps=100)


def lay_tiles(size, tile, overlap):
    return tiles_of(size, (tile, overlap)).regions(size)


def share_inside(box, regions):
    sides = np.minimum(box[2:], regions[:, 2:]) - np.maximum(box[:2], regions[:, :2])
    return sides.clip(0).prod(axis=1).max(initial=0) / np.prod(box[2:] - box[:2])


@pytest.fixture(scope="module")
def estimates(prior, unseen):
    return [found for _, found in prior.scan([scene.image for scene in unseen])]


@pytest.mark.parametrize("recall", [0.7, 0.9, 0.95])
def test_frames_keep_the_recall_and_the_rest_are_skipped(prior, unseen, estimates, recall):
    gate, present = prior.gate("car", recall), np.array(["car" in scene.labels for scene in unseen])
    kept = np.array([gate.judge(found).keep for found in estimates])
    assert recall - 0.07 < kept[present].mean() < recall + 0.2
    assert kept[~present].mean() < 0.15


@pytest.mark.parametrize(("tile", "overlap"), [(32, 0), (48, 0.25), ((80, 40), (8, 0))])
def test_tiles_keep_the_recall_of_objects(prior, unseen, estimates, tile, overlap):
    gate = prior.gate("car", 0.9, tile=tile, overlap=overlap)
    every = lay_tiles((WIDTH, HEIGHT), *tile_settings(tile, overlap))
    chosen = [gate.judge(found).regions for found in estimates]
    whole = [
        share_inside(scene.boxes[1], regions) >= 0.8 * share_inside(scene.boxes[1], every)
        for scene, regions in zip(unseen, chosen, strict=True)
        if "car" in scene.labels
    ]
    assert np.mean(whole) > 0.84
    assert np.mean([len(regions) for regions in chosen]) < 0.25 * len(every)
    assert {tuple(region) for regions in chosen for region in regions} <= set(map(tuple, every))


def test_a_frame_runs_if_any_class_needs_it(prior, meadow):
    assert not prior.gate("car").keep(meadow.image)
    assert prior.gate(["car", "sun"]).regions(meadow.image).tolist() == [[0, 0, WIDTH, HEIGHT]]


def test_unfamiliar_frames_pass_whole(prior, meadow, rng):
    for image in (
        np.zeros_like(meadow.image),
        rng.permutation(meadow.image),
    ):
        assert prior.gate("car", 0.5).keep(image)
        assert len(prior.gate("car", 0.5, tile=32).regions(image)) == 20


def test_the_gate_counts_the_frames_that_pass_as_unfamiliar(prior, meadow, caplog):
    gate = prior.gate("car")
    assert sum(map(gate.keep, [meadow.image] * 5 + [0 * meadow.image] * 12)) == 12
    assert (gate.n_frames, gate.n_unfamiliar) == (17, 12) and "10 of 15 frames" in caplog.text


def test_a_recall_that_the_examples_cannot_support_passes_everything(prior, meadow, caplog):
    assert prior.gate("car", 1).keep(meadow.image) and not caplog.text
    assert prior.gate("car", 0.999).keep(meadow.image)
    assert len(prior.gate("car", 0.999, tile=32).regions(meadow.image)) == 20
    assert "too few" in caplog.text


@pytest.mark.parametrize("order", ["named", "in runs", "shuffled"])
def test_near_copies_do_not_count_as_evidence(order, meadow, rng, caplog):
    """Two cameras with a car, however many frames, cannot support a recall of 0.95."""
    cameras = toy_scenes(2, 6, town=True, car=True) + toy_scenes(6, 7, town=False)
    frames = [
        replace(scene, image=np.roll(scene.image, shift % 3, axis=1) | np.uint8(shift % 4))
        for scene in cameras
        for shift in range(12)
    ]
    if order == "shuffled":
        frames = [frames[k] for k in rng.permutation(len(frames))]
    prior = ScenePrior("car", model=QUICK).fit(frames, np.arange(96) // 12 if order == "named" else None)
    assert prior.n_groups_ <= 8 and "from 2 site(s)" in caplog.text
    assert all(
        prior.gate("car", tile=32).decide(s.image).regions.shape == (20, 4) for s in [*cameras[2:], meadow]
    )


def test_named_groups_stay_in_one_fold(train):
    prior = ScenePrior("car", model=QUICK).fit(train[:60], [f"camera {k % 6}" for k in range(60)])
    assert prior.n_groups_ <= 6


def test_max_skip_bounds_the_frames_skipped_in_a_row(prior, meadow, street):
    gate = prior.gate("car", max_skip=2)
    frames = [meadow] * 4 + [street] + [meadow] * 3
    assert [int(gate.keep(scene.image)) for scene in frames] == [0, 0, 1, 0, 1, 0, 0, 1]
    assert prior.gate("car", max_skip=0).keep(meadow.image)


def test_max_skip_refreshes_quiet_tiles_beside_busy_ones(prior, street):
    gate = prior.gate("car", tile=32, max_skip=1)
    busy, refreshed, again = (len(gate.regions(street.image)) for _ in range(3))
    assert 0 < busy == again < refreshed == 20


def test_each_video_of_a_scan_counts_its_own_skips(prior, meadow, tmp_path):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", [meadow.image] * 4)
    assert [int(decision.keep) for _, decision in prior.gate("car", max_skip=2).scan(tmp_path)] == [
        0,
        0,
        1,
        0,
    ] * 2


def test_a_wrapped_detector_gets_the_callers_own_frame_or_is_not_called(
    prior, street, meadow, paint_detector
):
    seen = []
    gated = prior.gate("car").wrap(lambda image: seen.append(image) or paint_detector(image))
    nothing = gated(meadow.image)
    assert len(nothing[nothing["class_name"] == "car"]) == 0 and not seen
    np.testing.assert_array_equal(gated(street.image).xyxy, street.boxes[1:])
    assert len(seen) == 1 and seen[0] is street.image


def test_tiles_are_slices_and_results_are_in_full_image_coordinates(prior, street, paint_detector):
    seen, frame = [], street.image[..., ::-1].copy()
    gate = prior.gate("car", tile=64, overlap=32, channel_order="bgr")
    found = gate.wrap(lambda image: seen.append(image) or paint_detector(image[..., ::-1]))(frame)
    assert 0 < len(seen) < len(lay_tiles((WIDTH, HEIGHT), (64, 64), (32, 32)))
    assert all(tile.base is frame for tile in seen)
    assert found.xyxy.tolist().count(street.boxes[1].tolist()) == 1
    np.testing.assert_array_equal(found.mask.any(axis=0), paint_detector(street.image).mask[0])


def test_tiles_of_a_pillow_image_are_upright(prior, street, paint_detector, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(street.image)).save(tmp_path / "turned.png", exif=exif)
    gated = prior.gate("car", tile=64, overlap=32).wrap(paint_detector)
    with Image.open(tmp_path / "turned.png") as image:
        assert street.boxes[1].tolist() in gated(image).xyxy.tolist()
    with pytest.raises(FovealError, match="Read it first"):
        gated(tmp_path / "turned.png")


@pytest.mark.parametrize(
    ("size", "tile", "overlap"),
    [((160, 128), 64, 0), ((333, 100), 64, 16), ((50, 70), 64, 10), ((129, 64), 64, 0)],
)
def test_a_gate_that_passes_everything_makes_a_slicers_calls(prior, size, tile, overlap):
    sv = pytest.importorskip("supervision")
    image = np.dstack([*np.mgrid[: size[1], : size[0]] % 251, np.zeros(size[::-1])]).astype(np.uint8)

    def calls(wrap):
        seen = []
        wrap(lambda part: seen.append((*part.shape, *part[0, 0])) or sv.Detections.empty())(image)
        return sorted(seen)

    slicer = calls(lambda detector: sv.InferenceSlicer(detector, slice_wh=tile, overlap_wh=overlap))
    assert calls(prior.gate("car", 1, tile=tile, overlap=overlap).wrap) == slicer


@pytest.mark.parametrize(
    "options",
    [
        {"recall": 95},
        {"recall": float("nan")},
        {"max_skip": -1},
        {"tile": 0},
        {"overlap": 8},
        {"overlap": 64, "tile": 64},
    ],
)
def test_wrong_settings_are_named(prior, options):
    with pytest.raises(FovealError, match=next(iter(options))):
        prior.gate("car", **options)
