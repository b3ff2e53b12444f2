"""A fitted model as JSON and a dictionary of arrays, and back again, without pickle.

JSON's own values and lists stand for themselves. Everything else is an object whose "type" says what it is.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.numerics.stages import BY_ID, BY_TYPE

MAX_DEPTH = 64
MAX_LABEL_BYTES = 2**28

_NUMBER_TYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
)


def pack(model: object) -> tuple[Any, dict[str, np.ndarray]]:
    """The model's state, and the arrays that it refers to by name."""
    packer = _Packer()
    return packer.pack(model, "model", 0), packer.arrays


def unpack(state: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Rebuild a model. Only the constructors of registered stages are called."""
    label_bytes = 0

    def build(node: Any, depth: int = 0) -> Any:
        nonlocal label_bytes
        if depth > MAX_DEPTH:
            raise FovealError(f"it is nested more than {MAX_DEPTH} levels deep, which no model is.")
        if isinstance(node, list):
            return [build(item, depth + 1) for item in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["value"])
            case "scalar" if node["dtype"] in _NUMBER_TYPES or node["dtype"] == "str":
                return np.dtype(node["dtype"]).type(build(node["value"], depth + 1))
            case "array":
                return arrays[node["name"]]
            case "labels":
                label_bytes += _padded_bytes(node["items"], node["dtype"])
                if label_bytes > MAX_LABEL_BYTES:
                    raise FovealError(f"its labels are over the limit of {MAX_LABEL_BYTES >> 20} MiB.")
                return np.array(node["items"], str if node["dtype"] == "str" else object).reshape(
                    node["shape"]
                )
            case "tuple":
                return tuple(build(item, depth + 1) for item in node["items"])
            case "dict":
                return {build(key, depth + 1): build(item, depth + 1) for key, item in node["items"]}
            case "stage" if node["id"] in BY_ID:
                values = {name: build(item, depth + 1) for name, item in node["values"].items()}
                return _construct(node["id"], node["version"], values)
        unknown = node.get("id", node["type"])
        raise FovealError(f"it holds a {unknown!r:.80}, which this Foveal does not know. Upgrade Foveal.")

    return build(state)


def describe(value: Any) -> Any:
    """Settings as plain JSON, for people to read. A stage that is not an estimator shows only its id."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, np.ndarray):
        return describe(value.tolist()) if value.size <= 64 else f"array of shape {value.shape}"
    if stage := BY_TYPE.get(type(value)):
        names = stage.settings(value) if hasattr(value, "get_params") else {}
        state = stage.to_state(value) if names else {}
        return {"id": stage.id} | {name: describe(state[name]) for name in names}
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    return [describe(item) for item in value] if isinstance(value, list | tuple) else value


class _Packer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        # Holding each array keeps its id from being reused.
        self.stored: dict[int, tuple[str, np.ndarray]] = {}

    def pack(self, value: Any, where: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise FovealError(f"Cannot save {where[:80]}…: it contains itself, or is nested too deeply.")
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is np.str_ or (isinstance(value, np.generic) and value.dtype.name in _NUMBER_TYPES):
            dtype = "str" if kind is np.str_ else value.dtype.name
            return {"type": "scalar", "dtype": dtype, "value": self.pack(value.item(), where, depth + 1)}
        if kind in (np.ndarray, np.memmap):
            return self.pack_array(value, where)
        if kind in (list, tuple):
            items = [self.pack(item, f"{where}.{i}", depth + 1) for i, item in enumerate(value)]
            return items if kind is list else {"type": "tuple", "items": items}
        if kind is dict and all(isinstance(key, str | int | np.integer) for key in value):
            pairs = [
                [self.pack(part, f"{where}.{pair[0]}", depth + 1) for part in pair] for pair in value.items()
            ]
            return {"type": "dict", "items": pairs}
        if stage := BY_TYPE.get(kind):
            state = stage.to_state(value)
            values = {name: self.pack(item, f"{where}.{name}", depth + 1) for name, item in state.items()}
            return {"type": "stage", "id": stage.id, "version": stage.version, "values": values}
        raise _foreign(where, getattr(value, "__qualname__", kind.__qualname__))

    def pack_array(self, array: np.ndarray, where: str) -> dict[str, Any]:
        if array.dtype.kind in "UO":
            items = [item.item() if isinstance(item, np.generic) else item for item in array.ravel().tolist()]
            if not all(type(item) in (str, int) for item in items):
                raise _foreign(where, "array of objects")
            dtype = "str" if array.dtype.kind == "U" else "object"
            return {"type": "labels", "dtype": dtype, "shape": list(array.shape), "items": items}
        if array.dtype.name not in _NUMBER_TYPES:
            raise _foreign(where, f"{array.dtype} array")
        place = where.removeprefix("model.")
        unused = (
            f"{place}.{len(self.arrays)}" if place in self.arrays else place
        )  # The keys 1 and "1" read alike.
        name, _ = self.stored.setdefault(id(array), (unused, array))
        if name not in self.arrays:
            # safetensors copies raw memory, so any other layout would be saved scrambled.
            self.arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        return {"type": "array", "name": name}


def _foreign(where: str, what: str) -> FovealError:
    return FovealError(
        f"Cannot save {where}: {what} is not one of Foveal's own components, and a model file holds no code. "
        "Use Foveal's components, or keep this model in memory."
    )


def _construct(stage_id: str, version: int, values: dict[str, Any]) -> object:
    try:
        return BY_ID[stage_id].from_state(values, version)
    except TypeError as error:
        raise FovealError(
            f"its {stage_id!r} has other settings than this Foveal's ({error}). Upgrade Foveal."
        ) from error


def _padded_bytes(items: list[Any], dtype: str) -> int:
    """What an array of labels will take: NumPy pads every name to the longest."""
    if not all(type(item) in (str, int) for item in items):
        raise ValueError("a label is neither text nor a whole number")
    return 4 * len(items) * max(map(len, items), default=0) if dtype == "str" else 0
