"""Opening a model of format 1, which named its parts after Python classes and kept two galleries.

A scene prior keeps its weights. A recognizer is fitted again, from the vectors that it stored.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foveal.context import JointModel
from foveal.context.arrays import GRID, Prediction
from foveal.features import Appearance, Pixels
from foveal.foreground.search import Basis
from foveal.gating.evidence import Evidence, frame_scores
from foveal.gating.leeway import Leeway
from foveal.io.state import unpack
from foveal.numerics.sampling import fairly
from foveal.objects.duplicates import hashed
from foveal.objects.embedder import Embedder
from foveal.objects.gallery import Gallery
from foveal.objects.recognizer import Recognizer
from foveal.objects.samples import Samples, SetRecord, stored
from foveal.objects.strangers import Strangers
from foveal.scenes.learned import Learned, Usual
from foveal.scenes.memory import Memory
from foveal.scenes.prior import ScenePrior

_FEW_COPIES = 40

# The classes whose values are those of version 1 of a stage.
_STAGES = {
    "Appearance": "gabor",
    "Backbone": "backbone",
    "Bases": "bases",
    "CellNetworks": "cell-networks",
    "ClassEstimators": "class-estimators",
    "ConstrainedMutualSubspaceClassifier": "cmsm",
    "Describer": "scene-describer",
    "Encoder": "cell-encoder",
    "Expansion": "expansion",
    "Familiarity": "familiarity",
    "Gist": "gist",
    "JointModel": "joint-model",
    "KernelConstrainedMutualSubspaceClassifier": "kcmsm",
    "KernelMutualSubspaceClassifier": "kmsm",
    "KernelRidge": "kernel-ridge",
    "Layers": "cell-layers",
    "LocalSubspaceClassifier": "local-subspaces",
    "Mixture": "mixture",
    "MixtureLocator": "mixture-locator",
    "MixturePresence": "mixture-presence",
    "MutualSubspaceClassifier": "msm",
    "OrthogonalMutualSubspaceClassifier": "omsm",
    "PaperModel": "paper-model",
    "PerView": "per-view",
    "Picture": "picture",
    "Pipeline": "pipeline",
    "Pixels": "pixels",
    "Projection": "projection",
    "SubspaceClassifier": "sm",
    "SupportVectorLocator": "svr-locator",
    "SupportVectorPresence": "svm-presence",
    "Whitening": "whitening",
}


def migrate(kind: str, state: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    old = unpack(_renamed(state), arrays)
    if kind == "scenes":
        return _prior(old)
    catalogue = old["catalogue_"]
    samples = [_samples(one, i in catalogue["members"]) for i, one in enumerate(catalogue["specimens"])]
    settings = {name: value for name, value in old.items() if not name.endswith("_")}
    # A backbone is not loaded until it is needed.
    embedder = Embedder(old["features_"]) if isinstance(old["features_"], Appearance | Pixels) else None
    gallery = Gallery.fit(old["classifier"], catalogue["classes"], samples, Strangers.generate(embedder))
    return Recognizer.from_state(settings | {"features": old["features_"], "gallery": gallery}, 1)


def _renamed(node: Any) -> Any:
    """The state with each component as a stage or, if there is none for it, as a dictionary."""
    if isinstance(node, list):
        return list(map(_renamed, node))
    if not isinstance(node, dict):
        return node
    if node["type"] != "component":
        return {key: _renamed(value) for key, value in node.items()}
    values = {name: _renamed(value) for name, value in (node["settings"] | node["fitted"]).items()}
    if node["class"] in _STAGES:
        return {"type": "stage", "id": _STAGES[node["class"]], "version": 1, "values": values}
    return {"type": "dict", "items": list(values.items())}


def _prior(old: Mapping[str, Any]) -> ScenePrior:
    """Its maps were all of the grid, and were stored flat."""
    learned, model = old["learned_"], old["learned_"]["model"]
    if isinstance(model, JointModel):
        model.fixed_logits_ = model.fixed_logits_.reshape(len(model.fixed_logits_), -1, *GRID)
    else:
        model.fixed_ = _prediction(model.fixed_)
    evidence = [
        Evidence(
            frame_scores(one["presence"]),
            one["groups"],
            np.ones(len(one["groups"]), bool),
            np.tile(GRID, (len(one["presence"]), 1)),
            one["log_heat"].ravel(),
            one["boxes"],
            one["owners"],
            None,
        )
        for one in learned["evidence"]
    ]
    n_levels = len(learned["familiarity"].mean)
    leeway = Leeway(np.zeros(n_levels), np.zeros((n_levels, 2)))
    usual = [Usual(one["size_weights"], one["usual_log_heat"], leeway) for one in learned["evidence"]]
    # None meant the Gabor features.
    prior = ScenePrior(**{name: value for name, value in old.items() if not name.endswith("_")})
    prior.features, prior.describer_ = old["describer_"].features, old["describer_"]
    prior.classes_, prior.counts_, prior.n_groups_ = old["classes_"], old["counts_"], old["n_groups_"]
    prior.learned_ = Learned(
        learned["projection"], model, learned["familiarity"], _prediction(learned["fixed"]), evidence, usual
    )
    prior.memory_ = Memory(old["fingerprints_"], old["label_prints_"], np.zeros(0), None, np.zeros(0))
    return prior


def _prediction(old: Mapping[str, np.ndarray]) -> Prediction:
    presence, gridded = old["presence"][0], old["occupancy"].reshape(-1, *GRID)
    return Prediction(
        presence, old["places"][0], presence[:, None, None].astype(np.float32) * gridded, gridded
    )


def _samples(old: Mapping[str, Any], cut_out: bool) -> Samples:
    """Each view had up to three framings, with zeros for a missing one. All but the first become copies."""
    order = ("isolated", "whole", "boxed") if cut_out else ("whole", "boxed")
    framings = np.stack([old["looks"][name] for name in order if old["looks"][name] is not None], axis=1)
    views, kinds = np.nonzero(framings.any(axis=2))
    vectors, first = framings[views, kinds], np.diff(views, prepend=-1) > 0
    # With as many copies as views, the cut-out views lose their hold on the class's subspace.
    copies = np.flatnonzero(~first)
    copies = copies[fairly(views[copies], max(first.sum() // 4, _FEW_COPIES))]
    originals = (first.cumsum() - 1)[copies]
    sets, benches = old["sets"][views[first]], old["looks"]["benches"]
    record = SetRecord(basis=(Basis.motion if cut_out else Basis.off).name)
    records = dict.fromkeys(sets.tolist(), record)
    if benches is not None:  # Which set each came from was not stored.
        records[int(sets[0])] = record._replace(benches=tuple(benches.reshape(-1, 4, 64, 64)))
    return Samples(
        stored(np.concatenate([vectors[first], vectors[copies]])),
        sets,
        records,
        hashed(vectors[first]),
        originals,
        np.zeros(len(originals), np.int8),
        old["complete"],
    )
