"""A still camera on a yard, which a red cart crosses now and then; and a detector for it."""

import numpy as np
import supervision as sv
from scipy import ndimage

TILES = {"tile": 64, "overlap": 0.25}


def yard(n, seed=0):
    rng = np.random.default_rng(seed)
    ground = rng.integers(60, 160, (12, 20, 3)).repeat(12, 0).repeat(12, 1)
    for number in range(n):
        frame = (ground + rng.integers(3, size=ground.shape)).astype(np.uint8)
        if number % 30 == 0:
            y = rng.integers(10, 110)
        if 5 <= number % 30 < 25:
            x = 10 * (number % 30 - 4)
            frame[y : y + 16, x : x + 24] = 240, 20, 20
        yield frame


def carts(image):
    pixels = np.asarray(image).astype(int)
    regions = ndimage.find_objects(ndimage.label(pixels[..., 0] > 3 * pixels[..., 1] + 5)[0])
    boxes = np.array([[x.start, y.start, x.stop, y.stop] for y, x in regions], float).reshape(-1, 4)
    n = len(boxes)
    return sv.Detections(
        boxes, None, np.full(n, 0.6), np.zeros(n, int), data={"class_name": np.full(n, "cart")}
    )
