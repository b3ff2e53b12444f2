"""What a reproduction reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Table(NamedTuple):
    """Cells are text, ready to print. Column names differ from each other."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def spread(values: ArrayLike, digits: int = 1, scale: float = 1) -> str:
    """The mean and the standard deviation over the draws."""
    scaled = scale * np.asarray(values, np.float64)
    return f"{scaled.mean():.{digits}f} ± {scaled.std():.{digits}f}"
