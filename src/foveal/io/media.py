"""Images, folders and videos as one stream of results: in order, in batches and in flat memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from foveal.errors import OnError, report
from foveal.io.files import UnreadableFile, find_media, is_video
from foveal.io.images import Masked, Picture, read_image
from foveal.io.objects import ViewSet
from foveal.io.videos import read_frames
from foveal.numerics.threads import chunks
from foveal.numerics.workers import active_client, spread

K = TypeVar("K")
T = TypeVar("T")
Shrink = Callable[[Picture], Picture]

_BATCH = 32


class Origin(NamedTuple):
    """Where a picture came from: a file or a position among the inputs, and in a video, which frame."""

    source: Path | int
    frame: int | None = None
    time: float | None = None


def find_images(inputs: Any, at_least: int | None = None) -> Iterator[tuple[Origin, Any]]:
    """Each image and frame of one input or of many. A video that breaks off ends with its error."""
    many = isinstance(inputs, Iterable) and not isinstance(inputs, str | Picture | Masked)
    for position, item in enumerate(
        inputs if many and getattr(inputs, "ndim", 4) not in (2, 3) else [inputs]
    ):
        if not isinstance(item, str | os.PathLike):
            yield Origin(position), item
            continue
        for path in find_media(item):
            if not is_video(path):
                yield Origin(path), path
                continue
            try:
                for frame in read_frames(path, at_least=at_least):
                    yield Origin(path, frame.index, frame.time), frame.picture
            except UnreadableFile as error:
                yield Origin(path), error


def map_images(
    function: Callable[[list[Picture]], T],
    images: Iterable[tuple[K, Any]],
    *,
    at_least: int,
    shrink: Shrink,
    channel_order: str = "rgb",
    on_error: OnError | None = None,
    n_jobs: int | None = None,
) -> Iterator[tuple[list[K], T]]:
    """Decode batches of `(key, image)` and call `function` on each, on threads or on the cluster.

    Yields the keys of the images that could be read, with their batch's result. `shrink` is applied to
    each picture at once, so that no batch holds large ones.
    """
    read = partial(_read, at_least, shrink, channel_order)
    # An array is read here and now: its owner may reuse it for the next frame.
    keyed = ((key, read(image) if hasattr(image, "__array__") else anchored(image)) for key, image in images)
    for keys, result, errors in spread(partial(_run, function, read), chunks(keyed, _BATCH), n_jobs):
        for error in errors:
            report(error, on_error)
        if keys:
            yield keys, result


def anchored(source: Any) -> Any:
    """An image or a view set with absolute paths, if it goes to workers, whose own folder is another."""
    if active_client() is None:
        return source
    if isinstance(source, ViewSet):
        masks = source.masks and tuple(anchored(list(source.masks)))
        return ViewSet(source.source.absolute(), tuple(anchored(list(source.images))), masks)
    if isinstance(source, str | os.PathLike):
        return Path(source).absolute()
    if type(source) in (list, tuple) or isinstance(source, Iterator):
        return [anchored(view) for view in source]
    return source


def _read(at_least: int, shrink: Shrink, channel_order: str, image: Any) -> Picture:
    if isinstance(image, UnreadableFile):
        raise image
    picture = shrink(read_image(image, at_least=at_least, channel_order=channel_order))
    return picture._replace(pixels=picture.pixels.copy()) if hasattr(image, "__array__") else picture


def _run(function: Callable, read: Callable, batch: Sequence[tuple[K, Any]]) -> tuple[list[K], Any, list]:
    keys, pictures, errors = [], [], []
    for key, image in batch:
        try:
            pictures.append(read(image))
            keys.append(key)
        except UnreadableFile as error:
            errors.append(error)
    return keys, function(pictures) if pictures else None, errors
