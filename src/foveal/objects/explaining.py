"""A picture of what a recognizer saw: each view's crop, the patches that voted, and the nearest classes."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from foveal.foreground.framing import Framed
from foveal.foreground.search import in_pixels
from foveal.io.lettering import write
from foveal.numerics.resize import resize
from foveal.numerics.sampling import evenly
from foveal.numerics.threads import chunks, thread_map
from foveal.objects.embedder import Embedder
from foveal.objects.gallery import Gallery
from foveal.objects.match import Match

_GRID = 6
_CELL, _GAP, _LINE = 160, 8, 22
_N_CLASSES = 5
_PAPER, _INK, _FAINT, _BAR, _BEST = "#111827", "white", "#9ca3af", "#4b5563", "#4ade80"
_GLOW = np.array([60, 40, 0], np.float32)


def explanation(
    embedder: Embedder, gallery: Gallery, views: Sequence[np.ndarray], match: Match, n_shown: int = 4
) -> Image.Image:
    """`match` is the verdict on the `views`, of which a few are shown, a row each."""
    found, best = embedder.foreground(views), gallery.classes.tolist().index(match.ranking[0][0])
    shown = [i for i in range(len(views)) if not found.outlines or found.outlines[i]] or range(len(views))
    rows = []
    for i in (shown[k] for k in evenly(len(shown), n_shown)):
        framed, outline = embedder.framings(views[i], found, i)[0], found.outlines and found.outlines[i]
        view = _fitted(views[i])
        if outline:
            ImageDraw.Draw(view).rectangle(in_pixels(outline.box, np.asarray(view)), outline=_BEST, width=2)
        rows.append(
            [
                view,
                _fitted(embedder.seen(framed)),
                _lit(embedder.seen(framed), votes(embedder, gallery, framed, best)),
            ]
        )
    cut = "Nothing to see" if not match.n_views else "Cut out" if found.basis.cuts_out else "Not cut out"
    verdict = "Unknown" if match.label is None else str(match.label)[:40]
    lines = [
        f"{verdict}: confidence {match.confidence:.2f}, {match.n_views} view(s)",
        f"{cut}: {found.basis}",
    ]
    return _sheet(lines, rows, match)


def votes(embedder: Embedder, gallery: Gallery, framed: Framed, index: int) -> np.ndarray:
    """For each patch of a grid: how far the view's score for a class falls when that patch is smudged."""
    pixels = framed.pixels
    height, width = pixels.shape[:2]
    smudged, copies = resize(resize(pixels, 3, 3), width, height), [framed]
    for row, column in np.ndindex(_GRID, _GRID):
        down, across = (_bump(n, place) for n, place in ((height, row), (width, column)))
        cover = np.outer(down, across).reshape(height, width, *[1] * (pixels.ndim - 2))
        copies.append(
            framed._replace(pixels=(pixels + cover * (smudged.astype(np.float32) - pixels)).astype(np.uint8))
        )
    vectors = np.concatenate(list(thread_map(embedder.vectors, chunks(copies, embedder.batch))))
    scores = gallery.scores(list(vectors[:, None]))[:, index]
    return np.maximum(scores[0] - scores[1:], 0).reshape(_GRID, _GRID)


def _bump(length: int, place: int) -> np.ndarray:
    """1 over a patch, and fading over half of each neighbour, since a hard edge would be a feature itself."""
    distances = np.abs((np.arange(length, dtype=np.float32) + 0.5) * _GRID / length - place - 0.5)
    return (2 - 2 * distances).clip(0, 1)


def _fitted(pixels: np.ndarray) -> Image.Image:
    scale = _CELL / max(pixels.shape[:2])
    width, height = (max(round(scale * n), 1) for n in pixels.shape[1::-1])
    return Image.fromarray(resize(pixels, width, height)).convert("RGB")


def _lit(pixels: np.ndarray, votes: np.ndarray) -> Image.Image:
    picture = _fitted(pixels)
    light = resize(np.sqrt(votes / max(votes.max(), 1e-9), dtype=np.float32), *picture.size)[..., None]
    return Image.fromarray(
        (np.asarray(picture) * (0.2 + 0.8 * light) + light * _GLOW).clip(0, 255).astype(np.uint8)
    )


def _sheet(lines: list[str], rows: list[list[Image.Image]], match: Match) -> Image.Image:
    step, ranking = _CELL + _GAP, match.ranking[:_N_CLASSES]
    heights = [max(picture.height for picture in row) + _GAP for row in rows]
    width, top = 3 * step + _GAP, (len(lines) + len(ranking) + 1) * _LINE + 3 * _GAP
    sheet = Image.new("RGB", (width, top + sum(heights)), _PAPER)
    draw = ImageDraw.Draw(sheet)
    write(draw, (_GAP, _LINE), lines[0], 16, _INK)
    write(draw, (_GAP, 2 * _LINE), lines[1], 13, _FAINT)
    for place, (label, score) in enumerate(ranking):
        y, length = (2 + place) * _LINE + 12, (_CELL - 44) * score / max(ranking[0][1], 1e-9)
        colour = _BEST if label == match.label else _BAR
        write(draw, (_GAP, y + 13), str(label)[:40], 13, _INK)
        draw.rectangle((_GAP + 2 * step, y + 2, _GAP + 2 * step + length, y + 15), colour)
        write(draw, (width - _GAP - 38, y + 13), f"{score:.3f}", 12, _FAINT)
    for column, caption in enumerate(["View", "Crop", "Votes for the best class"]):
        write(draw, (_GAP + column * step, top - 7), caption, 13, _FAINT)
    for row, y in zip(rows, top + np.cumsum([0, *heights]), strict=False):
        for column, picture in enumerate(row):
            sheet.paste(picture, (_GAP + column * step, int(y)))
    return sheet
