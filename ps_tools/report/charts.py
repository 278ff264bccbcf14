"""Draw the site's charts. Each is saved in a light theme as PNG, SVG and PDF, and in a dark one as SVG."""

import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ps_tools.records.fields import Record
from ps_tools.stats import Floats
from ps_tools.stats.curves import GRID

Drawing = Callable[[Axes], None]
# The ink, the faint ink, the background and the series, which people who confuse red and green can tell apart.
_THEMES = {
    "": ("#1b2230", "#8a93a3", "#ffffff", ["#2458c5", "#c2570c", "#0f8a6d", "#8a3fb5", "#8a6d00"]),
    "-dark": ("#e7eaf0", "#7d8798", "#191e28", ["#7fa8ff", "#f5a25d", "#4fd1ad", "#cf9bf0", "#e3d25a"]),
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_LABEL_CHARACTERS = 32
_CROWDED_POINTS = 2000
_CROWDED_LABEL_CHARACTERS = 26


@dataclass(frozen=True)
class Chart:
    """A chart with its caption, and a table of the same numbers."""

    name: str
    heading: str
    caption: str
    draw: Drawing
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def share(value: float, ends: Sequence[float] | Floats | None = None) -> str:
    """Format a share as a percentage, with its interval if `ends` is given."""

    def written(part: float) -> str:
        return f"{part:.1%}" if 0 < min(part, 1 - part) < 0.01 else f"{part:.0%}"

    return written(value) + (f" ({written(ends[0])} to {written(ends[1])})" if ends is not None else "")


@contextmanager
def _themed(theme: str) -> Iterator[None]:
    ink, faint, background, series = _THEMES[theme]
    style: dict[Any, Any] = dict.fromkeys(
        ["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], ink
    )
    style |= dict.fromkeys(["axes.edgecolor", "grid.color", "xtick.color", "ytick.color"], faint)
    style |= {
        "figure.facecolor": background,
        "axes.facecolor": background,
        "axes.prop_cycle": f"cycler(color={series})",
    }
    style |= {"axes.spines.top": False, "axes.spines.right": False, "axes.grid": True, "grid.alpha": 0.2}
    style |= {"axes.axisbelow": True, "font.size": 14, "legend.frameon": False, "legend.fontsize": 13}
    # A judge's name is text, whatever dollar signs it has.
    style |= {"text.parse_math": False, "svg.hashsalt": "ps-tools"}
    with matplotlib.rc_context(style), warnings.catch_warnings(action="ignore", category=UserWarning):  # missing glyphs
        yield


def figure_of(draw: Drawing, theme: str = "") -> Figure:
    """Draw a chart on a new figure, by default in the light theme."""
    with _themed(theme):
        figure = Figure((4.9, 3.9), layout="constrained")
        draw(axes := figure.add_subplot())
        # Under the plot, where it hides no curve however many systems there are.
        if lines := sum(1 + label.count("\n") for label in axes.get_legend_handles_labels()[1]):
            figure.set_figheight(3.9 + 0.3 * lines)
            figure.legend(loc="outside lower left", labelspacing=0.3)
    return figure


def save_chart(draw: Drawing, stem: Path) -> None:
    stem.parent.mkdir(exist_ok=True)
    for theme in _THEMES:
        with _themed(theme):
            figure = figure_of(draw, theme)
            for kind in ("svg",) if theme else _UNDATED:
                figure.savefig(stem.with_name(f"{stem.name}{theme}.{kind}"), dpi=200, metadata=_UNDATED[kind])


def _percent_axes(axes: Axes, x_label: str, y_label: str, *, diagonal: str | None = None) -> None:
    """Label both axes and scale them from 0 to 100%. `diagonal` labels a dotted diagonal line."""
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1.01), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    if diagonal is not None:
        axes.plot([0, 1], [0, 1], ":", color=matplotlib.rcParams["grid.color"], label=diagonal)


def _label(name: str) -> str:
    """Wrap a system's name for a legend or an axis. Nothing is cut, since two names may differ anywhere."""
    return textwrap.fill(name.lstrip("_")[:200], _LABEL_CHARACTERS)  # a legend leaves out what starts with "_"


def _plot_bands(axes: Axes, named: Mapping[str, Floats]) -> None:
    """Plot each curve with its confidence band, the first one boldest."""
    for place, (name, (value, low, high)) in enumerate(named.items()):
        dashes = ("-", "--", "-.")[place // 5 % 3]
        axes.plot(
            GRID,
            value,
            dashes,
            color=f"C{place}",
            linewidth=1.4 if place else 2.4,
            zorder=2 if place else 3,
            label=_label(name),
        )
        axes.fill_between(GRID, low, high, color=f"C{place}", alpha=0.07 if place else 0.2, linewidth=0)


def roc(named: Mapping[str, Floats], axes: Axes) -> None:
    """Plot each system's ROC curve."""
    _plot_bands(axes, named)
    _percent_axes(axes, "Rejects above the cut", "Accepts above the cut", diagonal="A coin")


def lost(named: Mapping[str, Floats], axes: Axes) -> None:
    """Plot the share of accepted papers that is lost by skipping the lowest-rated papers."""
    _plot_bands(axes, named)
    _percent_axes(axes, "Papers skipped, from the bottom", "Accepted papers lost", diagonal="Skipping at random")


def _error_bars(values: Sequence[float], intervals: Sequence[Sequence[float]]) -> Floats:
    return np.asarray(np.abs(np.array(intervals).T - np.array(values)))


def deciles(bins: Sequence[Record], axes: Axes) -> None:
    """Plot the acceptance rate in each tenth of the papers."""
    shares, parts = [bucket["accepts"] / bucket["n"] for bucket in bins], [bucket["part"] for bucket in bins]
    axes.bar(
        parts,
        shares,
        yerr=_error_bars(shares, [bucket["share_ci"] for bucket in bins]),
        ecolor=matplotlib.rcParams["text.color"],
        error_kw={"linewidth": 1},
    )
    overall = sum(bucket["accepts"] for bucket in bins) / sum(bucket["n"] for bucket in bins)
    axes.axhline(overall, linestyle=":", color=matplotlib.rcParams["grid.color"], label=f"All papers: {overall:.0%}")
    axes.set(xlabel="Tenth of the papers, lowest first", ylabel="Accepted", xticks=range(1, 11), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(False, axis="x")


def _plot_accuracies(axes: Axes, x: Sequence[float], bins: Sequence[Record], label: str) -> None:
    values = [bucket["accuracy"] for bucket in bins]
    axes.errorbar(
        x,
        values,
        _error_bars(values, [bucket["accuracy_ci"] for bucket in bins]),
        marker="o",
        elinewidth=1,
        label=label,
    )


def reliability(bins: Sequence[Record], axes: Axes) -> None:
    """Plot accuracy and coverage against confidence."""
    _plot_accuracies(axes, [bucket["confidence"] for bucket in bins], bins, "Accuracy")
    axes.plot(
        [bucket["from"] for bucket in bins],
        [bucket["coverage"] for bucket in bins],
        "--",
        label="Papers this confident or more",
    )
    _percent_axes(axes, "Confidence", "Share", diagonal="Perfect calibration")


def by_rating(bins: Sequence[Record], axes: Axes) -> None:
    """Plot accuracy against the percentile of the reviewers' rating."""
    _plot_accuracies(axes, [(bucket["from"] + bucket["to"]) / 200 for bucket in bins], bins, "Accuracy")
    axes.axhline(0.5, linestyle=":", color=matplotlib.rcParams["grid.color"], label="A coin")
    _percent_axes(axes, "Percentile of the reviewers' rating", "Called right")


def agreement(names: Sequence[str], first: Floats, second: Floats, axes: Axes) -> None:
    """Plot two judges' percentiles against each other."""
    is_crowded = len(first) > _CROWDED_POINTS
    axes.scatter(
        first,
        second,
        s=5 if is_crowded else 16,
        alpha=0.55 if not is_crowded else max(0.2, 0.5 * (_CROWDED_POINTS / len(first)) ** 0.3),
        linewidths=0,
        rasterized=is_crowded,
    )
    _percent_axes(axes, f"{_label(names[0])}\npercentile", f"{_label(names[1])}\npercentile", diagonal="")
    if max(map(len, names)) > _CROWDED_LABEL_CHARACTERS:
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set_fontsize("small")


def grouped(
    groups: Sequence[str], named: Mapping[str, Sequence[tuple[float, Sequence[float]] | None]], axes: Axes
) -> None:
    """Plot each system's balanced accuracy in each group of papers."""
    for place, (name, accuracies) in enumerate(named.items()):
        shift = 0.6 * ((place + 0.5) / len(named) - 0.5)
        if points := [(at + shift, *point) for at, point in enumerate(accuracies) if point]:
            x, values, ends = zip(*points, strict=True)
            axes.errorbar(
                x,
                values,
                _error_bars(values, ends),
                fmt=_marker(place),
                color=f"C{place}",
                elinewidth=1,
                label=_label(name),
            )
    is_crowded = sum(map(len, groups)) > _CROWDED_LABEL_CHARACTERS
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
    axes.set_xticks(range(len(groups)), [group[:14] for group in groups], **slant)
    axes.set_xlim(-0.5, len(groups) - 0.5)
    _accuracy_axis(axes, "Balanced accuracy")


def _marker(place: int) -> str:
    """Return a series' marker shape, which changes when the five colours repeat."""
    return "osD"[place // 5 % 3]


def _accuracy_axis(axes: Axes, y_label: str) -> None:
    """Format the y axis as an accuracy, with a line at chance."""
    axes.axhline(0.5, linestyle=":", color=matplotlib.rcParams["grid.color"], label="A coin")
    axes.set(ylabel=y_label, ylim=(min(0.4, axes.get_ylim()[0]), min(1.01, axes.get_ylim()[1])))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def coverage(named: Mapping[str, Sequence[Record]], axes: Axes) -> None:
    """Plot accuracy against the share of papers called, the most confident first."""
    for place, (name, bins) in enumerate(named.items()):
        x = [bucket["coverage"] for bucket in bins]
        axes.plot(
            x,
            [bucket["covered_accuracy"] for bucket in bins],
            f"-{_marker(place)}",
            color=f"C{place}",
            label=_label(name),
        )
        low, high = zip(*(bucket["covered_accuracy_ci"] for bucket in bins), strict=True)
        axes.fill_between(x, low, high, color=f"C{place}", alpha=0.07 if place else 0.2, linewidth=0)
    axes.set(xlabel="Papers called, the surest first", xlim=(0, 1.02))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _accuracy_axis(axes, "Called right")


def by_size(named: Mapping[str, Sequence[tuple[int, float, Sequence[float]]]], axes: Axes) -> None:
    """Plot balanced accuracy against the number of training papers."""
    for name, points in named.items():
        sizes, values, ends = zip(*points, strict=True)
        axes.errorbar(sizes, values, _error_bars(values, ends), marker="o", elinewidth=1, label=_label(name))
    axes.set(xlabel="Training papers", xlim=(0, None))
    _accuracy_axis(axes, "Balanced accuracy")


def training(measure: str, steps: Sequence[tuple[int, float]], checks: Sequence[tuple[int, float]], axes: Axes) -> None:
    """Plot a measure at each training step, its moving average, and its values on validation."""
    x, values = zip(*steps, strict=True)
    memory = min(0.95, 1 - 1 / max(len(values) / 10, 1))
    axes.plot(x, values, color="C0", alpha=0.25, linewidth=1)
    axes.plot(
        x,
        list(accumulate(values, lambda mean, value: memory * mean + (1 - memory) * value)),
        color="C0",
        label="Training",
    )
    if checks:
        axes.plot(*zip(*checks, strict=True), "o--", color="C1", label="Validation")
    axes.set(xlabel="Step", ylabel=measure)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def distribution(feature: Record, axes: Axes) -> None:
    """Plot a feature's histograms for accepts and for rejects."""
    for side, line in (("accepts", "-"), ("rejects", "--")):
        shares = np.array(feature[side]) / max(sum(feature[side]), 1)
        drawn = axes.stairs(shares, feature["edges"], linestyle=line, linewidth=2, label=side.capitalize())
        axes.stairs(shares, feature["edges"], fill=True, alpha=0.12, color=drawn.get_edgecolor())
    axes.set(xlabel=feature["feature"].capitalize(), ylabel="Papers")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
