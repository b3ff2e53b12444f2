"""Most of a short command's time goes to imports. These measures suit a process that Foveal has to itself."""

import gc
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def hasten_imports() -> None:
    gc.set_threshold(500_000)  # Imports make a million objects, and no garbage to look for.
    _defer("scipy.stats")  # Half of scikit-learn's import, though few of its parts use it.


def _defer(name: str) -> None:
    """Import a package when one of its names is first used. `LazyLoader` would at any `import` statement."""
    stand_in = ModuleType(name)

    def load(attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__path__", "__all__"):
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    vars(stand_in).update(__getattr__=load, __spec__=ModuleSpec(name, None))
    sys.modules.setdefault(name, stand_in)
