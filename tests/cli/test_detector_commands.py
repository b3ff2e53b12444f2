import io
import json
import signal
import subprocess
import sys
import threading
import time
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import ThreadingTCPServer
from types import SimpleNamespace

import numpy as np
import pytest
import yard as yard_module
from PIL import Image
from rtsp import RtspCamera
from typer.testing import CliRunner
from yard import carts, yard

import foveal
from foveal import FovealError
from foveal.cli import app
from foveal.io.live import live_frames
from foveal.io.videos import Address, read_frames, write_video
from foveal.scenes.detectors import load_detector

DETECTOR = "--detector", "yard:carts"
GATE = *DETECTOR, "--features", "gabor", "--tile", 64, "--overlap", 0.25


def run(*arguments):
    return CliRunner().invoke(app, ["scenes", *map(str, arguments)])


def records(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.exception
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    write_video(path := tmp_path_factory.mktemp("yard") / "yard.mp4", yard(60), fps=10)
    return path


@pytest.fixture
def server(video):
    """A camera on loopback that wants a password, and hangs up after 15 frames. It also serves a file."""
    connections = []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == f"Basic {b64encode(b'me:hunter2').decode()}"
            self.send_response(200 if allowed else 401)
            if not allowed:
                self.send_header("WWW-Authenticate", 'Basic realm="yard"')
                return self.end_headers()
            if self.path.endswith(".mkv"):
                write_video(path := video.with_suffix(".mkv"), yard(20))
                self.send_header("Content-Length", path.stat().st_size)
                self.end_headers()
                return self.wfile.write(path.read_bytes())
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            connections.append(self.path)
            for frame in yard(15):
                Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", quality=95)
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
                with suppress(OSError):
                    self.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")
                time.sleep(0.02)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as own:
        threading.Thread(target=own.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{own.server_port}"
        yield SimpleNamespace(
            host=host, url=f"http://me:hunter2@{host}/live?key=hunter2", connections=connections
        )
        own.shutdown()


def test_a_run_prints_what_python_finds_draws_it_and_goes_on_from_its_file(video, tmp_path):
    *frames, last = records("run", video, *GATE, "--save", tmp_path / "m", "--video", tmp_path / "out.mp4")
    detect = foveal.gated(carts, tile=64, overlap=0.25, features="gabor")
    expected = [detect(frame.picture.pixels).xyxy.tolist() for frame in read_frames(video)]
    assert [[one["box"] for one in frame["detections"]] for frame in frames] == expected
    assert last["report"]["calls"] == sum(frame["calls"] for frame in frames) < 0.7 * 60 * 15
    drawn = list(read_frames(tmp_path / "out.mp4"))
    assert len(drawn) == 60 and drawn[10].time == pytest.approx(1)
    left, _, right, bottom = map(int, expected[10][0])
    assert drawn[10].picture.pixels[bottom, (left + right) // 2, 1] > 150
    again = run("run", video, *DETECTOR, "--model", tmp_path / "m", "--save", tmp_path / "m").stdout
    assert "120 frames" in again and "recall" in again.lower() and "cart " in again
    assert "120 frames" in CliRunner().invoke(app, ["info", str(tmp_path / "m")]).stdout


def test_tracks_are_named_and_no_other_model_is_replaced(video, tmp_path, rng):
    pytest.importorskip("trackers")
    looks = {"red": (240, 20, 20), "blue": (20, 20, 240)}
    sets = [(rng.integers(-15, 15, (8, 16, 24, 3)) + colour).astype(np.uint8) for colour in looks.values()]
    foveal.Recognizer("gabor", false_reject_rate=0, isolate=False).fit(sets, list(looks)).save(tmp_path / "r")
    found = [
        one
        for frame in records("run", video, *GATE, "--recognizer", tmp_path / "r")[:-1]
        for one in frame["detections"]
    ]
    tracked = [one for one in found if one["track"] is not None]
    assert len(tracked) > 0.8 * len(found) and {one["name"] for one in tracked} == {"red"}
    assert len({one["track"] for one in tracked}) == 2
    assert "another kind" in str(run("run", video, *GATE, "--save", tmp_path / "r").exception)
    assert "also an input" in str(run("run", video, *GATE, "--video", video).exception)


def test_a_stream_is_joined_again_and_its_password_is_never_shown(server, tmp_path):
    *frames, _ = found = records("run", server.url, *GATE, "--frames", 20, "--save", tmp_path / "m")
    assert (
        len(frames) == 20 and len(server.connections) > 1 and frames[0]["source"] == f"http://{server.host}"
    )
    assert "hunter2" not in str(found) and b"hunter2" not in (tmp_path / "m").read_bytes()
    refused = run("run", f"http://me:hunter3@{server.host}/live", *GATE)
    assert "401" in refused.stderr and "hunter3" not in refused.output + str(refused.exception)


def test_an_rtsp_camera_is_read_and_joined_again(caplog):
    with ThreadingTCPServer(("127.0.0.1", 0), RtspCamera) as camera:
        threading.Thread(target=camera.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{camera.server_address[1]}"
        *frames, _ = records("run", f"rtsp://me:hunter2@{host}/live", *GATE, "--recall", 1, "--frames", 95)
        camera.shutdown()
    assert {frame["source"] for frame in frames} == {f"rtsp://{host}"} and len(frames) == 95
    assert any(frame["detections"] for frame in frames) and f"Lost rtsp://{host}." in caplog.text


def test_a_file_on_a_server_is_read_whole_and_once(server):
    assert len(records("run", f"http://me:hunter2@{server.host}/yard.mkv", *GATE)) == 20 + 1


def test_a_slow_reader_gets_the_newest_frame(server):
    frames = live_frames(Address(server.url), threading.Event())
    first = next(frames)
    while len(server.connections) < 3:
        time.sleep(0.05)
    assert next(frames).index >= first.index + 15
    frames.close()


def test_a_stream_that_stays_away_ends_the_run(server):
    with pytest.raises(FovealError, match="away for 0 s"):
        list(live_frames(Address(server.url), threading.Event(), 0))


@pytest.mark.parametrize(
    "rest",
    [
        "me:se/cr@et@cam:554/a",
        "cam:554/user=me&password=secret",
        "cam:554?pwd=se@cret",
        "me:se?cret@cam:554",
        "cam:554/user=me&password=p@ssw0rd",
    ],
)
def test_an_address_shows_no_password(rest):
    assert str(Address(f"rtsp://{rest}")) in ("rtsp://cam:554", "rtsp://…")
    for command in (
        ("run", f"ftp://{rest}"),
        ("run", f"me:{rest}@cam"),
        ("label", f"rtsp://{rest}", "-o", "out"),
    ):
        result = run(*command, *DETECTOR)
        assert isinstance(result.exception, FovealError) and "cam" not in result.output + str(
            result.exception
        )


def test_the_video_and_the_model_outlive_an_error_in_the_detector(video, tmp_path, monkeypatch):
    answers = iter(range(12))
    monkeypatch.setattr(yard_module, "carts", lambda image: (carts(image), next(answers, None) + 1)[0])
    result = run(
        "run",
        video,
        *DETECTOR,
        "--features",
        "gabor",
        "--recall",
        1,
        "--video",
        tmp_path / "out.mp4",
        "--save",
        tmp_path / "m",
    )
    assert isinstance(result.exception, TypeError) and (tmp_path / "m").exists()
    assert len(list(read_frames(tmp_path / "out.mp4"))) == 12


def test_ctrl_c_ends_a_live_run_in_good_order(server, tmp_path):
    command = (
        "scenes",
        "run",
        server.url,
        "--detector",
        f"{yard_module.__file__}:carts",
        "--features",
        "gabor",
    )
    outputs = "--json", "--video", tmp_path / "out.mp4", "--save", tmp_path / "m"
    with subprocess.Popen(
        [sys.executable, "-m", "foveal", *command, *outputs], stdout=subprocess.PIPE
    ) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal.SIGINT)
        *frames, last = map(json.loads, lines + process.stdout.readlines())
    assert process.returncode == 0 and (tmp_path / "m").exists()
    assert last["report"]["frames"] == len(frames) == len(list(read_frames(tmp_path / "out.mp4")))


def test_labels_are_read_back_with_a_site_for_each_video(video, tmp_path):
    (tmp_path / "stills").mkdir()
    Image.fromarray(list(yard(10))[-1]).save(tmp_path / "stills" / "a.png")
    command = (
        "label",
        video,
        tmp_path / "stills",
        *DETECTOR,
        "-o",
        tmp_path / "set",
        "--every",
        3,
        "--tile",
        64,
    )
    assert run(*command).exit_code == 0
    scenes = foveal.read_scenes(tmp_path / "set")
    assert (len(scenes), scenes.classes, len({scene.image.parent for scene in scenes})) == (21, ["cart"], 2)
    for scene in scenes:
        np.testing.assert_allclose(scene.boxes, carts(Image.open(scene.image)).xyxy, atol=2)
    assert "not empty" in str(run(*command).exception)


@pytest.mark.parametrize(
    ("name", "message"),
    [("yard:nothing", "no function"), ("no_such_module:f", "Cannot import"), ("gone.pt", "no detector file")],
)
def test_a_wrong_detector_is_explained(name, message):
    with pytest.raises(FovealError, match=message):
        load_detector(name)


def test_an_ultralytics_model_gets_bgr(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setitem(
        sys.modules,
        "ultralytics",
        SimpleNamespace(YOLO=lambda _: lambda image, **options: [(image, options)]),
    )
    monkeypatch.setattr("supervision.Detections.from_ultralytics", seen.append)
    (tmp_path / "best.pt").touch()
    load_detector(str(tmp_path / "best.pt"), 0.3)(np.array([[[1, 2, 3]]]))
    assert seen[0][0].tolist() == [[[3, 2, 1]]] and seen[0][1]["conf"] == 0.3
