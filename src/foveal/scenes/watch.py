"""A gate that learns from its detector: all that it knows, and its two steps on each frame."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foveal.context.online import OnlineCells, View
from foveal.features import Network
from foveal.gating.detecting import Search, of_classes
from foveal.gating.judge import CLUES, Judge
from foveal.gating.ledger import LEAST_CHANCE, Ledger, Sightings, chances, chances_of_sight
from foveal.gating.plan import Plan
from foveal.gating.rest import Rest
from foveal.gating.threshold import Threshold
from foveal.gating.tiles import Pair, Tiles, Tiling, tiles_of
from foveal.io.images import Picture
from foveal.numerics.calibration import sigmoid
from foveal.numerics.grids import coverage
from foveal.numerics.resize import resize
from foveal.numerics.stages import stage
from foveal.scenes.describer import Describer
from foveal.scenes.estimate import Estimates
from foveal.scenes.scale import Scale

_CONFIRMATIONS = 2  # frames after a find on which its region runs, for a tracker to confirm it
_QUIET = 1.0  # A region is unchanged if no cell moved more than this: the log, over the median cell.
_PATIENCE = 3  # frames
_HABIT = 0.05  # the weight of a frame in where objects usually are
_HEAD_START = 100  # objects that a prior's own evidence is worth at most
_FEW, _SIZES = 10, 256  # objects whose sizes are needed, and kept


class Look(NamedTuple):
    """What the gate makes of a frame, before the detector runs."""

    view: View
    clues: np.ndarray  # (regions, clues)
    scores: np.ndarray
    chances: np.ndarray  # that each region runs


@stage("watch")
@dataclass
class Watch:
    """`prior`, if any, is a trained `ScenePrior` that gives it a head start on `classes`."""

    describer: Describer
    prior: Any
    classes: list[str] | None
    recall: float
    tiling: Tiling | None
    max_skip: int | None
    cells: OnlineCells = field(default_factory=OnlineCells)
    judge: Judge = field(default_factory=Judge)
    ledger: Ledger = field(default_factory=Ledger)
    sightings: Sightings = field(default_factory=Sightings)
    sides: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # of the latest objects, in fractions
    last_boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # in fractions
    habit: np.ndarray = field(default_factory=lambda: np.zeros(1))  # of each region
    skipped: np.ndarray = field(default_factory=lambda: np.zeros(1, int))  # frames in a row, of each region
    owed: np.ndarray = field(default_factory=lambda: np.zeros(1, int))  # confirmations, of each region
    rest: Rest = field(default_factory=Rest)
    named: bool = False  # whether the detector has used a name in `classes`
    seed: int = 0

    def look(self, picture: Picture) -> Look:
        tiles = tiles_of(picture.size, self.tiling)
        levels, margins, familiar = self._describe(picture)
        small = np.atleast_3d(resize(picture.pixels, 16, 16)) / 255
        view = self.cells.view(levels, np.array([small.mean(), np.ptp(small, axis=2).mean()]))
        clues = self._clues(view, tiles, margins)
        scores, threshold = self.judge(clues), self.judge.threshold(self.ledger.miss_rate(1 - self.recall))
        run = chances(scores, threshold)
        if threshold == -np.inf and view.still and self.recall < 1:
            # With no objects to go by yet, an empty region that does not change is checked ever less.
            quiet = (tiles.scores(view.change) < _QUIET) & (_per_region(self.habit, len(run)) == 0)
            run[quiet] = np.clip(_PATIENCE / self.cells.age, 2 * LEAST_CHANCE, 1)
        if view.cut or (not familiar and self.ledger.found < _HEAD_START):
            run[:] = 1
        if self.max_skip is not None:
            run[
                (_per_region(self.skipped, len(run)) >= self.max_skip)
                | (_per_region(self.owed, len(run)) > 0)
            ] = 1
        return Look(view, clues, scores, run)

    def learn(self, look: Look, size: Pair, search: Search, rng: np.random.Generator) -> None:
        """From the regions that ran, and the objects that they found."""
        wanted, ran, tiles = self.wanted(search.detections), search.ran, tiles_of(size, self.tiling)
        boxes = search.detections.xyxy[wanted] / (size * 2)
        shares = tiles.shares(boxes)
        self.sightings.learn(shares, search.seen_in[wanted], ran)
        leads = self.sightings.leads(shares)
        seen = chances_of_sight(leads, look.chances, search.led_to)
        sources = np.where(leads >= leads.max(axis=1, keepdims=True) / 2, look.scores, -np.inf).argmax(axis=1)
        self.ledger.enter(seen, sources, 1 - self.recall)
        self.ledger.expose(look.chances, sigmoid(look.scores))
        self.judge.record(look.clues[sources], 1 / seen)
        held, shape = tiles.needed(boxes), look.view.logits.shape
        self.judge.learn(look.clues[ran], held[ran], rng)
        searched = coverage(tiles.regions(size)[ran] / (size * 2), shape) > 0
        self.cells.learn(look.view, coverage(boxes, shape), searched, rng)

        habit = _per_region(self.habit, len(ran)) * look.view.still
        self.habit, self.last_boxes = habit + _HABIT * (held - habit), boxes
        # Counted for each region, so that a track in a quiet corner is refreshed too.
        self.skipped = np.where(ran, 0, _per_region(self.skipped, len(ran)) + 1)
        self.owed = np.where(held, _CONFIRMATIONS, _per_region(self.owed, len(ran)) - 1).clip(0)
        # Cut boxes would make objects seem small, and then more would be cut.
        whole = boxes[search.whole[wanted]]
        self.sides = np.vstack([self.sides, np.abs(whole[:, 2:] - whole[:, :2])])[-_SIZES:]

    def count(self, search: Search) -> None:
        """After every frame, also one that ran whole without a look."""
        n_found = int(self.wanted(search.detections).sum())
        self.named |= self.classes is not None and bool(of_classes(search.detections, self.classes).any())
        if self.rest.left:
            self.ledger.found += n_found
        self.rest.count(1 - search.ran.mean(), new=n_found > 0 and len(self.judge.counts) < _FEW)
        self.ledger.frames += 1
        self.ledger.regions += len(search.ran)
        self.ledger.calls += int(search.ran.sum())

    def sizes(self, size: Pair) -> np.ndarray:
        """The width and height of a usual object and of a large one, in pixels. At first, the frame's."""
        return size * (
            np.quantile(self.sides, (0.5, 0.9), axis=0) if len(self.sides) >= _FEW else np.ones((2, 2))
        )

    def wanted(self, detections: Any) -> np.ndarray:
        """Those of `classes`, by name or number. With a prior, all until the detector uses its names."""
        if self.classes is None:
            return np.ones(len(detections), bool)
        wanted = of_classes(detections, self.classes)
        return wanted | (self.prior is not None and not self.named and not wanted.any())

    def _describe(self, picture: Picture) -> tuple[np.ndarray, np.ndarray | None, bool]:
        """The frame's map, each region's score over the prior's threshold, and whether it is familiar."""
        if self.prior is None:
            if isinstance(self.describer.cells, Network):
                scale = Scale.following(self.describer.scale, np.sqrt(self.sides.prod(axis=1)), picture.size)
                self.describer = replace(self.describer, scale=scale)
            return self.describer(self.describer.scaled(picture)).cells, None, True
        learned, own = self.prior.learned_, self.prior.describer_
        description = own(own.scaled(picture, learned.novelty))
        estimates = Estimates.of(learned, self.prior.classes_, description, picture.size)
        levels = description.cells if own.cells else self.describer(self.describer.scaled(picture)).cells
        verdicts = [
            plan(estimates[name].scores, picture.size, self.tiling) for name, plan in self._plans.items()
        ]
        if not estimates.familiar or any(one.threshold.least == -np.inf for one in verdicts):
            return levels, None, estimates.familiar
        if not len(self.judge.counts):
            self._start_from([one.threshold for one in verdicts])
        return levels, np.max([one.threshold.margins(one.scores) for one in verdicts], axis=0), True

    def _start_from(self, thresholds: list[Threshold]) -> None:
        """The prior's held-out objects stand in for those that the detector has yet to find."""
        margins = np.concatenate([one.margins(one.examples) for one in thresholds])
        spread = np.quantile(margins, (np.arange(_HEAD_START) + 0.5) / _HEAD_START)
        self.judge.record(
            _table(dict.fromkeys(CLUES, 0) | {"bias": 1, "prior": spread}), np.ones(_HEAD_START)
        )

    @cached_property
    def _plans(self) -> dict[str, Plan]:
        evidence = dict(zip(self.prior.classes_, self.prior.learned_.evidence, strict=True))
        return {name: Plan(evidence[name], self.recall) for name in self.classes or ()}

    def _clues(self, view: View, tiles: Tiles, margins: np.ndarray | None) -> np.ndarray:
        from scipy.ndimage import maximum_filter

        looks = tiles.scores(view.logits - np.median(view.logits) / 2)
        around = maximum_filter(looks.reshape(len(tiles.down), -1), 3).ravel()
        held = tiles.needed(self.last_boxes)
        touched = tiles.scores(coverage(self.last_boxes, view.logits.shape)) > 0
        clues = {
            "bias": 1,
            "looks": looks,
            "peak": looks - around,
            "change": tiles.scores(view.change),
            "held": held * view.kinship,
            "beside": (touched & ~held) * view.kinship,
            "habit": np.sqrt(_per_region(self.habit, len(held))) * view.still,
            "prior": 0 if margins is None else margins,
        }
        return _table(clues)


def _table(clues: dict[str, Any]) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(*(clues[name] for name in CLUES))).astype(float)


def _per_region(values: np.ndarray, n: int) -> np.ndarray:
    """A frame of another size has other regions, which all get the highest value."""
    return values if len(values) == n else np.full(n, values.max())
