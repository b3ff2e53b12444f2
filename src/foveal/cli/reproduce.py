"""`foveal reproduce`: the papers' tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveal.cli.common import JsonOption, plain, print_json, print_table

if TYPE_CHECKING:
    from foveal.reproduce.tables import Table

app = typer.Typer(no_args_is_help=True, help="Measure the papers' methods and the defaults on public data.")

Data = Annotated[Path, typer.Argument(metavar="DATA", help="The data set, or a folder of the data sets.")]
Draws = Annotated[int | None, typer.Option(min=1, help="Use only the first draws of each protocol.")]
WithBackbone = Annotated[bool, typer.Option("--backbone", help="Add rows for DINOv2-small; takes minutes.")]


@app.command()
def objects(
    data: Data, draws: Draws = None, backbone: WithBackbone = False, as_json: JsonOption = False
) -> None:
    """The recognizer on real pictures; then Wu and Fukui's tables on ETH-80, and the recognizer's."""
    from foveal.reproduce import real, recognition, subspaces

    _show(real.tables(data), as_json)
    if (data / "eth80").is_dir() or not real.found(data):
        _show(subspaces.tables(data, draws), as_json)
        _show(recognition.tables(data, draws, backbone), as_json)


@app.command()
def scenes(
    data: Data,
    draws: Draws = None,
    backbone: WithBackbone = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the paper's figure here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Gates on real footage; then Suzuyama, Hotta and Takahashi's tables on SIFT Flow, and the default's."""
    from foveal.reproduce import sites, unlabelled
    from foveal.reproduce.scenes import reproduce

    _show(sites.tables(data), as_json)
    _show(unlabelled.tables(data, draws), as_json)
    if (data / "siftflow").is_dir() or not (sites.found(data) or unlabelled.found(data)):
        _show(reproduce(data, draws=draws, backbone=backbone, out=out), as_json)


def _show(tables: Iterable["Table"], as_json: bool) -> None:
    for table in tables:
        if as_json:
            for row in table.rows:
                print_json({"table": table.title, **dict(zip(table.columns, row, strict=True))})
        else:
            print_table(table.columns, table.rows, table.title)
            if table.note:
                print(plain(table.note))
