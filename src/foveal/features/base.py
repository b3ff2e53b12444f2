"""What all features have in common."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin, clone


class Features(TransformerMixin, BaseEstimator):
    """Turns pixel arrays into vectors with `transform`, and learns nothing.

    `size` is the side of the square that images are scaled to, so files need not be decoded much larger.
    """

    size: int

    def fit(self, images: Any = None, y: Any = None) -> Self:
        return self

    def resolved(self) -> "Features":
        """The copy that a trained model keeps: it goes on giving the same vectors, or refuses."""
        return clone(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
