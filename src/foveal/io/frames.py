"""Decoded video frames to upright 8-bit RGB."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from foveal.io.hdr import HLG, PQ, tone_map
from foveal.io.images import Picture
from foveal.io.pixels import turn, turn_size

if TYPE_CHECKING:
    from av import VideoFrame


class FrameConverter:
    """Converts the frames of one video, reusing the scaler's tables."""

    def __init__(self, at_least: int | None) -> None:
        from av.video.reformatter import VideoReformatter

        self.at_least = at_least
        self.reformatter = VideoReformatter()
        self.orientation: int | None = None

    def __call__(self, frame: VideoFrame) -> Picture:
        if self.orientation is None:
            self.orientation = _orientation(frame)
        size = frame.width, frame.height
        factor = max(min(size) // (self.at_least + self.at_least % 2), 1) if self.at_least else 1
        if frame.color_trc in (PQ, HLG):
            pixels = tone_map(self._scale(frame, factor, "rgb48le"), frame.color_trc)
        elif factor > 1 and _has_plain_planes(frame):
            from foveal.io.shrink import shrink  # brings in Numba

            pixels = self._scale(shrink(frame, factor), 1, "rgb24")
        else:
            pixels = self._scale(frame, factor, "rgb24")
        if self.orientation != 1:
            pixels = np.asarray(turn(Image.fromarray(pixels), self.orientation))
        return Picture(np.ascontiguousarray(pixels), turn_size(size, self.orientation))

    def _scale(self, frame: VideoFrame, factor: int, layout: str) -> np.ndarray:
        size = frame.width // factor, frame.height // factor
        return self.reformatter.reformat(frame, *size, layout, interpolation="AREA", threads=1).to_ndarray()


def _has_plain_planes(frame: VideoFrame) -> bool:
    return frame.format.name in ("yuv420p", "yuvj420p") and frame.planes[0].line_size > 0


def _orientation(frame: VideoFrame) -> int:
    """The display matrix as an EXIF orientation. `frame.rotation` would lose a front camera's mirroring."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(a) >= abs(b):
        return [[1, 4], [2, 3]][a < 0][d < 0]
    return [[5, 8], [6, 7]][c < 0][b < 0]
