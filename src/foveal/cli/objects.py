"""`foveal objects`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foveal.cli.common import (
    BackboneOption,
    Failures,
    Features,
    FeaturesOption,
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
    print_facts,
    print_json,
    print_table,
    progress,
    skipping,
)
from foveal.errors import FovealError

if TYPE_CHECKING:
    from foveal.io.objects import ViewSet
    from foveal.objects.evaluation import Evaluation
    from foveal.objects.match import Label, Match
    from foveal.objects.recognizer import Recognizer

app = typer.Typer(no_args_is_help=True, help="Name an object from several views.")

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A folder with a folder or a video for each class.")
]
LabelArgument = Annotated[str, typer.Argument(metavar="LABEL", help="The name of the class.")]
Masks = Annotated[
    str | None, typer.Option(metavar="NAME", help="Apply the masks in subfolders of this name.")
]
Crop = Annotated[str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="Look only at this box, in pixels.")]
Background = Annotated[Path | None, typer.Option(metavar="CLIP", help="A clip or photo of the empty scene.")]
Isolate = Annotated[
    bool | None, typer.Option("--isolate/--no-isolate", help="Remove backgrounds; on, except for the paper.")
]
Rate = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, metavar="SHARE", help="Known objects that may be called unknown; 0.05 at first."
    ),
]
_SETS = typer.Argument(metavar="SET...", help="Videos, folders of images, or images: one set each.")
_COLUMNS = {"label": 12, "confidence": 0, "views": 0, "closest": 0}


@app.command()
def train(
    data: Data,
    output: OutputOption,
    preset: PresetOption = Preset.default,
    features: FeaturesOption = None,
    backbone: BackboneOption = None,
    masks: Masks = None,
    crop: Crop = None,
    background: Background = None,
    isolate: Isolate = None,
    false_reject_rate: Rate = None,
    skip_unreadable: SkipOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Learn the classes in a folder."""
    from foveal.io.files import check_output
    from foveal.io.model_file import locked
    from foveal.numerics.workers import connected

    check_output(output, [data])
    sets, labels = _read(data, masks)
    recognizer = _adjusted(
        _untrained(preset, features, backbone, isolate), crop, background, false_reject_rate
    )
    with (
        connected(scheduler),
        skipping(skip_unreadable) as on_error,
        progress("Learning from sets", len(sets)) as step,
    ):
        recognizer.fit(sets, labels, on_error=on_error, progress=step)
    output.parent.mkdir(parents=True, exist_ok=True)
    with locked(output):
        recognizer.save(output)
    print_facts(recognizer.describe() | {"saved": str(output)})
    if masks:
        notice("The model has seen no background, so queries need masks too, or one that can be removed.")


@app.command()
def identify(
    model: ModelArgument,
    sets: Annotated[list[Path] | None, _SETS] = None,
    window: Annotated[
        int | None,
        typer.Option(min=1, max=1000, metavar="N", help="Give a verdict at each frame, over the latest N."),
    ] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="N", help="Watch this camera until Ctrl-C; on Windows, by its name.")
    ] = None,
    masks: Masks = None,
    crop: Crop = None,
    background: Background = None,
    false_reject_rate: Rate = None,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Name the object in each set, or say that it is unknown."""
    if bool(sets) == (camera is not None):
        raise FovealError("Give one or more sets, or else --camera.")
    from foveal.io.objects import find_views
    from foveal.loading import load
    from foveal.numerics.workers import connected

    recognizer = _adjusted(load(model, "objects"), crop, background, false_reject_rate)
    failures = Failures()
    sources: list[Any] = []
    for path in sets or []:
        try:
            sources.append((str(path), find_views(path, masks)))
        except FovealError as error:
            failures(error)
    if camera is not None:
        from foveal.io.videos import Camera

        device = Camera(int(camera) if camera.isdecimal() else camera)
        sources.append((str(device), device))
    width = max((len(name) for name, _ in sources), default=0)
    if window or camera is not None:
        _watch(recognizer, sources, window or 10, width, as_json, failures)
    else:
        table = Rows({"source": width, **_COLUMNS})
        with connected(scheduler):
            for index, match in recognizer.identify_each([views for _, views in sources], on_error=failures):
                _show(match, {"source": sources[index][0]}, None if as_json else table)
    failures.finish()


@app.command()
def enroll(
    model: ModelArgument,
    label: LabelArgument,
    sets: Annotated[list[Path], _SETS],
    masks: Masks = None,
    crop: Crop = None,
    background: Background = None,
    skip_unreadable: SkipOption = False,
) -> None:
    """Add a class to a model, or more views to one of its classes. Loose images count as one set."""
    from foveal.io.model_file import locked
    from foveal.io.objects import find_sets, split_views
    from foveal.loading import load

    found = [views for path in sets for views in find_sets(path, masks)]
    photos = [views for views in found if views.images == (views.source,)]
    joined: list[Any] = [views for views in found if views not in photos]
    if photos:
        joined.append([image for views in photos for image in split_views(views)])  # type: ignore[union-attr]
    with locked(model):
        recognizer = load(model, "objects")
        kept = recognizer.get_params(deep=False)
        _adjusted(recognizer, crop, background, None)
        with skipping(skip_unreadable) as on_error:
            recognizer.enroll(joined[0], _as_label(label, recognizer), *joined[1:], on_error=on_error)
        recognizer.set_params(**kept).save(model)
    print_facts(recognizer.describe() | {"saved": str(model)})


@app.command()
def forget(model: ModelArgument, label: LabelArgument) -> None:
    """Remove a class from a model, with all that was learned from it."""
    from foveal.io.model_file import locked
    from foveal.loading import load

    with locked(model):
        recognizer = load(model, "objects")
        recognizer.forget(_as_label(label, recognizer)).save(model)
    print_facts(recognizer.describe() | {"saved": str(model)})


@app.command()
def evaluate(
    data: Data,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Test on these sets, instead of cross-validating.")
    ] = None,
    report: ReportOption = None,
    preset: PresetOption = Preset.default,
    features: FeaturesOption = None,
    backbone: BackboneOption = None,
    masks: Masks = None,
    crop: Crop = None,
    background: Background = None,
    isolate: Isolate = None,
    false_reject_rate: Rate = None,
    skip_unreadable: SkipOption = False,
    as_json: JsonOption = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Measure how well the classes in a folder are told apart."""
    from foveal.io.files import check_output
    from foveal.numerics.workers import connected

    if report:
        check_output(report, [data])
        if report.suffix.lower() not in (".html", ".htm"):
            raise FovealError(f"The report is a web page, so its name must end in .html; got {report}.")
    training = _read(data, masks)
    testing = _read(test, masks) if test else training
    recognizer = _adjusted(
        _untrained(preset, features, backbone, isolate), crop, background, false_reject_rate
    )
    total = len(testing[0]) + (len(training[0]) if test else 0)
    with connected(scheduler), skipping(skip_unreadable) as on_error, progress("Reading sets", total) as step:
        if test:
            recognizer.fit(*training, on_error=on_error, progress=step)
        result = recognizer.evaluate(*testing, on_error=on_error, progress=step)
    _show_evaluation(result, as_json)
    if report:
        from foveal.report.objects import write_report

        write_report(result, report)
        notice(f"Report: {report}")


def _read(data: Path, masks: str | None) -> tuple[list["ViewSet"], list[str]]:
    from foveal.io.objects import read_objects

    sets, labels = read_objects(data, masks)
    images, videos = sum(len(views.images) for views in sets), sum(not views.images for views in sets)
    counts = Counter(labels)
    notice(f"Found {len(counts)} classes in {len(sets)} sets: {images} images and {videos} videos.")
    return sets, labels


def _untrained(
    preset: Preset, features: Features | None, backbone: str | None, isolate: bool | None
) -> "Recognizer":
    from foveal.features import Backbone
    from foveal.objects.recognizer import Recognizer

    if features and backbone:
        raise FovealError("--features and --backbone both choose the features. Give one of them.")
    chosen = Backbone(backbone) if backbone else features and features.value
    settings: dict[str, Any] = {"features": chosen} if chosen else {}
    make = Recognizer.paper if preset is Preset.paper else Recognizer
    return make(isolate=isolate, **settings)


def _adjusted(recognizer: "Recognizer", crop: str | None, background: Path | None, rate: float | None) -> Any:
    """The recognizer with the options that were given."""
    try:
        box = crop and tuple(map(float, crop.split(",")))
    except ValueError:
        raise FovealError(f"--crop takes four numbers, as in 100,50,400,350; got {crop!r}.") from None
    options = {"crop": box, "background": background, "false_reject_rate": rate}
    return recognizer.set_params(**{name: value for name, value in options.items() if value is not None})


def _as_label(text: str, recognizer: "Recognizer") -> "Label":
    """The label in the type of the model's own."""
    from foveal.io.files import normalize

    if recognizer.classes_.dtype.kind == "U":
        if not text.strip():
            raise FovealError("The label is empty. Give the class a name.")
        return text if text in recognizer.classes_ else normalize(text)
    if not text.removeprefix("-").isdecimal():
        raise FovealError(f"This model's labels are whole numbers, and {text!r} is not.")
    return int(text)


def _watch(
    recognizer: "Recognizer", sources: list[Any], window: int, width: int, as_json: bool, failures: Failures
) -> None:
    """Print a timeline: with `as_json` every frame, or else those where the label changes."""
    table = None if as_json else Rows({"source": width, "frame": 0, "time": 7, **_COLUMNS})
    for name, source in sources:
        previous = object()
        try:
            for number, time, match in recognizer.stream(window).timeline(source):
                if as_json or match.label != previous:
                    _show(match, {"source": name, "frame": number, "time": time and round(time, 3)}, table)
                previous = match.label
        except FovealError as error:
            failures(error)


def _show(match: "Match", place: dict[str, Any], table: Rows | None) -> None:
    if table is None:
        ranking = [{"label": label, "score": round(score, 6)} for label, score in match.ranking]
        verdict = {"label": match.label, "confidence": round(match.confidence, 6), "n_views": match.n_views}
        print_json({**place, **verdict, "ranking": ranking})
        return
    closest = ", ".join(f"{label} {score:.2f}" for label, score in match.ranking[:3])
    label = "(unknown)" if match.label is None else match.label
    cells = ["" if value is None else value for value in place.values()]
    table.add(*cells, label, f"{match.confidence:.2f}", match.n_views, closest)


def _show_evaluation(result: "Evaluation", as_json: bool) -> None:
    if result.caveat:
        notice(result.caveat)
    if as_json:
        names = "method optimistic accuracy equal_error_rate lost stopped by_views baselines confusions"
        print_json(
            {name: getattr(result, name) for name in names.split()} | {"n_queries": len(result.outcomes)}
        )
        return
    shares = {
        "accuracy": result.accuracy,
        **{f"  by {name}": share for name, share in result.baselines.items()},
        "equal error rate": result.equal_error_rate,
        "known, called unknown": result.lost,
        "strangers stopped": result.stopped,
    }
    facts = {"method": f"{result.method}, {len(result.outcomes)} queries"}
    print_facts(facts | {name: f"{share:.1%}" for name, share in shares.items() if share is not None})
    counts, accuracies = map(str, result.by_views), (f"{share:.1%}" for share in result.by_views.values())
    print_table(["views", *counts], [["accuracy", *accuracies]], "Accuracy by the number of views")
    if result.confusions:
        print_table(["class", "taken for", "queries"], result.confusions[:10], "Most frequent confusions")
