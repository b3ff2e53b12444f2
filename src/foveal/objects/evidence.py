"""What a query's scores say for one class, in a few numbers that mean the same in any model.

A query's *fit* to a class is the mean score of its views, each taken alone. Unlike the score of the set, it
does not drift with the number of views. Views that differ average out each other's luck, and the query's
*spread*, the variance of its unit views, says how far they do; repeats add none.
"""

from typing import NamedTuple

import numpy as np

from foveal.numerics.calibration import logit
from foveal.numerics.linalg import unit_rows
from foveal.numerics.sampling import evenly
from foveal.objects.classifiers import Classifier

_FIT_VIEWS = 8
_N_RIVALS = 5
# Another day or camera lowers the fit to every class, so the lead says more, unless it is over very few.
_LEAD_SHARES = (0.0, 0.7, 0.85, 1.0)  # by the number of rivals

Run = tuple[int, int, int]  # A set, and where some of its views start and stop.


class Evidence(NamedTuple):
    """For each query's `best` class. Fits and scores are taken as logits.

    lead: its fit, beyond the mean fit of the nearest other classes.
    margin: its score, beyond that of the next class or of the strangers.
    clearance: its fit, beyond that of the strangers.
    """

    best: np.ndarray
    fit: np.ndarray
    lead: np.ndarray
    margin: np.ndarray
    clearance: np.ndarray
    spread: np.ndarray
    lead_share: np.ndarray

    @property
    def familiarity(self) -> np.ndarray:
        return self.fit + self.lead_share * (self.lead - self.fit)

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(*(part[rows] for part in self))


class Measures(NamedTuple):
    """`scores` and `fits` have a row a query, and a column a class and then a kind of strangers."""

    scores: np.ndarray
    fits: np.ndarray
    spreads: np.ndarray

    def evidence(
        self, rivals: np.ndarray, best: np.ndarray | None = None, without: np.ndarray | None = None
    ) -> Evidence:
        """`rivals` marks the classes that a lead is taken over. Each query may be `without` one class."""
        n_classes, rows = len(rivals), np.arange(len(self.scores))
        scores, fits = (logit(part.clip(1e-4, 1 - 1e-4)) for part in (self.scores, self.fits))
        if without is not None:
            scores[rows, without] = fits[rows, without] = -np.inf
        best = scores[:, :n_classes].argmax(axis=1) if best is None else best
        score, fit = scores[rows, best], fits[rows, best]
        scores[rows, best] = fits[rows, best] = -np.inf
        n_rivals = min(int(rivals.sum()) - 1 - (without is not None), _N_RIVALS)
        nearest = -np.sort(-fits[:, :n_classes][:, rivals], axis=1)[:, :n_rivals]
        return Evidence(
            best,
            fit,
            fit - nearest.mean(axis=1) if n_rivals > 0 else fit,
            np.nan_to_num(score - scores.max(axis=1), posinf=0),
            fit - fits[:, n_classes:].max(axis=1, initial=-np.inf),
            self.spreads,
            np.full(len(rows), _LEAD_SHARES[np.clip(n_rivals, 0, 3)]),
        )


def measure(classifier: Classifier, sets: list[np.ndarray], runs: list[Run]) -> Measures:
    """Of each run of transformed views. What runs share is scored once."""
    queries = [(i, *(start + classifier.distinct(sets[i][start:stop])).tolist()) for i, start, stop in runs]
    sampled = [[(i, views[k]) for k in evenly(len(views), _FIT_VIEWS)] for i, *views in queries]
    singles = [view for views in sampled for view in views]
    places = {query: place for place, query in enumerate(dict.fromkeys(queries + singles))}
    scores = classifier.scores([sets[i][views] for i, *views in places])
    rows, counts = np.array([places[view] for view in singles]), np.array(list(map(len, sampled)))
    fits = np.add.reduceat(scores[rows], counts.cumsum() - counts) / counts[:, None]
    sums = np.array([unit_rows(sets[views[0][0]][[at for _, at in views]]).sum(axis=0) for views in sampled])
    spreads = np.maximum(1 - np.vecdot(sums, sums) / counts**2, 0) * (counts > 1)
    return Measures(scores[[places[query] for query in queries]], fits, spreads)
