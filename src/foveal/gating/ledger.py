"""Spot checks: the chance that each region runs, and the recall that they show."""

from dataclasses import dataclass, field
from math import ceil, floor

import numpy as np

from foveal.gating.tiles import ENOUGH
from foveal.numerics.stages import stage

LEAST_CHANCE = 0.035
_STEEPNESS = 1.5  # of the chance, in the scores' log odds
_FEWEST, _DOUBT = 5, 2
_PIECES = 0.05, 0.15, 0.3, 0.5, ENOUGH  # shares of an object that part the sizes of piece
_AIM = 0.85  # of the misses that are allowed: the next objects are often harder than the last
_PAYBACK = 0.5  # The share of the objects so far, within these bounds, over which a shortfall is made up.
_HORIZON = 60, 2000


def chances(scores: np.ndarray, threshold: float) -> np.ndarray:
    """A region above the threshold runs. The further below it, the more seldom it is checked."""
    return np.maximum(np.exp(_STEEPNESS * np.minimum(scores - threshold, 0)), LEAST_CHANCE)


def threshold_for(scores: np.ndarray, weights: np.ndarray, miss_rate: float) -> float:
    """The highest at which objects with these scores, and one more, keep to the rate.

    Where they are too few for that, it lies below them all, the further the fewer they are.
    """
    if len(scores) < _FEWEST or not miss_rate:
        return -np.inf
    allowed, low, high = miss_rate * (weights.sum() + 1) - 1, scores.min(), scores.max() + 3
    if allowed < 0:
        return float(low + _DOUBT * allowed)
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if weights @ (1 - chances(scores, middle)) <= allowed else (low, middle)
    return float(low)


@stage("sightings")
@dataclass
class Sightings:
    """How often the detector reports a piece of an object, by how much of it the tile has."""

    # For each size of piece: those reported, and those shown. At first only a nearly whole one is trusted.
    counts: np.ndarray = field(
        default_factory=lambda: np.array([[0.0] * len(_PIECES) + [2], [2] * (len(_PIECES) + 1)])
    )

    def learn(self, shares: np.ndarray, seen_in: np.ndarray, ran: np.ndarray) -> None:
        """A tile is a fair test only where another saw the object too: its own misses would go unnoticed."""
        sizes = np.searchsorted(_PIECES, shares)
        tests = ran & (shares > 0) & (seen_in.sum(axis=1, keepdims=True) > seen_in)
        self.counts = self.counts + [
            np.bincount(sizes[own], minlength=len(_PIECES) + 1) for own in (tests & seen_in, tests)
        ]

    def leads(self, shares: np.ndarray) -> np.ndarray:
        """`(objects, tiles)`: the chance that running a tile leads to an object."""
        return np.divide(*self.counts)[np.searchsorted(_PIECES, shares)] * (shares > 0)


def chances_of_sight(leads: np.ndarray, run_chances: np.ndarray, led_to: dict[int, list[int]]) -> np.ndarray:
    """Each object's chance of being seen, `1 − Π(1 − lead · run)`, over its chance without a gate.

    A tile was certain to run if another, which does not touch the object, called for it.
    """
    certain = np.zeros(leads.shape, bool)
    for tile, onward in led_to.items():
        certain[np.ix_(leads[:, tile] == 0, onward)] = True
    return (1 - (1 - leads * np.where(certain, 1, run_chances)).prod(axis=1)) / (1 - (1 - leads).prod(axis=1))


@stage("ledger")
@dataclass
class Ledger:
    """An object that had the chance `p` of being seen stands for `1/p` objects (Horvitz and Thompson)."""

    frames: int = 0
    regions: int = 0
    calls: int = 0
    found: int = 0
    missed: float = 0.0
    variance: float = 0.0
    # Their ratio is the weight, 1/p − 1, that one more catch by a spot check would probably have.
    at_risk: float = 0.0
    at_stake: float = 0.0
    credit: float = 0.0  # misses that may still be afforded

    def enter(self, seen_chances: np.ndarray, sources: np.ndarray, miss_rate: float) -> None:
        """Objects found: the chance that each had, and the region that it owes most to."""
        lost = 1 / seen_chances - 1
        self.found, self.missed = self.found + len(lost), self.missed + float(lost.sum())
        # The objects of one region are seen together.
        self.variance += float((np.bincount(sources, np.sqrt(lost / seen_chances)) ** 2).sum())
        self.credit += float(_AIM * miss_rate * (lost + 1).sum() - lost.sum())
        # What was saved up long ago must not excuse a long spell of misses now.
        self.credit = min(self.credit, miss_rate * _HORIZON[1] / 2)

    def expose(self, run_chances: np.ndarray, likely: np.ndarray) -> None:
        risks = likely * (1 - run_chances)
        self.at_risk += float(risks.sum())
        self.at_stake += float(risks @ (1 / run_chances - 1))

    def miss_rate(self, asked: float) -> float:
        """What the next objects may lose, so that the whole run keeps to what was asked."""
        horizon = np.clip(_PAYBACK * (self.found + self.missed), *_HORIZON)
        return float(np.clip(_AIM * asked + self.credit / horizon, asked / 4, asked))

    @property
    def recall(self) -> float | None:
        return self.found / (self.found + self.missed) if self.found else None

    def interval(self, level: float = 0.9) -> tuple[float, float] | None:
        """Fay and Feuer's gamma interval for a sum of weighted counts, which allows for one more miss.

        Misses are overstated where seams cut the objects, so the recall's upper end has a fifth of its tail.
        """
        from scipy.special import gammaincinv

        if not self.found:
            return None
        tail, one = (1 - level) / 2, self.at_stake / max(self.at_risk, 1e-300)
        bounds = [
            (self.missed + one, self.variance + one * (one + 1), 1 - tail),
            (self.missed, self.variance, tail / 5),
        ]
        low, high = (
            self.found / (self.found + (gammaincinv(mean**2 / spread, share) * spread / mean if mean else 0))
            for mean, spread, share in bounds
        )
        return floor(1000 * min(low, self.recall or 0)) / 1000, ceil(1000 * high) / 1000
