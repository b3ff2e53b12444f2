"""The recognizer's job in plain OpenCV, NumPy and scikit-learn, and as a script.

It removes a still background, pools Gabor energy, whitens, compares subspaces, and sets a threshold for
"unknown" on held-out sets. It keeps one gallery where Foveal keeps two, so it does less.

    python objects_peers.py train DATA MODEL | identify MODEL SET...
"""

import pickle
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold

_BANK = [
    [
        cv2.getGaborKernel((size, size), size / 5.7, angle, size / 2, 1, phase, cv2.CV_32F)
        for phase in (0, np.pi / 2)
    ]
    for size in (5, 9, 17)
    for angle in np.pi * np.arange(6) / 6
]


def read(source: Path) -> list[np.ndarray]:
    if source.is_dir():
        return [cv2.imread(str(path)) for path in sorted(source.glob("*.jpg"))]
    video, frames = cv2.VideoCapture(str(source)), []
    count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
    wanted = set(np.linspace(0, count - 1, 64).round().astype(int))
    for number in range(count):
        if video.grab() and number in wanted:
            frames.append(video.retrieve()[1])
    return frames


def embed(frames: list[np.ndarray], last: int = 0) -> np.ndarray:
    """The vectors of all frames, or of the `last` few."""
    small = np.array([cv2.resize(frame, (64, 64), interpolation=cv2.INTER_AREA) for frame in frames])
    if len(small) > 1:
        small[np.abs(small - np.median(small, axis=0)).max(axis=3) < 8] = 0
    return np.array([_describe(image) for image in small[-last:]])


def _describe(image: np.ndarray) -> np.ndarray:
    lab = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_BGR2Lab) / 100
    maps = [cv2.magnitude(*(cv2.filter2D(lab, -1, kernel) for kernel in pair)) for pair in _BANK]
    pooled = [cv2.resize(part, (4, 4), interpolation=cv2.INTER_AREA) for part in [*maps, np.abs(lab)]]
    return np.sqrt(pooled).ravel()


def basis(views: np.ndarray, n: int) -> np.ndarray:
    views = views / np.linalg.norm(views, axis=1, keepdims=True)
    return np.linalg.svd(views, full_matrices=False)[2][:n]


def fit(sets: list[np.ndarray], labels: list) -> tuple:
    scores = []
    for train, test in StratifiedKFold(min(4, *Counter(labels).values())).split(sets, labels):
        model = _fit([sets[i] for i in train], [labels[i] for i in train])
        runs = (sets[i][start : start + n] for i in test for n in (1, 6, 64) for start in range(0, 8, 2))
        scores += [_best(model, run)[1] for run in runs]
    return *_fit(sets, labels), np.quantile(scores, 0.05)


def _fit(sets: list[np.ndarray], labels: list) -> tuple:
    views = np.concatenate(sets)
    pca = PCA(min(150, *views.shape), whiten=True, random_state=0).fit(views)
    whitened, owners = pca.transform(views), np.repeat(labels, list(map(len, sets)))
    return pca, {label: basis(whitened[owners == label], 30) for label in np.unique(owners)}


def _best(model: tuple, views: np.ndarray) -> tuple[object, float]:
    query = basis(model[0].transform(views), 5)
    scores = {label: ((own @ query.T) ** 2).sum() / len(query) for label, own in model[1].items()}
    return max(scores.items(), key=lambda pair: pair[1])


def predict(model: tuple, views: np.ndarray) -> object:
    label, score = _best(model, views)
    return label if score >= model[2] else None


def train(folder: Path) -> tuple:
    sources = sorted(folder.glob("*/*"))
    return fit([embed(read(source)) for source in sources], [source.parent.name for source in sources])


def identify(model: tuple, source: Path) -> object:
    return predict(model, embed(read(source)))


if __name__ == "__main__":
    verb, *paths = sys.argv[1], *map(Path, sys.argv[2:])
    if verb == "train":
        paths[1].write_bytes(pickle.dumps(train(paths[0])))
    else:
        trained = pickle.loads(paths[0].read_bytes())
        for path in paths[1:]:
            print(path, identify(trained, path))
