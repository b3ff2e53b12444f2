"""How Foveal's hot loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# These let sums vectorise, and unlike `fastmath=True` they keep NaN and infinity meaningful.
FAST_MATH = ("contract", "reassoc", "nsz", "arcp")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use. It releases the GIL, and is cached on disk where possible."""
    options = {"nogil": True, "fastmath": set(FAST_MATH), "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache folder is writable.
        return numba.njit(**options)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that becomes part of the kernels that call it."""
    return numba.njit(inline="always")(function)


class _Announcer(event.Listener):
    """Explains the pause of a first use, once."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("foveal."):
            self.announced = True
            logging.getLogger("foveal").warning("Compiling for this processor: a few seconds, on first use.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
