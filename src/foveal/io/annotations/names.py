"""The lists of class names that YOLO files and label maps refer to by number."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from foveal.errors import FovealError
from foveal.io.annotations.documents import load_lines, load_yaml, reading
from foveal.io.annotations.records import class_name
from foveal.io.files import suffix

_LISTS = frozenset({"classes.txt", "class_names.txt", "labels.txt", "names.txt", "_darknet.labels"})
_NUMBERED = re.compile(r"(\d{1,5})\s*[:,;\t]\s*(\S.*)|(\d{1,5})\s+(\S.*)")


class Names(NamedTuple):
    path: Path
    by_number: dict[int, str]
    has_keypoints: bool = False


def is_names_file(name: str) -> bool:
    return name.lower() in _LISTS or suffix(name) in (".names", ".yaml", ".yml")


def read_names(paths: Iterable[Path]) -> Names | None:
    """The one list that these files hold, if any of them does."""
    found = []
    for path in paths:
        with reading(path):
            names = _from_yaml(path) if suffix(path) in (".yaml", ".yml") else _from_lines(path)
        if names and names.by_number:
            found.append(names)
    for other in found[1:]:
        if other.by_number != found[0].by_number:
            raise FovealError(
                f"{found[0].path} and {other.path} list different classes. "
                "Choose one with --annotations (in Python, annotations=)."
            )
    return max(found, key=lambda names: names.has_keypoints, default=None)


def _from_yaml(path: Path) -> Names | None:
    document = load_yaml(path)
    names = document.get("names") if isinstance(document, dict) else None
    if not isinstance(names, list | dict):
        return None
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return Names(path, {int(n): class_name(name, f"class {n}") for n, name in pairs}, "kpt_shape" in document)


def _from_lines(path: Path) -> Names:
    lines = [line.strip() for line in load_lines(path)]
    while lines and not lines[-1]:
        lines.pop()
    if lines[:1] == ["__ignore__"]:  # labelme numbers its list from -1
        del lines[0]
    matches = [_NUMBERED.fullmatch(line) for line in lines if line]
    numbered = {int(m[1] or m[3]): m[2] or m[4] for m in matches if m}
    # "0 background", "1 car": but not names that merely start with a number, such as "50 km/h".
    if len(numbered) == len(matches) > 1 and min(numbered) <= 1 and min(numbered) + 1 in numbered:
        return Names(path, numbered)
    if "" in lines:
        raise FovealError(
            f"line {lines.index('') + 1} is empty, so the numbers of the classes after it are in doubt. "
            "Remove the line, or put a name on it."
        )
    return Names(path, dict(enumerate(lines)))
