"""A short way to Pillow's JPEG decoder.

`Image.open` parses every table in Python. For a small photo that holds the GIL for a good part of the
decode and keeps a second thread waiting, though only the size and the orientation are needed.
"""

import struct
from typing import BinaryIO, NamedTuple

from PIL import Image

_FRAME_MARKERS = (0xC0, 0xC1, 0xC2)  # baseline, extended, progressive
_OTHER_MARKERS = frozenset({0xC4, 0xDB, 0xDD, 0xFE, *range(0xE0, 0xF0)})  # tables, comments, metadata
_EXIF_MARKER = 0xE1
_SCAN_MARKER = 0xDA
_MODES = {1: "L", 3: "RGB"}
_MAX_SEGMENTS = 1000


class JpegHeader(NamedTuple):
    mode: str
    size: tuple[int, int]
    exif: bytes


def read_jpeg_header(file: BinaryIO) -> JpegHeader | None:
    """The header of an ordinary grey or colour JPEG; None for anything else, which is left to Pillow."""
    if file.read(2) != b"\xff\xd8":
        return None
    mode, size, exif = None, (0, 0), b""
    for _ in range(_MAX_SEGMENTS):
        start, marker, length = struct.unpack(">BBH", file.read(4).ljust(4, b"\0"))
        if start != 0xFF or length < 2:
            return None
        if marker == _SCAN_MARKER:
            return JpegHeader(mode, size, exif) if mode and min(size) else None
        segment = file.read(length - 2)
        if marker in _FRAME_MARKERS and size == (0, 0) and len(segment) >= 6:
            bits, height, width, channels = struct.unpack_from(">BHHB", segment)
            mode, size = _MODES.get(channels) if bits == 8 else None, (width, height)
        elif marker == _EXIF_MARKER and not exif and segment.startswith(b"Exif\0\0"):
            exif = segment
        elif marker not in _OTHER_MARKERS:
            return None
    return None


def decode_jpeg(file: BinaryIO, header: JpegHeader, at_least: int | None) -> Image.Image:
    """Decode at 1/8, 1/4 or 1/2 size if both sides stay at least `at_least`, as `Image.draft` does."""
    width, height = header.size
    room = min(width, height) // at_least if at_least else 1
    scale = 8 if room >= 8 else 4 if room >= 4 else 2 if room >= 2 else 1
    image = Image.new(header.mode, (-(-width // scale), -(-height // scale)), None)
    file.seek(0)
    image.frombytes(file.read(), "jpeg", header.mode, "", scale, 0)
    return image
