"""The two plain ways to classify a set of vectors. `gallery` holds each class's sets."""

from collections.abc import Sequence

import numpy as np

from foveal.numerics.linalg import unit_rows

Sets = Sequence[np.ndarray]


def mean_pooling(gallery: Sequence[Sets], queries: Sets) -> np.ndarray:
    """The class of the set whose mean view points most nearly the way of the query's."""
    return nearest_neighbour(
        [[_mean(views) for views in sets] for sets in gallery], list(map(_mean, queries))
    )


def nearest_neighbour(gallery: Sequence[Sets], queries: Sets) -> np.ndarray:
    """The class that holds the view nearest to any of the query's."""
    views = unit_rows(np.concatenate([views for sets in gallery for views in sets]))
    owners = np.repeat(np.arange(len(gallery)), [sum(map(len, sets)) for sets in gallery])
    return np.array([owners[(unit_rows(query) @ views.T).max(axis=0).argmax()] for query in queries])


def _mean(views: np.ndarray) -> np.ndarray:
    return unit_rows(views).mean(axis=0, keepdims=True)


BASELINES = {"mean pooling": mean_pooling, "nearest neighbour": nearest_neighbour}
