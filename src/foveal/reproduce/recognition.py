"""The default recognizer on ETH-80 and COIL-20, beside the published figures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from foveal.embedding.looks import Looks, Need
from foveal.embedding.views import Embedder
from foveal.features import Appearance, Backbone
from foveal.features.resize import resize
from foveal.io.images import read_image, read_mask
from foveal.io.objects import ViewSet, read_views
from foveal.numerics.calibration import calibration_error
from foveal.numerics.metrics import auroc
from foveal.numerics.threads import thread_map
from foveal.objects.baselines import BASELINES
from foveal.objects.catalogue import Catalogue
from foveal.objects.recognizer import Recognizer
from foveal.objects.specimens import Specimen
from foveal.reproduce import protocols
from foveal.reproduce.protocols import DRAWS, Pick, Split
from foveal.reproduce.tables import Table, spread

_PUBLISHED = {"eth80-short": "91.0", "eth80-full": "98.55"}
_SPLITS = {
    "eth80-short": protocols.eth80_short,
    "eth80-full": protocols.eth80_full,
    "eth80-clutter": protocols.eth80_short,
    "coil-open": protocols.coil_open,
}
_RATE = Recognizer().false_reject_rate

Pixels = Sequence[np.ndarray]
Describe = Callable[[Pick, Need], Looks]


def tables(data: Path, draws: int | None = None, backbone: bool = False) -> Iterator[Table]:
    """Rows for the data sets that `data` holds. Each set and query is described from its own pixels alone."""
    eth = protocols.read_eth80(data)
    runs: list[tuple[str, str, Any, Iterable[Pixels]]] = []
    for name, features in [("default", Appearance()), *([("backbone", Backbone())] if backbone else [])]:
        runs.append((name, "eth80-short eth80-full", features, map(_decoded, eth)))
    if (data / "siftflow").is_dir():
        pairs = zip(protocols.read_eth80(data, masked=True), protocols.clutter_backgrounds(data), strict=True)
        runs.append(("default", "eth80-clutter", Appearance(), (_pasted(*pair) for pair in pairs)))
    if (data / "coil20").is_dir():
        runs.append(("default", "coil-open", Appearance(), map(_decoded, protocols.read_coil20(data))))
    accuracy, unknown = [], []
    for name, names, features, objects in runs:
        describe = _describer(Embedder(features), list(objects))
        for protocol in names.split():
            seeds = range(DRAWS[protocol])[:draws]
            found = [measure(_SPLITS[protocol](seed), describe) for seed in seeds]
            cell = {key: [draw[key] for draw in found] for key in found[0]}
            shares = [spread(cell[key], 2, 100) for key in ("accuracy", *BASELINES)]
            accuracy.append([protocol, name, *shares, _PUBLISHED.get(protocol, "")])
            strangers = (
                [spread(cell["stopped"], scale=100), spread(cell["auroc"], 3)]
                if "auroc" in cell
                else ["", ""]
            )
            unknown.append(
                [protocol, name, spread(cell["lost"], scale=100), *strangers, spread(cell["error"], 3)]
            )
    yield Table(
        "The recognizer: accuracy, %", ["Protocol", "Features", "Foveal", *BASELINES, "Published"], accuracy
    )
    columns = ["Protocol", "Features", "Known lost, %", "Strangers stopped, %", "AUROC", "Calibration error"]
    yield Table(f"Saying unknown, when asked to lose {_RATE:.0%}", columns, unknown)


def measure(splits: Iterable[Split], describe: Describe) -> dict[str, float]:
    """One draw's figures."""
    results = [_ask(split, describe) for split in splits]
    found = {key: np.concatenate([result[key] for result in results]) for key in results[0]}
    taught = found["taught"]
    figures = {key: found[key][taught].mean() for key in ("accuracy", "lost", *BASELINES)}
    figures["error"] = calibration_error(found["confidence"][taught], found["accuracy"][taught])
    if not taught.all():
        figures["stopped"] = found["lost"][~taught].mean()
        figures["auroc"] = auroc(found["score"][taught], found["score"][~taught])
    return figures


def _ask(split: Split, describe: Describe) -> dict[str, np.ndarray]:
    classes = np.unique([pick.label for pick in split.train])
    parts = [[describe(pick, Need.ALL) for pick in split.train if pick.label == label] for label in classes]
    catalogue = Catalogue.fit(None, classes, [Specimen.of(p, Recognizer().max_views) for p in parts])
    queries = list(thread_map(lambda pick: describe(pick, catalogue.need), split.queries))
    truth = np.array([pick.label for pick in split.queries])
    verdicts = catalogue.judge(queries, _RATE)
    gallery, vectors = [[looks.best for looks in part] for part in parts], [looks.best for looks in queries]
    return {
        "taught": np.isin(truth, classes),
        "accuracy": classes[verdicts.scores.argmax(axis=1)] == truth,
        "lost": ~verdicts.known,
        "score": verdicts.scores.max(axis=1),
        "confidence": verdicts.confidence,
        **{name: classes[baseline(gallery, vectors)] == truth for name, baseline in BASELINES.items()},
    }


def _describer(embedder: Embedder, objects: Sequence[Pixels]) -> Describe:
    """The draws share their sets, so each is described once, and each whole view once."""
    wholes = list(thread_map(lambda views: embedder.describe(views, Need.WHOLE), objects))

    @cache
    def describe(index: int, views: tuple[int, ...], need: Need) -> Looks:
        memos = [{"whole": wholes[index].best[view]} for view in views]
        return embedder.describe([objects[index][view] for view in views], need, memos=memos)

    return lambda pick, need: describe(pick.object, tuple(pick.views.tolist()), need)


def _decoded(views: ViewSet) -> Pixels:
    return [picture.pixels for picture in read_views(views)]


def _pasted(views: ViewSet, scene: Path) -> Pixels:
    """The object through its masks, onto one scene."""
    pasted, behind = [], read_image(scene).pixels
    for image, mask in zip(views.images, views.masks or (), strict=True):
        pixels = read_image(image).pixels
        behind = resize(behind, pixels.shape[1], pixels.shape[0])
        pasted.append(np.where(read_mask(mask)[..., None], pixels, np.atleast_3d(behind)))
    return pasted
