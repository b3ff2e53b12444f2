"""The subspace estimators beside plain NumPy and scikit-learn, which must give the same scores.

`python benchmarks/subspace.py` draws docs/images/query-time.png, and needs ETH-80 in FOVEAL_DATA.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import subspace_peers as peers
from harness import Row, best_times, compare, cores

from foveal.reproduce.protocols import eth80_short, take
from foveal.reproduce.subspaces import eth80_pixels, methods
from foveal.subspace import (
    ConstrainedMutualSubspaceClassifier,
    KernelMutualSubspaceClassifier,
    LocalSubspaceClassifier,
    MutualSubspaceClassifier,
)

Problem = tuple[list[np.ndarray], np.ndarray, list[np.ndarray]]  # training sets, their labels, queries


def generated(n_classes: int, n_views: int, n_features: int, n_queries: int, query_views: int) -> Problem:
    """Classes that are noisy random subspaces around one shared direction, as the views of objects are."""
    rng = np.random.default_rng(0)
    decay = 0.7 ** np.arange(12, dtype=np.float32)[:, None]
    spans = 0.3 * decay * rng.standard_normal((n_classes, 12, n_features), np.float32)

    def views(label: int, n: int) -> np.ndarray:
        noise = rng.standard_normal((n, n_features), np.float32)
        return 1 + rng.standard_normal((n, 12), np.float32) @ spans[label] + 0.03 * noise

    queries = [views(i % n_classes, query_views) for i in range(n_queries)]
    return [views(label, n_views) for label in range(n_classes)], np.arange(n_classes), queries


def problems(data: Path | None) -> Iterator[tuple[str, Problem]]:
    yield "3 classes × 30 views", generated(3, 30, 100, 40, 6)
    if data:
        objects, split = eth80_pixels(data), next(eth80_short(0))
        yield "eth80-short", (*take(split.train, objects), take(split.queries, objects)[0])
    else:
        yield "8 classes × 164 views", generated(8, 164, 256, 328, 10)
    yield "80 classes × 150 views", generated(80, 150, 300, 100, 12)


def scoring(
    task: str, size: str, model: object, queries: list, name: str, peer: Callable, limit: tuple | None = None
) -> Row:
    job, plain = partial(model.similarity, queries), partial(peer, queries)
    np.testing.assert_allclose(job(), plain(), rtol=0, atol=1e-3, err_msg=f"{task}, {size}: {name}")
    size = f"{size}, {len(queries)} × {len(queries[0])}"
    return compare(task, "estimator", size, job, peer=(name, plain), limit=limit)


def method_rows(size: str, problem: Problem) -> Iterator[Row]:
    sets, labels, queries = problem
    classes = peers.by_class(sets, labels)
    ensemble = LocalSubspaceClassifier(n_corrections=0).fit(sets, labels)
    # Both sides score the same subspaces: two runs of k-means need not find the same clusters.
    local = ensemble.bases_.split(), ensemble.cluster_counts_
    batched = peers.batched_ensemble(*local)
    if len(classes) < 10:  # The loop would take a minute on more.
        yield scoring("Ensemble", size, ensemble, queries, "a loop of SVDs", peers.looped_ensemble(*local))
    yield scoring("Ensemble", size, ensemble, queries, "batched NumPy", batched)
    yield scoring("Ensemble", size, ensemble, queries[:1], "batched NumPy", batched)
    product = ("the matrix product", partial(np.matmul, np.concatenate(queries), np.concatenate(sets).T))
    for task, model, peer, limit in (
        ("MSM", MutualSubspaceClassifier(), peers.msm, None),
        ("CMSM", ConstrainedMutualSubspaceClassifier(), peers.cmsm, None),
        ("KMSM", KernelMutualSubspaceClassifier(), peers.kmsm, product),
    ):
        yield scoring(task, size, model.fit(sets, labels), queries, "per-query NumPy", peer(classes), limit)
    training = ("KMeans and eigh", partial(peers.train_ensemble, classes))
    yield compare("Train the ensemble", "estimator", size, partial(ensemble.fit, sets, labels), peer=training)


def many_class_rows() -> Iterator[Row]:
    """Ten times the classes should take ten times as long to train."""
    for n_classes in (100, 1000):
        sets, labels, queries = generated(n_classes, 100, 256, 200, 10)
        model, size = MutualSubspaceClassifier(20, 5, "all"), f"{n_classes:,} classes × 100 views"
        training = ("an SVD a class", lambda sets=sets: [peers.basis(views, 20) for views in sets])
        yield compare("Train MSM", "estimator", size, partial(model.fit, sets, labels), peer=training)
        vectors = np.concatenate([peers.basis(views, 5) for views in queries])
        product = ("the matrix product", partial(np.matmul, vectors, model.bases_.vectors.T))
        job = partial(model.similarity, queries)
        yield compare("MSM, all angles", "estimator", f"{size}, 200 × 10", job, limit=product)


def rows(data: Path | None, scratch: Path) -> Iterator[Row]:
    """A size ends with the number of queries and the views in each."""
    for size, problem in problems(data):
        yield from method_rows(size, problem)
    yield from many_class_rows()


def plot_query_time(data: Path, path: Path) -> None:
    """Train on more and more views of nine objects a class, and ask about the tenth."""
    from matplotlib.figure import Figure

    objects, rng = np.reshape(eth80_pixels(data), (8, 10, 41, -1)), np.random.default_rng(0)
    queries = [np.roll(views, -start, axis=0)[:10] for views in objects[:, 9] for start in range(41)]
    pool = rng.permutation(objects[:, :9].reshape(8, 9 * 41, -1), axis=1)
    # Mirror images extend the curve beyond the views that the data set has.
    pool = np.concatenate([pool, pool.reshape(8, -1, 16, 16)[..., ::-1].reshape(pool.shape)], axis=1)
    sizes, figure = (41, 82, 164, 369, 738), Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, color in (("KMSM", "C1"), ("ensemble", "C0")):
        for key, style in ((name[0].upper() + name[1:], "o--"), (f"Tuned {name}", "o-")):
            fitted = [methods()[key].fit(list(pool[:, :n]), np.arange(8)) for n in sizes]
            with cores(1):
                times = best_times([partial(model.decision_function, queries) for model in fitted])
            label = key if key.startswith("Tuned") else f"{key}, the paper's settings"
            axes.plot(sizes, 1e6 * np.array(times) / len(queries), style, color=color, label=label)
    axes.set(xlabel="Training views a class (8 classes of ETH-80)", ylabel="Microseconds a query, one core")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, handlelength=3.5)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)


if __name__ == "__main__":
    plot_query_time(Path(os.environ["FOVEAL_DATA"]), Path(__file__).parents[1] / "docs/images/query-time.png")
