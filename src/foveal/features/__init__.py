"""From pixel arrays to vectors."""

from foveal.features.appearance import Appearance
from foveal.features.backbone import Backbone
from foveal.features.gist import Gist
from foveal.features.network import Network
from foveal.features.pixels import Pixels

__all__ = ["Appearance", "Backbone", "Gist", "Network", "Pixels"]
