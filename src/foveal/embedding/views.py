"""One view set as vectors: read, cropped, freed of its background where that is possible, and described."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from foveal.embedding.crops import Crop, apply_crop
from foveal.embedding.looks import Looks, Need, join_looks
from foveal.features.benches import Benches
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


Block = tuple[list[int], list[np.ndarray]]  # Places in the set, and their pixels.
Reader = Callable[[int], Block]  # Takes a number of threads.
Memos = Sequence[dict[str, np.ndarray]]


@dataclass(frozen=True)
class Embedder:
    """`empty` is the bare scene, prepared as a view is; `benches` are those seen in training."""

    features: Any
    crop: Crop | None = None
    isolate: bool = True
    empty: np.ndarray | None = None
    benches: Benches | None = None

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

    def blocks(
        self, views: ViewsLike, channel_order: str, errors: list[UnreadableFile] | None
    ) -> list[Reader]:
        """A reader for each block of the set, which is spread over the whole of it."""
        source, prepare = split_views(views), partial(self.prepare, channel_order=channel_order)

        def video(path: Path, threads: int) -> Block:
            frames = sample_frames(path, MAX_FRAMES, at_least=self.at_least, threads=threads, keep=prepare)
            return _present(range(len(frames)), frames)

        def attempt(images: list[Any]) -> list[Any]:
            return [_unless_unreadable(prepare, image, errors) for image in images]

        def photos(places: range, images: list[Any], threads: int) -> Block:
            size = MAX_FRAMES if isinstance(images[0], np.ndarray) else -(-len(images) // (2 * threads))
            return _present(places, list(chain(*thread_map(attempt, chunks(images, size), threads))))

        if isinstance(source, Path):
            return [partial(video, source)]
        n = -(-len(source) // MAX_FRAMES)
        return [partial(photos, range(first, len(source), n), source[first::n]) for first in range(n)]

    def describe(self, views: Sequence[np.ndarray], need: Need, threads: int = 1, memos: Memos = ()) -> Looks:
        """The vectors of prepared views. `memos` holds, for each view, those already computed."""
        vectors = partial(self._vectors, threads, memos or [{} for _ in views])
        whole = partial(vectors, "whole", lambda i: framed(views[i], self.size))
        found = self.isolate and need is not Need.WHOLE and find_foreground(views, self.empty, self.benches)
        if not found:
            return Looks(whole())
        outlines = {i: outline for i, outline in enumerate(found.outlines) if outline}

        def around(frame: Callable[..., np.ndarray]) -> Callable[[int], np.ndarray | None]:
            return lambda i: frame(views[i], outlines[i], self.size) if i in outlines else None

        looks = Looks(None, vectors("isolated", around(cut_out)), doubtful=found.doubtful)
        if not outlines or (need is Need.BEST and not found.doubtful):
            return looks
        if need is not Need.ALL:
            return looks._replace(whole=whole())
        distant = np.mean([is_distant(views[i], outline) for i, outline in outlines.items()]) >= 0.5
        return looks._replace(
            whole=whole()
            * np.isin(np.arange(len(views)), list(outlines))[:, None],  # A bare bench is no view.
            boxed=vectors("boxed", around(boxed)) if distant else None,
            benches=None if found.bench is None else found.bench[None],
        )

    def embed(
        self,
        views: ViewsLike,
        need: Need,
        channel_order: str = "rgb",
        threads: int = 1,
        errors: list[UnreadableFile] | None = None,
    ) -> Looks | None:
        """None if no view is left. Unreadable files go into `errors`, if that is given."""
        blocks = self.blocks(views, channel_order, errors)
        inner = 1 if len(blocks) > 1 else threads

        def work(need: Need, read: Reader) -> tuple[list[int], Looks | None]:
            places, pixels = read(inner)
            return places, self.describe(pixels, need, inner) if places else None

        def run(need: Need) -> tuple[list[int], list[Looks]]:
            done = list(thread_map(partial(work, need), blocks, threads))
            return [place for places, _ in done for place in places], [looks for _, looks in done if looks]

        places, parts = run(need)
        if len(parts) < 2:
            return parts[0] if parts else None
        # The first block speaks for the set, and the others must bring what it has.
        if need is Need.BEST and parts[0].whole is not None and any(part.whole is None for part in parts):
            if errors:
                errors.clear()
            places, parts = run(Need.BOTH)
        looks = join_looks(parts).take(np.argsort(places))._replace(benches=parts[0].benches)
        return Looks(looks.whole) if parts[0].isolated is None else looks

    def _vectors(self, threads: int, memos: Memos, framing: str, frame: Callable[[int], Any]) -> np.ndarray:
        def fill(places: list[int]) -> None:
            blank = np.zeros((self.size, self.size), np.uint8)
            squares = [blank if (square := frame(place)) is None else square for place in places]
            vectors = np.asarray(self.features.transform(squares), np.float32)
            for place, square, vector in zip(places, squares, vectors, strict=True):
                shown = square.flat[0] or square.any()
                memos[place][framing] = vector if shown else np.zeros_like(vector)

        missing = [place for place, memo in enumerate(memos) if framing not in memo]
        list(thread_map(fill, chunks(missing, _CHUNK), threads))
        return np.array([memo[framing] for memo in memos])


def _unless_unreadable(prepare: Callable[[Any], Any], view: Any, errors: list[UnreadableFile] | None) -> Any:
    try:
        return prepare(view)
    except UnreadableFile as error:
        if errors is None:
            raise
        errors.append(error)
        return None


def _present(places: Sequence[int], views: Sequence[Any]) -> Block:
    kept = [i for i, view in enumerate(views) if view is not None]
    return [places[i] for i in kept], [views[i] for i in kept]
