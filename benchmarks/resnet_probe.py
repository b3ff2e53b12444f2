"""A heat map as a competent user would make one: ResNet-18 in ONNX Runtime, and logistic regression.

It stops at stride 16, and gives no presence, calibration or test of familiarity.
"""

import os
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from foveal.features.download import prepare_hub
from foveal.numerics.grids import coverage

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime


def _graph() -> bytes:
    prepare_hub()
    from huggingface_hub import hf_hub_download

    weights, nodes, names = (
        load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")),
        [],
        count(),
    )

    def op(kind: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [output := str(next(names))], **attributes))
        return output

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        pad = weights[f"{name}.weight"].shape[2] // 2
        x = op("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = "weight", "bias", "running_mean", "running_var"
        return op("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    x = op("Relu", conv("pixels", "conv1", "bn1", 2))
    x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{number}" for layer in (1, 2, 3) for number in (0, 1)):
        stride = 1 + (f"{block}.downsample.0.weight" in weights)
        y = conv(
            op("Relu", conv(x, f"{block}.conv1", f"{block}.bn1", stride)), f"{block}.conv2", f"{block}.bn2"
        )
        x = op(
            "Relu",
            op("Add", y, conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride > 1 else x),
        )
    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "resnet",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [1, 3, "height", "width"])],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(tensor, name) for name, tensor in weights.items() if name in used],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


class Probe:
    """`shape` is the rows and columns of the map."""

    def __init__(self, shape: tuple[int, int]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.shape, self.session = shape, onnxruntime.InferenceSession(_graph(), options)

    def cells(self, image: Path | np.ndarray) -> np.ndarray:
        pixels = cv2.imread(str(image), cv2.IMREAD_COLOR_RGB) if isinstance(image, Path) else image
        small = cv2.resize(pixels, (16 * self.shape[1], 16 * self.shape[0]), interpolation=cv2.INTER_AREA)
        blob = cv2.dnn.blobFromImage(small, 1 / 57.6, mean=(124, 116, 104))
        return self.session.run(None, {"pixels": blob})[0].reshape(256, -1).T

    def fit(self, images: list[Path], boxes: list[np.ndarray]) -> "Probe":
        """On every cell with an object, and a tenth of the others. Boxes are in fractions."""
        held = np.concatenate([coverage(own, self.shape).ravel() > 0 for own in boxes])
        kept = held | (np.arange(len(held)) % 10 == 0)
        cells = np.concatenate(list(map(self.cells, images)))[kept]
        scaler = StandardScaler().fit(cells)
        model = LogisticRegression(C=0.01, max_iter=1000).fit(scaler.transform(cells), held[kept])
        self.weights = (model.coef_[0] / scaler.scale_).astype(np.float32)
        return self

    def __call__(self, image: Path | np.ndarray) -> np.ndarray:
        return (self.cells(image) @ self.weights).reshape(self.shape)
