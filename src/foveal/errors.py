"""The one exception type, its way to a caller's `on_error`, and the import of optional extras."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any


class FovealError(ValueError):
    """Something that the user can put right. The message gives the cause and the remedy."""


OnError = Callable[[Any], None]  # Takes a FovealError; from a reader of files, an UnreadableFile.


def report(error: FovealError, on_error: OnError | None) -> None:
    """Raise the error, unless the caller has asked to hear of it and go on."""
    if on_error is None:
        raise error
    on_error(error)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise FovealError(
            f"{purpose} needs the '{extra}' extra. In Foveal's folder, run: pip install \".[{extra}]\""
        ) from error
