"""The prior's opinion of a detector's boxes."""

from dataclasses import replace
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.gating.evidence import TINY
from foveal.numerics.calibration import logit, sigmoid
from foveal.numerics.estimator import require_between
from foveal.scenes.estimate import Estimates
from foveal.scenes.labelling import Names, class_names


def rescore(
    estimates: Estimates, usual: dict[str, float], detections: Any, names: Names | None, strength: float
) -> Any:
    """Multiply the odds of each box by `(its heat / the usual heat under a true object) ** strength`."""
    require_between("strength", strength, 0, np.inf)
    labels = class_names(detections, names)
    if not len(detections):
        return replace(detections)
    if detections.confidence is None:
        raise FovealError("These detections have no confidence to rescore.")
    confidence = np.array(detections.confidence, np.result_type(detections.confidence, np.float32))
    if confidence.min() < 0 or confidence.max() > 1:
        raise FovealError(
            f"Confidences run from 0 to 1, but one is {max(confidence, key=abs):g}. Scale them."
        )
    unnamed = labels is None or (names is None and "class_name" not in detections.data)
    if unnamed and not set(labels or ()) & set(estimates):
        if len(estimates) > 1 or len(set(labels or ())) > 1:
            raise FovealError(
                "The detections carry no class names, and the prior knows "
                f"{', '.join(map(repr, estimates))}. Give names={{class number: name}}."
            )
        labels = list(estimates) * len(detections)
    for name, estimate in estimates.items() if estimates.familiar and strength else ():
        rows = np.array(labels) == name
        shift = strength * (np.log(estimate.heat_in(detections.xyxy[rows]) + TINY) - usual[name])
        confidence[rows] = sigmoid(logit(np.clip(confidence[rows], 1e-6, 1 - 1e-6)) + shift)
    return replace(detections, xyxy=detections.xyxy.copy(), confidence=confidence, data=dict(detections.data))
