"""`foveal demo`."""

from pathlib import Path
from typing import Annotated

import typer

from foveal.cli.common import FeaturesOption, plain
from foveal.errors import FovealError

_MARKER = ".foveal-demo"


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to fill.")] = Path("foveal-demo"),
    features: FeaturesOption = None,
) -> None:
    """Train and try both kinds of model on generated data."""
    if out.exists() and not (out / _MARKER).exists() and (not out.is_dir() or any(out.iterdir())):
        raise FovealError(f"{out} holds files that the demo did not make. Choose a new folder with --out.")
    from foveal.demo import streets, turntable

    def say(line: str) -> None:
        print(plain(line), flush=True)

    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).touch()
    say("All of this demo's data is generated, so its results say nothing about real pictures.")
    for tour in (turntable.tour, streets.tour):
        say("")
        say(f"Picture: {tour(out, say, features and features.value)}")
