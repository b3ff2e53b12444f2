"""Keeping score while a prior's own gates judge labelled scenes, one at a time."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.gating.plan import Plan
from foveal.gating.tiles import Tiling, tiles_of
from foveal.io.scenes import Scene
from foveal.numerics.calibration import calibration_error
from foveal.numerics.grids import regridded
from foveal.numerics.metrics import auroc
from foveal.scenes.describer import Description
from foveal.scenes.estimate import Estimates
from foveal.scenes.evaluation import (
    ClassEvaluation,
    Curve,
    Evaluation,
    Example,
    Kept,
    Lost,
    Promise,
    SizeRecall,
)
from foveal.scenes.learned import Learned
from foveal.scenes.sample import boxes_of, fractions_of

RECALLS = (0.9, 0.95, 0.99)
_CURVE = np.linspace(0.5, 1, 101)
_SIZES = (0, 1 / 32, 1 / 16, 1 / 8, 1 / 4, np.inf)  # The side of an object, as a share of the image's.
_EXAMPLES = 6


class Case(NamedTuple):
    """A test scene, and its descriptions under some changes."""

    scene: Scene
    site: Any
    description: Description
    changed: Mapping[str, Description] = {}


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


class Scorer:
    """Gathers the results of one trained prior, or of one for each fold."""

    def __init__(self, classes: list[str], recall: float, tiling: Tiling | None) -> None:
        self._classes, self._tiling = classes, tiling
        self._tallies = [_Tally(name, recall) for name in classes]
        self._priors: list[Learned] = []
        self.n_images = self.n_unfamiliar = 0

    def add(self, learned: Learned, case: Case) -> None:
        if not self._priors or learned is not self._priors[-1]:
            self._priors.append(learned)
            for label, tally in enumerate(self._tallies):
                tally.start(learned, label)
        width, height = size = case.scene.size
        tiling = self._tiling or ((-(-width // 4), -(-height // 4)), (0, 0))
        plain, *changed = (
            Estimates.of(learned, self._classes, one, size)
            for one in (case.description, *case.changed.values())
        )
        self.n_images, self.n_unfamiliar = self.n_images + 1, self.n_unfamiliar + (not plain.familiar)
        for tally in self._tallies:
            tally.add(case, plain, tiling)
            for change, estimates in zip(case.changed, changed, strict=True):
                tally.add_changed(case.scene, change, estimates, tiling)

    def finish(self, n_near_copies: int = 0) -> Evaluation:
        results = {tally.name: tally.finish() for tally in self._tallies if tally.examples}
        if not results:
            raise FovealError(
                f"These scenes have none of the prior's classes: {', '.join(map(repr, self._classes))}."
            )
        described = "{}×{} px".format(*self._tiling[0]) if self._tiling else "a quarter of each side"
        return Evaluation(
            results, self.n_images, len(self._priors) > 1, described, self.n_unfamiliar, n_near_copies
        )


class _Tally:
    """One class's results."""

    def __init__(self, name: str, recall: float) -> None:
        self.name, self.asked, self.recalls = name, recall, sorted({*RECALLS, recall})
        self.parts: dict[str, list[Any]] = defaultdict(list)
        # Of each site and change: images with the class, those kept, objects, and those found.
        self.sites: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros(4, int))
        self.changes: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros(4, int))
        self.idle: dict[tuple[str, float], str] = {}
        self.examples: dict[float, list[Example]] = defaultdict(list)
        self.lost: list[Lost] = []

    def start(self, learned: Learned, label: int) -> None:
        self.fixed, evidence = learned.fixed.of(label), learned.evidence[label]
        self.plans = {recall: Plan(evidence, recall) for recall in self.recalls}

    def _gates(self, estimates: Estimates, tiling: Tiling, recall: float) -> list[np.ndarray]:
        """Whether the frame runs, and whether each tile does."""
        found, runs = estimates[self.name], []
        for mode, how in (("frames", None), ("tiles", tiling)):
            verdicts = self.plans[recall](found.scores, estimates.size, how)
            runs.append(verdicts.run | (not estimates.familiar))
            if verdicts.threshold.idle:
                self.idle[mode, recall] = verdicts.threshold.idle.format(repr(self.name))
        return runs

    def add(self, case: Case, estimates: Estimates, tiling: Tiling) -> None:
        scene, estimate = case.scene, estimates[self.name]
        tiles, boxes = tiles_of(scene.size, tiling), fractions_of(scene, self.name)
        holding = tiles.holding(boxes)
        frame, run = map(
            np.array, zip(*(self._gates(estimates, tiling, one) for one in self.recalls), strict=True)
        )
        found = holding @ run.T
        record = {
            "presence": [estimate.presence],
            "present": [len(boxes) > 0],
            "heat": estimate.heatmap.ravel(),
            "fixed_heat": self.fixed.gridded.ravel(),
            "occupied": scene.cells(self.name).ravel(),
            "frame_run": frame.T,
            "tile_run": run.T,
            "found": found,
            "needed": [tiles.fewest(boxes)],
            "sides": np.sqrt(np.abs(boxes[:, 2:] - boxes[:, :2]).prod(axis=1)),
        }
        for whose, heat in (
            ("prior", estimate.map),
            ("fixed", regridded(self.fixed.gridded, estimate.map.shape)),
        ):
            record[f"{whose}_tiles"] = scores = tiles.scores(heat).astype(np.float32)
            record[f"{whose}_objects"] = tiles.best(scores, boxes)
        if (extent := scene.extent(self.name)) is not None:
            center, at = extent.center / scene.size, self.recalls.index(self.asked)
            record |= {
                "miss": [np.divide(estimate.center, scene.size) - center],
                "fixed_miss": [self.fixed.places[:2] - center],
            }
            self.sites[case.site] += 1, frame[at, 0], len(boxes), found[:, at].sum()
            self.lost += [
                Lost(scene, tuple(box)) for box in boxes_of(scene, self.name)[~found[:, at]].tolist()
            ]
            alike = self.examples[round(estimate.presence, 2)]
            if len(alike) < _EXAMPLES:  # All the maps would fill the memory.
                alike.append(Example(scene, estimate))
        for name, part in record.items():
            self.parts[name].append(part)

    def add_changed(self, scene: Scene, change: str, estimates: Estimates, tiling: Tiling) -> None:
        if len(boxes := fractions_of(scene, self.name)):
            frame, run = self._gates(estimates, tiling, self.asked)
            self.changes[change] += (
                1,
                frame[0],
                len(boxes),
                (tiles_of(scene.size, tiling).holding(boxes) @ run).sum(),
            )

    def finish(self) -> ClassEvaluation:
        got = {name: np.concatenate(parts) for name, parts in self.parts.items()}
        presence, present, found = got["presence"], got["present"], got["found"]
        tiles = (search_curve(got[f"{whose}_tiles"], got[f"{whose}_objects"]) for whose in ("prior", "fixed"))
        cells = (search_curve(got[name], got[name][got["occupied"]]) for name in ("heat", "fixed_heat"))
        modes = ("frames", got["frame_run"][present], got["frame_run"]), ("tiles", found, got["tile_run"])
        bands, kept = (
            np.searchsorted(_SIZES, got["sides"], "right") - 1,
            found[:, self.recalls.index(self.asked)],
        )
        ranked = sorted(chain(*self.examples.values()), key=lambda example: -example.estimate.presence)
        sites = _kept({site: counts for site, counts in self.sites.items() if site is not None})
        return ClassEvaluation(
            presence,
            present,
            float(((presence > 0.5) == present).mean()),
            None if present.all() else auroc(presence[present], presence[~present]),
            calibration_error(presence, present),
            _root_mean_square(got["miss"]),
            _root_mean_square(got["fixed_miss"]),
            Curve(_CURVE, search_curve(presence, presence[present]), _CURVE),
            Curve(_CURVE, *tiles),
            Curve(_CURVE, *cells),
            self.asked,
            [
                Promise(
                    mode,
                    asked,
                    float(wanted[:, k].mean()),
                    float(1 - run[:, k].mean()),
                    self.idle.get((mode, asked)),
                )
                for mode, wanted, run in modes
                for k, asked in enumerate(self.recalls)
            ],
            {
                "frames": float(1 - present.mean()),
                "tiles": float(1 - got["needed"].sum() / len(got["tile_run"])),
            },
            sorted(sites, key=lambda site: (site.objects, site.frames, site.name)) if len(sites) > 1 else [],
            _kept(self.changes),
            [
                SizeRecall(_SIZES[k], _SIZES[k + 1], int((bands == k).sum()), float(kept[bands == k].mean()))
                for k in np.unique(bands)
            ],
            self.lost,
            [ranked[k] for k in np.unique(np.linspace(0, len(ranked) - 1, _EXAMPLES).round().astype(int))],
        )


def _kept(counts: Mapping[Any, np.ndarray]) -> list[Kept]:
    return [
        Kept(str(name), images, frames / images, objects, found / objects)
        for name, (images, frames, objects, found) in ((name, own.tolist()) for name, own in counts.items())
    ]


def _root_mean_square(misses: np.ndarray) -> tuple[float, float]:
    x, y = np.sqrt((misses**2).mean(axis=0)).tolist()
    return x, y
