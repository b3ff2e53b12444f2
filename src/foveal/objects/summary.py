"""What a recognizer holds, for people to read."""

from collections import Counter
from typing import Any, NamedTuple

from foveal.features import Network
from foveal.foreground.search import Basis
from foveal.numerics.stages import name_of_stage
from foveal.objects.editing import listed, set_names
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label

UNCALIBRATED = "a guess, since there are too few views to hold any out"


class ClassCount(NamedTuple):
    """What is kept of a class. Each of its `sets` is a number and, if it had one, a name."""

    label: Label
    n_views: int
    n_occasions: int
    sets: list[str]


def class_counts(gallery: Gallery) -> list[ClassCount]:
    return [
        ClassCount(
            label,
            one.n_views,
            len({record.occasion or number for number, record in one.records.items()}),
            set_names(one),
        )
        for label, one in zip(gallery.classes.tolist(), gallery.samples, strict=True)
    ]


def facts(gallery: Gallery, features: Any, classifier: Any, false_reject_rate: float) -> dict[str, str]:
    samples, given = gallery.samples, gallery.strangers.given
    views, sets = sum(one.n_views for one in samples), sum(one.n_sets for one in samples)
    found = {
        "classes": f"{len(samples)}: {listed(gallery.classes.tolist())}",
        "learned from": f"{views} views in {sets} sets"
        + (f", and {given.n_views} views of strangers" if given else ""),
        "background": _background(gallery),
        "features": _part(features),
        "classifier": "default" if classifier is None else _part(classifier),
        "unknown": _unknown(gallery, false_reject_rate),
    }
    if isinstance(features, Network):
        found["orientation"] = "any angle" if gallery.turns else "as in the training views"
    return found


def _background(gallery: Gallery) -> str:
    samples = gallery.samples
    bases = Counter(
        Basis[record.basis] for one in samples if not one.cut_out for record in one.records.values()
    )
    why = "".join(f"; otherwise {basis}" for basis, _ in bases.most_common(1) if basis is not Basis.off)
    if not any(one.cut_out for one in samples):
        return "not removed" + why.replace("; otherwise", ":")
    return f"removed for {sum(one.cut_out for one in samples)} of {len(samples)} classes{why}"


def _unknown(gallery: Gallery, false_reject_rate: float) -> str:
    if not gallery.calibration.bands:
        return UNCALIBRATED
    roughly = ", roughly: a class has only one occasion" if gallery.calibration.n_occasions < 2 else ""
    return f"loses about {false_reject_rate:.1%} of known objects{roughly}"


def _part(part: Any) -> str:
    """Its name, and the settings that it was given."""
    if isinstance(part, str):
        return part
    if isinstance(part, Network):
        return f"network (MobileNetV3 at {part.size} px)"
    settings = " ".join(repr(part).split()).partition("(")[2].removesuffix(")")
    return name_of_stage(part) + (f" ({settings})" if settings else "")
