"""A small network that scores each cell of a scene."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from foveal.context.arrays import Inputs, Targets
from foveal.context.encoders import Encoder
from foveal.numerics.calibration import sigmoid
from foveal.numerics.stages import stage
from foveal.numerics.threads import thread_map

_BATCH = 256
_POSITIVES = 64  # of each batch
_RATE = 0.01
_DECAY = 0.1
_CONTEXT_NOISE = 1.0  # Extra, or the network would know each training scene by its context.
_POOL = 200_000  # cells drawn evenly; half as many more are drawn from objects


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

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.activate(inputs) @ self.output + self.output_bias

    def gradients(self, inputs: np.ndarray, labels: np.ndarray) -> "Layers":
        """Of the mean cross-entropy."""
        units = self.activate(inputs)
        errors = (sigmoid(units @ self.output + self.output_bias) - labels) / len(inputs)
        back = errors @ self.output.T * (units > 0)
        return Layers(
            inputs.T @ back, back.sum(0, keepdims=True), units.T @ errors, errors.sum(0, keepdims=True)
        )


@stage("adam")
@dataclass
class Adam:
    """A network in training by AdamW. `state` holds its flat weights, their momentum and their energy."""

    state: np.ndarray
    sizes: tuple[int, int, int]  # inputs, units and classes
    steps: int = 0

    @classmethod
    def start(cls, n_inputs: int, n_units: int, n_classes: int, rng: np.random.Generator) -> Self:
        n_weights = (n_inputs + 1) * n_units + (n_units + 1) * n_classes
        adam = cls(np.zeros((3, n_weights), np.float32), (n_inputs, n_units, n_classes))
        for matrix in (adam.layers.hidden, adam.layers.output):
            matrix[:] = rng.standard_normal(matrix.shape) / np.sqrt(len(matrix))
        return adam

    @property
    def layers(self) -> Layers:
        n_inputs, n_units, n_classes = self.sizes
        first, second = np.split(self.state[0], [(n_inputs + 1) * n_units])
        first, second = first.reshape(-1, n_units), second.reshape(-1, n_classes)
        return Layers(first[:-1], first[-1:], second[:-1], second[-1:])

    def step(self, inputs: np.ndarray, labels: np.ndarray, rate: float) -> None:
        self.state, self.steps = np.require(self.state, requirements="W"), self.steps + 1
        weights, momentum, energy = self.state
        # Dead units would decay into slow subnormals.
        gradient = np.concatenate(self.layers.gradients(inputs, labels), axis=None) + 1e-12
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        weights -= rate * (momentum / (np.sqrt(energy / (1 - 0.99**self.steps)) + 1e-8) + _DECAY * weights)


class _Pool(NamedTuple):
    """A bounded sample of encoded cells. `chances` is that of being drawn as an example of each class."""

    seen: np.ndarray  # (cells, inputs), float16
    labels: np.ndarray  # (cells, classes)
    examples: np.ndarray  # (cells,): the class that it was drawn for, or −1 if it was drawn at random
    chances: np.ndarray  # (cells,)
    rows: np.ndarray  # (cells,): its scene

    @classmethod
    def of(cls, encoder: Encoder, inputs: Inputs, targets: Targets, seed: int, n_jobs: int | None) -> "_Pool":
        n_scenes, n_classes = targets.present.shape
        share = min(_POOL / sum(len(cells) * cells.shape[1] for cells in inputs.cells), 1)
        quotas = np.ceil(_POOL / 2 / n_classes / np.maximum(targets.present.sum(axis=0), 1)).astype(int)

        def draw(row: int) -> "_Pool":
            cells, rng = inputs.cells[row], np.random.default_rng([seed, row])
            seen = encoder(inputs.vectors[row], cells)
            labels = np.zeros((len(seen), n_classes), bool)
            drawn = {-1: rng.permutation(len(seen))[: int(np.ceil(share * len(seen)))]}
            chances = [np.ones(len(drawn[-1]))]
            for label, marks in targets.marks[row].items():
                shares = marks.shares(cells.shape[:2]).ravel().astype(float)
                labels[:, label], held = shares > 0, np.flatnonzero(shares)
                weights = shares[held] / shares.sum()
                if len(held) > quotas[label]:
                    held, weights = (
                        rng.choice(held, quotas[label], p=weights),
                        np.full(quotas[label], 1 / quotas[label]),
                    )
                drawn[label] = held
                # A small object counts as much as a large one, and a crowd less than its number.
                chances.append(weights * len(marks.boxes) ** 0.5)
            chosen = np.concatenate(list(drawn.values()))
            examples = np.repeat(list(drawn), list(map(len, drawn.values())))
            rows = np.full(len(chosen), row)
            return cls(
                seen[chosen].astype(np.float16), labels[chosen], examples, np.concatenate(chances), rows
            )

        return cls(*map(np.concatenate, zip(*thread_map(draw, range(n_scenes), n_jobs), strict=True)))

    def batches(self, allowed: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
        """`(steps, batch)` of the allowed cells. A quarter hold a class, each class as often."""
        drawn = rng.choice(np.flatnonzero(allowed & (self.examples < 0)), (steps, _BATCH))
        labels = rng.integers(self.labels.shape[1], size=(steps, _POSITIVES))
        for label in range(self.labels.shape[1]):
            if len(cells := np.flatnonzero(allowed & (self.examples == label))):
                chances = self.chances[cells] / self.chances[cells].sum()
                drawn[:, :_POSITIVES][labels == label] = rng.choice(cells, (labels == label).sum(), p=chances)
        return drawn


def _train(encoder: Encoder, strength: float, pool: _Pool, n_units: int, steps: int, task: tuple) -> Layers:
    """With a rate that warms up and then falls to zero."""
    (allowed, rng), n_inputs = task, pool.seen.shape[1]
    adam = Adam.start(n_inputs, n_units, pool.labels.shape[1], rng)
    noise, n_context = rng.standard_normal((16 * _BATCH, n_inputs), np.float32), len(encoder.scales)
    noise[:, :-n_context] *= strength
    noise[:, -n_context:] *= strength + _CONTEXT_NOISE
    for step, drawn in enumerate(pool.batches(allowed, steps, rng), 1):
        seen = pool.seen[drawn] + noise[rng.integers(len(noise) - _BATCH) :][:_BATCH]
        adam.step(seen, pool.labels[drawn], _RATE * min(1, step / 30) * (1 - step / (steps + 1)))
    return adam.layers


@stage("cell-networks")
@dataclass(frozen=True)
class CellNetworks:
    """One network for each fold, which has not seen that fold. All classes share its hidden units."""

    encoder: Encoder
    layers: Layers

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        inputs: Inputs,
        targets: Targets,
        folds: np.ndarray,
        n_units: int,
        steps: int,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Self:
        pool = _Pool.of(encoder, inputs, targets, int(rng.integers(2**31)), n_jobs)
        tasks = [(folds[pool.rows] != fold, own) for fold, own in enumerate(rng.spawn(folds.max() + 1))]
        strength = encoder.noise * min(10 / inputs.n_groups, 1) ** 0.15  # Half as much with 1,000 sites.
        networks = thread_map(partial(_train, encoder, strength, pool, n_units, steps), tasks, n_jobs)
        return cls(encoder, Layers(*map(np.stack, zip(*networks, strict=True))))

    def __call__(self, vector: np.ndarray, cells: np.ndarray, fold: int | None = None) -> np.ndarray:
        """Logits `(networks, classes, rows, columns)`, by one fold's network or by all."""
        seen, networks = self.encoder(vector, cells), list(map(Layers, *self.layers))
        logits = [one(seen).T for one in (networks if fold is None else networks[fold : fold + 1])]
        return np.reshape(logits, (len(logits), -1, *cells.shape[:2]))
