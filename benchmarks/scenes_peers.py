"""The scene features and the prior in plain OpenCV, SciPy and scikit-learn.

As a script, it stands in for the command line:  `train FOLDER MODEL`  or  `predict MODEL FOLDER|VIDEO`.
"""

import json
import pickle
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

PAPER = (9, 13, 17), 4
DEFAULT = (5, 9, 17), 6
GRID = 16


@cache
def separable_bank(sizes: tuple[int, ...], n_orientations: int) -> list[tuple[np.ndarray, list]]:
    """For each size, its envelope and each orientation's complex factors along x and y."""
    bank = []
    for size in sizes:
        t = np.arange(size) - size // 2
        envelope = np.exp(-((4 * t / size) ** 2))
        envelope /= envelope.sum()
        angles = np.pi * np.arange(n_orientations) / n_orientations
        waves = [
            [envelope * np.exp(4j * np.pi / size * part(a) * t) for part in (np.cos, np.sin)] for a in angles
        ]
        bank.append((envelope, waves))
    return bank


def kernels() -> list[np.ndarray]:
    return [
        np.outer(y, x) - (x.sum() * y.sum()).real * np.outer(envelope, envelope)
        for envelope, waves in separable_bank(*PAPER)
        for x, y in waves
    ]


def _means(plane: np.ndarray, grid: int) -> np.ndarray:
    return cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_AREA)


def opencv_bank(grey: np.ndarray, bank: tuple = PAPER, grid: int = 32) -> np.ndarray:
    """Separable filters, less the passes that are zero along an axis."""

    def passed(x: np.ndarray, y: np.ndarray) -> np.ndarray | float:
        return cv2.sepFilter2D(grey, cv2.CV_32F, x, y) if min(abs(x).max(), abs(y).max()) > 1e-9 else 0.0

    maps = []
    for envelope, waves in separable_bank(*bank):
        blurred = passed(envelope, envelope)
        for x, y in waves:
            real = passed(x.real, y.real) - passed(x.imag, y.imag) - float((x.sum() * y.sum()).real) * blurred
            maps.append(_means(cv2.magnitude(real, passed(x.real, y.imag) + passed(x.imag, y.real)), grid))
    return np.array(maps)


@cache
def _spectra() -> np.ndarray:
    from scipy import fft

    return fft.fft2([np.pad(kernel, 8 - len(kernel) // 2) for kernel in kernels()], (144, 144)).astype(
        np.complex64
    )


def fft_bank(grey: np.ndarray) -> np.ndarray:
    from scipy import fft

    responses = fft.ifft2(fft.fft2(np.pad(grey, 8, "reflect")) * _spectra(), overwrite_x=True)
    return np.array([_means(plane, 32) for plane in np.abs(responses[:, 16:, 16:])])


def skimage_bank(grey: np.ndarray) -> np.ndarray:
    """The same frequencies and envelopes. scikit-image cuts and scales its filters otherwise."""
    from skimage.filters import gabor

    maps = []
    for size in PAPER[0]:
        sigma = size / 4 / np.sqrt(2)
        for angle in np.pi * np.arange(4) / 4:
            parts = gabor(grey, 2 / size, angle, sigma_x=sigma, sigma_y=sigma, mode="mirror")
            maps.append(_means(np.hypot(*parts), 32))
    return np.array(maps)


def describe(bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A vector for the image, and the channels of each cell."""
    lab = cv2.cvtColor(_means(bgr, 128), cv2.COLOR_BGR2LAB).astype(np.float32) / 255
    energy = opencv_bank(np.ascontiguousarray(lab[..., 0]), DEFAULT, GRID)
    cells = np.dstack([*np.sqrt(energy / (energy.mean(axis=0) + 0.02)), _means(lab, GRID)])
    coarse = cells.reshape(4, 4, 4, 4, -1).mean(axis=(1, 3))
    return np.append(coarse, cells.mean(axis=1)), cells


def _surroundings(cells: np.ndarray) -> np.ndarray:
    """`(images, rows, columns, channels, 3, 3)`, as a view."""
    padded = np.pad(cells, [(0, 0), (1, 1), (1, 1), (0, 0)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))


def train(folder: Path) -> tuple:
    """A calibrated kernel machine for presence, and for the cells a calibrated network for each fold."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    document = json.loads((folder / "annotations.json").read_text())
    images = document["images"]
    described = [describe(cv2.imread(str(folder / image["file_name"]))) for image in images]
    vectors, cells = map(np.array, zip(*described, strict=True))
    truth = np.zeros(cells.shape[:3], bool)
    for box in document["annotations"]:
        image = images[box["image_id"]]
        x, y, width, height = np.divide(box["bbox"], (image["width"], image["height"]) * 2) * GRID
        truth[box["image_id"], int(y) : int(y + height) + 1, int(x) : int(x + width) + 1] = True
    machine = make_pipeline(PCA(min(96, len(vectors))), CalibratedClassifierCV(SVC(), cv=4))
    machine.fit(vectors, truth.any(axis=(1, 2)))
    seen, rng, networks = _surroundings(cells), np.random.default_rng(0), []
    steps = int(np.clip(0.75 * len(images), 300, 6000))  # as many batches of 256 cells as Foveal takes
    folds, held_out = np.arange(len(images)) % 4, np.empty(truth.shape)
    for fold in range(4):
        count = 256 * steps // 10
        drawn = rng.choice(np.flatnonzero(folds != fold), count), *rng.integers(GRID, size=(2, count))
        with warnings.catch_warnings(action="ignore"):
            network = MLPClassifier((32,), batch_size=256, max_iter=10, random_state=0)
            networks.append(network.fit(seen[drawn].reshape(count, -1), truth[drawn]))
        held_out[folds == fold] = _heat([network], cells[folds == fold])
    rows = np.flatnonzero(truth.any(axis=(1, 2)))[:600]
    return machine, networks, LogisticRegression().fit(held_out[rows].reshape(-1, 1), truth[rows].ravel())


def _heat(networks: list, cells: np.ndarray) -> np.ndarray:
    parts = []
    for start in range(0, len(cells), 32):
        seen = _surroundings(cells[start : start + 32]).reshape(-1, 9 * cells.shape[-1])
        parts.append(np.mean([network.predict_proba(seen)[:, 1] for network in networks], axis=0))
    return np.concatenate(parts).reshape(-1, GRID, GRID)


def predict(model: tuple, images: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    machine, networks, calibration = model
    vectors, cells = map(np.array, zip(*map(describe, images), strict=True))
    heat = calibration.predict_proba(_heat(networks, cells).reshape(-1, 1))[:, 1]
    return machine.predict_proba(vectors)[:, 1], heat.reshape(-1, GRID, GRID)


def read(source: Path) -> Iterator[np.ndarray]:
    if source.is_dir():
        yield from (cv2.imread(str(path)) for path in sorted(source.glob("*.jpg")))
    else:
        video = cv2.VideoCapture(str(source))
        while (frame := video.read()[1]) is not None:
            yield frame


if __name__ == "__main__":
    first, second = map(Path, sys.argv[2:])
    if sys.argv[1] == "train":
        second.write_bytes(pickle.dumps(train(first)))
    else:
        print(*predict(pickle.loads(first.read_bytes()), read(second))[0], sep="\n")
