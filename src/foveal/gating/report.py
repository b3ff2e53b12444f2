"""What a gate has saved and kept so far."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Report:
    """Counts cover the gate's whole life, and times this process.

    calls, saved: the regions that the detector ran on, spot checks included, and those that it was spared.
    recall: the estimated share of the detector's objects that were found; None before the first.
    interval: its 90% interval.
    resting: whether the gate has stood aside, for having saved nothing.
    """

    frames: int
    calls: int
    saved: int
    found: int
    recall: float | None
    interval: tuple[float, float] | None
    gate_seconds: float
    detector_seconds: float
    saved_seconds: float
    resting: bool

    @property
    def saved_share(self) -> float:
        return self.saved / max(self.calls + self.saved, 1)

    @property
    def pays(self) -> bool:
        return self.saved_seconds > self.gate_seconds and not self.resting

    def summary(self) -> dict[str, Any]:
        return asdict(self) | {"saved_share": self.saved_share, "pays": self.pays}

    def __str__(self) -> str:
        lines = [
            f"{self.frames:,} frames: {self.calls:,} detector calls made and {self.saved:,} saved "
            f"({self.saved_share:.0%}).",
            f"The gate took {self.gate_seconds:.1f} s and the detector {self.detector_seconds:.1f} s.",
        ]
        if self.interval is None:
            lines.append("No object has been found yet, so the recall is not known.")
        elif self.interval[0] < 0.6 and self.found < 100:
            lines.append(
                f"{self.found} object(s) are too few to tell the recall: at least {self.interval[0]:.0%}."
            )
        else:
            low, high = self.interval
            lines.append(
                f"Recall is about {self.recall:.1%} (90% interval {low:.1%} to {high:.1%}), "
                f"from {self.found:,} objects."
            )
        if self.resting:
            lines.append(
                "Gating does not pay here: too few regions can be skipped, so the gate stands aside for now."
            )
        elif not self.pays:
            lines.append(
                "Gating does not pay so far: the gate has taken longer than the calls that it saved."
            )
        return "\n".join(lines)
