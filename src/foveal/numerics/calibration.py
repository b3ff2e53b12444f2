"""Small linear models that turn held-out scores into probabilities and estimates.

Each returns one weight for each column of `scores`, and then the intercept. With `rising`, no weight
is negative: a score that held-out data does not support drops out, instead of being read upside down.
"""

from collections.abc import Callable

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


def logit(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities) - np.log1p(-probabilities)


def apply_linear(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scores `(..., k)` weighed by `(..., k + 1)`; the leading axes broadcast."""
    return np.vecdot(scores, weights[..., :-1]) + weights[..., -1]


def fit_linear(scores: np.ndarray, targets: np.ndarray, rising: bool = True) -> np.ndarray:
    """Ridge regression, which tends to the mean target when examples are few."""

    def solve(design: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        return np.linalg.solve(design.T @ design + penalty, design.T @ targets)

    return _fit(scores, solve, rising)


def fit_logistic(
    scores: np.ndarray, outcomes: np.ndarray, rising: bool = True, counts: np.ndarray | None = None
) -> np.ndarray:
    """Logistic regression with Platt's soft targets, so that few examples never give certainty.

    `counts` says how many examples each row stands for.
    """
    times = np.ones(len(outcomes)) if counts is None else counts
    hits, misses = times @ outcomes, times @ ~outcomes
    targets = np.where(outcomes, (hits + 1) / (hits + 2), 1 / (misses + 2))

    def solve(design: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        def loss(weights: np.ndarray) -> float:
            logits = design @ weights
            return times @ (np.logaddexp(0, logits) - targets * logits) + weights @ penalty @ weights / 2

        weights = np.append(np.zeros(design.shape[1] - 1), logit(np.average(targets, weights=times)))
        lowest = loss(weights)
        for _ in range(50):
            p = sigmoid(design @ weights)
            curvature = design.T * (times * p * (1 - p)) @ design + penalty
            step = np.linalg.solve(curvature, design.T @ (times * (p - targets)) + penalty @ weights)
            if np.abs(step).max() < 1e-4:
                break
            while (value := loss(weights - step)) > lowest:  # Newton's step overshoots on rare outcomes.
                step /= 2
            weights, lowest = weights - step, value
        return weights

    return _fit(scores, solve, rising)


def _fit(
    scores: np.ndarray, solve: Callable[[np.ndarray, np.ndarray], np.ndarray], rising: bool
) -> np.ndarray:
    scores = scores.astype(np.float64)
    mean, deviation = scores.mean(axis=0), scores.std(axis=0)
    used = np.flatnonzero(deviation > 1e-6)
    while True:
        design = np.column_stack([(scores[:, used] - mean[used]) / deviation[used], np.ones(len(scores))])
        found = solve(design, np.diag(np.append(np.ones(len(used)), 0)))
        if not rising or (found[:-1] >= 0).all():
            break
        used = np.delete(used, found[:-1].argmin())
    slopes = np.zeros(len(mean))
    slopes[used] = found[:-1] / deviation[used]
    return np.append(slopes, found[-1] - slopes @ mean)


def reliability(probabilities: np.ndarray, outcomes: np.ndarray, n_bins: int = 10) -> np.ndarray:
    """For each occupied bin of equal width: its mean probability, its share of outcomes, and its count."""
    bins = np.minimum((probabilities * n_bins).astype(int), n_bins - 1)
    counts = np.bincount(bins)
    means = [
        np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (probabilities, outcomes)
    ]
    return np.column_stack([*means, counts[counts > 0]])


def calibration_error(probabilities: np.ndarray, outcomes: np.ndarray, n_bins: int = 10) -> float:
    """Expected calibration error: the mean gap between a bin's probability and how often it came true."""
    stated, observed, counts = reliability(probabilities, outcomes, n_bins).T
    return float(np.average(np.abs(stated - observed), weights=counts))
