"""Rows of numbers in 4, 8 or 32 bits each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.numerics.stages import stage

_BLOCK = 64  # values that share a scale
_STEPS = 16  # of a scale's exponent, in an octave


@stage("quantized")
class Quantized(NamedTuple):
    """Each row as `origin + code · scale`, with the scale `2^(exponent / 16)` for each block of 64 values.

    `codes` are int8, or uint8 that hold `code + 8` of value `i` below that of value `i + half`. As float32
    they are the rows themselves, and the other two fields are empty.
    """

    codes: np.ndarray
    exponents: np.ndarray
    origin: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, bits: int, origin: np.ndarray | None = None) -> "Quantized":
        """The error is in proportion to a row's distance from `origin`, so give one near the rows."""
        n, length = rows.shape
        if bits == 32:
            return cls(rows.astype(np.float32), np.empty((n, 0), np.int16), np.empty(0, np.float32))
        origin = np.zeros(length, np.int8) if origin is None else origin.astype(np.float32)
        blocks = np.pad((rows - origin).astype(np.float32), ((0, 0), (0, -length % _BLOCK)))
        blocks = blocks.reshape(n, blocks.shape[1] // _BLOCK, _BLOCK)
        steps = np.maximum(np.abs(blocks).max(axis=2) / (2 ** (bits - 1) - 1), 1e-30)
        exponents = np.ceil(_STEPS * np.log2(steps)).astype(np.int16)
        codes = np.rint(blocks / _scales(exponents)).astype(np.int8).reshape(n, blocks.shape[1] * _BLOCK)
        if bits == 4:
            low, high = np.hsplit((codes + 8).view(np.uint8), 2)
            codes = low | high << 4
        return cls(codes, exponents, origin)

    @property
    def length(self) -> int:
        return len(self.origin) or self.codes.shape[1]

    def like(self, rows: np.ndarray) -> "Quantized":
        """Other rows, coded as these are."""
        return Quantized.of(rows, {"f": 32, "i": 8, "u": 4}[self.codes.dtype.kind], self.origin)

    def decoded(self) -> np.ndarray:
        codes = self.codes
        if codes.dtype == np.float32:
            return codes
        if codes.dtype == np.uint8:
            codes = np.hstack([codes & 15, codes >> 4]).view(np.int8) - 8
        blocks = codes.reshape(*self.exponents.shape, _BLOCK) * _scales(self.exponents)
        return blocks.reshape(codes.shape)[:, : self.length] + self.origin

    def take(self, rows: np.ndarray | slice) -> "Quantized":
        return Quantized(self.codes[rows], self.exponents[rows], self.origin)

    @classmethod
    def join(cls, parts: Sequence["Quantized"]) -> "Quantized":
        """The rows of parts that were coded alike."""
        codes, exponents, origins = zip(*parts, strict=True)
        return cls(np.concatenate(codes), np.concatenate(exponents), origins[0])


def _scales(exponents: np.ndarray) -> np.ndarray:
    return np.exp2(exponents[..., None] / np.float32(_STEPS))
