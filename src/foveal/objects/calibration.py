"""When to say "unknown", and how sure a verdict is. Both come from held-out queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.calibration import apply_linear, fit_logistic, sigmoid
from foveal.numerics.conformal import Conformal
from foveal.numerics.stages import stage
from foveal.objects.evidence import Evidence
from foveal.objects.trials import QUERY_LENGTHS, Trials

_STRANGERS_SHARE = 0.05  # of the queries, as confidence expects them
_ROOM, _MOST_ROOM = 0.85, 0.6
_USUAL_RATE = 0.05
_MOST_CLEARANCE = 1
_TRUST = 4  # Strangers have so little weight that the usual penalty would leave them confident.
_GUESSED_WEIGHTS = (0.0, 0.0, 4.0, 0.0, 0.0)  # for a model with nothing to hold out


@stage("calibration")
class Calibration(NamedTuple):
    """It keeps the held-out familiarities, so any rate can be asked for later.

    bands: those of queries of one view, of a few and of many; `spreads` has each band's mean.
    lifts: added to each class's familiarity, so that a small or a crowded class does not bear all the loss.
    least_clearance: over the strangers. It is far below what the classes' own views have.
    weights: of the logistic function that gives the confidence.
    n_occasions: the fewest that a class has.
    """

    bands: list[Conformal]
    spreads: np.ndarray
    lifts: np.ndarray
    least_clearance: float
    weights: np.ndarray
    n_occasions: int

    @classmethod
    def of(cls, trials: Trials | None, n_occasions: Sequence[int]) -> "Calibration":
        """`n_occasions` has each class's."""
        rivals = np.ones(len(n_occasions), bool)
        if trials is None or not (of_class := trials.truth < len(rivals)).any():
            return cls([], np.empty(0), np.zeros(len(rivals)), 0.0, np.array(_GUESSED_WEIGHTS), 1)
        known, strangers = trials.take(of_class), trials.take(~of_class & ~trials.altered)
        evidence = known.measures.evidence(rivals)
        lowest = float(np.quantile(evidence.clearance[~known.altered].clip(max=_MOST_CLEARANCE), 0.01))
        least_clearance = min(lowest, lowest / 2)
        doubt = _doubt(np.array(n_occasions))[known.truth]
        weights, groups = _weights(known, doubt), np.unique(known.group, return_inverse=True)[1]
        usual = Conformal.of(evidence.familiarity, groups, weights).extrapolated(_USUAL_RATE)
        lifts = np.array(
            [_lift(known.take(known.truth == code), rivals, n, usual) for code, n in enumerate(n_occasions)]
        )
        left_out = _left_out(known, rivals)
        others = [
            strangers.take(strangers.truth == kind).measures.evidence(rivals)
            for kind in np.unique(strangers.truth)
        ]
        bands, spreads = list[Conformal](), list[float]()
        for band in range(len(QUERY_LENGTHS)):
            if (rows := (known.band == band) & (weights > 0)).any():
                spread = np.average(known.spreads[rows], weights=weights[rows])
                if not spreads or spread > 1.1 * spreads[-1]:
                    scores, altered = (evidence.familiarity + lifts[evidence.best])[rows], known.altered[rows]
                    rejects = [one.take(known.band == band) for one in left_out] + others
                    scores = scores - altered * _room(scores[altered], [one.familiarity for one in rejects])
                    bands.append(Conformal.of(scores, groups[rows], weights[rows]))
                    spreads.append(spread)
        right, weights = evidence.best == known.truth, _weights(known, np.minimum(doubt, 0.5))
        confidence = _confidence_weights(evidence, right, weights, left_out + others)
        return cls(bands, np.array(spreads), lifts, least_clearance, confidence, min(n_occasions))

    def lift_of(self, trials: Trials | None, n_rivals: int, n_occasions: int) -> float:
        """For one more class, from trials of it, as class 0, among its nearest rivals."""
        usual = max(band.extrapolated(_USUAL_RATE) for band in self.bands)
        return 0.0 if trials is None else _lift(trials, np.ones(1 + n_rivals, bool), n_occasions, usual)

    def known(self, evidence: Evidence, false_reject_rate: float) -> np.ndarray:
        if not false_reject_rate:
            return np.ones(len(evidence.best), bool)
        thresholds = [band.extrapolated(false_reject_rate) for band in self.bands]
        least = np.interp(evidence.spread, self.spreads, thresholds) if self.bands else -np.inf
        return (evidence.familiarity + self.lifts[evidence.best] >= least) & (
            evidence.clearance >= self.least_clearance
        )

    def confidence(self, evidence: Evidence) -> np.ndarray:
        # What the strangers fit better than the class does is far outside the held-out queries.
        shortfall = np.minimum(evidence.clearance - self.least_clearance, 0)
        return sigmoid(apply_linear(_predictors(evidence), self.weights)) * np.exp(4 * shortfall)


def _doubt(n_occasions: np.ndarray) -> np.ndarray:
    """The probes' share of a class's say. One occasion tells nothing of the next, so they stand in for it."""
    return 1 / n_occasions**3


def _lift(own: Trials, rivals: np.ndarray, n_occasions: int, threshold: float) -> float:
    """What it takes for three quarters of one class's held-out queries to reach the usual threshold."""
    weights = _weights(own, _doubt(np.full(len(own.truth), n_occasions))) if len(own.truth) else np.zeros(0)
    if not weights.any():
        return 0.0
    familiarity = own.measures.evidence(rivals, own.truth).familiarity
    return max(threshold - float(np.quantile(familiarity, 0.25, method="inverted_cdf", weights=weights)), 0.0)


def _weights(trials: Trials, altered_share: np.ndarray) -> np.ndarray:
    """Each class has the same say in each band, which its real and its altered queries share."""
    cells = np.unique([trials.truth, trials.band, trials.altered], axis=1, return_inverse=True)[1]
    return np.where(trials.altered, altered_share, 1 - altered_share) / np.bincount(cells)[cells]


def _left_out(known: Trials, rivals: np.ndarray) -> list[Evidence]:
    """Without its own class, a query stands for a stranger. There is none if there is no other class."""
    if len(rivals) < 2:
        return []
    evidence = known.measures.evidence(rivals, without=known.truth)
    if len(rivals) > 2:
        return [evidence]
    own = known.measures.evidence(rivals)  # No rival is left to lead, so it leads as a known object does.
    return [evidence._replace(lead=own.lead, margin=own.margin, lead_share=own.lead_share)]


def _room(probes: np.ndarray, strangers: list[np.ndarray]) -> float:
    """Most of the gap from the worst probes to the usual stranger, since a real day may be worse."""
    if not len(probes) or not strangers:
        return 0.0
    return np.clip(_ROOM * (np.quantile(probes, _USUAL_RATE) - max(map(np.median, strangers))), 0, _MOST_ROOM)


def _confidence_weights(
    known: Evidence, right: np.ndarray, weights: np.ndarray, strangers: list[Evidence]
) -> np.ndarray:
    """Logistic regression on whether the best class is right. For a stranger it never is."""
    shares = [
        np.full(len(kind.best), _STRANGERS_SHARE / len(strangers) / len(kind.best)) for kind in strangers
    ]
    counts = np.concatenate([weights / weights.sum(), *shares]) * _TRUST * len(right)
    outcomes = np.append(right, np.zeros(len(counts) - len(right), bool))
    return fit_logistic(np.vstack(list(map(_predictors, [known, *strangers]))), outcomes, counts=counts)


def _predictors(evidence: Evidence) -> np.ndarray:
    return np.column_stack([evidence.fit, evidence.lead, evidence.margin, evidence.spread])
