"""Time and peak memory of the scene prior on far more than the usual data. Linux only; takes minutes.

python benchmarks/scale.py
"""

import sys
import time
from itertools import cycle, islice

import numpy as np
import supervision as sv
from harness import Command
from sample_files import drain

from foveal import ScenePrior, gated
from foveal.demo.landscapes import PLACES, landscape
from foveal.io.scenes import Scene


def windows(n: int) -> list[Scene]:
    """Random windows on 1,000 drawings, which share their memory."""
    rng, scenes = np.random.default_rng(0), []
    drawings = [landscape(rng, [(place, 400)]) for place in islice(cycle(PLACES), 1000)]
    pictures = [np.asarray(drawing.image) for drawing in drawings]
    for k in rng.integers(len(drawings), size=n):
        side = int(rng.integers(128, 180))
        x, y = rng.integers(400 - side), rng.integers(200 - side)
        cars = [thing.box for thing in drawings[k].things if thing.label == "car"]
        boxes = np.clip(np.reshape(cars, (-1, 4)) - (x, y, x, y), 0, side)
        boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
        scenes.append(
            Scene(pictures[k][y : y + side, x : x + side], (side, side), ("car",) * len(boxes), boxes)
        )
    return scenes


def train(n: int) -> None:
    ScenePrior().fit(windows(n))


def scan(n: int) -> None:
    scenes = windows(400)
    drain(ScenePrior().fit(scenes).scan(scene.image for scene in islice(cycle(scenes), n)))


def gate(n: int) -> None:
    """A still camera, in which a red square comes and goes. Gabor features keep this to minutes."""
    ground = np.asarray(landscape(np.random.default_rng(0), [("meadow", 320)]).image)

    def detector(tile: np.ndarray) -> sv.Detections:
        rows, columns = np.nonzero(tile[..., 1] == 0)
        boxes = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []
        return sv.Detections(np.array(boxes, float).reshape(-1, 4))

    detect = gated(detector, tile=(160, 200), features="gabor")
    for number in range(n):
        frame, left = ground.copy(), 6 * (number % 50)
        frame[120:140, left : left + 20 * (left < 130)] = 255, 0, 0
        detect(frame)


if __name__ == "__main__" and len(sys.argv) > 1:
    {"train": train, "scan": scan, "gate": gate}[sys.argv[1]](int(sys.argv[2]))
elif __name__ == "__main__":
    print("| Task | Images | Time | Peak |\n|---|---|---|---|")
    for task, count in (
        ("train", 4000),
        ("train", 100_000),
        ("scan", 1000),
        ("scan", 10_000),
        ("gate", 5000),
        ("gate", 100_000),
    ):
        command, start = Command(__file__, task, count), time.perf_counter()
        command()
        seconds, megabytes = time.perf_counter() - start, command.peak_bytes / 1e6
        print(f"| {task} | {count:,} | {seconds:.0f} s | {megabytes:.0f} MB |", flush=True)
