"""Folds that near copies, such as the frames of one video, cannot flatter."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foveal.context.projection import squared_distances

# Squared distance between near copies. Unrelated context vectors are 2 apart on average.
NEAR = 0.2
_SAME = 0.05
_LOOSE = 0.45  # Where near copies abound, scenes this far apart are likely to be copies too.
_BLOCK = 1024
_RUNS = 8  # of neighbouring groups, for each fold


def find_groups(vectors: np.ndarray, names: Sequence[Any], originals: Sequence[Any] = ()) -> np.ndarray:
    """Number the groups of scenes that share a name or an original (not None), or are chained by near copies.

    A single name, or a single long chain, would leave nothing to hold out. So one name counts as none,
    and a chain that wanders is cut at its weakest links into pieces of at most a tenth of the scenes.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, several, groups = len(vectors), len(set(names)) > 1, _joined(len(vectors), names, originals)
    named = _numbered(groups)
    distances, left, right = map(np.concatenate, zip(*_links(vectors), strict=True))
    near = distances < NEAR
    links = coo_array((np.ones(near.sum()), (left[near], right[near])), (n, n))
    _, chains = connected_components(links, directed=False)
    sizes = np.bincount(chains)
    means = np.stack([np.bincount(chains, column) for column in vectors.T], axis=1) / sizes[:, None]
    variances = np.bincount(chains, np.vecdot(vectors, vectors)) / sizes - np.vecdot(means, means)
    still = ((variances < NEAR) & (sizes < n))[chains]
    copied = (sizes[chains] > 1).mean() > 1 / 3
    order = np.argsort(distances, kind="stable")[: None if copied else near.sum()]
    for distance, a, b in zip(*(part[order].tolist() for part in (distances, left, right)), strict=True):
        size = groups.subset_size(a) + groups.subset_size(b)
        if several and names[a] != names[b] and None not in (names[a], names[b]):
            joined = distance < _SAME and size <= n / 2  # Two sites may merely look alike.
        else:
            joined = size <= n / 10 or (still[a] and chains[a] == chains[b])
        if joined:
            groups.merge(a, b)
    # Copies that cross between all named groups must not join them into one.
    return named if groups.n_subsets == 1 else _numbered(groups)


def named_groups(names: Sequence[Any]) -> np.ndarray:
    return _numbered(_joined(len(names), names))


def _joined(n: int, *namings: Sequence[Any]) -> Any:
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(n))
    for names in namings:
        first: dict[Any, int] = {}
        for row, name in enumerate(names if len(set(names)) > 1 else ()):
            if name is not None:
                groups.merge(first.setdefault(name, row), row)
    return groups


def _numbered(groups: Any) -> np.ndarray:
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(groups[row], len(numbers)) for row in range(len(groups))])


def _links(vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each scene's nearest earlier and later possible copy, sought in blocks so that the time is linear."""
    rows, rng = np.arange(len(vectors)), np.random.default_rng(0)
    blocks = [rows[start : start + _BLOCK + 1] for start in range(0, len(rows), _BLOCK)]
    for _ in range(4 if len(blocks) > 1 else 0):
        blocks += _similar_blocks(vectors, rows, rng)
    for block in blocks:
        distances = squared_distances(vectors[block], vectors[block])
        earlier = np.tri(len(block), k=-1, dtype=bool)
        for allowed in (earlier, earlier.T):
            masked = np.where(allowed, distances, np.inf)
            nearest = masked.argmin(axis=1)
            least = masked[np.arange(len(block)), nearest]
            yield least[least < _LOOSE], block[least < _LOOSE], block[nearest[least < _LOOSE]]


def _similar_blocks(vectors: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The leaves of a random projection tree."""
    if len(rows) <= _BLOCK:
        return [np.sort(rows)]
    one, other = vectors[rng.choice(rows, 2, replace=False)]
    halves = np.array_split(rows[np.argsort(vectors[rows] @ (one - other))], 2)
    return [block for half in halves for block in _similar_blocks(vectors, half, rng)]


def assign_folds(groups: np.ndarray, present: np.ndarray, n_folds: int) -> np.ndarray:
    """Deal whole groups to folds, sharing out each class, rare ones first. No fold is empty.

    Neighbouring groups are dealt in runs, as neighbouring files are often alike.
    """
    sizes = np.bincount(groups)
    n_folds = min(n_folds, len(sizes))
    counts = np.where(present, present.sum(axis=0), len(groups) + 1).min(axis=1)
    rarity = np.full(len(sizes), len(groups) + 1)
    np.minimum.at(rarity, groups, counts)
    folds, totals = np.empty(len(sizes), int), np.zeros(n_folds)
    for stratum in np.unique(rarity):
        members, loads = np.flatnonzero(rarity == stratum), np.zeros(n_folds)
        for run in np.array_split(members, min(len(members), _RUNS * n_folds)):
            folds[run] = fold = np.lexsort([totals, loads])[0]
            loads[fold] += sizes[run].sum()
            totals[fold] += sizes[run].sum()
    return folds[groups]
