"""All that a recognizer has learned, and which of its two galleries answers a query.

An object that was freed of its background is compared with other such objects only, and a whole picture
with whole pictures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foveal.embedding.views import Looks, Need
from foveal.objects.gallery import Gallery, Verdicts
from foveal.objects.specimens import Specimen

_STALE_SHARE = 0.1
_BENCH_BONUS = 0.2  # A familiar bench adds to the fit of a whole picture, which must lead by this much.


@dataclass(frozen=True)
class Catalogue:
    """`isolated` knows the classes `members`. `n_new` counts the views added since all was last fitted."""

    specimens: list[Specimen]
    whole: Gallery
    isolated: Gallery | None
    members: np.ndarray
    n_new: int = 0

    @classmethod
    def fit(cls, template: Any, specimens: list[Specimen]) -> "Catalogue":
        members = _isolated_classes(specimens)
        whole = Gallery.fit(template, specimens, ("whole", "boxed"))
        chosen = [specimens[i] for i in members]
        isolated = Gallery.fit(template, chosen, ("isolated",)) if chosen else None
        return cls(specimens, whole, isolated, members)

    def updated(self, specimens: list[Specimen], index: int, n_added: int) -> "Catalogue | None":
        """A quick update after class `index` was added or grew, or None if too much is new for that."""
        members, n_new = _isolated_classes(specimens), self.n_new + n_added
        was_member = len(specimens) == len(self.specimens) and index in self.members
        for chosen in (range(len(specimens)), members) if index in members else (range(len(specimens)),):
            if n_new > _STALE_SHARE * sum(len(specimens[i].sets) for i in chosen):
                return None
        isolated = self.isolated
        if isolated and index in members:
            isolated = isolated.updated([specimens[i] for i in members], int(np.searchsorted(members, index)))
        elif was_member or index in members:
            return None
        whole = self.whole.updated(specimens, index)
        return replace(
            self, specimens=specimens, whole=whole, isolated=isolated, members=members, n_new=n_new
        )

    @property
    def need(self) -> Need:
        """The vectors that a query must bring."""
        if self.isolated is None:
            return Need.WHOLE
        return Need.BEST if len(self.members) == len(self.specimens) else Need.BOTH

    def scores(self, queries: Sequence[Looks]) -> np.ndarray:
        if self.isolated is None:
            return self.whole.scores([looks.whole for looks in queries])  # type: ignore[misc]
        return self.judge(queries, 0).scores

    def judge(self, queries: Sequence[Looks], false_reject_rate: float) -> Verdicts:
        """Where both galleries could be right, the closer fit decides. A blank query has the ratio −∞."""
        n, n_classes = len(queries), len(self.specimens)
        verdicts = Verdicts(np.zeros((n, n_classes)), np.full(n, -np.inf), np.zeros(n, bool), np.zeros(n))

        def ask(gallery: Gallery, classes: Any, wanted: list[bool], lead: float = 0) -> None:
            if not len(asked := np.flatnonzero(wanted)):
                return
            found = gallery.judge(
                [getattr(queries[i], gallery.framings[0]) for i in asked.tolist()], false_reject_rate
            )
            scores = np.zeros((len(asked), n_classes))
            scores[:, classes] = found.scores
            closer = found.ratios > verdicts.ratios[asked] + lead
            for kept, new in zip(verdicts, found._replace(scores=scores), strict=True):
                kept[asked[closer]] = new[closer]

        if self.isolated:
            ask(self.isolated, self.members, [looks.shows("isolated") for looks in queries])
        complete = self.need is Need.BEST
        open_ = [looks.doubtful or not complete or not looks.shows("isolated") for looks in queries]
        wanted = [unsettled and looks.shows("whole") for unsettled, looks in zip(open_, queries, strict=True)]
        ask(self.whole, slice(None), wanted, _BENCH_BONUS if complete else 0)
        return verdicts


def _isolated_classes(specimens: Sequence[Specimen]) -> np.ndarray:
    return np.flatnonzero([specimen.is_isolated for specimen in specimens])
