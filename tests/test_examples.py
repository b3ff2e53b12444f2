import re
import runpy
import sys
from pathlib import Path

import pytest

import foveal
from foveal.demo import streets

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_pipeline_names_the_cars_in_order_with_fewer_detector_calls(tmp_path, monkeypatch, capsys):
    pytest.importorskip("trackers")
    streets.write_data(tmp_path)
    foveal.ScenePrior(features="gabor").fit(foveal.read_scenes(tmp_path / "train")).save(tmp_path / "prior")
    foveal.Recognizer().fit(*foveal.read_objects(tmp_path / "vehicles")).save(tmp_path / "recognizer")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["pipeline.py", "prior", "recognizer", "drive.mp4"])
    runpy.run_path(str(EXAMPLES / "pipeline.py"), run_name="__main__")
    printed = capsys.readouterr().out
    cars = [thing.kind for thing in streets.drive().things][:-1]  # The last only starts to come into view.
    assert re.findall(r"track \d+: (\w+)", printed)[: len(cars)] == cars
    n_frames, n_calls = map(int, re.search(r"(\d+) frames: (\d+) detector calls", printed).groups())
    assert n_calls < 0.85 * n_frames
