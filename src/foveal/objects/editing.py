"""Changing a gallery's classes without their pictures. A `template` is the user's classifier, if any."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.objects.collecting import Collection
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label
from foveal.objects.samples import Samples
from foveal.subspace.sets import encode_labels


def without_class(gallery: Gallery, template: Any, label: Label) -> Gallery:
    index = _index(gallery, label)
    if len(gallery.classes) == 1:
        raise FovealError(f"{label!r} is the only class. Enroll another first, or discard the model.")
    return _regrouped(gallery, template, {index: None})


def without_set(gallery: Gallery, template: Any, label: Label, which: str | int) -> Gallery:
    """`which` is the set's name, its number in the class from 1, or both as they are listed."""
    index = _index(gallery, label)
    samples = gallery.samples[index]
    names = dict(zip(samples.records, set_names(samples), strict=True))
    found = [
        number
        for place, (number, record) in enumerate(samples.records.items(), 1)
        if which in (place, str(place), record.name, names[number])
    ]
    if len(found) != 1:
        raise FovealError(
            f"{label!r} has {'several sets' if found else 'no set'} {which!r}. "
            f"Give one of these: {listed(list(names.values()))}."
        )
    if samples.n_sets == 1:
        raise FovealError(f"That is the only set of {label!r}. Forget the class instead.")
    return _regrouped(gallery, template, {index: samples.take(samples.sets != found[0])})


def renamed(gallery: Gallery, template: Any, label: Label, new: Label) -> Gallery:
    index, labels = _index(gallery, label), gallery.classes.tolist()
    classes, codes = encode_labels([*labels, new], len(labels) + 1)
    if len(classes) == len(labels) and codes[-1] != index:
        raise FovealError(f"There already is a class {new!r}. Merge the two, or choose another name.")
    labels[index] = classes[codes[-1]].item()
    return gallery.renamed(template, np.array(labels))


def merged(gallery: Gallery, template: Any, labels: Sequence[Label], into: Label, max_views: int) -> Gallery:
    """`into` is a class, which keeps its own sets too, or a new name."""
    known = gallery.classes.tolist()
    members = sorted(
        {_index(gallery, label) for label in labels} | {i for i, one in enumerate(known) if one == into}
    )
    if len(members) < 2:
        raise FovealError("Merging takes two classes or more. To give one class another name, rename it.")
    first = known.index(into) if into in known else members[0]
    gallery = renamed(gallery, template, known[first], into)
    members = [_index(gallery, into if i == first else known[i]) for i in members]
    joined = Collection(max_views, Samples.join([gallery.samples[i] for i in members])).finish(None).samples
    return _regrouped(gallery, template, dict.fromkeys(members) | {_index(gallery, into): joined})


def set_names(samples: Samples) -> list[str]:
    return [
        f"{place} ({record.name})" if record.name else str(place)
        for place, record in enumerate(samples.records.values(), 1)
    ]


def listed(labels: Sequence[Label]) -> str:
    return ", ".join(map(str, labels[:30])) + (", …" if len(labels) > 30 else "")


def _index(gallery: Gallery, label: Label) -> int:
    classes = gallery.classes.tolist()
    if np.ndim(label) or label not in classes:
        raise FovealError(f"There is no class {label!r}. This model knows: {listed(classes)}.")
    return classes.index(label)


def _regrouped(gallery: Gallery, template: Any, changed: dict[int, Samples | None]) -> Gallery:
    """A class that is `changed` to None goes. All is learned afresh, so that nothing of it stays."""
    kept = {index: one for index, one in (dict(enumerate(gallery.samples)) | changed).items() if one}
    return gallery.refitted(template, np.array(gallery.classes[list(kept)].tolist()), list(kept.values()))
