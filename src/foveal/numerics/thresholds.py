"""Thresholds that keep a promise on data not yet seen."""

import numpy as np


def lower_bound(scores: np.ndarray, miss_rate: float) -> float:
    """The highest threshold that a new score like these falls below with probability `miss_rate` at most.

    This is the split-conformal quantile. With too few scores to support the rate, it is −∞.
    """
    rank = int(miss_rate * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[min(rank, len(scores)) - 1]) if rank and len(scores) else -np.inf
