"""A small network that scores each cell from its own texture and colour, its surroundings and the context."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from foveal.context.arrays import GRID, N_CELLS, Inputs, Targets
from foveal.numerics.calibration import sigmoid
from foveal.numerics.linalg import spectrum
from foveal.numerics.sampling import evenly
from foveal.numerics.stages import stage
from foveal.numerics.threads import thread_map

_CHANNELS = 20
_CONTEXT = 16
_BATCH = 256
_POSITIVES = 64  # of each batch
_RATE = 0.01
_DECAY = 0.1
_WHITE = 0.3
_NOISE = 1.0  # on the context, by which the network would otherwise know each training scene by heart
_BLOCKS = GRID // 2


def _layout(right: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What averages cells over rows and wider areas, the areas that each cell sees, and its place."""
    y, x = np.divmod(np.arange(N_CELLS), GRID)

    def beside(dy: int, dx: int, cell: int) -> np.ndarray:
        side = GRID // cell
        return np.clip(y // cell + dy, 0, side - 1) * side + np.clip(x // cell + right * dx, 0, side - 1)

    spans = np.abs(np.arange(GRID) - (2 * np.arange(_BLOCKS)[:, None] + 0.5)) < 2
    areas = np.vstack([np.arange(GRID)[:, None] == y, np.kron(spans, spans)])
    near = [beside(dy, dx, 1) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    far = [N_CELLS + GRID + beside(dy, dx, 2) for dy, dx in ((-2, 0), (2, 0), (0, -2), (0, 2))]
    waves = [np.cos(np.pi * (t + 0.5) / GRID * k) for t, n in ((y, 5), (x, 3)) for k in range(1, n + 1)]
    return (
        (areas / areas.sum(axis=1, keepdims=True)).astype(np.float32),
        np.column_stack([*near, N_CELLS + y, *far]),
        (1.4 * np.column_stack(waves)).astype(np.float32),
    )


_AREAS, _SEEN, _PLACES = _layout(1)
_SEEN_IN_MIRROR = _layout(-1)[1]


def with_areas(levels: np.ndarray) -> np.ndarray:
    """Follow the bytes of each scene's cells with their means over rows and wider areas."""
    return np.concatenate([levels, (_AREAS @ levels.astype(np.float32) + 0.5).astype(np.uint8)], axis=1)


@stage("cell-layers")
class Layers(NamedTuple):
    """One hidden layer of rectified units. For several networks, each array has a leading axis."""

    hidden: np.ndarray  # (inputs, units)
    hidden_bias: np.ndarray  # (1, units)
    output: np.ndarray  # (units, classes)
    output_bias: np.ndarray  # (1, classes)

    def activate(self, inputs: np.ndarray) -> np.ndarray:
        units = inputs @ self.hidden
        units += self.hidden_bias
        return np.maximum(units, 0, out=units)

    def gradients(self, inputs: np.ndarray, labels: np.ndarray) -> "Layers":
        """Of the mean cross-entropy."""
        units = self.activate(inputs)
        errors = (sigmoid(units @ self.output + self.output_bias) - labels) / len(inputs)
        back = errors @ self.output.T * (units > 0)
        return Layers(
            inputs.T @ back, back.sum(0, keepdims=True), units.T @ errors, errors.sum(0, keepdims=True)
        )


@stage("cell-encoder")
@dataclass(frozen=True)
class Encoder:
    """Whitens the channels and the context, and lays out what a cell sees."""

    mean: np.ndarray  # (channels,)
    whitening: np.ndarray  # (channels, components)
    scales: np.ndarray  # (context dimensions,)

    @classmethod
    def fit(cls, inputs: Inputs) -> Self:
        cells = inputs.cells[evenly(len(inputs.cells), 512), :N_CELLS].reshape(-1, inputs.cells.shape[2])
        mean, deviation = cells.mean(axis=0), cells.std(axis=0) + 1
        standard = (cells - mean) / deviation
        variances, axes = (part[:_CHANNELS] for part in spectrum(standard.T @ standard / len(cells)))
        whitening = (axes / deviation).T / (variances + 0.02) ** _WHITE
        scales = 0.5 / (inputs.vectors[:, :_CONTEXT].std(axis=0) + 0.01)
        return cls(*(part.astype(np.float32) for part in (mean, whitening, scales)))

    def some_cells(
        self, inputs: Inputs, rows: np.ndarray, cells: np.ndarray, mirrored: bool = False
    ) -> np.ndarray:
        """One cell of each scene in `rows`. Mirrored, its looks are turned round but its place is not."""
        _, n_areas, n_channels = inputs.cells.shape
        areas, order = (_SEEN_IN_MIRROR, inputs.mirror) if mirrored else (_SEEN, slice(None))
        seen = inputs.cells.reshape(-1, n_channels).take((rows[:, None] * n_areas + areas[cells]).ravel(), 0)
        context = inputs.vectors[rows, : len(self.scales)] * self.scales
        return np.hstack([self._whiten(seen, order).reshape(len(rows), -1), _PLACES[cells], context])

    def all_cells(self, vector: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Every cell of one scene."""
        context = np.broadcast_to(vector[: len(self.scales)] * self.scales, (N_CELLS, len(self.scales)))
        return np.concatenate([self._whiten(cells).take(_SEEN, 0).reshape(N_CELLS, -1), _PLACES, context], 1)

    def _whiten(self, cells: np.ndarray, order: Any = slice(None)) -> np.ndarray:
        return (cells.astype(np.float32) - self.mean[order]) @ self.whitening[order]


def _draw(targets: Targets, rows: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """`(steps, batch)` cells, numbered through all scenes. A quarter hold a class, each class as often."""
    drawn = rng.choice(rows, (steps, _BATCH)) * N_CELLS + rng.integers(N_CELLS, size=(steps, _BATCH))
    labels = rng.integers(targets.present.shape[1], size=(steps, _POSITIVES))
    for label, present in enumerate(targets.present[rows].T):
        scenes, cells = np.nonzero(targets.cells(rows[present], label))
        if len(cells):
            chances = np.bincount(scenes)[scenes] ** -0.5  # Keeps large objects from crowding out small ones.
            chosen = rng.choice(len(cells), (labels == label).sum(), p=chances / chances.sum())
            drawn[:, :_POSITIVES][labels == label] = rows[present][scenes[chosen]] * N_CELLS + cells[chosen]
    return drawn


def _train(
    encoder: Encoder, inputs: Inputs, targets: Targets, n_units: int, steps: int, task: tuple
) -> Layers:
    """AdamW, with a rate that warms up and then falls to zero."""
    rows, rng = task
    n_inputs = encoder.all_cells(inputs.vectors[0], inputs.cells[0]).shape[1]
    n_classes = targets.present.shape[1]
    shapes = (n_inputs, n_units), (1, n_units), (n_units, n_classes), (1, n_classes)
    sizes = np.cumsum([rows * columns for rows, columns in shapes])
    weights, momentum, energy = np.zeros((3, sizes[-1]), np.float32)
    layers = Layers(*map(np.reshape, np.split(weights, sizes[:-1]), shapes))
    for matrix in (layers.hidden, layers.output):
        matrix[:] = rng.standard_normal(matrix.shape) / np.sqrt(len(matrix))
    noise = _NOISE * rng.standard_normal((16 * _BATCH, len(encoder.scales)), np.float32)
    for step, drawn in enumerate(_draw(targets, rows, steps, rng), 1):
        scenes, cells = np.divmod(drawn, N_CELLS)
        seen = encoder.some_cells(inputs, scenes, cells, step % 2 == 0 and inputs.mirror is not None)
        seen[:, -noise.shape[1] :] += noise[rng.integers(len(noise) - _BATCH) :][:_BATCH]
        parts = layers.gradients(seen, targets.holds(scenes, cells))
        gradient = np.concatenate(parts, axis=None) + 1e-12  # Dead units would decay into slow subnormals.
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        rate = _RATE * min(1, step / 30) * (1 - step / (steps + 1))
        weights -= rate * (momentum / (np.sqrt(energy / (1 - 0.99**step)) + 1e-8) + _DECAY * weights)
    return layers


@stage("cell-networks")
@dataclass(frozen=True)
class CellNetworks:
    """One network for each fold, which has not seen that fold. All classes share its hidden units."""

    encoder: Encoder
    layers: Layers

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        targets: Targets,
        folds: np.ndarray,
        n_units: int,
        steps: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Self:
        encoder = Encoder.fit(inputs)
        tasks = [(np.flatnonzero(folds != fold), own) for fold, own in enumerate(rng.spawn(folds.max() + 1))]
        networks = thread_map(partial(_train, encoder, inputs, targets, n_units, steps), tasks, n_jobs)
        return cls(encoder, Layers(*map(np.stack, zip(*networks, strict=True))))

    def __call__(self, inputs: Inputs, fold: int | None = None) -> np.ndarray:
        """Logits `(scenes, networks, classes, cells)`, by one fold's network or by all."""
        layers = self.layers if fold is None else Layers(*(part[fold : fold + 1] for part in self.layers))
        units = map(layers.activate, map(self.encoder.all_cells, inputs.vectors, inputs.cells))
        return np.stack([layers.output.mT @ part.mT for part in units]) + layers.output_bias.mT
