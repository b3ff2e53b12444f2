"""Opening a saved model of either kind."""

from importlib import import_module
from typing import Any

from foveal.errors import FovealError
from foveal.io.files import PathLike
from foveal.io.model_file import read_model, rebuilding
from foveal.io.state import unpack

# Importing one of these registers the stages that such a model is made of.
_HOMES = {
    "objects": "foveal.objects.recognizer",
    "scenes": "foveal.scenes.prior",
    "gate": "foveal.scenes.prior",
}


def load(path: PathLike, kind: str | None = None) -> Any:
    """The `Recognizer`, `ScenePrior` or learning gate in a file. `kind` refuses the others."""
    header, arrays = read_model(path)
    found = header["kind"]
    if found not in _HOMES:
        raise FovealError(f"{path} is a model of an unknown kind, {found!r:.40}. Upgrade Foveal.")
    if kind not in (None, found):
        what, command = (
            ("a model of a learning gate", "scenes run")
            if found == "gate"
            else (f"a model of {found}", found)
        )
        raise FovealError(f"{path} is {what}, not of {kind}. Use it with `foveal {command}`.")
    import_module(_HOMES[found])
    with rebuilding(path):
        if header["format_version"] == 1:
            from foveal.loading.format1 import migrate

            return migrate(found, header["state"], arrays)
        return unpack(header["state"], arrays)
