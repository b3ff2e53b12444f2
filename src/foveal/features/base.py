"""What all features have in common."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone

from foveal.errors import FovealError
from foveal.numerics.threads import chunks


class Features(TransformerMixin, BaseEstimator):
    """Turns pixel arrays into vectors with `transform`, and learns nothing.

    `size` is the side of the square that images are scaled to, so files need not be decoded much larger.
    """

    size: int

    def fit(self, images: Any = None, y: Any = None) -> Self:
        return self

    @staticmethod
    def _batches(images: Iterable[np.ndarray], size: int) -> Iterator[list[np.ndarray]]:
        if isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (1, 3, 4):
            raise FovealError(f"Expected many images, and got one of shape {images.shape}. Pass [image].")
        return chunks(images, size)

    def resolved(self) -> "Features":
        """The copy that a trained model keeps: it goes on giving the same vectors, or refuses."""
        return clone(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
