"""The protocol `real`: cartons, coins, belt parts and people, beside MobileNet with logistic regression."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from foveal.features import Network
from foveal.io.images import read_image
from foveal.io.objects import ViewSet, read_objects
from foveal.numerics.linalg import unit_rows
from foveal.numerics.resize import resize
from foveal.numerics.threads import thread_map
from foveal.objects.recognizer import Recognizer
from foveal.reproduce.tables import Table

NAMES = ("cartons", "coins", "belt", "people")
_PEER_SIDE = 224

Query = Sequence[Path]
Predict = Callable[[list[Query]], np.ndarray]


def found(data: Path) -> list[Path]:
    return [data / name for name in NAMES if (data / name / "train").is_dir()]


def tables(data: Path) -> Iterator[Table]:
    """For those of the four sets that `data` holds."""
    if not (folders := found(data)):
        return
    methods: dict[str, Callable[[list[ViewSet], list[str]], Predict]] = {
        "Foveal": lambda *training: Recognizer().fit(*training).predict,
        "Foveal, gabor": lambda *training: Recognizer("gabor").fit(*training).predict,
        "MobileNet, logistic regression": logistic_peer,
    }
    rows = []
    for method, train in methods.items():
        shares = np.array([accuracies(train(*read_objects(folder / "train")), folder) for folder in folders])
        for n_views, row in zip("13", 100 * shares.T, strict=True):
            rows.append([method, n_views, *(f"{share:.1f}" for share in (*row, row.mean()))])
    yield Table("real: accuracy, %", ["Method", "Views", *(folder.name for folder in folders), "Mean"], rows)


def accuracies(predict: Predict, folder: Path) -> list[float]:
    """On each test picture alone, and on each three in a row."""
    asked = (queries(*read_objects(folder / "test"), n_views) for n_views in (1, 3))
    return [float(np.mean(predict(runs) == truth)) for runs, truth in asked]


def queries(sets: Sequence[ViewSet], labels: Sequence[str], n_views: int) -> tuple[list[Query], np.ndarray]:
    """The runs of `n_views` pictures of each set, without overlap, and their labels."""
    runs = [
        (views.images[start : start + n_views], label)
        for views, label in zip(sets, labels, strict=True)
        for start in range(0, len(views.images) - n_views + 1, n_views)
    ]
    return [run for run, _ in runs], np.array([label for _, label in runs])


def logistic_peer(sets: list[ViewSet], labels: list[str]) -> Predict:
    """The mean of the network's last map at 224 px. Several views vote with their log probabilities."""
    network = Network().resolved()

    def describe(images: Query) -> np.ndarray:
        pixels = [resize(read_image(image).pixels, _PEER_SIDE, _PEER_SIDE) for image in images]
        return unit_rows(np.concatenate([network.maps([one]).stride32.mean(axis=(1, 2)) for one in pixels]))

    vectors = list(thread_map(describe, [views.images for views in sets]))
    model: Any = LogisticRegression(C=100, max_iter=1000)
    model.fit(np.concatenate(vectors), np.repeat(labels, list(map(len, vectors))))
    return lambda runs: model.classes_[
        [model.predict_log_proba(one).sum(axis=0).argmax() for one in thread_map(describe, runs)]
    ]
