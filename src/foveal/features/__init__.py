"""From pixel arrays to vectors."""

from foveal.features.backbone import Backbone
from foveal.features.gist import Gist
from foveal.features.pixels import Pixels

COMPONENTS = (Backbone, Gist, Pixels)

__all__ = ["Backbone", "Gist", "Pixels"]
