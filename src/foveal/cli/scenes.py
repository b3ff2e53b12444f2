"""`foveal scenes`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveal.cli.common import (
    BackboneOption,
    Failures,
    JsonOption,
    ModelArgument,
    OutputOption,
    Preset,
    PresetOption,
    ReportOption,
    Rows,
    SchedulerOption,
    SkipOption,
    notice,
    plain,
    print_facts,
    print_json,
    print_table,
    progress,
    skipping,
)
from foveal.errors import FovealError

if TYPE_CHECKING:
    from foveal.io.media import Origin
    from foveal.io.scenes import Scenes
    from foveal.scenes.audit import Finding
    from foveal.scenes.prior import ScenePrior

app = typer.Typer(no_args_is_help=True, help="Tell from a whole scene whether and where an object will be.")

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder of annotated images.")]
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders and videos.")]
Annotations = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The labels to use, if DATA has several sets or none.")
]
Classes = Annotated[
    list[str] | None,
    typer.Option("--class", metavar="NAME", help="A class to use; repeat it for more. By default, all."),
]
Groups = Annotated[
    str | None,
    typer.Option(
        metavar="folder|REGEX",
        help="Which images share a video or camera: those of a folder, or whose names have the same match.",
    ),
]
Tile = Annotated[str | None, typer.Option(metavar="SIZE", help="Tiles in pixels, as 640 or 640x480.")]
Overlap = Annotated[float, typer.Option(min=0, help="Between tiles: pixels, or a share below 1.")]

_LISTED = 12  # classes, in the summary of what was read


@app.command()
def train(
    data: Data,
    output: OutputOption,
    annotations: Annotations = None,
    classes: Classes = None,
    groups: Groups = None,
    preset: PresetOption = Preset.default,
    backbone: BackboneOption = None,
    skip_unreadable: SkipOption = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn from annotated images whether and where each class appears."""
    prior = _untrained(classes, preset, backbone)
    with _annotated(data, annotations, groups, skip_unreadable, scheduler, output) as arguments:
        prior.fit(**arguments)
    prior.save(output)
    if as_json:
        print_json({"model": str(output), "classes": dict(zip(prior.classes_, prior.counts_, strict=True))})
    else:
        print_facts({"saved": output, **prior.describe()})


@app.command()
def predict(
    model: ModelArgument,
    inputs: Inputs,
    classes: Classes = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the map and the ellipse of each image here.")
    ] = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give the probability and the place of each class, in every image and frame."""
    from foveal.loading import load

    prior, drawings = load(model, "scenes"), None
    if overlay:
        from foveal.report.overlay_folder import OverlayFolder

        drawings = OverlayFolder(overlay, [model, *inputs])
    names = classes or prior.classes_
    columns = {"class": max(map(len, names)), "presence": 0, "center": 10, "spread": 9, "source": 0}
    table = Rows(columns)
    with _scanned(prior, inputs, scheduler) as results:
        for origin, estimates in results:
            chosen = {name: estimates[name] for name in names}
            drawn = {"overlay": str(drawings.save(origin, chosen))} if drawings else {}
            if as_json:
                found = {
                    name: {"presence": part.presence, "center": part.center, "spread": part.spread}
                    for name, part in chosen.items()
                }
                print_json({**_record(origin, estimates), "classes": found, **drawn})
                continue
            for name, part in chosen.items():
                place = map(_pixels, (part.center, part.spread))
                table.add(name, f"{part.presence:.1%}", *place, _source(origin, estimates))


@app.command()
def gate(
    model: ModelArgument,
    inputs: Inputs,
    classes: Classes = None,
    recall: Annotated[
        float, typer.Option(help="The share to keep: of images with the class or, with --tile, of objects.")
    ] = 0.95,
    tile: Tile = None,
    overlap: Overlap = 0,
    max_skip: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Skip no region on more frames in a row.")
    ] = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which frames, or which tiles of them, a detector needs to see."""
    from foveal.loading import load

    size = _tile(tile, overlap)
    judge = load(model, "scenes").gate(classes or None, recall, tile=size, overlap=overlap, max_skip=max_skip)
    table = Rows({"verdict": 0, "presence": 0, **({"tiles": 10} if size else {}), "source": 0})
    n_run = n_all = 0
    with _scanned(judge, inputs, scheduler) as results:
        for origin, decision in results:
            regions, n_regions, estimates = decision
            n_run, n_all = n_run + len(regions), n_all + n_regions
            presence = {name: estimates[name].presence for name in judge.classes}
            if as_json:
                verdict = {"keep": decision.keep, "regions": regions.tolist(), "n_regions": n_regions}
                print_json({**_record(origin, estimates), **verdict, "presence": presence})
            else:
                tiles = [f"{len(regions)} of {n_regions}"] if size else []
                word = "keep" if decision.keep else "skip"
                table.add(word, f"{max(presence.values()):.1%}", *tiles, _source(origin, estimates))
        if n_all:
            unit = "tiles" if size else "frames"
            notice(f"Kept {n_run:,} of {n_all:,} {unit}: {1 - n_run / n_all:.0%} of detector calls saved.")


@app.command()
def audit(
    data: Data,
    annotations: Annotations = None,
    classes: Classes = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="Findings of each kind; 0 for all.")] = 20,
    groups: Groups = None,
    preset: PresetOption = Preset.default,
    backbone: BackboneOption = None,
    skip_unreadable: SkipOption = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank boxes in unlikely places, and images that probably lack a label."""
    prior = _untrained(classes, preset, backbone)
    with _annotated(data, annotations, groups, skip_unreadable, scheduler) as arguments:
        found = prior.audit(**arguments)
    _show_findings("misplaced", "Boxes in unlikely places", found.misplaced, top, as_json)
    _show_findings("missing", "Images that may lack a label", found.missing, top, as_json)


@app.command()
def evaluate(
    data: Data,
    annotations: Annotations = None,
    classes: Classes = None,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Test this model; else cross-validate.")
    ] = None,
    report: ReportOption = None,
    tile: Tile = None,
    overlap: Overlap = 0,
    groups: Groups = None,
    preset: PresetOption = Preset.default,
    backbone: BackboneOption = None,
    skip_unreadable: SkipOption = False,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the prior on images that it has not seen, beside one fixed map."""
    from foveal.io.files import check_output
    from foveal.loading import load

    if model and (classes or backbone or preset is Preset.paper):
        raise FovealError("A saved model has its own settings. Leave out --class, --preset and --backbone.")
    if model and report:
        check_output(report, [model])
    size = _tile(tile, overlap)
    prior = load(model, "scenes") if model else _untrained(classes, preset, backbone)
    with _annotated(data, annotations, groups, skip_unreadable, scheduler, report) as arguments:
        evaluation = prior.evaluate(**arguments, tile=size, overlap=overlap)
    if as_json:
        for name, part in evaluation.classes.items():
            print_json({"class": name, **part.summary()})
    else:
        _show_evaluation(evaluation.classes)
    if report:
        from foveal.report.scenes import write_report

        write_report(evaluation, report)
        notice(f"Report: {report}")


def _untrained(classes: list[str] | None, preset: Preset, backbone: str | None) -> "ScenePrior":
    from foveal.features import Backbone
    from foveal.scenes.prior import ScenePrior

    make: Any = ScenePrior.paper if preset is Preset.paper else ScenePrior
    return make(classes=classes or None, **({"features": Backbone(backbone)} if backbone else {}))


def _tile(text: str | None, overlap: float) -> tuple[int, int] | None:
    from foveal.scenes.tiles import tile_settings

    if text is None and overlap:
        raise FovealError("--overlap applies to tiles. Give --tile as well.")
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d{1,6})(?:[xX×](\d{1,6}))?", text)):
        raise FovealError(f"--tile must be a number of pixels, as 640 or 640x480; got {text!r}.")
    return tile_settings((int(sides[1]), int(sides[2] or sides[1])), overlap)[0]


@contextmanager
def _annotated(
    data: Path,
    annotations: Path | None,
    groups: str | None,
    skip_unreadable: bool,
    scheduler: str | None,
    output: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """Read the data and say what it holds. Yields the arguments that `fit`, `audit` and `evaluate` share."""
    from foveal.io.annotations import read_scenes
    from foveal.io.files import check_output
    from foveal.numerics.workers import connected

    if output:
        check_output(output, [data, annotations or data])  # It also refuses any image or annotation file.
    with skipping(skip_unreadable) as on_error, connected(scheduler):
        scenes = read_scenes(data, annotations, on_error=on_error)
        _summarize(scenes)
        names = None if groups is None else _group_names(scenes, groups)
        with progress("Describing images", len(scenes)) as advance:
            yield {"scenes": scenes, "groups": names, "on_error": on_error, "progress": advance}


def _summarize(scenes: "Scenes") -> None:
    counts = sorted(scenes.counts().items(), key=lambda item: -item[1])
    n_empty = sum(not scene.labels for scene in scenes)
    notice(f"Read {len(scenes):,} images ({scenes.layout}), {n_empty:,} of them without objects.")
    if counts:
        more = f", and {len(counts) - _LISTED} more classes" if len(counts) > _LISTED else ""
        notice(f"Images of each class: {', '.join(f'{name} {n:,}' for name, n in counts[:_LISTED])}{more}.")
    if scenes.unlisted:
        notice(f"Left out {len(scenes.unlisted):,} images that are not annotated, as {scenes.unlisted[0]}.")


def _group_names(scenes: "Scenes", rule: str) -> list[str | None]:
    paths = [Path(str(scene.image)) for scene in scenes]
    try:
        names = (
            [str(path.parent) for path in paths]
            if rule == "folder"
            else [match[0] if (match := re.search(rule, path.name)) else None for path in paths]
        )
    except re.error as error:
        raise FovealError(f"--groups must be 'folder' or a regular expression; {rule!r}: {error}.") from error
    if len(set(names)) < 2:
        raise FovealError(f"--groups {rule} does not tell images such as {paths[0]} apart. Change it.")
    return list(names)


@contextmanager
def _scanned(scanner: Any, inputs: list[Path], scheduler: str | None) -> Iterator[Iterator[Any]]:
    """Yields the results of a prior or a gate. A bad input is named, and fails the command at its end."""
    from foveal.io.files import find_media
    from foveal.numerics.workers import connected

    failures = Failures()
    for given in inputs:
        if next(find_media(given), None) is None:
            failures(FovealError(f"There are no images or videos in {given}."))
    with connected(scheduler):
        yield scanner.scan(inputs, on_error=failures)
    failures.finish()


def _record(origin: "Origin", estimates: Any) -> dict[str, Any]:
    moment = {} if origin.frame is None else {"frame": origin.frame, "time": origin.time}
    width, height = estimates.size
    facts = {"width": width, "height": height, "familiar": estimates.familiar}
    return {"source": str(origin.source), **moment, **facts}


def _source(origin: "Origin", estimates: Any) -> str:
    moment = "" if origin.frame is None else f", frame {origin.frame} at {origin.time:.2f} s"
    return f"{origin.source}{moment}{'' if estimates.familiar else ' (unfamiliar)'}"


def _pixels(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:.0f}" for value in values)


def _show_findings(kind: str, title: str, findings: list["Finding"], top: int, as_json: bool) -> None:
    shown = findings[: top or None]
    if as_json:
        for rank, (_, scene, label, box, probability) in enumerate(shown, 1):
            facts = {"source": str(scene.image), "class": label, "box": box, "probability": probability}
            print_json({"kind": kind, "rank": rank, **facts})
    elif shown:
        rows = [
            [label, f"{probability:.2%}", *([_pixels(box)] if box else []), scene.image]
            for _, scene, label, box, probability in shown
        ]
        columns = ["class", "probability", *(["box"] if shown[0].box else []), "source"]
        print_table(columns, rows, f"{title}: {len(shown):,} of {len(findings):,}, the most doubtful first")


def _show_evaluation(classes: dict[str, Any]) -> None:
    rows = [
        [
            name,
            f"{part.present.sum()} of {len(part.present)}",
            f"{part.accuracy:.1%}",
            "-" if part.auroc is None else f"{part.auroc:.3f}",
            *(f"{gate.skipped:.0%} at {gate.recall:.1%}" for gate in part.promises if gate.asked == 0.95),
        ]
        for name, part in classes.items()
    ]
    print_table(["class", "images", "accuracy", "AUROC", "frames skipped", "tiles skipped"], rows)
    print("Skipped by a gate that was asked for a recall of 95%, at the recall that it reached.\n")
    for name, part in classes.items():
        print(plain(f"{name}: {part.verdict}"))
