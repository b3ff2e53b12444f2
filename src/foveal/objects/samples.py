"""What a recognizer remembers of a class."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from foveal.foreground.search import Basis
from foveal.numerics.quantized import Quantized
from foveal.numerics.stages import stage
from foveal.objects.duplicates import alike, hashed

_BITS_A_VECTOR = 21_000  # The default 224 vectors then take about 0.6 MB


def stored(vectors: np.ndarray) -> Quantized:
    """A class's first vectors, with as much precision as its share of a model file allows."""
    return Quantized.of(vectors, precision(vectors.shape[1], 4), vectors.mean(axis=0))


def precision(length: int, least: int) -> int:
    return next((bits for bits in (32, 8) if bits * length <= _BITS_A_VECTOR), least)


class Kind(IntEnum):
    """What a copy of a view is for."""

    plain = 0  # It is learned from.
    turned = 1  # It is learned from if held-out views are then named better.
    probe = 2  # It stands for another day or camera, and is only ever asked about.


@stage("set-record")
class SetRecord(NamedTuple):
    """name: its folder's or file's; empty if it had none.
    occasion: sets of one occasion, in any class, are held out together. Empty: it is one of its own.
    basis: the name of the `Basis` on which its object was cut out, or was not.
    benches: what a still camera saw behind the object.
    extent: the object's usual size in the picture, if it was cut out.
    member: which of a merged class's former classes it came from.
    """

    name: str = ""
    occasion: str = ""
    basis: str = "off"
    benches: tuple[np.ndarray, ...] = ()
    extent: float | None = None
    member: int = 0


@stage("samples")
class Samples(NamedTuple):
    """One class: its views, and copies of them in other framings or altered.

    vectors: a row for each view, and then one for each copy.
    sets: each view's set, in ascending order. `records` has one for each of these numbers.
    fingerprints: each view's.
    originals, kinds: each copy's view, and its `Kind`.
    complete: no view has been left out for want of room.
    """

    vectors: Quantized
    sets: np.ndarray
    records: dict[int, SetRecord]
    fingerprints: np.ndarray
    originals: np.ndarray
    kinds: np.ndarray
    complete: bool = True

    @classmethod
    def of_views(cls, vectors: np.ndarray, sets: np.ndarray) -> "Samples":
        records = dict.fromkeys(sets.tolist(), SetRecord())
        return cls(
            stored(vectors), sets, records, hashed(vectors), np.empty(0, np.int32), np.empty(0, np.int8)
        )

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        """The sets of several classes as those of one. A picture that two of them have counts once."""
        kept, records, sets, originals = list[Samples](), dict[int, SetRecord](), [], []
        for one in parts:
            earlier = np.concatenate([one.fingerprints[:0], *(part.fingerprints for part in kept)])
            new = alike(one.fingerprints, earlier).sum(axis=1) == 0
            if new.any():
                one, first = one.take(new), max(records, default=-1) + 1
                members = max((record.member for record in records.values()), default=-1) + 1
                records |= {
                    first + n: record._replace(member=members + record.member)
                    for n, record in one.records.items()
                }
                sets.append(first + one.sets)
                originals.append(sum(part.n_views for part in kept) + one.originals)
                kept.append(one)
        views, copies = zip(*(np.split(one.vectors.decoded(), [one.n_views]) for one in kept), strict=True)
        return cls(
            stored(np.concatenate(views + copies)),
            np.concatenate(sets),
            records,
            np.concatenate([one.fingerprints for one in kept]),
            np.concatenate(originals),
            np.concatenate([one.kinds for one in kept]),
            all(one.complete for one in kept),
        )

    @property
    def n_views(self) -> int:
        return len(self.sets)

    @property
    def n_vectors(self) -> int:
        return len(self.sets) + len(self.originals)

    @property
    def n_sets(self) -> int:
        return len(self.records)

    @property
    def cut_out(self) -> bool:
        """Whether some of the views show the object told from its background."""
        return any(Basis[record.basis].cuts_out for record in self.records.values())

    @property
    def all_cut_out(self) -> bool:
        return all(Basis[record.basis].cuts_out for record in self.records.values())

    def views(self) -> np.ndarray:
        return self.vectors.take(slice(self.n_views)).decoded()

    def by_set(self, copies: bool = True) -> list[np.ndarray]:
        """The vectors of each set."""
        sets = np.append(self.sets, self.sets[self.originals]) if copies else self.sets
        order = np.argsort(sets, kind="stable")
        return np.split(self.vectors.take(order).decoded(), np.flatnonzero(np.diff(sets[order])) + 1)

    def probes(self) -> tuple[np.ndarray, np.ndarray]:
        """Their vectors, and the set of each."""
        copies = np.flatnonzero(self.kinds == Kind.probe)
        return self.vectors.take(self.n_views + copies).decoded(), self.sets[self.originals[copies]]

    def taught(self, turned: bool) -> "Samples":
        """Only what a classifier learns from."""
        return self.take(kinds=(Kind.plain, Kind.turned) if turned else (Kind.plain,))

    def take(self, chosen: np.ndarray | None = None, kinds: Sequence[Kind] = tuple(Kind)) -> "Samples":
        """The views that the mask `chosen` picks, with their copies of some `kinds`."""
        chosen = np.ones(self.n_views, bool) if chosen is None else chosen
        copies = chosen[self.originals] & np.isin(self.kinds, kinds)
        return self._replace(
            vectors=self.vectors.take(np.append(chosen, copies)),
            sets=self.sets[chosen],
            records={number: self.records[number] for number in self.sets[chosen].tolist()},
            fingerprints=self.fingerprints[chosen],
            originals=(chosen.cumsum() - 1)[self.originals[copies]],
            kinds=self.kinds[copies],
        )

    def twins(self, vectors: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
        """Which of these views are which of the class's own, `(views, own views)`."""
        same = alike(fingerprints, self.fingerprints)
        if self.vectors.codes.dtype == np.uint8:  # Four bits are too coarse to tell near views apart.
            return same
        # Views from a model of format 1 have no thumbnail, and are known by their vectors alone.
        own = self.views().astype(np.float64)
        rounding = np.square(self.vectors.like(vectors).decoded() - vectors).sum(axis=1, keepdims=True)
        squares = np.square(vectors, dtype=np.float64).sum(axis=1, keepdims=True)
        distances = squares + np.square(own).sum(axis=1) - 2 * vectors @ own.T
        return same | (distances <= 2 * rounding + 1e-9 * squares)
