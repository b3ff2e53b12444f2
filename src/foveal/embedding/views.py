"""One view set as vectors: read, cropped, freed of its background where that is possible, and described."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foveal.embedding.crops import Crop, apply_crop
from foveal.features.foreground import find_foreground
from foveal.features.framing import boxed, cut_out, framed, is_distant
from foveal.features.resize import resize
from foveal.io.files import UnreadableFile
from foveal.io.images import read_image
from foveal.io.objects import ViewsLike, split_views
from foveal.io.videos import sample_frames
from foveal.numerics.threads import chunks, thread_map

MAX_FRAMES = 64  # of a video; also the most views that are held as pixels at once
_CHUNK = 16


class Looks(NamedTuple):
    """A set's vectors, a row for each view, in up to three framings. A row of zeros shows nothing.

    whole: the middle of the picture.
    isolated: the object alone, where the set shows what is background.
    boxed: the object as a detector would crop it, where it is far smaller than the picture.
    doubtful: the object hardly moves, so `isolated` may hold only parts of it.
    """

    whole: np.ndarray | None
    isolated: np.ndarray | None = None
    boxed: np.ndarray | None = None
    doubtful: bool = False

    @property
    def best(self) -> np.ndarray:
        return next(vectors for vectors in (self.isolated, self.whole) if vectors is not None)

    def shows(self, framing: str) -> bool:
        vectors = getattr(self, framing)
        return vectors is not None and bool(vectors.any())

    def take(self, rows: np.ndarray) -> "Looks":
        whole, isolated, boxed = (None if vectors is None else vectors[rows] for vectors in self[:3])
        return Looks(whole, isolated, boxed, self.doubtful)


def join_looks(parts: Sequence[Looks]) -> Looks:
    """All rows of the parts. A framing that only some have is zero in the others."""
    if len(parts) == 1:
        return parts[0]
    whole, isolated, boxed = (
        np.concatenate([np.zeros_like(part.best) if part[i] is None else part[i] for part in parts])
        if any(part[i] is not None for part in parts)
        else None
        for i in range(3)
    )
    return Looks(whole, isolated, boxed, any(part.doubtful for part in parts))


class Need(Enum):
    WHOLE = "whole"
    BEST = "isolated; whole where that fails or is doubtful"
    BOTH = "whole and isolated"
    ALL = "whole, isolated and boxed"


@dataclass(frozen=True)
class Embedder:
    """`empty` is the scene without the object, prepared as a view is."""

    features: Any
    crop: Crop | None = None
    isolate: bool = True
    empty: np.ndarray | None = None

    @property
    def size(self) -> int:
        return getattr(self.features, "size", 224)

    @property
    def at_least(self) -> int | None:
        """The shorter side to decode at; a crop needs the full size."""
        return None if self.crop is not None else self._working_side

    @property
    def _working_side(self) -> int:
        return max(256, 2 * self.size) if self.isolate else 4 * self.size  # The object may be a small part.

    def prepare(self, image: Any, channel_order: str = "rgb", *, keep: bool = False) -> np.ndarray | None:
        """A view's pixels, or None where `crop` finds nothing. With `keep`, they are not the caller's own."""
        pixels = read_image(image, at_least=self.at_least, channel_order=channel_order).pixels
        if self.crop is not None:
            if (cropped := apply_crop(self.crop, pixels, channel_order)) is None:
                return None
            pixels = cropped
        owned = keep or not isinstance(image, np.ndarray)
        if owned and (factor := min(pixels.shape[:2]) // self._working_side) > 1:
            return resize(pixels, pixels.shape[1] // factor, pixels.shape[0] // factor)
        return pixels.copy() if keep or self.crop is not None else pixels

    def read(
        self, views: ViewsLike, channel_order: str, threads: int, errors: list[UnreadableFile] | None
    ) -> Iterator[tuple[list[int], list[np.ndarray]]]:
        """Blocks of pixels, and their places in the set. Each block is spread over the whole set."""
        source = split_views(views)
        prepare = partial(self.prepare, channel_order=channel_order)
        if isinstance(source, Path):
            frames = sample_frames(source, MAX_FRAMES, at_least=self.at_least, threads=threads, keep=prepare)
            yield _present(range(len(frames)), frames)
            return

        def attempt(places: list[int]) -> list[Any]:
            return [_unless_unreadable(prepare, source[place], errors) for place in places]

        n_blocks = -(-len(source) // MAX_FRAMES)
        for first in range(n_blocks):
            places = range(first, len(source), n_blocks)
            decoded = isinstance(source[first], np.ndarray)
            parts = thread_map(attempt, chunks(places, MAX_FRAMES if decoded else 2), threads)
            yield _present(places, [pixels for part in parts for pixels in part])

    def describe(
        self,
        views: Sequence[np.ndarray],
        need: Need,
        threads: int = 1,
        memos: Sequence[dict[str, np.ndarray]] | None = None,
    ) -> Looks:
        """The vectors of prepared views. `memos` holds, for each view, those already computed."""

        def vectors(look: str, frame: Callable[[int], np.ndarray | None]) -> np.ndarray:
            wanted = [i for i in range(len(views)) if not memos or look not in memos[i]]
            parts = list(
                thread_map(lambda part: self._transform(map(frame, part)), chunks(wanted, _CHUNK), threads)
            )
            if not memos:
                return np.concatenate(parts)
            for i, vector in zip(wanted, (row for part in parts for row in part), strict=True):
                memos[i][look] = vector
            return np.array([memo[look] for memo in memos])

        def around(frame: Callable[..., np.ndarray]) -> Callable[[int], np.ndarray | None]:
            return lambda i: outlines[i] and frame(views[i], outlines[i], self.size)

        found = find_foreground(views, self.empty) if self.isolate and need is not Need.WHOLE else None
        looks = Looks(None)
        if found:
            outlines = found.outlines
            looks = Looks(None, vectors("isolated", around(cut_out)), None, found.doubtful)
            distant = (seen and is_distant(view, seen) for view, seen in zip(views, outlines, strict=True))
            if need is Need.ALL and sum(map(bool, distant)) >= sum(map(bool, outlines)) / 2 > 0:
                looks = looks._replace(boxed=vectors("boxed", around(boxed)))
        if not found or found.doubtful or (need is not Need.BEST and any(outlines)):
            looks = looks._replace(whole=vectors("whole", lambda i: framed(views[i], self.size)))
        return looks

    def embed(
        self,
        views: ViewsLike,
        need: Need,
        channel_order: str = "rgb",
        threads: int = 1,
        errors: list[UnreadableFile] | None = None,
    ) -> Looks | None:
        """None if no view is left. Unreadable files go into `errors`, if that is given."""
        places: list[int] = []
        parts: list[Looks] = []
        for block, pixels in self.read(views, channel_order, threads, errors):
            if not block:
                continue
            if parts and parts[0].isolated is None:
                need = Need.WHOLE  # The first block speaks for the set.
            elif parts and parts[0].whole is not None and need is Need.BEST:
                need = Need.BOTH
            parts.append(self.describe(pixels, need, threads))
            places += block
        if len(parts) < 2:
            return parts[0] if parts else None
        return join_looks(parts).take(np.argsort(places))._replace(doubtful=parts[0].doubtful)

    def _transform(self, frames: Any) -> np.ndarray:
        squares = [np.zeros((self.size, self.size), np.uint8) if frame is None else frame for frame in frames]
        vectors = np.asarray(self.features.transform(squares), np.float32)
        shown = np.array([square.any() for square in squares])
        return vectors if shown.all() else vectors * shown[:, None]


def _unless_unreadable(prepare: Callable[[Any], Any], view: Any, errors: list[UnreadableFile] | None) -> Any:
    try:
        return prepare(view)
    except UnreadableFile as error:
        if errors is None:
            raise
        errors.append(error)
        return None


def _present(places: Sequence[int], views: Sequence[Any]) -> tuple[list[int], list[np.ndarray]]:
    kept = [i for i, view in enumerate(views) if view is not None]
    return [places[i] for i in kept], [views[i] for i in kept]
