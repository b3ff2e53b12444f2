"""What `foveal.gated` saves, and what it loses, in front of a real detector.

    pip install ".[detector]"
    python benchmarks/detector.py DATA/room/room.mp4

DETR runs on every tile of each frame, and then behind the gate, which starts from nothing.
Times are CPU seconds on one thread, and include the gate's own.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np
import supervision as sv
import torch
from threadpoolctl import threadpool_limits

import foveal
from foveal.gating.detecting import Searcher, of_classes
from foveal.gating.tiles import tile_settings
from foveal.io.videos import read_frames
from foveal.scenes.detectors import from_transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--class", dest="name", default="person")
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--tile", type=int, default=256)
    parser.add_argument("--confidence", type=float, default=0.9)
    parser.add_argument("--every", type=int, default=4)
    parser.add_argument("--frames", type=int, help="stop after so many")
    options = parser.parse_args()

    torch.set_num_threads(1)
    model = from_transformers(options.model, options.confidence, do_resize=False)
    model(np.zeros((options.tile, options.tile, 3), np.uint8))  # The first call is slower.

    def detector(image: np.ndarray) -> sv.Detections:
        found = model(image)
        return found[of_classes(found, [options.name])]

    everywhere = Searcher(detector, tile_settings(options.tile, 0.2))
    gated = foveal.gated(detector, tile=options.tile, overlap=0.2)
    seconds, overlaps = np.zeros(2), []
    with threadpool_limits(1):
        for frame in islice(
            islice(read_frames(options.video, threads=1), 0, None, options.every), options.frames
        ):
            # In turns, so that a busy machine slows both alike.
            times = [time.process_time()]
            wanted = everywhere(*frame.picture).detections
            times.append(time.process_time())
            found = gated(frame.picture.pixels)
            seconds += np.diff([*times, time.process_time()])
            overlaps += sv.box_iou_batch(wanted.xyxy, found.xyxy).max(axis=1, initial=0).tolist()
    print(gated.report())
    print(f"Ungated {seconds[0]:.1f} s, gated {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f}×.")
    for least in (0.3, 0.5):
        kept = np.mean(np.array(overlaps) >= least)
        print(f"Of {len(overlaps)} detections, {kept:.1%} are kept at an IoU of {least}.")


if __name__ == "__main__":
    main()
