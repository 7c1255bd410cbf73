"""The options that `fit` and `evaluate` share. Each becomes a keyword of their call."""

import functools
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from treec.cli import fit_values
from treec.cli.common import Command, decorated, json_option
from treec.cli.fit_values import Finite
from treec.cli.table_options import table_options
from treec.data import TableOptions
from treec.fit.training.options import METHODS, FitOptions, choices

_SHARE = {"type": Finite(0, 1, min_open=True), "metavar": "SHARE"}
_FILE = {"type": click.Path(dir_okay=False), "metavar": "FILE"}


def _count(least: int) -> dict[str, Any]:
    return {"type": click.IntRange(least), "metavar": "N"}


def _many(metavar: str, parse: Callable[..., Any] = fit_values.names) -> dict[str, Any]:
    return {"metavar": metavar, "multiple": True, "callback": lambda _, __, texts: parse(texts)}


def _choice(*words: str) -> dict[str, Any]:
    return {"type": click.Choice(words)}


_COLUMN, _COLUMNS = {"metavar": "COLUMN"}, _many("COLUMN,...")
_FLAG = {"is_flag": True, "default": None}

# Under each heading of the help: an option's names, how it is read, and what it does.
_SECTIONS: dict[str, list[tuple[str, dict[str, Any], str]]] = {
    "Columns": [
        ("-t --target", _COLUMN, "The column to predict."),
        (
            "--task",
            _choice(*choices("task")),
            "By default words, or up to ten whole numbers, are classes.",
        ),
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
            _choice(*choices("weight_type")),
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
        (
            "--costs",
            _many("ACTUAL[:PREDICTED]=COST", fit_values.costs),
            "What that error costs; others cost 1.",
        ),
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
        ("--similarity", _SHARE, "How alike spellings must be.  [default: 0.44]"),
        ("--abbreviations", _FILE, "A table of words, and what each stands for."),
        ("--conjunctions", _many("WORD,..."), "Words between items.  [default: and,or,with,on]"),
        ("--groups", _FILE, "A corrected file from `fit --save-groups`."),
    ],
    "Fewer columns": [
        ("--select", _choice(*choices("select")), "Choose columns by their principal components."),
        (
            "--select-with",
            _choice(*METHODS) | {"metavar": "METHOD"},
            "What scores pca-importance's subsets.  [default: the method]",
        ),
        ("--variance", _SHARE, "The share of variance that the components must hold."),
        ("--project", _choice(*choices("project")), "Replace the columns by a projection of them."),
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
    """Add the options. The command gets those that the user gave, as keywords for its call."""

    @functools.wraps(command)
    def gathering(data: str, table: TableOptions, **given: Any) -> None:
        given |= asdict(table)
        unset = [name for name in FitOptions.__annotations__ if given[name] in (None, (), [], {})]
        command(table=data, **{name: given[name] for name in given if name not in unset})

    options = [
        click.option(*names.split(), help=text, **reading)
        for rows in _SECTIONS.values()
        for names, reading, text in rows
    ]
    return decorated(gathering, click.argument("data"), *options, json_option, table_options)
