"""Making sample files, and decoding them as the limit of any job that reads them."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from harness import Command
from PIL import Image


def drain(items: Iterable) -> None:
    deque(items, maxlen=0)


def decode(paths: Iterable[Path], reduced: bool = False) -> None:
    for path in paths:
        with Image.open(path) as image:
            if reduced:
                image.draft("RGB", (128, 128))
            image.load()


def decode_video(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        drain(container.decode(video=0))


def grainy(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Drawings compress far better than photos. With grain, they take about as long to decode."""
    grain = rng.integers(-8, 9, (-(-pixels.shape[0] // 2), -(-pixels.shape[1] // 2), 1), np.int16)
    grain = grain.repeat(2, 0).repeat(2, 1)[: pixels.shape[0], : pixels.shape[1]]
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def start_and_decode(source: Path) -> tuple[str, Command]:
    """The limit of a command that reads a video or a folder of JPEGs."""
    return "importing scikit-learn, and decoding", Command("-c", _START_AND_DECODE, source)


_START_AND_DECODE = """
import pathlib, sys, sklearn
source = pathlib.Path(sys.argv[1])
if source.is_dir():
    from PIL import Image
    for path in [*source.glob("*.jpg"), *source.glob("*/*/*.jpg")]:
        Image.open(path).load()
else:
    import av
    for frame in av.open(source).decode(video=0):
        pass
"""
