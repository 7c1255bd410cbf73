"""A heat map of how alike some label_codes are."""

from typing import TYPE_CHECKING, Any

from treec.errors import import_optional

if TYPE_CHECKING:
    import pandas as pd


def heat_map(similarities: "pd.DataFrame") -> Any:
    """A matplotlib figure of a square table of numbers from 0 to 1."""
    figures = import_optional("matplotlib.figure", "plot", "a heat map")
    side = 3.5 + 0.18 * len(similarities)
    figure = figures.Figure((side + 0.8, side), layout="constrained")
    axes = figure.add_subplot()
    cells = axes.pcolormesh(similarities.to_numpy(), vmin=0, vmax=1, cmap="Blues")
    middles = [place + 0.5 for place in range(len(similarities))]
    names = [name if len(name) <= 28 else f"{name[:27]}…" for name in similarities.index]
    axes.set_xticks(middles, names, rotation=90, parse_math=False)
    axes.set_yticks(middles, names, parse_math=False)
    axes.invert_yaxis()
    figure.colorbar(cells, label="similarity", shrink=0.6)
    return figure
