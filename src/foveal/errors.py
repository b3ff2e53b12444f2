"""The one exception type, and the import of optional extras."""

from importlib import import_module
from types import ModuleType


class FovealError(ValueError):
    """Something that the user can put right. The message gives the cause and the remedy."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a module that an optional extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise FovealError(
            f"{purpose} needs the '{extra}' extra. In Foveal's folder, run: pip install \".[{extra}]\""
        ) from error
