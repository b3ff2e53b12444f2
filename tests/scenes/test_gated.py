import pickle
from itertools import chain

import numpy as np
import pytest
import supervision as sv
from PIL import Image
from yard import TILES, carts, yard

import foveal
from foveal import FovealError
from foveal.gating import rest
from foveal.reproduce import unlabelled

N_TILES = 15


def gated(detector=carts, **settings):
    return foveal.gated(detector, **{**TILES, "features": "gabor", **settings})


def history(detect, frames):
    return [(detect(frame).xyxy.tolist(), detect.regions.tolist()) for frame in frames]


@pytest.mark.parametrize("settings", [{}, {"tile": None, "overlap": 0}, {"features": "network"}])
def test_it_starts_open_then_skips_and_counts_its_calls(settings):
    calls, frames = [], list(yard(180))
    detect = gated(
        lambda tile: calls.append(tile.base is None or tile.base is frame) or carts(tile), **settings
    )
    n_found, n_regions = 0, N_TILES if settings.get("tile", 1) else 1
    for number, frame in enumerate(frames):
        n_found += len(detect(frame))
        assert number or len(calls) == n_regions
    report = detect.report()
    assert all(calls) and (report.calls, report.calls + report.saved) == (len(calls), 180 * n_regions)
    assert report.saved_share > (0.6 if n_regions > 1 else 0.12) and 0.92 <= n_found / 120 <= 1
    assert report.interval[0] <= n_found / 120 <= report.interval[1] and "90% interval" in str(report)


@pytest.mark.parametrize("after", [lambda: yard(1, 5), lambda: (frame // 4 for frame in yard(1))])
def test_it_opens_at_once_for_a_new_camera_and_at_dusk(after):
    *_, before, cut = (len(regions) for _, regions in history(gated(), chain(yard(60), after())))
    assert before < 5 and cut == N_TILES


def test_a_run_repeats_exactly_through_an_error_a_file_and_a_pickle(tmp_path):
    frames = list(yard(75))
    expected, detect = history(gated(), frames), gated()
    found = history(detect, frames[:40])
    detect.detector = lambda tile: 1 / 0
    with pytest.raises(ZeroDivisionError):
        detect(frames[40])
    detect.detector = carts
    found += history(detect, frames[40:50])
    detect.save(tmp_path / "camera.foveal")
    saved = foveal.load(tmp_path / "camera.foveal")
    for again in saved.gate().wrap(carts), saved.gate().wrap(carts), pickle.loads(pickle.dumps(detect)):
        assert found + history(again, frames[50:]) == expected and again.report().frames == 75
    assert saved.gate(tile=80).wrap(carts).report().frames == 0


def test_a_saved_gate_does_not_grow_with_the_frames(tmp_path, monkeypatch):
    detect, sizes = gated(tile=24, overlap=0), []
    for replay in detect._watch.cells.positives, detect._watch.cells.negatives, detect._watch.judge.empty:
        replay.capacity = 100
    monkeypatch.setattr("foveal.gating.judge._OBJECTS", 30)
    for _ in range(2):
        history(detect, yard(90))
        detect.save(tmp_path / "m")
        sizes.append((tmp_path / "m").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def test_a_gate_that_cannot_skip_says_so_and_stands_aside(rng, monkeypatch):
    monkeypatch.setattr(rest, "_TRIAL", 10)
    detect = gated(lambda tile: sv.Detections(np.array([[20, 20, 40, 40.0]])), recall=0.99)
    frames = rng.integers(256, size=(30, 144, 240, 3), dtype=np.uint8)
    history(detect, frames[:20])
    monkeypatch.setattr(type(detect._watch), "look", lambda *_: pytest.fail("A resting gate looked."))
    assert all(len(regions) == N_TILES for _, regions in history(detect, frames[20:]))
    assert "does not pay" in str(detect.report()) and not detect.report().pays


def test_max_skip_refreshes_every_region_and_lets_a_tracker_confirm():
    detect = gated(recall=0.3, max_skip=4)
    results = history(detect, yard(150))
    for start in range(145):
        assert (
            len({tuple(region) for _, regions in results[start : start + 5] for region in regions}) == N_TILES
        )
    for number in range(148):
        if results[number][0] and number % 30 < 24:
            assert results[number + 1][0]


def test_only_the_named_classes_count_and_all_come_back():
    def with_a_post(tile):
        post = sv.Detections(
            np.array([[20, 20, 30, 30.0]]),
            None,
            np.ones(1),
            np.ones(1, int),
            data={"class_name": np.array(["post"])},
        )
        return sv.Detections.merge([carts(tile), post])

    for classes in "cart", [0]:
        detect = gated(with_a_post, classes=classes)
        assert "post" in [detect(frame) for frame in yard(80)][70]["class_name"]
        assert detect.report().saved_share > 0.4 and detect.report().found <= 55


def test_a_mistyped_class_is_told(caplog):
    history(gated(classes="Cart"), yard(7))
    assert caplog.text.count("for 'Cart', but the detector has found only 'cart'") == 1


def test_a_turned_pillow_image_has_the_same_coordinates_with_tiles_and_without(tmp_path):
    frame, exif = list(yard(10))[-1], Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(frame)).save(tmp_path / "turned.png", exif=exif)
    for detect in gated(), gated(tile=None, overlap=0):
        np.testing.assert_array_equal(detect(Image.open(tmp_path / "turned.png")).xyxy, carts(frame).xyxy)


@pytest.mark.parametrize(
    "settings",
    [{"recall": 95}, {"batch": 0}, {"max_skip": -1}, {"features": "gist"}, {"detector": "yolo"}, {"tile": 0}],
)
def test_wrong_settings_are_named(settings):
    with pytest.raises(FovealError, match=next(iter(settings))):
        gated(**settings)


def test_a_prior_gives_a_head_start_and_is_saved_with_the_gate(either, unseen, paint_detector, tmp_path):
    gate = pickle.loads(pickle.dumps(either.gate("car", tile=64, overlap=16)))
    detect, frames = gate.wrap(paint_detector), [scene.image for scene in unseen[:50]]
    found = history(detect, frames[:10])
    assert (
        detect.report().saved_share
        > 0.5 * np.mean([1 - len(gate.regions(one)) / 9 for one in frames[:10]])
        > 0
    )
    detect.save(tmp_path / "m")
    found += (later := history(detect, frames[10:]))
    assert sum(len(boxes) for boxes, _ in found) >= 0.85 * sum("car" in s.labels for s in unseen[:50])
    assert history(foveal.load(tmp_path / "m").gate().wrap(paint_detector), frames[10:]) == later


def test_people_in_a_real_room_are_found_once_each_though_it_turns_dark(data):
    outcome = unlabelled.run(unlabelled.read_footage(data / "room"), 256, change="dark")
    assert outcome.saved > 0.6 and outcome.found > 0.92 and outcome.boxes < 1.03
