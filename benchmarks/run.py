"""Time every feature beside its peer and its limit, and print a Markdown table. Linux only.

python benchmarks/run.py [subspace] [objects] [scenes]
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness import AHEAD_OF_PEER, NEAR_LIMIT, Row

MODULES = ("subspace", "objects", "scenes")
COLUMNS = ("Task", "Through", "Size", "Cores", "Time", "Peak", "Peer", "Faster", "Limit", "Of limit", "Met")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def cells(row: Row) -> list[str]:
    peer = [row.peer[0], f"{row.peer[1] / row.seconds:.1f}×"] if row.peer else ["", ""]
    limit = [row.limit[0], f"{row.seconds / row.limit[1]:.2f}×"] if row.limit else ["", ""]
    if row.ahead != AHEAD_OF_PEER:
        peer[1] += f" (target {row.ahead:g}×)"
    if row.near != NEAR_LIMIT:
        limit[1] += f" (target {row.near:g}×)"
    measured = [str(row.threads), duration(row.seconds), f"{row.peak_bytes / 1e6:.0f} MB"]
    return [row.task, row.interface, row.size, *measured, *peer, *limit, "yes" if row.met else "**no**"]


def main() -> None:
    data = Path(os.environ["FOVEAL_DATA"]) if "FOVEAL_DATA" in os.environ else None
    for name in sys.argv[1:] or MODULES:
        print(f"\n| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(name).rows(data, Path(scratch)):
                print(f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
