"""The parts that a model file may hold. Each has an id that outlives its name in the code."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from foveal.errors import FovealError

T = TypeVar("T", bound=type)


class Stage(NamedTuple):
    """How one class is stored: as its constructor's arguments, and the attributes named in `fitted`.

    A class that stores anything else has `to_state` and `from_state` of its own. Raise `version` when the
    values or their meaning change, and let `from_state` take the older ones.
    """

    id: str
    version: int
    kind: Any
    fitted: tuple[str, ...]

    def settings(self, part: Any) -> dict[str, Any]:
        if dataclasses.is_dataclass(part):
            return {field.name: getattr(part, field.name) for field in dataclasses.fields(part) if field.init}
        if isinstance(part, tuple):
            return part._asdict()  # type: ignore[attr-defined]
        if self.id == "pipeline":  # Its other parameters come and go with scikit-learn's versions.
            return {"steps": part.steps}
        return part.get_params(deep=False)

    def to_state(self, part: Any) -> dict[str, Any]:
        if hasattr(part, "to_state"):
            return part.to_state()
        return self.settings(part) | {name: vars(part)[name] for name in self.fitted if name in vars(part)}

    def from_state(self, values: Mapping[str, Any], version: int) -> Any:
        if version > self.version:
            raise FovealError(
                f"its {self.id!r} is of version {version}, from a newer Foveal. Upgrade Foveal."
            )
        if hasattr(self.kind, "from_state"):
            return self.kind.from_state(values, version)
        part = self.kind(**{name: value for name, value in values.items() if name not in self.fitted})
        for name in self.fitted:
            if name in values:
                vars(part)[name] = values[name]
        return part


BY_ID: dict[str, Stage] = {}
BY_TYPE: dict[type, Stage] = {}


def stage(stage_id: str, *fitted: str, version: int = 1) -> Callable[[T], T]:
    """Let a model file hold this class, and not its subclasses."""

    def register(kind: T) -> T:
        BY_ID[stage_id] = BY_TYPE[kind] = Stage(stage_id, version, kind, fitted)
        return kind

    return register


def name_of_stage(part: object) -> str:
    """What to call a part: its id, or else the name of its class."""
    return BY_TYPE[type(part)].id if type(part) in BY_TYPE else type(part).__name__
