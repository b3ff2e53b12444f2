"""Comparing small images, which are uint8 arrays of shape `(images, channels, pixels)`."""

import numpy as np

from foveal.numerics.jit import inlined, kernel


def difference(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The largest difference in any channel, `(images, pixels)`. `others` is one image, or one for each."""
    out = np.zeros((len(images), images.shape[2]), np.uint8)
    _differences(np.ascontiguousarray(images), np.ascontiguousarray(others), out)
    return out


def most_repeated(images: np.ndarray, noise: int) -> tuple[np.ndarray, np.ndarray]:
    """One image of each pixel's most repeated colour, and how many images have that, within `noise`."""
    images = np.ascontiguousarray(images)
    mode, support = images[:1].copy(), np.zeros(images.shape[2], np.uint8)
    _vote(images, np.uint8(noise), np.empty((2, len(support)), np.uint8), mode[0], support)
    return mode, support


@inlined
def _raise_to_difference(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for channel in range(len(a)):
        left, right = a[channel], b[channel]
        for p in range(len(out)):
            out[p] = max(out[p], np.uint8(max(left[p], right[p]) - min(left[p], right[p])))


@kernel
def _differences(images: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(images)):
        _raise_to_difference(images[i], others[i % len(others)], out[i])


@kernel
def _vote(images: np.ndarray, noise: int, scratch: np.ndarray, mode: np.ndarray, support: np.ndarray) -> None:
    apart, votes = scratch[0], scratch[1]
    for i in range(len(images)):
        votes[:] = 0
        for j in range(len(images)):
            apart[:] = 0
            _raise_to_difference(images[i], images[j], apart)
            for p in range(len(votes)):
                votes[p] += apart[p] <= noise
        for channel in range(len(mode)):
            kept, offered = mode[channel], images[i, channel]
            for p in range(len(votes)):
                old, new = kept[p], offered[p]
                kept[p] = new if votes[p] > support[p] else old
        for p in range(len(votes)):
            support[p] = max(support[p], votes[p])
