"""Writing a name on a picture, in whatever script the name is."""

from collections.abc import Iterator
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from PIL import ImageDraw, ImageFont


def _font_files() -> Iterator[str]:
    yield str(font_manager.findfont("DejaVu Sans"))  # comes with Matplotlib
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.weight != 400, font.fname))
    # "Last Resort" has every character, each as a box.
    yield from (font.fname for font in fonts if font.style == "normal" and "Last" not in font.name)


@lru_cache(4096)
def _file_with(character: str) -> str | None:
    for file in _font_files() if character.isprintable() else ():
        try:
            if FT2Font(file).get_char_index(ord(character)):
                return file
        except (OSError, RuntimeError):  # Removed since Matplotlib listed it.
            continue
    return None


@cache
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


def runs(text: str) -> list[tuple[str, str]]:
    """The text in pieces, each with a font that has it. A character that no font has is spelled out."""
    pieces: list[tuple[str, str]] = []
    for character in text:
        file = _file_with(character)
        if file is None:
            character, file = character.encode("unicode_escape").decode(), next(_font_files())
        if pieces and pieces[-1][1] == file:
            character = pieces.pop()[0] + character
        pieces.append((character, file))
    return pieces


def write(draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, size: int, color: str) -> None:
    """One line of text, from the left end of its baseline."""
    x, y = at
    for piece, file in runs(text):
        draw.text((x, y), piece, color, _font(file, size), anchor="ls")
        x += _font(file, size).getlength(piece)
