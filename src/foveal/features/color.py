"""Brightness and two opponent colours."""

import numpy as np

# Rows: brightness (ITU-R BT.601), red against green, yellow against blue.
_OPPONENTS = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255


def planes(stack: np.ndarray, n_planes: int) -> np.ndarray:
    """Levels `(n, h, w, 1 or 3)` to float32 `(n, n_planes, h, w)`: grey in [0, 1], colours in [−1, 1]."""
    n, height, width, channels = stack.shape
    values = stack.reshape(n, -1, channels).astype(np.float32).transpose(0, 2, 1)
    if channels == 1:
        mixed = values * np.array([[1 / 255], [0], [0]], np.float32)[:n_planes]
    else:
        mixed = _OPPONENTS[:n_planes] @ values
    return np.ascontiguousarray(mixed).reshape(n, n_planes, height, width)
