"""Which image an annotation is about."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from os.path import normpath
from pathlib import Path

from foveal.io.annotations.records import Record
from foveal.io.files import Listing, is_image, normalize

_MAP_ENDING = re.compile(r"[-_.](map|mask|seg|label|labels|gt)$")


class ImageIndex:
    """Finds an image by name, whatever its case, its accents' encoding and the path written before it.

    Only the images that were found in the user's folder can match: a written path is never opened.
    """

    def __init__(self, listings: Iterable[Listing]) -> None:
        self.images: list[Path] = []
        self._folders: list[list[str]] = []
        self._by_stem: dict[str, dict[int, list[Path]]] = {}
        for number, listing in enumerate(listings):
            self._folders.append(_parts(listing.folder))
            for image in listing.images():
                self.images.append(image)
                self._by_stem.setdefault(_stem(image.name), {}).setdefault(number, []).append(image)
        # Where every clip has a frame1, ranking the folders again for each file would take quadratic time.
        self._ranking = lru_cache(maxsize=1024)(self._rank_folders)

    def has_namesake(self, annotation: Path) -> bool:
        return _stem(annotation.stem) in self._by_stem

    def find(self, record: Record, named_after_image: bool) -> list[Path]:
        """The images that fit equally well.

        Files get renamed together while the name inside goes stale, so a file's own name comes first.
        """
        written_folder, _, name = record.image.strip().replace("\\", "/").rpartition("/")
        own = record.origin.stem if named_after_image else ""
        stems = (_stem(own), _stem(name), _MAP_ENDING.sub("", _fold(own)))
        by_folder = next((self._by_stem[stem] for stem in stems if stem in self._by_stem), None)
        if by_folder is None:
            return []
        folders = list(by_folder)
        if len(folders) > 1:
            # instances_val.json points to val/ as much as labels/val/a.txt does.
            origin = record.origin.parent if own else record.origin.parent.joinpath(*_words(record.origin))
            ranks = ([n for n in rank if n in by_folder] for rank in self._ranking(origin, written_folder))
            folders = next(rank for rank in ranks if rank)
        found = [image for number in folders for image in by_folder[number]]
        for fold in (normalize, _fold):
            if len(found) > 1:
                found = [image for image in found if fold(image.name) in (fold(name), fold(own))] or found
        return found

    def _rank_folders(self, origin: Path, written_folder: str) -> list[list[int]]:
        """Ties of folders, best first: the annotation's own, the one written, or one with a like path."""
        near = _parts(origin)
        written = [part for part in _fold(written_folder).split("/") if part not in ("", ".", "..")]

        def score(parts: list[str]) -> tuple[bool, int, int]:
            ending = sum(takewhile(bool, map(str.__eq__, reversed(parts), reversed(written))))
            return parts == near, ending, -len(set(parts) ^ set(near))

        ties: dict[tuple[bool, int, int], list[int]] = {}
        for number, parts in enumerate(self._folders):
            ties.setdefault(score(parts), []).append(number)
        return [ties[key] for key in sorted(ties, reverse=True)]


def _fold(name: str) -> str:
    return normalize(name).casefold()


def _stem(name: str) -> str:
    """Without the extension of an image, which "a.jpg.txt" keeps and some files leave out."""
    return _fold(name.rpartition(".")[0] if is_image(name) else name)


def _parts(folder: Path) -> list[str]:
    return [_fold(part) for part in Path(normpath(folder.absolute())).parts]


def _words(path: Path) -> list[str]:
    return re.split(r"[-_.]", path.stem)
