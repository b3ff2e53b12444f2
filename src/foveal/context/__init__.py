"""From scene vectors to whether a class is present, and where."""

from foveal.context.joint import JointModel
from foveal.context.mixtures import MixtureLocator, MixturePresence
from foveal.context.paper import PaperModel
from foveal.context.support_vectors import SupportVectorLocator, SupportVectorPresence

__all__ = [
    "JointModel",
    "MixtureLocator",
    "MixturePresence",
    "PaperModel",
    "SupportVectorLocator",
    "SupportVectorPresence",
]
