"""The options that `fit` and `evaluate` share, and the request that they add up to."""

import ast
import csv
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from treec.cli.common import Command, json_option
from treec.cli.table_options import table_options
from treec.errors import OptionError
from treec.report.recipe import (
    METHODS,
    PROJECTIONS,
    SELECTORS,
    TASKS,
    Recipe,
    Request,
    Roles,
    Splitting,
)

_ROLES = ("target", "task", "nominal", "ordinal", "text", "keep", "weight", "positive")
_CLEANING = ("impute", "outliers", "rare", "max_missing", "bins", "cuts")
_SPELLING = ("threshold", "abbreviations", "groups", "conjunctions")
_SETTINGS = ("max_depth", "min_samples_split", "min_samples_leaf", "trees")
_LEARNER_SETTINGS = ("first_split", "criterion", "confidence", "prune")
_CHOICES = ("select", "select_with", "variance", "project", "search", "grid", "seed")
_WORDS = {"none": None, "true": True, "false": False}


def _listed(text: str) -> list[str]:
    """A list with commas. An item that holds one goes in double quotes, as in CSV."""
    return [item for line in csv.reader(text.splitlines(), skipinitialspace=True) for item in line]


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text, text)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise click.BadParameter(f"{text!r} needs a name, then =, then its value")
    return name, value


def _names(texts: Sequence[str]) -> list[str]:
    return [name for text in texts for name in _listed(text)]


def _levels(texts: Sequence[str]) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {name: [] for name in _names([t for t in texts if "=" not in t])}
    return levels | {name: _listed(rest) for name, rest in (_pair(t) for t in texts if "=" in t)}


def _settings(texts: Sequence[str]) -> dict[str, Any]:
    return {name.replace("-", "_"): _value(value) for name, value in map(_pair, texts)}


def _grid(texts: Sequence[str]) -> dict[str, list[Any]]:
    return {n.replace("-", "_"): list(map(_value, _listed(v))) for n, v in map(_pair, texts)}


def _cuts(texts: Sequence[str]) -> dict[str, list[float]]:
    return {name: [_NUMBER(cut) for cut in _listed(cuts)] for name, cuts in map(_pair, texts)}


class _Finite(click.FloatRange):
    """click's ranges let NaN through."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number


_NUMBER = _Finite()
_SHARE = {"type": _Finite(0, 1, min_open=True), "metavar": "SHARE"}
_FILE = {"type": click.Path(dir_okay=False), "metavar": "FILE"}


def _option(*names: str, **more: Any) -> Callable[[Command], Command]:
    """The last name is the help."""
    return click.option(*names[:-1], help=names[-1], **more)


def _many(*names: str, form: str, parse: Callable[..., Any] = _names) -> Callable[..., Any]:
    return _option(*names, metavar=form, multiple=True, callback=lambda _, __, texts: parse(texts))


def _count(least: int) -> dict[str, Any]:
    return {"type": click.IntRange(least, 2**31 - 1), "metavar": "N"}


_OPTIONS = (
    click.argument("data"),
    _option("-t", "--target", "The column to predict.", metavar="COLUMN"),
    _option("--task", "By default text, or at most ten whole numbers, are classes.", type=click.Choice(TASKS)),
    _option("--positive", "The class that sensitivity is about.  [default: yes, or the rarer]", metavar="CLASS"),
    _many("--nominal", "Columns of categories in no order, such as codes.", form="COLUMN,..."),
    _many("--ordinal", "Ordered columns; or one, with its levels in order.", form="COLUMN[=LEVEL,...]", parse=_levels),
    _many("--text", "Columns of free text that lists things.", form="COLUMN,..."),
    _many("--drop", "Columns to leave out.", form="COLUMN,..."),
    _many("--keep", "Columns to use though they look like identifiers.", form="COLUMN,..."),
    _option("--weight", "How many cases each row stands for.", metavar="COLUMN"),
    _many("--costs", "What an error on that class costs; others cost 1.", form="ACTUAL[:PREDICTED]=COST"),
    _option("--max-depth", "The most splits from the root to a leaf.", **_count(1)),
    _option("--min-samples-split", "The fewest rows in a node that may split.", **_count(2)),
    _option("--min-samples-leaf", "The fewest rows in a leaf.", **_count(1)),
    _option("--trees", "How many trees an ensemble, or boosted C4.5, has.", **_count(1)),
    _option("--first-split", "The column that CHAID must split on first.", metavar="COLUMN"),
    _option("--criterion", "gini, twoing or ordered-twoing; for C4.5, gain-ratio or gain.", metavar="NAME"),
    _option("--confidence", "C4.5's pruning confidence; lower prunes more.  [default: 0.25]", **_SHARE),
    _option("--prune", "How cost-complexity pruning is chosen.  [default: cv for CART]", type=click.Choice(["cv", "holdout", "none"])),
    _many("--set", "settings", "Any other parameter of the method.", form="NAME=VALUE", parse=_settings),
    _option("--search", "Choose the method's main settings by cross-validation.", is_flag=True),
    _many("--grid", "Values of a parameter to choose among.", form="NAME=VALUE,...", parse=_grid),
    _option("--impute", "Fill gaps with the mean, or the commonest category.", is_flag=True, default=None),
    _option("--outliers", "Numbers this many standard deviations out count as missing.", type=_Finite(0, min_open=True), metavar="SD"),
    _option("--rare", "Categories in less than this share of rows count as missing.", **_SHARE),
    _option("--max-missing", "Drop columns that lack more than this share.", type=_Finite(0, 1), metavar="SHARE"),
    _option("--bins", "Cut numbers into this many bins of equal size.", **_count(2)),
    _many("--cuts", "Cut one column into bins with these tops.", form="COLUMN=TOP,...", parse=_cuts),
    _option("--similarity", "threshold", "How alike spellings must be to share a group.  [default: 0.44]", **_SHARE),
    _option("--abbreviations", "A table of words, and what each stands for.", **_FILE),
    _many("--conjunctions", "Words that separate items.  [default: and,or,with,on]", form="WORD,..."),
    _option("--groups", "A corrected file from `fit --save-groups`.", **_FILE),
    _option("--select", "Choose columns by their principal components.", type=click.Choice(SELECTORS)),
    _option("--select-with", "What scores pca-importance's subsets.  [default: the method]", type=click.Choice(METHODS), metavar="METHOD"),
    _option("--variance", "The share of variance that the components must hold.", **_SHARE),
    _option("--project", "Replace the columns by a projection of them.", type=click.Choice(PROJECTIONS)),
    _option("--folds", "Score by cross-validation with this many folds.", **_count(2)),
    _option("--holdout", "Score on this share of the rows instead.", type=_Finite(0, 1, min_open=True, max_open=True), metavar="SHARE"),
    _option("--repeats", "Split afresh this many times.", default=1, **_count(1)),
    _option("--seed", "For the splits and the methods.  [default: 0]", default=0, **_count(0)),
    _option("--report", "Write a page of tables and charts.", type=click.Path(dir_okay=False), metavar="FILE.html"),
)  # fmt: skip


def fit_options(command: Command) -> Command:
    """Add the options, and pass all but `as_json` to the command as one argument, `request`."""

    @functools.wraps(command)
    def gathering(**given: Any) -> Any:
        return command(request=_request(given), **given)

    decorated = table_options(json_option(gathering))
    return functools.reduce(lambda inner, option: option(inner), _OPTIONS[::-1], decorated)


def _request(given: dict[str, Any]) -> Request:
    """Takes the shared options out of `given`."""

    def take(*names: str) -> dict[str, Any]:
        values = {name: given.pop(name) for name in names}
        return {name: value for name, value in values.items() if value not in (None, [], {})}

    _refuse_idle_options(given)
    settings = take(*_SETTINGS, *_LEARNER_SETTINGS) | given.pop("settings")
    if settings.get("prune") == "none":
        settings["prune"] = None
    recipe = Recipe(take(*_CLEANING), take(*_SPELLING), settings=settings, **take(*_CHOICES))
    splitting = Splitting(**take("folds", "holdout", "repeats"), seed=recipe.seed)
    rest = take("data", "table", "drop", "costs", "report")
    return Request(roles=Roles(**take(*_ROLES)), recipe=recipe, splitting=splitting, **rest)


def _refuse_idle_options(given: dict[str, Any]) -> None:
    if given["folds"] and given["holdout"]:
        raise OptionError("--folds and --holdout are two ways to split; choose one")
    if not given["text"] and any(given[name] for name in _SPELLING):
        raise OptionError("the options for spellings need a column of free text; add --text")
    if given["select_with"] and given["select"] != "pca-importance":
        raise OptionError("--select-with needs --select pca-importance")
    if given["variance"] and not (given["select"] or given["project"] == "pca"):
        raise OptionError("--variance needs --select or --project pca")


def refuse_overwriting(request: Request, *outputs: str | None, model: str | None = None) -> None:
    """No output may take the place of an input, or of another output."""
    spelling = request.recipe.spelling
    inputs = (request.data, model, spelling.get("abbreviations"), spelling.get("groups"))
    taken = [path for path in inputs if path]
    for path in filter(None, (request.report, *outputs)):
        if any(_is_same_file(path, other) for other in taken):
            raise OptionError(f"{path} is named twice, and would be lost; choose another name")
        taken.append(path)


def _is_same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.isfile(first) and os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)
