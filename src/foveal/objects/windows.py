"""The latest views of one object, and a verdict on them that holds steady."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveal.foreground.benches import Benches
from foveal.foreground.search import Basis, Foreground, find_foreground
from foveal.numerics.estimator import require_between, require_count
from foveal.objects.embedder import Embedder
from foveal.objects.gallery import Gallery
from foveal.objects.match import Label, Match

MAX_WINDOW = 1000
_MOST_SEARCHED = 24  # views, for their background


class Window:
    """Each view is described once, with what is known of its background by then."""

    def __init__(self, length: int) -> None:
        require_count("window", length)
        require_between("window", length, 1, MAX_WINDOW)
        self.match: Match | None = None
        self._vectors: deque[tuple[np.ndarray, bool]] = deque(
            maxlen=length
        )  # each with whether it is cut out
        self._shown: deque[bool] = deque(maxlen=length)
        self._newest: tuple[np.ndarray, bool] | None = None
        self._pixels: deque[np.ndarray] = deque(maxlen=min(length, _MOST_SEARCHED))
        self._bench: Benches | None = None
        self._last: tuple[np.ndarray, np.ndarray, bool] | None = None
        self._wait = 0

    @property
    def label(self) -> Label | None:
        return self.match.label if self.match else None

    def see(self, embedder: Embedder, view: np.ndarray | None) -> None:
        """None is a view in which the crop found nothing."""
        if view is None:
            return self.add(np.zeros(0, np.float32))
        if self._last and np.array_equal(view, self._last[0]):
            return self.add(*self._last[1:])
        found = self._foreground(embedder, view) if embedder.isolate else Foreground(Basis.off)
        self._last = view, embedder.vectors(embedder.framings(view, found, -1))[0], found.basis.cuts_out
        self.add(*self._last[1:])

    def add(self, vector: np.ndarray, cut_out: bool = False) -> None:
        self._newest = vector, cut_out
        self._shown.append(bool(vector.any()))

    def _foreground(self, embedder: Embedder, view: np.ndarray) -> Foreground:
        """The window is searched for its background now and then. Between, the last one found serves."""
        self._pixels.append(view)
        found = find_foreground([view], embedder.empty, self._bench or embedder.benches)
        if self._bench and not found.outlines:
            self._bench, self._wait, found = None, 0, embedder.foreground([view])
        self._wait -= 1
        if self._wait > 0 or len(self._pixels) < 2 or found.basis in (Basis.scene, Basis.backdrop):
            return found
        searched = find_foreground(list(self._pixels), None, embedder.benches)
        if searched.bench is not None:
            self._bench = Benches([searched.bench])
        if len(self._pixels) == self._pixels.maxlen and (
            searched.bench is not None or searched.basis is not Basis.motion
        ):
            self._wait = len(self._pixels) // 2
        return searched if searched.bench is not None or not found.outlines else found

    def _query(self) -> np.ndarray:
        """Views that still have their background say little beside those that have not."""
        shown = [(vector, cut_out) for vector, cut_out in self._vectors if vector.any()]
        if not shown or not self._vectors[-1][0].any():
            return np.empty((0, 0))
        return np.array([vector for vector, cut_out in shown if cut_out or not shown[-1][1]])


def decide(windows: Sequence[Window], gallery: Gallery, false_reject_rate: float) -> list[Match]:
    """The verdict of each window, now that it has its newest view.

    A view that repeats the one before adds nothing, and leaves the verdict as it is. But if it tells
    another story by itself, it pushes the earlier views out: a new object has come to rest.
    """
    repeats = {
        window: window._newest[0][None]
        for window in windows
        if window.match
        and window._newest
        and window._vectors
        and gallery.repeats(window._vectors[-1][0], window._newest[0])
    }
    held = [window.label for window in repeats]
    alone = gallery.matches(list(repeats.values()), false_reject_rate, held)
    resting = {
        window for window, label, match in zip(repeats, held, alone, strict=True) if match.label == label
    }
    moving = [window for window in windows if window not in resting]
    for window in moving:
        window._vectors.extend([window._newest] if window._newest else [])
    held = [window.label for window in moving]
    for window, match in zip(
        moving, gallery.matches([one._query() for one in moving], false_reject_rate, held), strict=True
    ):
        window.match = match
    for window in windows:
        window._newest = None
    return [replace(one.match, n_views=one.match.n_views and sum(one._shown)) for one in windows if one.match]
