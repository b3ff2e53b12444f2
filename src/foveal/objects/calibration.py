"""When to say "unknown", and how sure a verdict is. Both come from held-out queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.calibration import apply_linear, fit_logistic, sigmoid
from foveal.numerics.conformal import Conformal
from foveal.numerics.stages import stage
from foveal.objects.evidence import Evidence
from foveal.objects.trials import QUERY_LENGTHS, Trials

_STRANGERS_SHARE = 0.03  # of the queries, as confidence expects them
_GUESSED_WEIGHTS = (0.0, 0.0, 4.0, 0.0, 0.0)  # for a model with nothing to hold out


@stage("calibration")
class Calibration(NamedTuple):
    """It keeps the held-out familiarities, so any rate can be asked for later.

    bands: those of queries of one view, of a few and of many; `spreads` has each band's mean.
    least_clearance: over the strangers. It is 0, unless the classes' own views look like strangers.
    weights: of the logistic function that gives the confidence.
    n_occasions: the fewest that a class has.
    """

    bands: list[Conformal]
    spreads: np.ndarray
    least_clearance: float
    weights: np.ndarray
    n_occasions: int

    @classmethod
    def of(cls, trials: Trials | None, n_occasions: Sequence[int]) -> "Calibration":
        """`n_occasions` has each class's."""
        rivals = np.ones(len(n_occasions), bool)
        if trials is None or not (of_class := trials.truth < len(rivals)).any():
            return cls([], np.empty(0), 0.0, np.array(_GUESSED_WEIGHTS), 1)
        known, strangers = trials.take(of_class), trials.take(~of_class & ~trials.altered)
        evidence = known.measures.evidence(rivals)
        least_clearance = min(float(np.quantile(evidence.clearance[~known.altered].clip(max=0), 0.01)), 0)
        # One occasion says nothing of the next, so probes stand in for it. They give way as real ones come.
        doubt = 1 / np.array(n_occasions)[known.truth] ** 3
        weights, groups = _weights(known, doubt), np.unique(known.group, return_inverse=True)[1]
        bands, spreads = list[Conformal](), list[float]()
        for band in range(len(QUERY_LENGTHS)):
            if (rows := (known.band == band) & (weights > 0)).any():
                spread = np.average(known.spreads[rows], weights=weights[rows])
                if not spreads or spread > 1.1 * spreads[-1]:
                    bands.append(Conformal.of(evidence.familiarity[rows], groups[rows], weights[rows]))
                    spreads.append(spread)
        confidence = _confidence_weights(known, strangers, rivals, _weights(known, np.minimum(doubt, 0.5)))
        return cls(bands, np.array(spreads), least_clearance, confidence, min(n_occasions))

    def known(self, evidence: Evidence, false_reject_rate: float) -> np.ndarray:
        if not false_reject_rate:
            return np.ones(len(evidence.best), bool)
        thresholds = [band.extrapolated(false_reject_rate) for band in self.bands]
        least = np.interp(evidence.spread, self.spreads, thresholds) if self.bands else -np.inf
        return (evidence.familiarity >= least) & (evidence.clearance >= self.least_clearance)

    def confidence(self, evidence: Evidence) -> np.ndarray:
        # What the strangers fit better than the class does is far outside the held-out queries.
        shortfall = np.minimum(evidence.clearance - self.least_clearance, 0)
        return sigmoid(apply_linear(_predictors(evidence), self.weights)) * np.exp(4 * shortfall)


def _weights(trials: Trials, altered_share: np.ndarray) -> np.ndarray:
    """Each class has the same say in each band, which its real and its altered queries share."""
    cells = np.unique([trials.truth, trials.band, trials.altered], axis=1, return_inverse=True)[1]
    return np.where(trials.altered, altered_share, 1 - altered_share) / np.bincount(cells)[cells]


def _confidence_weights(
    known: Trials, strangers: Trials, rivals: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Logistic regression on whether the best class is right. For a stranger it never is."""
    evidence = known.measures.evidence(rivals)
    kinds = [
        _predictors(strangers.take(strangers.truth == kind).measures.evidence(rivals))
        for kind in np.unique(strangers.truth)
    ]
    if len(rivals) > 1:  # Without its own class, a query stands for a stranger.
        left_out = known.measures.evidence(rivals, without=known.truth)
        if len(rivals) == 2:  # No rival is left to lead, so it leads as a known object does.
            left_out = left_out._replace(lead=evidence.lead, margin=evidence.margin)
        kinds.append(_predictors(left_out))
    shares = [np.full(len(rows), _STRANGERS_SHARE / len(kinds) / len(rows)) for rows in kinds]
    weights = np.concatenate([weights / weights.sum(), *shares]) * len(known.truth)
    right = np.append(evidence.best == known.truth, np.zeros(sum(map(len, kinds)), bool))
    return fit_logistic(np.vstack([_predictors(evidence), *kinds]), right, counts=weights)


def _predictors(evidence: Evidence) -> np.ndarray:
    return np.column_stack([evidence.fit, evidence.lead, evidence.margin, evidence.spread])
