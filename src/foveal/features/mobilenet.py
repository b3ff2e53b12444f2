"""MobileNetV3 as an ONNX graph, built from timm's weights and run by ONNX Runtime.

The widths and the number of blocks are read from the weights.
"""

import os
from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_STRIDES = (1, 2, 2, 2, 1, 2)  # of each stage's first block
_FIRST_HARD_SWISH_STAGE = 3
_EPSILON = 1e-5
_NORMS = {"conv_stem": "bn1", "conv": "bn1", "conv_pw": "bn1", "conv_dw": "bn2", "conv_pwl": "bn3"}
_FIRST_STAGE_NORMS = {"conv_dw": "bn1", "conv_pw": "bn2"}

Layers = Mapping[str, np.ndarray]


class Maps(NamedTuple):
    """Patch vectors `(images, rows, columns, channels)`. `stride32` is `bottleneck`, widened."""

    stride8: np.ndarray
    stride16: np.ndarray
    bottleneck: np.ndarray
    stride32: np.ndarray


def folded(tensors: Layers) -> dict[str, np.ndarray]:
    """A weight and a bias for each convolution, with its batch norm folded in."""
    layers = {}
    for name in sorted(key.removesuffix(".weight") for key, tensor in tensors.items() if tensor.ndim == 4):
        weight, bias = tensors[f"{name}.weight"], tensors.get(f"{name}.bias")
        if bias is None:
            block, dot, layer = name.rpartition(".")
            norm = block + dot + (_FIRST_STAGE_NORMS if block.startswith("blocks.0.") else _NORMS)[layer]
            gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _EPSILON)
            weight = weight * gain[:, None, None, None]
            bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        layers[f"{name}.weight"], layers[f"{name}.bias"] = weight.astype(np.float32), bias.astype(np.float32)
    return layers


def start_session(layers: Layers) -> "InferenceSession":
    """Its input "pixels" is normalised, with channels first; its outputs are the fields of `Maps`."""
    # This must be set before the import, which starts the uploader and writes a device id in the home folder.
    private = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") == "1"
    import onnxruntime

    if private:
        onnxruntime.disable_telemetry_events()  # The host program may have imported it first.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Pictures are spread over threads instead, which scales better.
    options.log_severity_level = 3
    providers: list[Any] = ["CPUExecutionProvider"]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))  # To answer as a CPU does.
    return onnxruntime.InferenceSession(Graph(layers).serialised(), options, providers=providers)


class Graph:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.nodes: list[tuple[str, tuple[str, ...], str, dict[str, Any]]] = []

    def serialised(self) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        for name, source in zip(Maps._fields, self._maps(), strict=True):
            self.nodes.append(("Transpose", (source,), name, {"perm": [0, 2, 3, 1]}))
        used = {name for _, inputs, _, _ in self.nodes for name in inputs}
        graph = helper.make_graph(
            [helper.make_node(kind, inputs, [output], **rest) for kind, inputs, output, rest in self.nodes],
            "mobilenet",
            [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["images", 3, "height", "width"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in Maps._fields],
            [numpy_helper.from_array(tensor, name) for name, tensor in self.layers.items() if name in used],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return model.SerializeToString()

    def _maps(self) -> list[str]:
        x, stages = self._op("HardSwish", self._conv("pixels", "conv_stem", 2)), []
        for stage, stride in enumerate(_STRIDES):
            activation = "Relu" if stage < _FIRST_HARD_SWISH_STAGE else "HardSwish"
            for number in count():
                if f"blocks.{stage}.{number}.conv_dw.weight" not in self.layers:
                    break
                y = self._block(x, f"blocks.{stage}.{number}", 1 if number else stride, activation)
                x = self._op("Add", x, y) if number or not stage else y
            stages.append(x)
        return [stages[2], stages[4], x, self._op("HardSwish", self._conv(x, "blocks.6.0.conv"))]

    def _block(self, x: str, name: str, stride: int, activation: str) -> str:
        widens = f"{name}.conv_pwl.weight" in self.layers
        if widens:
            x = self._op(activation, self._conv(x, f"{name}.conv_pw"))
        x = self._op(activation, self._conv(x, f"{name}.conv_dw", stride))
        if f"{name}.se.conv_reduce.weight" in self.layers:
            squeezed = self._op(
                "Relu", self._conv(self._op("GlobalAveragePool", x), f"{name}.se.conv_reduce")
            )
            gate = self._op("HardSigmoid", self._conv(squeezed, f"{name}.se.conv_expand"), alpha=1 / 6)
            x = self._op("Mul", x, gate)
        return self._conv(x, f"{name}.conv_pwl" if widens else f"{name}.conv_pw")

    def _conv(self, x: str, name: str, stride: int = 1) -> str:
        channels, _, side, _ = self.layers[f"{name}.weight"].shape
        shape = {"strides": [stride] * 2, "pads": [side // 2] * 4}
        groups = channels if name.endswith("conv_dw") else 1
        return self._op("Conv", x, f"{name}.weight", f"{name}.bias", group=groups, **shape)

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append((kind, inputs, output := str(len(self.nodes)), attributes))
        return output
