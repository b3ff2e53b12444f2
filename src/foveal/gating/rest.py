"""A gate that saves nothing stands aside, and tries again after a while."""

from dataclasses import dataclass

from foveal.numerics.stages import stage

_TRIAL = 60  # frames
_WORTHWHILE = 0.03  # of the calls
_FIRST, _LONGEST = 600, 10_000  # frames of rest


@stage("rest")
@dataclass
class Rest:
    """It goes by calls and not by the clock, so that a run repeats exactly."""

    left: int = 0  # frames
    next: int = _FIRST
    tried: int = 0
    saved: float = 0.0

    def count(self, saved: float, new: bool) -> None:
        """One frame, with the share of its calls saved. Something `new` to learn starts a fresh trial."""
        if new or self.left:
            self.left, self.tried, self.saved = 0 if new else self.left - 1, 0, 0.0
            return
        self.tried, self.saved = self.tried + 1, self.saved + float(saved)
        if self.tried == _TRIAL:
            pays = self.saved >= _WORTHWHILE * _TRIAL
            self.left, self.next = (0, _FIRST) if pays else (self.next, min(2 * self.next, _LONGEST))
            self.tried, self.saved = 0, 0.0
