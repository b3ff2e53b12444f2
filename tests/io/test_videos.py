import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveal.errors import FovealError
from foveal.io import videos
from foveal.io.files import UnreadableFile
from foveal.io.videos import Camera, read_frames, sample_frames, write_video


def ramp(n):
    """Frames whose brightness tells their number."""
    return (np.full((32, 48, 3), 20 + 4 * i, np.uint8) for i in range(n))


def numbers(pictures):
    return [round((picture.pixels.mean() - 20) / 4) for picture in pictures]


def encode(path, frames, *, times=None, layout="rgb24", prepare=None, options=None, muxing=None, **settings):
    frames = list(frames)
    with av.open(path, "w", options=muxing or {}) as container:
        stream = container.add_stream(
            "h264", 25, options={"crf": "8", "preset": "superfast"} | (options or {})
        )
        size = {"width": frames[0].shape[1], "height": frames[0].shape[0], "time_base": Fraction(1, 1000)}
        for name, value in (size | {"pix_fmt": "yuv420p"} | settings).items():
            setattr(stream.codec_context, name, value)
        if prepare:
            prepare(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout).reformat(
                format=stream.codec_context.pix_fmt,
                dst_colorspace={1: "ITU709", 9: "BT2020"}.get(settings.get("colorspace")),
                dst_color_range=settings.get("color_range", 1),
            )
            frame.pts, frame.time_base = times[index] if times else 40 * index, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["a.mp4", "動画 1.MOV", "a.mkv", "a.avi", "100%d.mp4", "pipe:0.mp4"])
def test_frames_come_back_in_order_with_their_times(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video(name, ramp(12), 10)
    frames = list(read_frames(name))
    assert [frame.index for frame in frames] == numbers(frame.picture for frame in frames) == list(range(12))
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(12) / 10, atol=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
def test_sampling_is_even_with_or_without_a_frame_count(tmp_path, name):
    path = encode(tmp_path / name, ramp(41))
    assert numbers(sample_frames(path, 5)) == [0, 10, 20, 30, 40]
    assert numbers(sample_frames(path, 1)) == [20]
    assert numbers(sample_frames(path, 64)) == list(range(41))


def test_a_wrong_frame_count(tmp_path):
    write_video(tmp_path / "a.avi", ramp(21))
    data = bytearray((tmp_path / "a.avi").read_bytes())
    struct.pack_into("<I", data, data.index(b"strh") + 40, 900)
    (tmp_path / "a.avi").write_bytes(data)
    with av.open(tmp_path / "a.avi") as container:
        assert container.streams.video[0].frames == 900
    assert numbers(sample_frames(tmp_path / "a.avi", 3)) == [0, 10, 20]


def test_variable_frame_rate(tmp_path):
    times = [0, 10, 20, 500, 520, 2000, 2010, 2020, 4000]
    path = encode(tmp_path / "a.mp4", ramp(9), times=times)
    np.testing.assert_allclose([1000 * frame.time for frame in read_frames(path)], times)
    assert numbers(sample_frames(path, 5)) == [0, 2, 4, 6, 8]


def test_a_single_frame_of_odd_size(tmp_path, photo):
    write_video(tmp_path / "a.mp4", [photo[:63, :95]])
    (picture,) = sample_frames(tmp_path / "a.mp4", 10)
    assert picture.size == (95, 63) and np.abs(picture.pixels - photo[:63, :95].astype(int)).mean() < 3


def test_a_long_video_is_sampled_at_keyframes(tmp_path, monkeypatch):
    monkeypatch.setattr(videos, "_LONG_VIDEO", 50)
    path = encode(tmp_path / "a.mp4", ramp(54), options={"x264-params": "keyint=5:min-keyint=5:scenecut=0"})
    assert numbers(sample_frames(path, 4)) == [0, 20, 35, 50]
    assert len(set(numbers(sample_frames(path, 20)))) == 20


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_rotation_tag_is_applied(tmp_path, photo, turns, mirrored):
    stored = np.rot90(np.fliplr(photo) if mirrored else photo, -turns)
    path = encode(
        tmp_path / "a.mp4", [stored] * 2, prepare=lambda s: s.set_display_rotation(90 * turns, mirrored)
    )
    for picture in [frame.picture for frame in read_frames(path)] + sample_frames(path, 1):
        assert picture.size == (96, 64) and np.abs(picture.pixels - photo.astype(int)).mean() < 3


@pytest.mark.parametrize("settings", [{}, {"colorspace": 1}, {"color_range": 2}, {"pix_fmt": "yuv444p"}])
@pytest.mark.parametrize(("at_least", "factor"), [(None, 1), (40, 1), (32, 2), (15, 4)])
def test_reduced_frames_are_block_means(tmp_path, photo, settings, at_least, factor):
    (frame,) = read_frames(encode(tmp_path / "a.mp4", [photo], **settings), at_least=at_least)
    expected = photo.reshape(64 // factor, factor, 96 // factor, factor, 3).mean((1, 3))
    assert frame.picture.size == (96, 64)
    assert np.abs(frame.picture.pixels - expected).mean() < 1.2 + factor


def test_reduction_keeps_the_edges_of_an_awkward_size(tmp_path):
    pixels = np.zeros((70, 110, 3), np.uint8)
    pixels[-5:], pixels[:, -5:] = 255, 255
    (picture,) = sample_frames(encode(tmp_path / "a.mp4", [pixels]), 1, at_least=13)
    assert picture.pixels.shape == (14, 22, 3)
    assert (
        min(picture.pixels[-1].min(), picture.pixels[:, -1].min()) > 240
        and picture.pixels[:-1, :-1].max() < 15
    )


@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_looks_like_the_ordinary_video(tmp_path, photo, transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (photo / 255) ** 2.4 @ to_bt2020.T
    if transfer == "pq":
        power = (nits / 10000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        light = nits / 1000 * (nits / 1000 @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        logarithm = 0.17883277 * np.log(np.maximum(12 * light, 1) - 0.28466892) + 0.55991073
        signal = np.where(light <= 1 / 12, np.sqrt(3 * light), logarithm)
    tags = {"color_trc": {"pq": 16, "hlg": 18}[transfer], "color_primaries": 9, "colorspace": 9}
    deep = np.rint(65535 * signal).astype(np.uint16)
    path = encode(tmp_path / "a.mov", [deep], layout="rgb48le", pix_fmt="yuv420p10le", **tags)
    assert np.abs(sample_frames(path, 1)[0].pixels - photo.astype(int)).mean() < 4


def test_unreadable_videos_are_named(tmp_path):
    whole = encode(tmp_path / "whole.mp4", ramp(30), muxing={"movflags": "faststart"}).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[:-100])
    (tmp_path / "cut.mkv").write_bytes(encode(tmp_path / "whole.mkv", ramp(30)).read_bytes()[:-300])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "playlist.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    for name in ("gone.mp4", "cut.mp4", "cut.mkv", "empty.mp4", "playlist.mp4"):
        with pytest.raises(UnreadableFile, match=name):
            list(read_frames(tmp_path / name))
        with pytest.raises(UnreadableFile, match=name):
            sample_frames(tmp_path / name, 3)


def test_a_live_recording_states_no_length_and_is_read_as_far_as_it_goes(tmp_path):
    path = encode(tmp_path / "live.mkv", ramp(30), muxing={"live": "1"})
    path.write_bytes(path.read_bytes()[:-100])
    assert 20 < len(sample_frames(path, 30)) < 30


@pytest.mark.parametrize("name", ["damaged.mp4", "damaged.mkv"])
@given(st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_gives_frames_or_names_the_file(tmp_path_factory, name, changes):
    path = encode(tmp_path_factory.getbasetemp() / name, ramp(6))
    data = bytearray(path.read_bytes())
    for position, value in changes:
        data[position % len(data)] = value
    path.write_bytes(data)
    try:
        assert 1 <= len(sample_frames(path, 3, at_least=8)) <= 3
    except UnreadableFile as error:
        assert error.path == path


def test_a_camera_runs_the_same_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(Camera, "device", lambda _: ("color=red:size=64x48:rate=10", "lavfi", {}))
    frames = read_frames(Camera(0))
    _, second = next(frames), next(frames)
    assert (second.index, second.time, second.picture.size) == (1, 0.1, (64, 48))
    np.testing.assert_allclose(second.picture.pixels[0, 0], [255, 0, 0], atol=4)
    monkeypatch.setattr(Camera, "device", lambda _: (str(tmp_path / "unplugged"), "avi", {}))
    with pytest.raises(FovealError, match=r"camera 3.*connected"):
        next(read_frames(Camera(3)))


def test_a_failed_write_leaves_no_file(tmp_path, photo):
    with pytest.raises(FovealError, match="shape"):
        write_video(tmp_path / "a.mp4", [photo, photo[:32]])
    with pytest.raises(FovealError, match="no frames"):
        write_video(tmp_path / "a.mp4", [])
    assert not list(tmp_path.iterdir())
