"""From pixel arrays to vectors."""

from foveal.features.gist import Gist
from foveal.features.pixels import Pixels

__all__ = ["Gist", "Pixels"]
