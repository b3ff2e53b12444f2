import operator

import numpy as np
import pytest
import supervision as sv
from turntables import TAUGHT, clip, flat, subspace_sets, trained

from foveal import FovealError, Recognizer
from foveal.features import Network
from foveal.io.videos import write_video


def detections(boxes, ids):
    return sv.Detections(np.array(boxes, float).reshape(-1, 4), tracker_id=np.array(ids, int))


def tight_box(name, take, number):
    rows, columns = np.nonzero(clip(name, "black", take)[number].any(axis=2))
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def test_a_stream_gives_the_verdict_on_its_window():
    frames, stream = clip("gear", 9, 5), trained().stream(window=8)
    buffer = np.empty_like(frames[0])
    for frame in frames[:8]:
        buffer[...] = frame[..., ::-1]  # As a camera reuses its array.
        match = stream.update(buffer, channel_order="bgr")
    assert (match.label, match.n_views) == ("gear", 8)
    assert dict(match.ranking) == pytest.approx(dict(trained().identify(frames[:8]).ranking), abs=0.04)
    assert [stream.update(frame) for frame in clip("bottle", 9, 5)][-1].label == "bottle"
    stream.reset()
    assert stream.update(frames[0]).n_views == 1


def test_black_frames_are_no_error_in_a_stream():
    stream = trained().stream(window=2)
    match = stream.update(np.zeros((40, 40, 3), np.uint8))
    assert (match.label, match.confidence, match.n_views) == (None, 0, 0)
    assert stream.update(clip("mug", 3)[0]).n_views == 1


def test_a_stream_of_vectors():
    sets = subspace_sets(3)
    recognizer = Recognizer("precomputed").fit(*flat(sets[:, :2]))
    stream = recognizer.stream(window=5)
    assert [stream.update(view) for view in sets[2, 2]][-1] == recognizer.identify(sets[2, 2, -5:])


def test_a_timeline_follows_a_video(tmp_path):
    write_video(tmp_path / "two.mp4", [*clip("bolt", 9, 5), *clip("bottle", 9, 5)], fps=10)
    timeline = list(trained().stream(8).timeline(tmp_path / "two.mp4"))
    assert [(number, time, match.label) for number, time, match in timeline[15::16]] == [
        (15, pytest.approx(1.5), "bolt"),
        (31, pytest.approx(3.1), "bottle"),
    ]


def test_tracks_are_named_from_a_detectors_crops():
    """The model saw only whole frames, in which the objects are small."""

    def distant(frames):
        return np.pad(frames, ((0, 0), (60, 60), (60, 60), (0, 0)), mode="edge")

    sets = [distant(clip(name, 7, take)) for name in TAUGHT for take in (0, 1)]
    tracks = Recognizer().fit(sets, np.repeat(TAUGHT, 2)).tracks()
    for number in range(10):
        frame = np.hstack([clip(name, 7, 5)[number] for name in TAUGHT])
        boxes = [tight_box(name, 5, number) + np.array([256 * i, 0] * 2) for i, name in enumerate(TAUGHT)]
        matches = tracks.update(frame, detections([*boxes, boxes[0]], [11, 12, 13, 0, -1]))
    assert {number: match.ranking[0][0] for number, match in matches.items()} == dict(
        zip([11, 12, 13, 0], TAUGHT, strict=True)
    )
    assert {match.n_views for match in matches.values()} == {10}


def test_ended_tracks_are_dropped_and_paused_ones_are_not():
    tracks, frame = trained().tracks(patience=3), clip("mug")[0]
    for number in range(1, 20):
        ids = [number, 0] if number % 3 == 0 else [number]
        matches = tracks.update(frame, detections([(60, 20, 200, 180)] * len(ids), ids))
        assert len(tracks) <= 5
    assert list(matches) == [19]
    assert tracks.update(frame, detections([(60, 20, 200, 180)], [0]))[0].n_views == 7


def test_odd_detections():
    tracks, frame = trained().tracks(), clip("mug")[0]
    assert tracks.update(frame, sv.Detections.empty()) == {}
    matches = tracks.update(
        frame, detections([(-50, -50, 90, 400), (300, 0, 350, 50), (5, 5, 6, 6)], [1, 2, 3])
    )
    assert [match.n_views for match in matches.values()] == [1, 0, 1]
    with pytest.raises(FovealError, match="tracker ids"):
        tracks.update(frame, sv.Detections(np.array([[0, 0, 9, 9.0]])))
    with pytest.raises(FovealError, match="window"):
        trained().stream(0)


def test_each_frame_is_described_once(monkeypatch):
    stream, counts, describe = trained().stream(), [], Network.describe
    monkeypatch.setattr(
        Network,
        "describe",
        lambda self, views, *more: counts.append(len(views)) or describe(self, views, *more),
    )
    for frame in clip("gear", 9, 5):
        stream.update(frame)
    assert counts == [1] * 16


def test_a_stream_that_rests_keeps_its_verdict_until_another_object_does(rng):
    def noisy(frame):
        return (frame + rng.normal(0, 1, frame.shape)).clip(0, 255).astype(np.uint8)

    stream, frames = trained().stream(window=6), clip("bottle", 9, 5)
    moving = [stream.update(frame) for frame in frames]
    assert {match.label for match in moving[5:]} == {"bottle"}
    assert [stream.update(frames[-1]) for _ in range(12)] == [moving[-1]] * 12
    assert {stream.update(noisy(frames[-1])).label for _ in range(12)} == {"bottle"}
    assert [stream.update(clip("mug", "white", 5)[0]) for _ in range(7)][-1].label == "mug"
    assert stream.update(np.zeros_like(frames[0])).label is None


def test_a_near_thing_does_not_flicker():
    sets = subspace_sets(2, n_sets=4, n_views=200, noise=1.5)
    recognizer = Recognizer("precomputed", false_reject_rate=0).fit(*flat(sets[:, :3, :20]))
    views, stream = sets[0, 3] + sets[1, 3], recognizer.stream(8)
    held = [stream.update(view).label for view in views]
    plain = [recognizer.identify(views[max(i - 7, 0) : i + 1]).label for i in range(200)]
    assert 2 * sum(map(operator.ne, held, held[1:])) < sum(map(operator.ne, plain, plain[1:]))
