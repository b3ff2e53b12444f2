"""The look that all plots share. Names from the user's data stay out of them, and in the page's own text."""

import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

BLUE, ORANGE, GREY, INK = "#2563eb", "#d9730d", "#98a2b3", "#344054"


def chart(x_label: str, y_label: str, *, x_shares: bool = True) -> tuple[Figure, Axes]:
    """Empty axes for shares from 0 to 1. The figure is not pyplot's, so it opens no window."""
    figure = Figure(figsize=(4.2, 3.2))
    axes = figure.add_axes((0.17, 0.16, 0.78, 0.8))
    axes.set_xlabel(x_label, color=INK)
    axes.set_ylabel(y_label, color=INK)
    axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if x_shares:
        axes.set_xlim(-0.02, 1.02)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=9, labelcolor=INK)
    axes.grid(color="#e7eaf0")
    axes.set_axisbelow(True)
    return figure, axes


def legend(axes: Axes, place: str = "best") -> None:
    axes.legend(loc=place, fontsize=9, edgecolor="none", labelcolor=INK)  # type: ignore[call-overload]


def as_svg(figure: Figure) -> bytes:
    """The same bytes for the same plot, with the letters left to the browser."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "foveal"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
