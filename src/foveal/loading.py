"""Opening a saved model of either kind."""

from importlib import import_module
from typing import Any

from foveal.errors import FovealError
from foveal.io.files import PathLike
from foveal.io.model_file import load_model

_HOMES = {"objects": "foveal.objects.recognizer", "scenes": "foveal.scenes.prior"}


def load(path: PathLike, kind: str | None = None) -> Any:
    """The `Recognizer` or `ScenePrior` in a file. `kind`, "objects" or "scenes", refuses the other."""

    def components_of(found: str) -> Any:
        if found not in _HOMES:
            raise FovealError(f"{path} is a model of an unknown kind, {found!r:.40}. Upgrade Foveal.")
        if kind not in (None, found):
            raise FovealError(f"{path} is a model of {found}, not of {kind}. Use it with `foveal {found}`.")
        return import_module(_HOMES[found]).COMPONENTS

    return load_model(path, components_of)
