"""A fitted model as JSON and a dictionary of arrays, and back again, without pickle.

JSON's own values and lists stand for themselves. Everything else is an object whose "type" says what it is.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from foveal.errors import FovealError

MAX_DEPTH = 64
MAX_LABEL_BYTES = 2**28

_NUMBER_TYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
)


def pack(model: object, components: Iterable[type]) -> tuple[Any, dict[str, np.ndarray]]:
    """The model's state, and the arrays that it refers to by name."""
    packer = _Packer(components)
    return packer.pack(model, type(model).__name__, 0), packer.arrays


def unpack(state: Any, arrays: Mapping[str, np.ndarray], components: Iterable[type]) -> Any:
    """Rebuild a model. Only the constructors of `components` are called."""
    classes = {component.__name__: component for component in components}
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
            case "component" if node["class"] in classes:
                settings = {name: build(item, depth + 1) for name, item in node["settings"].items()}
                fitted = {name: build(item, depth + 1) for name, item in node["fitted"].items()}
                return _construct(classes[node["class"]], settings, fitted)
        unknown = node.get("class", node["type"])
        raise FovealError(f"it holds a {unknown!r:.80}, which this Foveal does not know. Upgrade Foveal.")

    return build(state)


def describe(value: Any) -> Any:
    """Settings as plain JSON, for people to read. A setting that fitting resolved shows what it became."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, np.ndarray):
        return describe(value.tolist()) if value.size <= 64 else f"array of shape {value.shape}"
    if _is_record(value) or hasattr(value, "get_params"):
        fitted = _fitted(value)
        settings = {
            name: fitted[f"{name}_"] if _resolves(fitted.get(f"{name}_"), setting) else setting
            for name, setting in _settings(value).items()
        }
        return {"class": type(value).__name__} | describe(settings)
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    return [describe(item) for item in value] if isinstance(value, list | tuple) else value


class _Packer:
    def __init__(self, components: Iterable[type]) -> None:
        self.components = set(components)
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
            items = [self.pack(item, f"{where}[{i}]", depth + 1) for i, item in enumerate(value)]
            return items if kind is list else {"type": "tuple", "items": items}
        if kind is dict and all(isinstance(key, str | int | np.integer) for key in value):
            pairs = [
                [self.pack(part, f"{where}[{pair[0]!r}]", depth + 1) for part in pair]
                for pair in value.items()
            ]
            return {"type": "dict", "items": pairs}
        if kind in self.components:
            node: dict[str, Any] = {"type": "component", "class": kind.__name__}
            for part, values in (("settings", _settings(value)), ("fitted", _fitted(value))):
                node[part] = {
                    name: self.pack(item, f"{where}.{name}", depth + 1) for name, item in values.items()
                }
            return node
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
        name, _ = self.stored.setdefault(id(array), (str(len(self.stored)), array))
        if name not in self.arrays:
            # safetensors copies raw memory, so any other layout would be saved scrambled.
            self.arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        return {"type": "array", "name": name}


def _foreign(where: str, what: str) -> FovealError:
    return FovealError(
        f"Cannot save {where}: {what} is not one of Foveal's own components, and a model file holds no code. "
        "Use Foveal's components, or keep this model in memory."
    )


def _is_record(value: object) -> bool:
    return dataclasses.is_dataclass(value) or (isinstance(value, tuple) and hasattr(value, "_fields"))


def _settings(component: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(component):
        return {
            field.name: getattr(component, field.name)
            for field in dataclasses.fields(component)
            if field.init
        }
    if isinstance(component, tuple):
        return component._asdict()  # type: ignore[attr-defined]
    if type(component).__name__ == "Pipeline":
        return {"steps": component.steps}  # its other parameters come and go with scikit-learn's versions
    return component.get_params(deep=False)


def _fitted(component: object) -> dict[str, Any]:
    return {
        name: value for name, value in getattr(component, "__dict__", {}).items() if _is_fitted_name(name)
    }


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _resolves(fitted: object, setting: object) -> bool:
    """Whether `gamma_`, say, is what the setting `gamma` was left to become."""
    open_ended = setting is None or isinstance(setting, str)
    return open_ended and (hasattr(fitted, "get_params") or isinstance(fitted, int | float | str | np.number))


def _construct(component: type, settings: dict[str, Any], fitted: dict[str, Any]) -> object:
    try:
        instance = component(**settings)
    except TypeError as error:
        raise FovealError(
            f"its {component.__name__} has other settings than this Foveal's ({error}). Upgrade Foveal."
        ) from error
    for name, value in fitted.items():
        if not _is_fitted_name(name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        vars(instance)[name] = value
    return instance


def _padded_bytes(items: list[Any], dtype: str) -> int:
    """What an array of labels will take: NumPy pads every name to the longest."""
    if not all(type(item) in (str, int) for item in items):
        raise ValueError("a label is neither text nor a whole number")
    return 4 * len(items) * max(map(len, items), default=0) if dtype == "str" else 0
