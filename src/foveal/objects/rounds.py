"""What an evaluation trains on and asks: one round on test sets, or several of cross-validation."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from foveal.embedding.looks import Looks
from foveal.numerics.linalg import unit_rows
from foveal.objects.catalogue import Catalogue
from foveal.objects.match import Label
from foveal.objects.specimens import Specimen

_log = logging.getLogger("foveal")


class Case(NamedTuple):
    """A labelled set; `rows` picks the views that are asked about, if not all."""

    source: str
    views: Any
    label: Label
    looks: Looks
    rows: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Case":
        return self._replace(looks=self.looks.take(rows), rows=rows)


class Round(NamedTuple):
    catalogue: Catalogue
    queries: list[Case]


def unseen(catalogue: Catalogue, cases: list[Case]) -> list[Case] | None:
    """The cases without what the catalogue was trained on, or None if that is most of them."""
    specimens = dict(zip(catalogue.classes.tolist(), catalogue.specimens, strict=True))
    new = [rest for case in cases if (rest := _new_part(case, specimens.get(case.label)))]
    if len(new) < len(cases) / 2:
        _log.warning("The recognizer was trained on these sets, so its settings are cross-validated on them.")
        return None
    if len(new) < len(cases):
        _log.warning(f"Left out {len(cases) - len(new)} sets that the recognizer was trained on.")
    return new


def _new_part(case: Case, specimen: Specimen | None) -> Case | None:
    if specimen is None or specimen.looks.whole is None or case.looks.whole is None:
        return case
    kept, views = (unit_rows(part.astype(np.float64)) for part in (specimen.looks.whole, case.looks.whole))
    seen = (views @ kept.T).max(axis=1) > 1 - 1e-9
    # Of a large class only a sample is kept, and the views between those were training's neighbours.
    sampled = not specimen.complete and seen.any()
    if sampled or seen.sum() > views.any(axis=1).sum() / 2:
        return None
    return case.take(np.flatnonzero(~seen)) if seen.any() else case


def cross_validation(template: Any, cases: list[Case], max_views: int) -> Iterator[Round]:
    members: dict[Label, list[Case]] = {label: [] for label in sorted({case.label for case in cases})}
    for case in cases:
        members[case.label].append(case)
    specimens = [Specimen.of([case.looks for case in parts], 2**62) for parts in members.values()]
    for fold in range(max(specimen.n_parts for specimen in specimens)):
        trained, queries = [], []
        for specimen, parts in zip(specimens, members.values(), strict=True):
            train, held = specimen.fold(fold)
            if len(parts) > 1:
                trained.append(
                    Specimen.of([parts[i].looks for i in np.unique(specimen.sets[train])], max_views)
                )
                asked = [parts[i] for i in np.unique(specimen.sets[held])]
            else:
                rows = np.flatnonzero(held)
                trained.append(specimen.take(np.flatnonzero(train)).thinned(max_views))
                asked = [_run(parts[0], rows)] if len(rows) else []
            queries += asked if fold < specimen.n_parts else []
        queries = [case for case in queries if case.looks.shows("whole")]
        if queries and all(specimen.looks.shows("whole") for specimen in trained):
            yield Round(Catalogue.fit(template, np.array(list(members)), trained), queries)


def _run(case: Case, rows: np.ndarray) -> Case:
    return case.take(rows)._replace(source=f"{case.source}, views {rows[0] + 1}-{rows[-1] + 1}")
