"""How well a prior does on scenes that it has not seen, beside one fixed map."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foveal.context.arrays import Prediction
from foveal.errors import FovealError
from foveal.io.scenes import Scene
from foveal.numerics.calibration import calibration_error
from foveal.numerics.metrics import auroc
from foveal.numerics.sampling import evenly
from foveal.scenes.estimate import Estimate, as_estimates
from foveal.scenes.learned import Learned
from foveal.scenes.sample import Description, Sample
from foveal.scenes.tiles import Pair, best_tile_scores, lay_tiles, tile_weights, tiling_of

RECALLS = (0.9, 0.95, 0.99)
_CURVE = np.linspace(0.5, 1, 101)
_SIZES = (0, 1 / 32, 1 / 16, 1 / 8, 1 / 4, np.inf)  # The side of an object, as a share of the image's.
_MARGIN = 0.9  # The prior beats the fixed map when it needs less than this share of its work.


class Curve(NamedTuple):
    """The share of all frames, tiles or cells that must be searched, best first, to reach each recall."""

    recalls: np.ndarray
    prior: np.ndarray
    fixed: np.ndarray

    def at(self, recall: float) -> tuple[float, float]:
        return float(np.interp(recall, self.recalls, self.prior)), float(
            np.interp(recall, self.recalls, self.fixed)
        )


class Promise(NamedTuple):
    """What a gate did when it was asked for a recall."""

    mode: str  # "frames" or "tiles"
    asked: float
    recall: float
    skipped: float


class SizeRecall(NamedTuple):
    """Objects whose side is from `low` to `high` of the image's, and the share kept by tiles at 0.95."""

    low: float
    high: float
    count: int  # type: ignore[assignment]
    recall: float


class Example(NamedTuple):
    scene: Scene
    estimate: Estimate


@dataclass(frozen=True, eq=False)
class ClassEvaluation:
    """Errors are root mean squares `(x, y)`, as shares of the image's sides. `auroc` needs negatives."""

    presence: np.ndarray
    present: np.ndarray
    accuracy: float
    auroc: float | None
    calibration_error: float
    center_error: tuple[float, float]
    fixed_center_error: tuple[float, float]
    frames: Curve
    tiles: Curve
    cells: Curve
    promises: list[Promise]
    by_size: list[SizeRecall]
    examples: list[Example]

    @property
    def too_few(self) -> bool:
        return bool(self.present.sum() < 20)

    @property
    def beats_fixed_map(self) -> bool:
        prior, fixed = self.tiles.at(0.95)
        return prior < _MARGIN * fixed and not self.too_few

    @property
    def verdict(self) -> str:
        prior, fixed = self.tiles.at(0.95)
        figures = (
            f"To keep 95% of the objects it searches {prior:.0%} of the tiles, and one fixed map {fixed:.0%}."
        )
        if self.too_few:
            return f"{self.present.sum()} images with the class are too few to tell whether the prior helps."
        if self.beats_fixed_map:
            return f"The prior beats a fixed map. {figures}"
        return f"The prior does not beat a fixed map. {figures} A fixed region of interest will do as well."

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values."""
        searched = {mode: getattr(self, mode).at(0.95) for mode in ("frames", "tiles", "cells")}
        names = (
            "accuracy",
            "auroc",
            "calibration_error",
            "center_error",
            "fixed_center_error",
            "beats_fixed_map",
        )
        return {
            "n_images": len(self.present),
            "n_present": int(self.present.sum()),
            **{name: getattr(self, name) for name in names},
            "searched_at_95": {
                mode: {"prior": prior, "fixed": fixed} for mode, (prior, fixed) in searched.items()
            },
            "gates": [promise._asdict() for promise in self.promises],
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The results of each class that the scenes have, by name."""

    classes: dict[str, ClassEvaluation]
    n_images: int
    cross_validated: bool
    tiling: str

    def __getitem__(self, name: str) -> ClassEvaluation:
        if name not in self.classes:
            raise FovealError(
                f"There is no result for {name!r}, only for: {', '.join(map(repr, self.classes))}."
            )
        return self.classes[name]

    def __str__(self) -> str:
        return "\n".join(
            f"{name}: accuracy {part.accuracy:.1%}. {part.verdict}" for name, part in self.classes.items()
        )


def search_curve(everything: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The share of `everything` that scores above enough of `wanted`. Ties are searched in random order."""
    levels, counts = np.unique(wanted, return_counts=True)
    ordered, found = np.sort(everything), np.cumsum(counts[::-1]) / len(wanted)
    above, down_to = (
        1 - np.searchsorted(ordered, levels[::-1], side) / len(ordered) for side in ("right", "left")
    )
    step = np.minimum(np.searchsorted(found, _CURVE - 1e-9), len(found) - 1)
    short = (found[step] - _CURVE) * len(wanted) / counts[::-1][step]
    return down_to[step] - short * (down_to - above)[step]


def _root_mean_square(misses: np.ndarray) -> tuple[float, float]:
    x, y = np.sqrt((misses**2).mean(axis=0)).tolist()
    return x, y


class _Tally:
    """Gathers one class's results over trials and image sizes."""

    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = defaultdict(list)
        self.examples: list[Example] = []

    def add(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.parts[name].append(array)

    def finish(self) -> ClassEvaluation:
        got = {name: np.concatenate(parts) for name, parts in self.parts.items()}
        presence, present, occupied = got["presence"], got["present"], got["occupied"]
        frames = search_curve(presence, presence[present]), _CURVE
        tiles = (search_curve(got[f"{whose}_tiles"], got[f"{whose}_objects"]) for whose in ("prior", "fixed"))
        cells = (search_curve(got[name].ravel(), got[name][occupied]) for name in ("heat", "fixed_heat"))
        modes = (
            ("frames", got["frame_kept"][present], got["frame_kept"]),
            ("tiles", got["found"], got["tile_run"]),
        )
        bands = np.searchsorted(_SIZES, got["sides"], "right") - 1
        ranked = sorted(self.examples, key=lambda example: -example.estimate.presence)
        return ClassEvaluation(
            presence,
            present,
            float(((presence > 0.5) == present).mean()),
            None if present.all() else auroc(presence[present], presence[~present]),
            calibration_error(presence, present),
            _root_mean_square(got["miss"]),
            _root_mean_square(got["fixed_miss"]),
            Curve(_CURVE, *frames),
            Curve(_CURVE, *tiles),
            Curve(_CURVE, *cells),
            [
                Promise(mode, asked, float(kept[:, k].mean()), float(1 - run[:, k].mean()))
                for mode, kept, run in modes
                for k, asked in enumerate(RECALLS)
            ],
            [
                SizeRecall(
                    _SIZES[k],
                    _SIZES[k + 1],
                    int((bands == k).sum()),
                    float(got["found"][bands == k, 1].mean()),
                )
                for k in np.unique(bands)
            ],
            [ranked[k] for k in np.unique(np.linspace(0, len(ranked) - 1, 6).round().astype(int))],
        )


def _tiles(size: Pair, tiling: tuple[Pair, Pair] | None) -> np.ndarray:
    return lay_tiles(size, *tiling) / (*size, *size) if tiling else lay_tiles((4, 4), (1, 1), (0, 0)) / 4


def _predict(learned: Learned, description: Description, rows: np.ndarray) -> tuple[Prediction, np.ndarray]:
    batches = (
        learned.predict(Description(*(part[at] for part in description)))
        for at in np.array_split(rows, len(rows) // 32 + 1)
    )
    *parts, trust = map(np.concatenate, zip(*((*found[:3], trust) for found, trust in batches), strict=True))
    return Prediction(*parts), trust


def _try(
    tallies: dict[str, _Tally],
    sample: Sample,
    learned: Learned,
    rows: np.ndarray,
    tiling: tuple[Pair, Pair] | None,
) -> None:
    prediction, trust = _predict(learned, sample.description, rows)
    strange, sample = trust < 1, sample.take(rows)
    targets, sizes = sample.targets(list(tallies)), [scene.size for scene in sample.scenes]
    by_size = defaultdict(list)
    for row, size in enumerate(sizes):
        by_size[size if tiling else (1, 1)].append(row)
    for label, (name, tally) in enumerate(tallies.items()):
        evidence, present = learned.evidence[label], targets.present[:, label]
        presence, fixed = prediction.presence[:, label], learned.fixed.occupancy[0, label]
        heat = (presence[:, None] * prediction.occupancy[:, label]).astype(np.float32)
        centers = targets.places[present, label, :2]
        tally.add(
            presence=presence,
            present=present,
            miss=prediction.places[present, label, :2] - centers,
            fixed_miss=learned.fixed.places[0, label, :2] - centers,
            heat=heat,
            fixed_heat=np.broadcast_to(fixed, heat.shape),
            occupied=targets.cells(np.arange(len(rows)), label),
            frame_kept=(presence[:, None] >= [evidence.frame_threshold(r) for r in RECALLS])
            | strange[:, None],
        )
        for size, alike in by_size.items():
            tiles, (boxes, owners) = _tiles(size, tiling), sample.boxes(np.array(alike), name)
            least = [evidence.tile_threshold(tiles, recall) for recall in RECALLS]
            for whose, maps in (("fixed", np.tile(fixed, (len(alike), 1))), ("prior", heat[alike])):
                scores = maps @ tile_weights(tiles)
                best = best_tile_scores(boxes, owners, tiles, scores)
                tally.add(**{f"{whose}_tiles": scores.ravel(), f"{whose}_objects": best})
            tally.add(
                tile_run=((scores[..., None] >= least) | strange[alike, None, None]).reshape(
                    -1, len(RECALLS)
                ),
                found=(best[:, None] >= least) | strange[alike][owners, None],
                sides=np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)),
            )
        ranked = np.flatnonzero(present)[np.argsort(presence[present])]
        for row in ranked[evenly(len(ranked), 20)]:
            one = Prediction(*(part[row : row + 1, label : label + 1] for part in prediction[:3]))  # type: ignore[index]
            estimates = as_estimates(one, trust[row:], [sizes[row]], [name], [evidence.size_weights])
            tally.examples.append(Example(sample.scenes[row], estimates[0][name]))


def evaluate(
    sample: Sample, classes: list[str], trials: Iterable[tuple[Learned, np.ndarray]], tile: Any, overlap: Any
) -> Evaluation:
    """Each trial is a trained prior and the rows of the sample to test it on."""
    tiling = tiling_of(tile, overlap)
    tallies, counts = {name: _Tally() for name in classes}, []
    for learned, rows in trials:
        _try(tallies, sample, learned, rows, tiling)
        counts.append(len(rows))
    results = {name: tally.finish() for name, tally in tallies.items() if tally.examples}
    if not results:
        raise FovealError(f"These scenes have none of the prior's classes: {', '.join(map(repr, classes))}.")
    described = "{}×{} px".format(*tiling[0]) if tiling else "a quarter of each side"
    return Evaluation(results, sum(counts), len(counts) > 1, described)
