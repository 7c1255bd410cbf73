"""The report's charts, each as an SVG image that the page holds in itself."""

import base64
import functools
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from treec.explain.pictures.canvas import colour, wrapped
from treec.fit.training.metrics import Curves
from treec.ir import Array
from treec.wording import printable

MOST_BARS, _MOST_DOTS = 15, 1000
_LONGEST_NAME, _NAME_WIDTH = 72, 165  # of a bar's label: in characters, and in points
_CURVE_POINTS = 401  # enough to look smooth

_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so that any script shows
    "svg.hashsalt": "treec",  # the same data gives the same bytes
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def chart(draw: Callable[..., Figure]) -> Callable[..., str]:
    """Make a function that draws a figure return it as a data URI."""

    @functools.wraps(draw)
    def as_uri(*arguments: Any, **options: Any) -> str:
        file = io.BytesIO()
        # matplotlib warns of characters that its own font lacks.
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            draw(*arguments, **options).savefig(file, format="svg", metadata=metadata)
        return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"

    return as_uri


def _axes(height: float, x_label: str, y_label: str = "") -> Any:
    axes = Figure((4.9, height), layout="constrained").add_subplot()
    axes.set(xlabel="\n".join(wrapped(_short(x_label, 160), _NAME_WIDTH, 9)), ylabel=y_label)
    return axes


def _short(name: str, most: int = 30) -> str:
    """Cut in the middle: long names often differ only at their ends."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[-2 * most // 3 + 1 :]}"


def roc(curves: Mapping[str, Curves]) -> str:
    lines = {title: (found.of_others, found.of_class) for title, found in curves.items()}
    return _rising_lines(lines, "false alarms (1 - specificity)", "found (sensitivity)")


def gains(curves: Mapping[str, Curves]) -> str:
    lines = {title: (found.of_all, found.of_class) for title, found in curves.items()}
    return _rising_lines(lines, "share of rows, the likeliest first", "found")


@chart
def _rising_lines(lines: Mapping[str, tuple[Array, Array]], x_label: str, y_label: str) -> Figure:
    """Curves in the unit square, with the diagonal that guessing gives."""
    axes, drawn = _axes(4.2, x_label, y_label), []
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="--", linewidth=1)
    for index, (x, y) in enumerate(lines.values()):
        evenly_spaced = np.searchsorted(x + y, np.linspace(0, 2, _CURVE_POINTS))
        kept = np.unique(evenly_spaced.clip(0, len(x) - 1))
        drawn += axes.plot(x[kept], y[kept], color=colour(index))
    axes.legend(drawn, [_short(title, 40) for title in lines], loc="lower right", frameon=False)
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    return axes.figure


@chart
def agreement(actual: Array, predicted: Array, name: str) -> Figure:
    """A scatter plot of predicted against actual values."""
    axes = _axes(4.2, f"actual {name}", "predicted")
    shown = np.random.default_rng(0).permutation(len(actual))[:_MOST_DOTS]
    axes.scatter(actual[shown], predicted[shown], 8, colour(0), alpha=0.4, linewidths=0)
    axes.axline((actual.mean(),) * 2, slope=1, color="0.6", linestyle="--", linewidth=1)
    return axes.figure


@chart
def bars(values: pd.Series, x_label: str) -> Figure:
    values = values.iloc[:MOST_BARS]
    axes = _rows(values.index, x_label)
    axes.barh(range(len(values)), values.fillna(0), color=colour(0))
    return axes.figure


def _rows(names: Sequence[str], x_label: str) -> Any:
    labels = [wrapped(_short(name, _LONGEST_NAME), _NAME_WIDTH, 9) for name in names]
    most_lines = max(map(len, labels), default=1)
    axes = _axes(1 + (0.11 + 0.15 * most_lines) * len(names), x_label)
    axes.set_yticks(range(len(names)), ["\n".join(lines) for lines in labels])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(0, color="0.6", linewidth=0.8)
    return axes


@chart
def selection_curve(scores: pd.Series, y_label: str) -> Figure:
    axes = _axes(3.2, "columns kept", y_label)
    axes.plot(scores.index, scores, marker="o", markersize=4, color=colour(0))
    axes.xaxis.get_major_locator().set_params(integer=True)
    return axes.figure


@chart
def budget_curve(curve: pd.DataFrame, budget: int) -> Figure:
    """A compact model's `curve_`, with a line at the budget that it was fitted to."""
    metric = "accuracy" if "accuracy" in curve else "rmse"
    axes = _axes(3.2, "budget, in bytes of flash", metric.replace("rmse", "RMSE"))
    axes.plot(curve["max_flash"], curve[metric], marker="o", markersize=4, color=colour(0))
    axes.axvline(budget, color="0.6", linestyle="--", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks(curve["max_flash"], [f"{flash:,}" for flash in curve["max_flash"]])
    axes.minorticks_off()
    return axes.figure


@chart
def swarm(names: Array, effects: Array, values: Array, x_label: str) -> Figure:
    """A dot for each row and feature: how far the feature moved that row, coloured by its value."""
    order = np.argsort(-np.nansum(np.abs(effects), 0), kind="stable")[:MOST_BARS]
    effects, values = effects[:_MOST_DOTS], values[:_MOST_DOTS]
    axes, random = _rows(names[order].tolist(), x_label), np.random.default_rng(0)
    blend = LinearSegmentedColormap.from_list("", ["#1e88e5", "#a24bcf", "#f0174f"])
    shades = blend.with_extremes(bad="0.55")
    for position, feature in enumerate(order):
        ranks = pd.Series(values[:, feature]).rank(method="dense") - 1
        heights = position + random.uniform(-0.28, 0.28, len(ranks))
        colours = shades((ranks / max(1, ranks.max())).to_numpy())
        axes.scatter(effects[:, feature], heights, 7, colours, linewidths=0)
    scale = axes.figure.colorbar(ScalarMappable(cmap=shades), ax=axes, aspect=30, shrink=0.7)
    scale.set_ticks([0, 1], labels=["low", "high"])
    return axes.figure
