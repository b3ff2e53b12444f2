"""How well a prior and its gates do on scenes that it has not seen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foveal.errors import FovealError
from foveal.io.scenes import Scene
from foveal.scenes.estimate import Estimate

_MARGIN = 0.9  # The prior beats the fixed map when it needs less than this share of its work.


class Curve(NamedTuple):
    """In hindsight: the share of all frames, tiles or cells to search, best first, for each recall."""

    recalls: np.ndarray
    prior: np.ndarray
    fixed: np.ndarray

    def at(self, recall: float) -> tuple[float, float]:
        prior, fixed = (float(np.interp(recall, self.recalls, shares)) for shares in (self.prior, self.fixed))
        return prior, fixed


class Promise(NamedTuple):
    """What a gate did when it was asked for a recall. `idle` is its reason for skipping nothing."""

    mode: str  # "frames" or "tiles"
    asked: float
    recall: float
    skipped: float
    idle: str | None = None


class Kept(NamedTuple):
    """Of the images of one site, or under one change: the shares kept of those with the class."""

    name: str
    n_images: int
    frames: float
    n_objects: int
    objects: float


class SizeRecall(NamedTuple):
    """Objects whose side is from `low` to `high` of the image's, and the share that tiles kept."""

    low: float
    high: float
    count: int  # type: ignore[assignment]
    recall: float


class Example(NamedTuple):
    scene: Scene
    estimate: Estimate


class Lost(NamedTuple):
    """An object in no tile that ran. `box` is xyxy, in pixels."""

    scene: Scene
    box: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class ClassEvaluation:
    """Errors are root mean squares `(x, y)`, as shares of the image's sides. `auroc` needs negatives.

    `asked` is the recall of the gates behind `gates`, `by_site`, `by_change`, `by_size` and `lost`.
    `perfect` is the share of frames, and of tiles, that a gate that knew the labels would skip.
    """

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
    asked: float
    promises: list[Promise]
    perfect: dict[str, float]
    by_site: list[Kept]
    by_change: list[Kept]
    by_size: list[SizeRecall]
    lost: list[Lost]
    examples: list[Example]

    @property
    def gates(self) -> dict[str, Promise]:
        return {promise.mode: promise for promise in self.promises if promise.asked == self.asked}

    @property
    def too_few(self) -> bool:
        return bool(self.present.sum() < 20)

    @property
    def beats_fixed_map(self) -> bool:
        """At the recall that the gate reached."""
        gate = self.gates["tiles"]
        return 1 - gate.skipped < _MARGIN * self.tiles.at(gate.recall)[1] and not self.too_few

    @property
    def verdict(self) -> str:
        gate = self.gates["tiles"]
        if self.too_few:
            return f"{self.present.sum()} images with the class are too few to tell whether the prior helps."
        if gate.idle and gate.skipped < 0.01:
            return f"The gate skips no tiles: {gate.idle}"
        figures = (
            f"Asked for {100 * gate.asked:g}%, the gate keeps {gate.recall:.1%} of the objects and skips "
            f"{gate.skipped:.0%} of the tiles."
        )
        if 1 - gate.recall > 2 * (1 - gate.asked) + 0.01:
            return f"The gate falls short of its recall here. {figures} Train on more sites like these."
        if self.beats_fixed_map:
            return f"The prior beats a fixed map. {figures}"
        return f"The prior does not beat a fixed map. {figures} A fixed region of interest will do as well."

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values."""
        searched = {mode: getattr(self, mode).at(0.95) for mode in ("frames", "tiles", "cells")}
        names = (
            "accuracy auroc calibration_error center_error fixed_center_error beats_fixed_map asked perfect"
        )
        return {
            "n_images": len(self.present),
            "n_present": int(self.present.sum()),
            **{name: getattr(self, name) for name in names.split()},
            "searched_at_95": {
                mode: {"prior": prior, "fixed": fixed} for mode, (prior, fixed) in searched.items()
            },
            "gates": [promise._asdict() for promise in self.promises],
            "by_site": [kept._asdict() for kept in self.by_site],
            "by_change": [kept._asdict() for kept in self.by_change],
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The results of each class that the scenes have, by name.

    `n_unfamiliar` images passed as unlike the training images, and `n_near_copies` nearly repeat one.
    """

    classes: dict[str, ClassEvaluation]
    n_images: int
    cross_validated: bool
    tiling: str
    n_unfamiliar: int
    n_near_copies: int

    @property
    def flattered(self) -> str | None:
        """A warning, if more test images than by chance are near copies of training images."""
        if self.n_near_copies <= self.n_images / 50:
            return None
        return (
            f"{self.n_near_copies} of the {self.n_images} test images are near copies of training images, "
            "so these figures are better than a new site will get. Test on other sites, videos or days."
        )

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
