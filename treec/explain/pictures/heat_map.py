"""A heat map of the similarities between the variants of a text."""

from typing import TYPE_CHECKING

from treec.errors import import_optional

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LONGEST = 28  # characters of a label


def heat_map(similarities: "pd.DataFrame") -> "Figure":
    """A matplotlib figure of a square table of numbers from 0 to 1."""
    figures = import_optional("matplotlib.figure", "plot", "a heat map")
    side = 3.5 + 0.18 * len(similarities)  # in inches: the labels, and then each cell
    figure = figures.Figure((side + 0.8, side), layout="constrained")
    axes = figure.add_subplot()
    cells = axes.pcolormesh(similarities.to_numpy(), vmin=0, vmax=1, cmap="Blues")
    middles = [index + 0.5 for index in range(len(similarities))]
    names = [x if len(x) <= _LONGEST else f"{x[: _LONGEST - 1]}…" for x in similarities.index]
    axes.set_xticks(middles, names, rotation=90, parse_math=False)
    axes.set_yticks(middles, names, parse_math=False)
    axes.invert_yaxis()
    figure.colorbar(cells, label="similarity", shrink=0.6)
    return figure
