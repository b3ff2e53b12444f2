"""Telling that an MKV or WebM file is cut short, which FFmpeg takes for the end of the video."""

from pathlib import Path
from typing import BinaryIO

_HEADER, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def is_cut_short(path: Path) -> bool:
    """Whether the file ends before the length that it states. A live recording states none."""
    with path.open("rb") as file:
        if file.read(4) != _HEADER:
            return False
        file.seek(min(_read_length(file), 1024), 1)
        return file.read(4) == _SEGMENT and _read_length(file) + file.tell() > path.stat().st_size


def _read_length(file: BinaryIO) -> int:
    """The leading zero bits count the bytes that follow. All ones mean "unknown", and give 0."""
    first = file.read(1)
    n_bytes = 9 - int.from_bytes(first).bit_length()
    ones = (1 << 7 * n_bytes) - 1
    return (int.from_bytes(first + file.read(n_bytes - 1)) & ones) % ones
