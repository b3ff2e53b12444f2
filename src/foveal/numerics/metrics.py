"""How well two pools of scores separate. The first pool should score higher."""

import numpy as np

from foveal.numerics.conformal import effective_count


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


def share_interval(outcomes: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval for the share of true outcomes, where those of one group tend to agree."""
    share, n = outcomes.mean(), effective_count(outcomes, groups) or len(np.unique(groups))
    middle, half = share + 1.92 / n, 1.96 * np.sqrt(share * (1 - share) / n + 0.96 / n**2)
    low, high = np.clip(np.array([middle - half, middle + half]) / (1 + 3.84 / n), 0, 1)
    return float(min(low, share)), float(max(high, share))
