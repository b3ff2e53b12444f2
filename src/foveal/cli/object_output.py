"""What `foveal objects` prints."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foveal.cli.common import Failures, Rows, notice, print_facts, print_json, print_table
from foveal.errors import FovealError

if TYPE_CHECKING:
    from foveal.objects.audit import Suspect
    from foveal.objects.evaluation import Evaluation, Figures
    from foveal.objects.finding import Found
    from foveal.objects.match import Label, Match
    from foveal.objects.recognizer import Recognizer
    from foveal.report.overlay_folder import OverlayFolder

Sources = list[tuple[str, Any]]  # Each view set or camera, under the name that the user gave.

_COLUMNS = {"label": 12, "confidence": 0, "views": 0, "closest": 0}
_N_LISTED = 10


def show_matches(
    recognizer: "Recognizer",
    sources: Sources,
    as_json: bool,
    folder: "OverlayFolder | None",
    failures: Failures,
) -> None:
    from foveal.io.media import Origin

    table = Rows({"source": _width(sources), **_COLUMNS})
    for index, match in recognizer.identify_each([views for _, views in sources], on_error=failures):
        name, views = sources[index]
        record = {"source": name, **_record(match)}
        if folder:
            try:
                picture = recognizer.explain(views)
                record["overlay"] = str(folder.save_drawn(Origin(Path(name)), lambda _: picture))  # noqa: B023
            except FovealError as error:
                failures(error)
        print_json(record) if as_json else table.add(name, *_cells(match))


def show_timelines(
    recognizer: "Recognizer", sources: Sources, window: int, as_json: bool, failures: Failures
) -> None:
    """With `as_json` every frame, or else those where the label changes."""
    table = Rows({"source": _width(sources), "frame": 0, "time": 7, **_COLUMNS})
    for name, source in sources:
        previous = object()
        try:
            for number, time, match in recognizer.stream(window).timeline(source):
                time = time and round(time, 3)
                if as_json:
                    print_json({"source": name, "frame": number, "time": time, **_record(match)})
                elif match.label != previous:
                    table.add(name, number, "" if time is None else time, *_cells(match))
                previous = match.label
        except FovealError as error:
            failures(error)


def show_finds(
    recognizer: "Recognizer",
    sources: Sources,
    as_json: bool,
    folder: "OverlayFolder | None",
    failures: Failures,
) -> None:
    """Each frame's objects, and then the counts. A table skips frames whose names are as before."""
    from foveal.io.media import Origin
    from foveal.io.videos import Camera

    files = [(str(image), None) for _, views in sources for image in getattr(views, "images", ())]
    table, totals = Rows({"source": _width(sources + files), "frame": 0, "box": 19, **_COLUMNS}), []
    for name, source in sources:
        tally, previous, photos = recognizer.tally(), None, getattr(source, "images", ())
        try:
            for number, time, found in tally.timeline(source):
                origin = Origin(photos[number]) if photos else Origin(Path(name), number)
                record: dict[str, Any] = {
                    "source": str(origin.source),
                    "frame": origin.frame,
                    "time": time and round(time, 3),
                }
                if folder and not isinstance(source, Camera):
                    from foveal.report.overlays import with_names

                    record["overlay"] = str(folder.save_drawn(origin, partial(with_names, found=found)))
                labels = sorted(_label(match.label) for _, match in found)
                if as_json:
                    print_json(
                        record | {"objects": [{"box": _box(one), **_record(one.match)} for one in found]}
                    )
                elif photos or labels != previous:
                    for cells in [[",".join(map(str, _box(one))), *_cells(one.match)] for one in found] or [
                        ["", "(nothing)", "", "", ""]
                    ]:
                        table.add(origin.source, "" if photos else number, *cells)
                previous = labels
        except FovealError as error:
            failures(FovealError(f"{name}: {error}"))
            continue
        except KeyboardInterrupt:
            if not isinstance(source, Camera):  # It is how a camera ends.
                raise
        counts = tally.counts
        totals += [(name, _label(label), count) for label, count in counts.most_common()]
        if as_json:
            unknown = counts.pop(None, 0)
            print_json({"source": name, "counts": dict(counts.most_common()), "unknown": unknown})
    if totals and not as_json:
        print_table(["source", "label", "count"], totals, "Counts")


def show_suspects(suspects: Sequence["Suspect"], top: int, as_json: bool) -> None:
    n_likely = sum(suspect.suspicion > 0.5 for suspect in suspects)
    notice(f"{n_likely} of {len(suspects)} pictures fit another class better than their own.")
    if as_json:
        for suspect in suspects[:top]:
            print_json(suspect._asdict())
    else:
        rows = [(f"{one.suspicion:.2f}", one.label, one.likelier, one.source) for one in suspects[:top]]
        print_table(["suspicion", "labelled", "looks like", "picture"], rows)


def show_evaluation(result: "Evaluation", as_json: bool) -> None:
    if result.caveat:
        notice(result.caveat)
    if as_json:
        names = "method optimistic false_reject_rate accuracy equal_error_rate lost stopped by_views"
        names += " baselines confusions"
        figures = {name: _figures_record(figures) for name, figures in result.figures.items()}
        record = {name: getattr(result, name) for name in names.split()}
        print_json({"figures": figures} | record | {"n_queries": len(result.outcomes)})
        return
    columns = [
        "query",
        "count",
        "accuracy",
        f"known, called unknown ({result.false_reject_rate:.1%} asked)",
        "strangers stopped",
        "confidence is off by",
    ]
    rows = [
        (name, one.accuracy.n, one.accuracy, one.lost, one.stopped or "", f"{one.calibration_error:.2f}")
        for name, one in result.figures.items()
    ]
    print_table(columns, rows)
    shares = {f"whole sets by {name}": share for name, share in result.baselines.items()} | {
        "equal error rate": result.equal_error_rate
    }
    print()
    print_facts(
        {"method": f"{result.method}; 95% intervals in brackets"}
        | {name: f"{share:.1%}" for name, share in shares.items() if share is not None}
    )
    counts, accuracies = map(str, result.by_views), (f"{share:.1%}" for share in result.by_views.values())
    print_table(["views", *counts], [["accuracy", *accuracies]], "Accuracy by the number of views")
    if result.confusions:
        print_table(["class", "taken for", "sets"], result.confusions[:_N_LISTED], "Most frequent confusions")
    for name, one in result.figures.items():
        if one.wrong:
            wrong = [(*row[1:3], f"{row.confidence:.2f}", row.source) for row in one.wrong[:_N_LISTED]]
            more = f": the {_N_LISTED} most confident of {len(one.wrong)}; --json has all" * (
                len(one.wrong) > _N_LISTED
            )
            print_table(["class", "taken for", "confidence", "source"], wrong, f"Mistakes on {name}{more}")


def _figures_record(figures: "Figures") -> dict[str, Any]:
    shares = {
        name: (share := getattr(figures, name)) and share._asdict()
        for name in ("accuracy", "lost", "stopped")
    }
    return shares | {
        "calibration_error": figures.calibration_error,
        "wrong": [one._asdict() for one in figures.wrong],
    }


def _record(match: "Match") -> dict[str, Any]:
    ranking = [{"label": label, "score": round(score, 6)} for label, score in match.ranking]
    return {
        "label": match.label,
        "confidence": round(match.confidence, 6),
        "n_views": match.n_views,
        "ranking": ranking,
    }


def _cells(match: "Match") -> list[object]:
    closest = ", ".join(f"{label} {score:.2f}" for label, score in match.ranking[:3]) if match.n_views else ""
    return [_label(match.label), f"{match.confidence:.2f}", match.n_views, closest]


def _label(label: "Label | None") -> str:
    return "(unknown)" if label is None else str(label)


def _box(found: "Found") -> list[int]:
    return list(map(round, found.box))


def _width(sources: Sources) -> int:
    return max((len(name) for name, _ in sources), default=0)
