"""What the gate saves, and what it loses, in front of a real detector.

    pip install torch torchvision timm transformers supervision
    python benchmarks/detector.py DATA/siftflow

Trains a prior on one natural split, then runs DETR on each test image, with and without the gate.
Times are CPU seconds on one thread, and include the gate's own.
"""

import argparse
import json
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import supervision as sv
from threadpoolctl import threadpool_limits

import foveal
from foveal.features.download import prepare_hub
from foveal.io.images import read_image
from foveal.reproduce.scenes import split
from foveal.scenes.sample import boxes_of

Detector = Callable[[np.ndarray], sv.Detections]


def load_detector(name: str, side: int, confidence: float) -> Detector:
    import torch
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    torch.set_num_threads(1)
    prepare_hub()
    processor = AutoImageProcessor.from_pretrained(name, size={"shortest_edge": side, "longest_edge": 1333})
    model = AutoModelForObjectDetection.from_pretrained(name).eval()

    @torch.inference_mode()
    def detect(image: np.ndarray) -> sv.Detections:
        outputs = model(**processor(images=image, return_tensors="pt"))
        found = processor.post_process_object_detection(outputs, confidence, [image.shape[:2]])[0]
        return sv.Detections.from_transformers(found, model.config.id2label)

    detect(np.zeros((side, side, 3), np.uint8))  # The first call is slower.
    return detect


class Recording:
    """Runs the detector once for each image, and afterwards replays its answer and charges its time."""

    def __init__(self, detector: Detector, path: Path) -> None:
        self.detector, self.path, self.charged = detector, path, 0.0
        self.calls = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    def __call__(self, image: np.ndarray) -> sv.Detections:
        key = zlib.crc32(image.tobytes())
        if key in self.calls:
            self.charged += self.calls[key][0]
        else:
            start = time.process_time()
            found = self.detector(image)
            parts = found.xyxy, found.confidence, found["class_name"]
            self.calls[key] = time.process_time() - start, *(part.tolist() for part in parts)
            with self.path.open("a") as file:
                print(json.dumps([key, self.calls[key]]), file=file)
        _, xyxy, confidence, names = self.calls[key]
        data = {"class_name": np.array(names, str)}
        return sv.Detections(np.reshape(xyxy, (-1, 4)), confidence=np.array(confidence), data=data)


def count_correct(found: sv.Detections, name: str, regions: np.ndarray) -> int:
    """Detections that lie mostly in a labelled region's box. Label maps join cars that touch, so not IoU."""
    boxes = found.xyxy[found["class_name"] == name, None]
    sides = np.minimum(boxes[..., 2:], regions[:, 2:]) - np.maximum(boxes[..., :2], regions[:, :2])
    shares = sides.clip(0).prod(axis=-1) / (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)
    return int((shares >= 0.5).any(axis=1).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="an annotated folder")
    parser.add_argument("--class", dest="name", default="car")
    parser.add_argument("--recall", type=float, default=0.95)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--side", type=int, default=480, help="the shorter side that the detector sees")
    parser.add_argument("--confidence", type=float, default=0.7)
    parser.add_argument("--record", type=Path, help="keep the detector's answers and times here, and replay")
    options = parser.parse_args()

    scenes = foveal.read_scenes(options.data)
    train, test = (scenes[rows] for rows in split(scenes, options.name, options.seed, balanced=False))
    gate = foveal.ScenePrior([options.name]).fit(train).gate(options.name, options.recall)
    detector = load_detector(options.model, options.side, options.confidence)
    if options.record:
        detector = Recording(detector, options.record)

    def clock() -> float:
        return time.process_time() + getattr(detector, "charged", 0)

    runs = detector, gate.wrap(detector)
    seconds, correct, skipped = np.zeros(2), np.zeros(2, int), 0
    with threadpool_limits(1):
        for scene in test:
            image = read_image(scene.image).pixels.copy()
            for index, run in enumerate(runs):  # In turns, so that a busy machine slows both alike.
                start = clock()
                found = run(image)
                seconds[index] += clock() - start
                correct[index] += count_correct(found, options.name, boxes_of(scene, options.name))
            skipped += not gate.keep(image)
    speedup, allowed = seconds[0] / seconds[1], len(test) / (len(test) - skipped)
    reached = speedup / allowed
    print(
        f"Skipped {skipped} of {len(test)} images ({skipped / len(test):.1%}), which allows {allowed:.2f}×."
    )
    print(f"Ungated {seconds[0]:.1f} s, gated {seconds[1]:.1f} s: {speedup:.2f}× ({reached:.1%} of that).")
    print(f"Kept {correct[1]} of {correct[0]} correct detections ({correct[1] / correct[0]:.1%}).")


if __name__ == "__main__":
    main()
