import re
from pathlib import Path

import foveal

FLOORS = [
    ["errors"],
    ["numerics"],
    ["features", "foreground", "io"],
    ["subspace", "context", "gating"],
    ["objects", "scenes"],
    ["report", "loading"],
    ["reproduce", "demo"],
    ["cli"],
]


def test_each_part_imports_only_from_the_floors_below():
    floor = {name: height for height, names in enumerate(FLOORS) for name in names}
    root, upward = Path(foveal.__file__).parent, []
    for path in root.rglob("*.py"):
        part = path.relative_to(root).parts[0].removesuffix(".py")
        for imported in re.findall(r"^\s*from foveal\.(\w+)", path.read_text(), re.MULTILINE):
            if part in floor and imported != part and floor[imported] >= floor[part]:
                upward.append((path.name, imported))
    assert upward == []
