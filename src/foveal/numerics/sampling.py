"""Even samples."""

import numpy as np


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `range(count)`, each in the middle of an equal share."""
    return np.arange(count) if count <= most else (2 * np.arange(most) + 1) * count // (2 * most)
