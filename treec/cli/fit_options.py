"""The options that `fit` and `evaluate` share, and the request that they add up to."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from treec.cli import fit_values
from treec.cli.common import Command, decorated, json_option
from treec.cli.fit_values import Finite
from treec.cli.output_option import print_apart_from
from treec.cli.table_options import table_options
from treec.errors import OptionError
from treec.files import refuse_overwriting
from treec.fit.training.config import (
    METHODS,
    PROJECTIONS,
    SELECTORS,
    TASKS,
    WEIGHT_TYPES,
    ExperimentConfig,
    PipelineConfig,
    Roles,
    Splitting,
)

_ROLES = ("target", "task", "nominal", "ordinal", "text", "keep", "drop", "positive")
_ROWS = ("weight", "weight_type", "group_by", "order_by", "independent")
_CLEANING = ("impute", "outliers", "rare", "max_missing", "bins", "cuts")
_SPELLING = ("threshold", "abbreviations", "groups", "conjunctions")
_SETTINGS = ("max_depth", "min_samples_split", "min_samples_leaf", "trees")
_LEARNER_SETTINGS = ("first_split", "criterion", "confidence", "prune")
_CHOICES = ("select", "select_with", "variance", "project", "search", "grid", "seed")
_SHARE = {"type": Finite(0, 1, min_open=True), "metavar": "SHARE"}
_FILE = {"type": click.Path(dir_okay=False), "metavar": "FILE"}


def _count(least: int) -> dict[str, Any]:
    return {"type": click.IntRange(least), "metavar": "N"}


def _many(form: str, parse: Callable[..., Any] = fit_values.names) -> dict[str, Any]:
    return {"metavar": form, "multiple": True, "callback": lambda _, __, texts: parse(texts)}


def _choice(*choices: str) -> dict[str, Any]:
    return {"type": click.Choice(choices)}


_COLUMN, _COLUMNS = {"metavar": "COLUMN"}, _many("COLUMN,...")
_FLAG = {"is_flag": True, "default": None}

# Under each heading of the help: an option's names, how it is read, and what it does.
_SECTIONS: dict[str, list[tuple[str, dict[str, Any], str]]] = {
    "Columns": [
        ("-t --target", _COLUMN, "The column to predict."),
        ("--task", _choice(*TASKS), "By default words, or up to ten whole numbers, are classes."),
        ("--positive", {"metavar": "CLASS"}, "The class that sensitivity is about."),
        ("--nominal", _COLUMNS, "Categories in no order, such as codes."),
        (
            "--ordinal",
            _many("COLUMN[=LEVEL,...]", fit_values.levels),
            "Ordered columns; or one, with its levels in order.",
        ),
        ("--text", _COLUMNS, "Free text that lists things."),
        ("--drop", _COLUMNS, "Columns to leave out."),
        ("--keep", _COLUMNS, "Columns to use though they look like identifiers."),
    ],
    "Rows": [
        ("--weight", _COLUMN, "Each row's weight."),
        (
            "--weight-type",
            _choice(*WEIGHT_TYPES),
            "Counts of identical cases, or a survey's weights.  [default: detected]",
        ),
        (
            "--group-by",
            _COLUMN,
            "Hold out rows that share this together.  [default: a repeated identifier]",
        ),
        (
            "--independent",
            _FLAG,
            "Each row is a case of its own, though identifiers or rows repeat.",
        ),
        ("--order-by", _COLUMN, "Train on earlier rows and test on later: by numbers or dates."),
    ],
    "The method": [
        ("--costs", _many("ACTUAL[:PREDICTED]=COST"), "What that error costs; others cost 1."),
        ("--max-depth", _count(1), "The most splits from the root to a leaf."),
        ("--min-samples-split", _count(2), "The fewest rows in a node that may split."),
        ("--min-samples-leaf", _count(1), "The fewest rows in a leaf."),
        ("--trees", _count(1), "How many trees an ensemble, or boosted C4.5, has."),
        ("--first-split", _COLUMN, "The column that CHAID must split on first."),
        ("--criterion", {"metavar": "NAME"}, "gini, twoing, ordered-twoing; gain-ratio, gain."),
        ("--confidence", _SHARE, "C4.5's pruning; lower prunes more.  [default: 0.25]"),
        ("--prune", _choice("cv", "holdout", "none"), "By cost-complexity.  [CART's default: cv]"),
        ("--set settings", _many("NAME=VALUE", fit_values.settings), "Any other parameter."),
        ("--search", _FLAG, "Choose its main settings by cross-validation."),
        ("--grid", _many("NAME=VALUE,...", fit_values.grid), "Values to choose among."),
    ],
    "Cleaning": [
        ("--impute", _FLAG, "Fill gaps with the mean, or the commonest category."),
        (
            "--outliers",
            {"type": Finite(0, min_open=True), "metavar": "SD"},
            "Numbers over this many standard deviations out count as missing.",
        ),
        ("--rare", _SHARE, "Categories in less than this share count as missing."),
        ("--max-missing", _SHARE | {"type": Finite(0, 1)}, "Drop columns that lack more."),
        ("--bins", _count(2), "Cut numbers into this many bins of equal size."),
        ("--cuts", _many("COLUMN=TOP,...", fit_values.cuts), "Cut one column at these values."),
    ],
    "Free text": [
        ("--similarity threshold", _SHARE, "How alike spellings must be.  [default: 0.44]"),
        ("--abbreviations", _FILE, "A table of words, and what each stands for."),
        ("--conjunctions", _many("WORD,..."), "Words between items.  [default: and,or,with,on]"),
        ("--groups", _FILE, "A corrected file from `fit --save-groups`."),
    ],
    "Fewer columns": [
        ("--select", _choice(*SELECTORS), "Choose columns by their principal components."),
        (
            "--select-with",
            _choice(*METHODS) | {"metavar": "METHOD"},
            "What scores pca-importance's subsets.  [default: the method]",
        ),
        ("--variance", _SHARE, "The share of variance that the components must hold."),
        ("--project", _choice(*PROJECTIONS), "Replace the columns by a projection of them."),
    ],
    "Scoring": [
        ("--folds", _count(2), "Cross-validate with this many folds."),
        ("--holdout", _SHARE, "Hold out this share of the rows instead."),
        ("--test", _FILE, "Score on this table instead."),
        ("--repeats", _count(1), "Split afresh this many times."),
        (
            "--seed",
            _count(0) | {"type": click.IntRange(0, 2**31 - 1)},
            "For the splits and the methods.  [default: 0]",
        ),
        ("--report", _FILE | {"metavar": "FILE.html"}, "Write a page of tables and charts."),
    ],
}


class SectionedCommand(click.Command):
    """Lists its many options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings = {
            names.split()[0]: title for title, rows in _SECTIONS.items() for names, *_ in rows
        }
        sections: dict[str, list[tuple[str, str]]] = {
            title: [] for title in ("Options", *_SECTIONS)
        }
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                title = headings.get(parameter.opts[0], "Options")
                sections[title].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


def fit_options(command: Command) -> Command:
    """Add the options, and pass all but `as_json` to the command as one argument, `request`."""

    @functools.wraps(command)
    def gathering(**given: Any) -> Any:
        return command(request=_request(given), **given)

    options = [
        click.option(*names.split(), help=text, **reading)
        for rows in _SECTIONS.values()
        for names, reading, text in rows
    ]
    return decorated(gathering, click.argument("data"), *options, json_option, table_options)


def _request(given: dict[str, Any]) -> ExperimentConfig:
    """Takes the shared options out of `given`."""

    def take(*names: str) -> dict[str, Any]:
        values = {name: given.pop(name) for name in names}
        return {name: value for name, value in values.items() if value not in (None, [], {})}

    _refuse_idle_options(given)
    settings = take(*_SETTINGS, *_LEARNER_SETTINGS) | given.pop("settings")
    if settings.get("prune") == "none":
        settings["prune"] = None
    recipe = PipelineConfig(
        take(*_CLEANING), take(*_SPELLING), settings=settings, **take(*_CHOICES)
    )
    splitting = Splitting(**take("folds", "holdout", "repeats"), seed=recipe.seed)
    rest = take("data", "table", "costs", "test", "report")
    return ExperimentConfig(
        roles=Roles(**take(*_ROLES, *_ROWS)), recipe=recipe, splitting=splitting, **rest
    )


def _refuse_idle_options(given: dict[str, Any]) -> None:
    if given["folds"] and given["holdout"]:
        raise OptionError("--folds and --holdout are two ways to split; choose one")
    if given["test"] and (given["folds"] or given["holdout"] or given["repeats"]):
        raise OptionError("--test gives the test rows; leave out --folds, --holdout and --repeats")
    if given["order_by"] and given["repeats"]:
        raise OptionError("--order-by splits the rows in one way only; leave out --repeats")
    if given["group_by"] and given["independent"]:
        raise OptionError("--group-by and --independent contradict each other; choose one")
    if not given["text"] and any(given[name] for name in _SPELLING):
        raise OptionError("the options for spellings need a column of free text; add --text")
    if given["select_with"] and given["select"] != "pca-importance":
        raise OptionError("--select-with needs --select pca-importance")
    if given["variance"] and not (given["select"] or given["project"] == "pca"):
        raise OptionError("--variance needs --select or --project pca")


def check_outputs(
    request: ExperimentConfig, *outputs: str | None, model: str | None = None
) -> None:
    """No output may take the place of an input, or of another output, or mix with a summary."""
    spelling = request.recipe.spelling
    inputs = (
        request.data,
        request.test,
        model,
        spelling.get("abbreviations"),
        spelling.get("groups"),
    )
    taken = [path for path in inputs if path]
    written = [path for path in (request.report, *outputs) if path]
    for path in written:
        if path == "-" or Path(path).is_dir():
            raise OptionError(f"cannot write to {path!r}; name a file")
        refuse_overwriting(Path(path), *taken)
        taken.append(path)
    print_apart_from(written)
