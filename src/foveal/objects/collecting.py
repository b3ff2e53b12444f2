"""From a class's described sets to its samples: each picture once, a bounded number, and their copies."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from foveal.foreground.framing import Framed
from foveal.numerics.quantized import Quantized
from foveal.numerics.sampling import evenly, fairly
from foveal.numerics.threads import chunks, thread_map
from foveal.objects.alterations import Recipe, altered, recipes
from foveal.objects.duplicates import alike
from foveal.objects.embedder import Embedder, Views
from foveal.objects.samples import Kind, Samples, SetRecord, stored

_MAX_BENCHES = 2
_VIEWS_SHARE, _PROBES_SHARE = 0.75, 0.055  # of `max_views`, when copies want room too
_MOST_HELD = 4  # times `max_views`, while sets still come in

Source = tuple[int, int]  # A set's position among the caller's, and a view's place in that set.


class Collected(NamedTuple):
    """`sources` says where each view came from, or has None for one that the class already had."""

    samples: Samples
    sources: list[Source | None]
    n_repeats: int


class _View(NamedTuple):
    """A new view has a `source` and a `vector`; one that the class already had has its `row`."""

    set: int
    fingerprint: np.ndarray
    row: int = -1
    source: Source | None = None
    vector: np.ndarray | None = None
    framings: tuple[Framed, ...] = ()


class _Copy(NamedTuple):
    """One to make from its `recipe`, or one that the class already had in `row`."""

    original: int
    kind: int
    row: int = -1
    recipe: Recipe | None = None


@dataclass
class Collection:
    """The views of one class, while its sets come in. `known` is what it had before.

    With `whole_sets`, a set keeps the pictures that it repeats itself, as the published method has it.
    """

    max_views: int
    known: Samples | None = None
    whole_sets: bool = False
    views: list[_View] = field(default_factory=list)
    records: dict[int, SetRecord] = field(default_factory=dict)
    complete: bool = True
    n_repeats: int = 0

    def __post_init__(self) -> None:
        if known := self.known:
            self.views = list(map(_View, known.sets.tolist(), known.fingerprints, range(known.n_views)))
            self.records, self.complete = dict(known.records), known.complete

    def add(self, position: int, views: Views, name: str = "", occasion: str = "") -> None:
        """Add a set's new pictures. If it is largely a copy of an earlier set, they join that one."""
        shown = np.flatnonzero(views.vectors.any(axis=1))
        shown = shown[fairly(np.zeros_like(shown), _MOST_HELD * self.max_views)]
        prints, sets = np.array(views.fingerprints)[shown], np.array([view.set for view in self.views], int)
        twins = alike(prints, np.array([view.fingerprint for view in self.views]))
        if self.known:
            old = [i for i, view in enumerate(self.views) if view.source is None]
            twins[:, old] = self.known.twins(views.vectors[shown], prints)[
                :, [self.views[i].row for i in old]
            ]
        repeated, among_themselves = twins.sum(axis=1) > 0, alike(prints, prints) & (not self.whole_sets)
        number = _set_of(twins, sets)
        for i, row in enumerate(shown):
            if not repeated[i]:
                repeated[i + 1 :] |= among_themselves[i, i + 1 :]
                source = position, int(views.places[row])
                framings = views.framings[row] if views.framings else ()
                self.views.append(_View(number, prints[i], -1, source, views.vectors[row], framings))
        self.n_repeats += int(repeated.sum())
        if not repeated.all() and number not in sets:
            extents = [framings[0].extent for framings in views.framings if framings[0].extent]
            extent = float(np.median(extents)) if extents else None
            self.records[number] = SetRecord(name, occasion, views.basis.name, views.benches, extent)
        self._thin(_MOST_HELD * self.max_views)

    def finish(self, embedder: Embedder | None, threads: int = 1) -> Collected:
        """Choose the views and the copies that there is room for, and describe those copies."""
        alter = bool(embedder and embedder.weighs_patches)
        self._thin(self.max_views)
        if kinds := {copy.kind for copy in self._copies(alter)}:
            share = 1 - _PROBES_SHARE if kinds == {Kind.probe} else _VIEWS_SHARE
            self._thin(max(round(share * self.max_views), 1))
        copies = self._copies(alter)
        probes = [copy for copy in copies if copy.kind == Kind.probe]
        copies = [copy for copy in copies if copy.kind != Kind.probe]
        room = self.max_views - len(self.views)
        probes = [probes[i] for i in evenly(len(probes), min(int(_PROBES_SHARE * self.max_views), room))]
        originals = np.array([copy.original for copy in copies], int)
        copies = [copies[i] for i in fairly(originals, room - len(probes))] + probes

        def describe(batch: list[_Copy]) -> np.ndarray:
            assert embedder
            return embedder.vectors(
                [altered(self.views[c.original].framings, c.recipe) for c in batch if c.recipe]
            )

        batches = chunks([copy for copy in copies if copy.recipe], embedder.batch if embedder else 1)
        new_views = [view.vector for view in self.views if view.vector is not None]
        samples = Samples(
            self._vectors([*self.views, *copies], chain(new_views, *thread_map(describe, batches, threads))),
            np.array([view.set for view in self.views], np.int32),
            self._records(),
            np.array([view.fingerprint for view in self.views]),
            np.array([copy.original for copy in copies], np.int32),
            np.array([copy.kind for copy in copies], np.int8),
            self.complete,
        )
        return Collected(samples, [view.source for view in self.views], self.n_repeats)

    def _records(self) -> dict[int, SetRecord]:
        """Those of the sets that are left. Only the latest keep their benches."""
        records = {view.set: self.records[view.set] for view in self.views}
        for number in [number for number, record in records.items() if record.benches][:-_MAX_BENCHES]:
            records[number] = records[number]._replace(benches=())
        return records

    def _thin(self, most: int) -> None:
        """Long sets give way first, so that new sets do not wear old ones away."""
        self.views.sort(key=lambda view: view.set)
        self.complete &= len(self.views) <= most
        self.views = [self.views[i] for i in fairly(np.array([view.set for view in self.views]), most)]

    def _copies(self, alter: bool) -> list[_Copy]:
        """All that the views have, or could have."""
        copies = []
        for i, view in enumerate(self.views):
            if known := view.source is None and self.known:
                own = np.flatnonzero(known.originals == view.row).tolist()
                copies += [_Copy(i, int(known.kinds[j]), known.n_views + j) for j in own]
            else:
                possible = recipes(view.framings, view.fingerprint, alter)
                copies += [_Copy(i, recipe.kind, recipe=recipe) for recipe in possible]
        return copies

    def _vectors(self, entries: list[_View | _Copy], new: Iterable[np.ndarray]) -> Quantized:
        """A row for each entry. Those that the class already had are not rounded again."""
        vectors = np.array(list(new))
        if not self.known:
            return stored(vectors)
        old, rows = self.known.vectors, np.array([entry.row for entry in entries])
        rows[rows < 0] = self.known.n_vectors + np.arange(len(vectors))
        return Quantized.join([old, old.like(vectors.reshape(-1, old.length))]).take(rows)


def _set_of(twins: np.ndarray, sets: np.ndarray) -> int:
    """The earlier set that has most views in common with the new one, or else a new number."""
    for number, n_shared in Counter(sets[twins.any(axis=0)].tolist()).most_common(1):
        if (
            2 * n_shared > np.count_nonzero(sets == number)
            or twins[:, sets == number].any(axis=1).mean() > 0.5
        ):
            return number
    return int(sets.max(initial=-1)) + 1
