"""High dynamic range video (ITU-R BT.2100) to ordinary 8-bit pixels."""

from functools import cache

import numpy as np

PQ, HLG = 16, 18  # transfer characteristics, as numbered by ITU-T H.273

_PAPER_WHITE = 203.0  # cd/m², where ITU-R BT.2408 puts the white of ordinary video
_HLG_PEAK = 1000.0
_KNEE = 0.8
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(signal: np.ndarray, transfer: int) -> np.ndarray:
    """16-bit BT.2020 RGB to 8-bit BT.709. Ordinary tones are kept, and highlights roll off."""
    light = _light_table(transfer).take(signal).reshape(-1, 3)
    if transfer == HLG:
        light *= (light @ _LUMINANCE)[:, None] ** np.float32(0.2)
    light = (light @ _BT2020_TO_BT709.T).clip(0, 4)
    levels = (np.sqrt(light) * np.float32(65535 / 2)).astype(np.uint16)
    return _display_table().take(levels).reshape(signal.shape)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """Linear light for each 16-bit code, in units of paper white once HLG's system gamma is applied."""
    code = np.linspace(0, 1, 65536)
    if transfer == HLG:
        upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(code <= 0.5, code**2 / 3, upper) * (_HLG_PEAK / _PAPER_WHITE) ** (1 / 1.2)
    else:
        power = code ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * 10000 / _PAPER_WHITE
    return light.astype(np.float32)


@cache
def _display_table() -> np.ndarray:
    """A byte for each step in the square root of light, which spaces the shadows finely enough."""
    light = np.linspace(0, 2, 65536) ** 2
    shoulder = _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE))
    return np.rint(255 * np.where(light < _KNEE, light, shoulder) ** (1 / 2.4)).astype(np.uint8)
