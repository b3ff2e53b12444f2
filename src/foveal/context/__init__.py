"""From scene vectors to whether a class is present, and where."""

from foveal.context.arrays import Prediction
from foveal.context.cells import CellNetworks, Encoder, Layers
from foveal.context.familiarity import Familiarity
from foveal.context.joint import JointModel
from foveal.context.mixtures import Mixture, MixtureLocator, MixturePresence
from foveal.context.paper import ClassEstimators, PaperModel
from foveal.context.projection import Projection
from foveal.context.ridge import KernelRidge
from foveal.context.support_vectors import Expansion, SupportVectorLocator, SupportVectorPresence

# What a model file may be made of.
COMPONENTS = (
    *(JointModel, CellNetworks, Encoder, Layers, KernelRidge),
    *(PaperModel, ClassEstimators, MixturePresence, MixtureLocator, Mixture),
    *(SupportVectorPresence, SupportVectorLocator, Expansion),
    *(Projection, Familiarity, Prediction),
)

__all__ = [
    "JointModel",
    "MixtureLocator",
    "MixturePresence",
    "PaperModel",
    "SupportVectorLocator",
    "SupportVectorPresence",
]
