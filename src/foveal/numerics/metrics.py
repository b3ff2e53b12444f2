"""How well two pools of scores separate. The first pool should score higher."""

import numpy as np


def auroc(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """The chance that a genuine score beats an impostor's, with ties counting half."""
    ordered = np.sort(impostor)
    beaten = np.searchsorted(ordered, genuine, "left") + np.searchsorted(ordered, genuine, "right")
    return float(beaten.mean() / (2 * len(ordered)))


def equal_error_rate(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """The rate at which the false-accept and false-reject curves cross."""
    thresholds = np.append(np.unique(np.concatenate([genuine, impostor])), np.inf)
    rejected = np.searchsorted(np.sort(genuine), thresholds) / len(genuine)
    accepted = 1 - np.searchsorted(np.sort(impostor), thresholds) / len(impostor)
    return float(np.interp(0, rejected - accepted, rejected))


def separability(genuine: np.ndarray, impostor: np.ndarray) -> float:
    """The share of the variance of all scores that lies between the two pools."""
    scores = np.concatenate([genuine, impostor])
    between = sum(len(pool) * (pool.mean() - scores.mean()) ** 2 for pool in (genuine, impostor))
    return float(between / (len(scores) * scores.var())) if scores.var() > 0 else 0.0
