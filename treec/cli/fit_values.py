"""Reading the lists and NAME=VALUE pairs in the options of `fit` and `evaluate`."""

import ast
import csv
import math
from collections.abc import Callable, Sequence
from typing import Any

import click

from treec.errors import OptionError

_WORDS = {"none": None, "true": True, "false": False}


def _listed(text: str) -> list[str]:
    """A list with commas. An item that holds one goes in double quotes, as in CSV."""
    return [item for line in csv.reader(text.splitlines(), skipinitialspace=True) for item in line]


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        return _WORDS.get(text, text)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise click.BadParameter(f"{text!r} needs a name, then =, then its value")
    return name, value


def names(texts: Sequence[str]) -> list[str]:
    return [name for text in texts for name in _listed(text)]


def levels(texts: Sequence[str]) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {name: [] for name in names([t for t in texts if "=" not in t])}
    return levels | {name: _listed(rest) for name, rest in (_pair(t) for t in texts if "=" in t)}


def settings(texts: Sequence[str]) -> dict[str, Any]:
    return {name.replace("-", "_"): _value(value) for name, value in map(_pair, texts)}


def grid(texts: Sequence[str]) -> dict[str, list[Any]]:
    return {n.replace("-", "_"): list(map(_value, _listed(v))) for n, v in map(_pair, texts)}


def cuts(texts: Sequence[str]) -> dict[str, list[float]]:
    return {name: [Finite()(cut) for cut in _listed(cuts)] for name, cuts in map(_pair, texts)}


def scale(texts: Sequence[str]) -> float | list[float]:
    scales = [Finite()(text) for text in names(texts)]
    return scales[0] if len(scales) == 1 else scales


def costs(texts: Sequence[str]) -> dict[str, float]:
    found = {}
    for text in names(texts):
        classes, _, amount = text.rpartition("=")
        try:
            found[classes] = float(amount)
        except ValueError:
            classes = ""
        if not classes:
            raise OptionError(f"cannot read the cost {text!r}; write it as in malignant:benign=5")
    return found


# The options that may be repeated, each with what reads its texts.
PARSERS: dict[str, Callable[[Sequence[str]], object]] = {
    **dict.fromkeys(("nominal", "text", "use", "drop", "keep", "conjunctions"), names),
    **{"ordinal": levels, "settings": settings, "grid": grid, "cuts": cuts, "costs": costs},
    "scale": scale,
}


class Finite(click.FloatRange):
    """A range that refuses NaN, which click's own lets through."""

    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number
