"""Both halves on one video: gate, detector, tracker, and a name for each track.

In the folder that `foveal demo` fills, with `pip install trackers`:

    foveal objects train scenes/vehicles -o vehicles.foveal
    python pipeline.py streets.foveal vehicles.foveal scenes/drive.mp4
"""

import argparse
from collections import Counter, defaultdict

import numpy as np
import supervision as sv
from scipy import ndimage
from trackers import ByteTrackTracker

import foveal


def detector(frame: np.ndarray) -> sv.Detections:
    """A stand-in that finds the bright paint of the demo's cars. Put yours here. With ultralytics:

    return sv.Detections.from_ultralytics(model(frame, classes=[2])[0])
    """
    paint = ndimage.binary_closing(np.ptp(frame, axis=2) > 130, np.ones((3, 7)))
    regions, _ = ndimage.label(paint)
    boxes = [
        (columns.start, rows.start, columns.stop, rows.stop + 0.15 * (rows.stop - rows.start))  # the wheels
        for rows, columns in ndimage.find_objects(regions)
        if columns.stop - columns.start > 20
    ]
    return sv.Detections(np.array(boxes, float).reshape(-1, 4), confidence=np.ones(len(boxes)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prior", help="a model from `foveal scenes train`")
    parser.add_argument("recognizer", help="a model from `foveal objects train`")
    parser.add_argument("video")
    parser.add_argument("--class", dest="name", default="car", help="the prior's class to gate on")
    arguments = parser.parse_args()

    # supervision reads frames with OpenCV, as BGR. `max_skip` stays below the tracker's patience.
    gate = foveal.load(arguments.prior).gate(arguments.name, recall=0.95, max_skip=10, channel_order="bgr")
    detect = gate.wrap(detector)  # With no prior: foveal.gated(detector, max_skip=10, channel_order="bgr")
    tracker = ByteTrackTracker(lost_track_buffer=30)
    tracks = foveal.load(arguments.recognizer).tracks()

    votes = defaultdict(Counter)
    for frame in sv.get_video_frames_generator(arguments.video):
        detections = tracker.update(detect(frame))  # On skipped frames too, so that tracks move and age.
        for track, match in tracks.update(frame, detections, channel_order="bgr").items():
            votes[track][match.label] += 1

    # A track starts and ends half out of the picture, so its usual name is surer than its last.
    for track, labels in votes.items():
        label, count = labels.most_common(1)[0]
        print(f"track {track}: {'unknown' if label is None else label} in {count} of {labels.total()} frames")
    print(detect.report())


if __name__ == "__main__":
    main()
