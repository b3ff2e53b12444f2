"""The recognizer's job as a competent user would write it, and as a script.

MobileNetV3-Large at 224 px in ONNX Runtime, the mean of its last map, and logistic regression. It borrows
only the graph from Foveal. It removes no background, makes no copies and never says "unknown".

    python objects_peers.py train DATA MODEL | identify MODEL SET...
"""

import pickle
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

GRAPH = "mobilenet.onnx"  # in the working folder


@cache
def _session() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(GRAPH, options)


def read(source: Path) -> list[np.ndarray]:
    if source.is_dir():
        return [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in sorted(source.glob("*.jpg"))]
    video, frames = cv2.VideoCapture(str(source)), []
    count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
    wanted = set(np.linspace(0, count - 1, 64).round().astype(int))
    for number in range(count):
        if video.grab() and number in wanted:
            frames.append(cv2.cvtColor(cv2.resize(video.retrieve()[1], (224, 224)), cv2.COLOR_BGR2RGB))
    return frames


def embed(frames: list[np.ndarray]) -> np.ndarray:
    blobs = (cv2.dnn.blobFromImage(frame, 1 / 57.6, (224, 224), (124, 116, 104)) for frame in frames)
    vectors = np.array(
        [_session().run(["stride32"], {"pixels": blob})[0].mean(axis=(0, 1, 2)) for blob in blobs]
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fit(sets: list[np.ndarray], labels: list) -> tuple:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=100, max_iter=1000)
    model.fit(np.concatenate(sets), np.repeat(labels, list(map(len, sets))))
    return model.coef_.T, model.intercept_, model.classes_


def predict(model: tuple, views: np.ndarray) -> object:
    weights, intercepts, classes = model
    return classes[(views.mean(axis=0) @ weights + intercepts).argmax()]


def train(folder: Path) -> tuple:
    classes = sorted(folder.iterdir())
    sets = [
        (own, one.name) for one in classes for own in sorted({path.parent for path in one.rglob("*.jpg")})
    ]
    return fit([embed(read(source)) for source, _ in sets], [label for _, label in sets])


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
