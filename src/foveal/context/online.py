"""A cell network that learns from a detector as the frames go by, and sees what has changed."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foveal.context.cells import Adam
from foveal.numerics.grids import blur
from foveal.numerics.replay import Replay
from foveal.numerics.stages import stage

_UNITS = 48
_SPREAD = 16  # of a channel, in levels
_POSITIVES, _NEGATIVES = 48, 112  # in a batch
_KEPT = 96  # cells of each kind from one frame
_RATE, _NOISE = 0.003, 0.7
_SETTLED = 4000  # steps, after which a frame gets few
_MEMORY = 0.05  # the weight of a frame in the background
_STILL = 0.5  # Under a still camera, a frame is this much like the background or more.
_CALM = np.array([0.03, 0.02])  # Jumps this small are never a cut.
_SURPRISE = 3  # times the usual change


class View(NamedTuple):
    """One frame, against those before it."""

    cells: np.ndarray  # (rows, columns, channels), float32
    inputs: np.ndarray  # (cells, inputs)
    logits: np.ndarray  # (rows, columns)
    change: (
        np.ndarray
    )  # (rows, columns): the log of each cell's distance from the background, over the median
    still: bool
    kinship: float  # with the last frame, from 0 to 1
    jump: np.ndarray  # from the last frame: in the cells, and in the colours
    colours: np.ndarray
    cut: bool


@stage("online-cells")
@dataclass
class OnlineCells:
    network: Adam | None = None
    positives: Replay = field(default_factory=lambda: Replay(2048))
    negatives: Replay = field(default_factory=lambda: Replay(6144))
    mean: np.ndarray | None = None  # (channels,)
    background: np.ndarray | None = None
    age: int = 0  # of the background, in frames
    last: np.ndarray | None = None
    colours: np.ndarray | None = None
    jumps: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # of the latest frames

    def view(self, levels: np.ndarray, colours: np.ndarray) -> View:
        """`levels` is the frame's map, and `colours` a few figures of its light."""
        cells = levels.astype(np.float32) / _SPREAD
        own = cells.mean(axis=(0, 1))
        centred, jump, still, kinship = cells - own, np.zeros(2), False, 0.0
        if self.last is not None and self.colours is not None:
            moved = (
                cells - self.last if cells.shape == self.last.shape else cells - self.last.mean(axis=(0, 1))
            )
            jump = np.array([np.median(_lengths(moved)), np.abs(colours - self.colours).max()])
            kinship = float(
                np.clip(1.5 - 1.5 * jump[0] / (2**0.5 * np.median(_lengths(centred)) + 1e-6), 0, 1)
            )
        usual = np.quantile(self.jumps, 0.75, axis=0) + _CALM if len(self.jumps) else np.inf
        cut = bool((jump > _SURPRISE * usual).any())
        difference = np.zeros_like(cells)
        if not cut and self.background is not None and self.background.shape == cells.shape:
            difference = centred - self.background
            still = bool(np.median(_lengths(difference)) < _STILL * 2**0.5 * np.median(_lengths(centred)))
            difference *= still
        distances = _lengths(difference) + 0.02
        around = np.moveaxis(blur(np.moveaxis(centred, 2, 0)), 0, 2)
        inputs = np.dstack([cells - (own if self.mean is None else self.mean), around, 2 * difference])
        inputs, logits = inputs.reshape(distances.size, -1), np.zeros(distances.shape, np.float32)
        if self.network is not None:
            logits = self.network.layers(inputs).reshape(distances.shape)
        return View(
            cells,
            inputs,
            logits,
            np.log(distances / np.median(distances)),
            still,
            kinship * (not cut),
            jump,
            colours,
            cut,
        )

    def learn(self, view: View, shares: np.ndarray, searched: np.ndarray, rng: np.random.Generator) -> None:
        """`shares` says how much of an object each cell holds, and `searched` where the detector looked."""
        self._remember(view, shares > 0)
        held, empty = np.flatnonzero(shares), np.flatnonzero(searched & (shares == 0))
        if len(held):
            chances = shares.flat[held].astype(float)
            held = rng.choice(held, min(len(held), _KEPT), p=chances / chances.sum())
        hardest = empty[np.argsort(-view.logits.flat[empty], kind="stable")[: len(empty) // 8]]
        empty = np.concatenate(
            [rng.permutation(part)[: min(_KEPT // 2, len(searched.flat) // 16)] for part in (empty, hardest)]
        )
        self.positives.add(view.inputs[held].astype(np.float16), rng)
        self.negatives.add(view.inputs[empty].astype(np.float16), rng)
        if not (len(self.positives) and len(self.negatives)):
            return
        self.network = self.network or Adam.start(view.inputs.shape[1], _UNITS, 1, rng)
        labels = (np.arange(_POSITIVES + _NEGATIVES) < _POSITIVES)[:, None]
        noise = _NOISE * rng.standard_normal((len(labels), view.inputs.shape[1]), np.float32)
        for _ in range(1 + len(held) // 3 * (self.network.steps < _SETTLED)):
            batch = np.concatenate(
                [self.positives.draw(_POSITIVES, rng), self.negatives.draw(_NEGATIVES, rng)]
            )
            self.network.step(batch + noise[rng.permutation(len(noise))], labels, _RATE)

    def _remember(self, view: View, occupied: np.ndarray) -> None:
        own = view.cells.mean(axis=(0, 1))
        if self.last is not None:
            self.jumps = np.vstack([self.jumps[-19:], view.jump])
        self.mean = (
            own
            if self.mean is None
            else self.mean + (own - self.mean) / (2 + min(len(self.negatives) // 16, 200))
        )
        self.age = self.age + 1 if view.still else 1
        if self.background is None or not view.still:
            self.background = view.cells - own
        else:  # An object that stays must not become background.
            rates = np.float32(max(1 / self.age, _MEMORY)) * ~occupied[..., None]
            self.background = self.background + rates * (view.cells - own - self.background)
        self.last, self.colours = view.cells, view.colours


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors) / vectors.shape[-1])
