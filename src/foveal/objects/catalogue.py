"""All that a recognizer has learned, and which of its two galleries answers a query.

An object that was freed of its background is compared with other such objects only, and a whole picture
with whole pictures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from foveal.embedding.looks import Looks, Need
from foveal.features.benches import Benches
from foveal.objects.gallery import Gallery, Verdicts
from foveal.objects.match import Match
from foveal.objects.specimens import Specimen

_STALE_SHARE = 0.1
_BENCH_BONUS = 0.2  # A familiar bench adds to the fit of a whole picture, which must lead by this much.
_FAIR_RATIO = 0.6


@dataclass(frozen=True)
class Catalogue:
    """There is a specimen for each of the sorted `classes`, and `isolated` knows those in `members`.

    `n_new` counts the views added since all was last fitted.
    """

    classes: np.ndarray
    specimens: list[Specimen]
    whole: Gallery
    isolated: Gallery | None
    members: np.ndarray
    n_new: int = 0

    @classmethod
    def fit(cls, template: Any, classes: np.ndarray, specimens: list[Specimen]) -> "Catalogue":
        members = _isolated_classes(specimens)
        plans = [(specimens, ("whole", "boxed")), ([specimens[i] for i in members], ("isolated",))]
        whole, *isolated = Gallery.fit_each(template, plans if len(members) else plans[:1])
        return cls(classes, specimens, whole, isolated[0] if isolated else None, members)

    def updated(
        self, classes: np.ndarray, specimens: list[Specimen], index: int, n_added: int
    ) -> "Catalogue | None":
        """A quick update after class `index` was added or grew, or None if too much is new for that."""
        members, n_new = _isolated_classes(specimens), self.n_new + n_added
        chosen = [specimens[i] for i in members]
        n_views = sum(len(specimen.sets) for specimen in (chosen if index in members else specimens))
        gallery_shrinks = len(members) < len(self.members)
        if n_new > _STALE_SHARE * n_views or gallery_shrinks or (index in members and not self.isolated):
            return None
        isolated = self.isolated
        if isolated and index in members:
            isolated = isolated.updated(chosen, int(np.searchsorted(members, index)))
        return replace(
            self,
            classes=classes,
            specimens=specimens,
            whole=self.whole.updated(specimens, index),
            isolated=isolated,
            members=members,
            n_new=n_new,
        )

    @property
    def need(self) -> Need:
        """The vectors that a query must bring."""
        if self.isolated is None:
            return Need.WHOLE
        return Need.BEST if len(self.members) == len(self.specimens) else Need.BOTH

    @cached_property
    def benches(self) -> Benches | None:
        seen = [one.looks.benches for one in self.specimens if one.looks.benches is not None]
        return Benches(np.concatenate(seen)) if seen else None

    def scores(self, queries: Sequence[Looks]) -> np.ndarray:
        wholes = [looks.whole for looks in queries if looks.whole is not None]
        if self.isolated is None and len(wholes) == len(queries):
            return self.whole.scores(wholes)
        return self.judge(queries, 0).scores

    def judge(self, queries: Sequence[Looks], false_reject_rate: float) -> Verdicts:
        """A query that shows nothing scores 0, with the ratio −∞."""
        cut = self._ask(self.isolated, self.members, queries, false_reject_rate)
        settled = [self.need is Need.BEST and q.shows("isolated") and not q.doubtful for q in queries]
        if all(settled):
            return cut
        rest = [Looks(None) if done else looks for looks, done in zip(queries, settled, strict=True)]
        whole = self._ask(self.whole, np.arange(len(self.classes)), rest, false_reject_rate)
        if self.isolated is None:
            return whole
        # The first gallery cannot speak against a class that it lacks.
        lacking = ~np.isin(whole.scores.argmax(axis=1), self.members)
        bar = np.where(lacking, np.minimum(cut.ratios, _FAIR_RATIO), cut.ratios + _BENCH_BONUS)
        for kept, other in zip(cut, whole, strict=True):
            kept[whole.ratios > bar] = other[whole.ratios > bar]
        return cut

    def matches(self, queries: Sequence[Looks], false_reject_rate: float) -> list[Match]:
        matches = []
        for looks, *verdict in zip(queries, *self.judge(queries, false_reject_rate), strict=True):
            scores, ratio, known, confidence = verdict
            order = np.argsort(-scores, kind="stable")
            ranking = list(zip(self.classes[order].tolist(), scores[order].tolist(), strict=True))
            n_views = 0 if ratio == -np.inf else int(looks.best.any(axis=1).sum())
            matches.append(Match(ranking[0][0] if known else None, float(confidence), ranking, n_views))
        return matches

    def _ask(
        self, gallery: Gallery | None, members: np.ndarray, queries: Sequence[Looks], rate: float
    ) -> Verdicts:
        n = len(queries)
        verdicts = Verdicts(
            np.zeros((n, len(self.classes))), np.full(n, -np.inf), np.zeros(n, bool), np.zeros(n)
        )
        if gallery and (asked := [i for i, looks in enumerate(queries) if looks.shows(gallery.framings[0])]):
            found = gallery.judge([getattr(queries[i], gallery.framings[0]) for i in asked], rate)
            verdicts.scores[np.array(asked)[:, None], members] = found.scores
            verdicts.ratios[asked], verdicts.known[asked], verdicts.confidence[asked] = found[1:]
        return verdicts


def _isolated_classes(specimens: Sequence[Specimen]) -> np.ndarray:
    return np.flatnonzero([specimen.is_isolated for specimen in specimens])
