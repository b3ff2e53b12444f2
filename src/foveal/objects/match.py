"""The answer to a query."""

from dataclasses import dataclass, field

Label = str | int


@dataclass(frozen=True)
class Match:
    """label: the best class, or None when the object is unknown.
    confidence: the calibrated probability that the best class is right.
    ranking: `(label, score)` for every class, best first.
    n_views: the views that the verdict rests on.
    """

    label: Label | None
    confidence: float
    ranking: list[tuple[Label, float]] = field(repr=False)
    n_views: int
