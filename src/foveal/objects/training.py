"""From labelled view sets to the samples of each class, and to a gallery."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np

from foveal.errors import FovealError
from foveal.features import Pixels
from foveal.numerics.workers import shared_out
from foveal.objects.collecting import Collected, Collection
from foveal.objects.duplicates import shared
from foveal.objects.editing import listed
from foveal.objects.embedder import Embedder, Views
from foveal.objects.gallery import Gallery, suited
from foveal.objects.match import Label
from foveal.objects.samples import Samples
from foveal.objects.sets import Reading, name_of, occasions_of, short_name, stranger_sets, view_name
from foveal.objects.strangers import Strangers
from foveal.subspace.sets import encode_labels

_N_NAMED = 10

_log = logging.getLogger("foveal")


@dataclass(frozen=True)
class Trainer:
    """A `template` is the user's classifier, if any. With precomputed features there is no `embedder`."""

    template: Any
    embedder: Embedder | None
    max_views: int
    reading: Reading

    def fit(
        self, sets: list[Any], classes: np.ndarray, codes: np.ndarray, groups: Any, strangers: Any
    ) -> tuple[Gallery, list[Collected]]:
        collected = self.collect(sets, codes, groups)
        if lost := [label for code, label in enumerate(classes.tolist()) if code not in collected]:
            raise FovealError(f"No view of {listed(lost)} could be read. Mend or remove those classes.")
        samples = [one.samples for one in collected.values()]
        report_shared(classes, samples, collected, sets)
        others = Strangers.generate(self.embedder)._replace(given=self.given(strangers, samples))
        return Gallery.fit(self.template, classes, samples, others), list(collected.values())

    def enroll(self, gallery: Gallery, sets: list[Any], label: Label, groups: Any) -> Gallery:
        classes, codes = encode_labels([*gallery.classes.tolist(), label], len(gallery.classes) + 1)
        index = int(codes[-1])
        known = gallery.samples[index] if len(classes) == len(gallery.classes) else None
        trainer = replace(self, embedder=self.embedder and replace(self.embedder, benches=gallery.benches))
        collected = trainer._gather(
            sets, np.full(len(sets), index), occasions_of(sets, groups), [index], known
        )
        if not collected:
            raise FovealError(f"No view of {label!r} could be read, so nothing was learned.")
        _report_repeats(collected)
        samples, sources, _ = collected[index]
        if n_added := samples.n_vectors * sum(map(bool, sources)) // len(sources):
            gallery = gallery.updated(self.template, classes, index, samples, n_added)
            report_shared(classes, gallery.samples, collected, sets)
        return gallery

    def enroll_strangers(self, gallery: Gallery, strangers: Any) -> Gallery:
        others = gallery.strangers._replace(
            given=self.given(strangers, gallery.samples, gallery.strangers.given)
        )
        return gallery.refitted(self.template, gallery.classes, gallery.samples, others)

    def collect(self, sets: list[Any], codes: np.ndarray, groups: Any) -> dict[int, Collected]:
        """The samples of each class that has a usable set."""
        occasions = occasions_of(sets, groups)
        collected = self._gather(sets, codes, occasions, np.unique(codes).tolist())
        if self.embedder and (
            uncut := [code for code, one in collected.items() if not one.samples.all_cut_out]
        ):
            # Queries will be cut out against the other sets' benches, so these must be too.
            embedder = suited(self.embedder, [one.samples for one in collected.values()])
            if embedder.isolate and embedder.benches:
                again = replace(self, embedder=embedder, reading=self.reading.again())
                collected |= again._gather(sets, codes, occasions, uncut)
        _report_repeats(collected)
        return collected

    def given(self, strangers: Any, classes: list[Samples], known: Samples | None = None) -> Samples | None:
        """The user's strangers, with those `known` before. They are framed as queries will be."""
        if strangers is None:
            return known
        sets = stranger_sets(strangers, self.embedder is not None)
        reading = self.reading._replace(n_features=classes[0].vectors.length, progress=None, allow_black=True)
        trainer = replace(self, embedder=self.embedder and suited(self.embedder, classes), reading=reading)
        found = trainer._gather(sets, np.zeros(len(sets), int), [""] * len(sets), [0], known)
        if not found:
            _log.warning("No stranger was learned: none shows more than the empty scene.")
        return found[0].samples if found else known

    def _gather(
        self,
        sets: list[Any],
        codes: np.ndarray,
        occasions: list[str],
        wanted: list[int],
        known: Samples | None = None,
    ) -> dict[int, Collected]:
        """The `wanted` classes, one after another. When one class gets more sets, `known` is what it had."""
        embedder, order = (
            self.embedder and replace(self.embedder, max_views=self.max_views),
            np.argsort(codes, kind="stable"),
        )
        by_class = [(position, sets[position]) for position in order[np.isin(codes[order], wanted)].tolist()]
        whole_sets = bool(embedder and isinstance(embedder.features, Pixels))

        def shown(described: Iterable[tuple[int, Views]]) -> Iterator[tuple[int, Views]]:
            for position, views in described:
                if views.vectors.any():
                    yield position, views
                elif not self.reading.allow_black:
                    name = name_of(sets[position], position)
                    raise FovealError(f"{name} shows only the empty scene. Record the object in it.")

        def collections() -> Iterator[tuple[int, Collection]]:
            described = shown(self.reading.described(embedder, by_class, fingerprints=True))
            for code, members in groupby(described, lambda pair: int(codes[pair[0]])):
                collection = Collection(self.max_views, known, whole_sets)
                for position, views in members:
                    collection.add(position, views, short_name(sets[position]), occasions[position])
                yield code, collection

        finish = partial(_finish, embedder)
        if embedder:
            return dict(shared_out(finish, collections(), self.reading.n_jobs))
        return dict(map(partial(finish, 1), collections()))


def _report_repeats(collected: Mapping[int, Collected]) -> None:
    if n_repeats := sum(one.n_repeats for one in collected.values()):
        _log.warning(f"{n_repeats} view(s) repeat a picture of their class, and count once.")


def report_shared(
    classes: np.ndarray, samples: Sequence[Samples], new: Mapping[int, Collected], sets: Sequence[Any]
) -> None:
    """Name the pictures among the `new` classes' that stand under two labels."""

    def named(code: int, view: int) -> str:
        source = new[code].sources[view] if code in new else None
        name = view_name(sets[source[0]], *source) if source else "an earlier picture"
        return f"{name} as {classes[code].item()!r}"

    pairs = shared([one.fingerprints for one in samples], list(new))
    for code, view, other, other_view in islice(pairs, _N_NAMED):
        _log.warning(f"One picture has two labels: {named(other, other_view)}, and {named(code, view)}.")
    if n_more := sum(1 for _ in pairs):
        _log.warning(f"{n_more} more picture(s) have two labels.")


def _finish(embedder: Embedder | None, threads: int, job: tuple[int, Collection]) -> tuple[int, Collected]:
    return job[0], job[1].finish(embedder, threads)
