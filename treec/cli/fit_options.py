"""The options that `fit` and `evaluate` share. Each becomes a keyword of their call."""

import functools
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click
from msgspec import inspect as types

from treec.cli.c_options import flash_size
from treec.cli.common import Command, decorated, json_option
from treec.cli.fit_values import PARSERS, Finite
from treec.cli.table_options import table_options
from treec.data import TableOptions
from treec.fit.training.options import FitOptions

# Under each heading of the help: an option's names, the placeholder for its value, and its help.
# Its type and range are those of its keyword in `FitOptions`.
_SECTIONS: dict[str, list[tuple[str, str | None, str]]] = {
    "Columns": [
        ("-t --target", "COLUMN", "The column to predict."),
        ("--task", None, "By default words, or up to ten whole numbers, are classes."),
        ("--positive", "CLASS", "The class that sensitivity is about."),
        ("--nominal", "COLUMN,...", "Categories in no order, such as codes."),
        ("--ordinal", "COLUMN[=LEVEL,...]", "Ordered columns; or one, with its levels in order."),
        ("--text", "COLUMN,...", "Free text that lists things."),
        ("--use", "COLUMN,...", "The only columns to predict from.  [default: all]"),
        ("--drop", "COLUMN,...", "Columns to leave out."),
        ("--keep", "COLUMN,...", "Columns to use though they look like identifiers."),
    ],
    "Rows": [
        ("--weight", "COLUMN", "Each row's weight."),
        ("--weight-type", None, "Counts of cases, or a survey's weights.  [default: detected]"),
        ("--group-by", "COLUMN", "Folds keep its groups whole.  [default: a repeated identifier]"),
        ("--independent", None, "Each row is its own case, though identifiers or rows repeat."),
        ("--order-by", "COLUMN", "Train on earlier rows and test on later: by numbers or dates."),
    ],
    "Recordings of a sensor": [
        ("--window", "N", "DATA holds samples; fit on the features of windows of N of them."),
        ("--step", "N", "Samples from one window's start to the next.  [default: half a window]"),
        ("--recording", "COLUMN", "Names each row's recording. No window crosses two."),
        ("--scale", "X,...", "What makes readings int16 samples.  [default: 1, or a power of 10]"),
    ],
    "The method": [
        ("--preset", None, "SPSS's size limits, for CHAID and CART."),
        ("--costs", "ACTUAL[:PREDICTED]=COST", "What that error costs; others cost 1."),
        ("--max-depth", "N", "The most splits from the root to a leaf."),
        ("--min-samples-split", "N", "The fewest rows in a node that may split."),
        ("--min-samples-leaf", "N", "The fewest rows in a leaf."),
        ("--trees", "N", "How many trees an ensemble, or boosted C4.5, has."),
        ("--first-split", "COLUMN", "The column that CHAID must split on first."),
        ("--criterion", "NAME", "gini, twoing, ordered-twoing; gain-ratio, gain."),
        ("--confidence", "FRACTION", "C4.5's pruning; lower prunes more.  [default: 0.25]"),
        ("--prune", None, "By cost-complexity.  [CART's default: cv]"),
        ("--set settings", "NAME=VALUE", "Any other parameter."),
        ("--search", None, "Choose its main settings by cross-validation."),
        ("--grid", "NAME=VALUE,...", "Values to choose among."),
    ],
    "A budget on a chip": [
        (
            "--max-flash",
            "BYTES",
            "Fit the most accurate model whose C fits this on --cpu, as in 2k.",
        ),
        ("--max-instructions", "N", "And that takes no more for any row; cycles on AVR."),
        ("--input-type", None, "Of that C. A narrow one leaves more room.  [default: float]"),
    ],
    "Cleaning": [
        ("--impute", None, "Fill gaps with the mean, or the commonest category."),
        ("--outliers", "SD", "Numbers over this many standard deviations out count as missing."),
        ("--rare", "FRACTION", "Categories in less than this part of the rows count as missing."),
        ("--max-missing", "FRACTION", "Drop columns that lack more."),
        ("--bins", "N", "Cut numbers into this many bins of equal size."),
        ("--cuts", "COLUMN=TOP,...", "Cut one column at these values."),
    ],
    "Free text": [
        ("--similarity", "FRACTION", "How alike spellings must be.  [default: 0.44]"),
        ("--abbreviations", "FILE", "A table of words, and what each stands for."),
        ("--conjunctions", "WORD,...", "Words between items.  [default: and,or,with,on]"),
        ("--groups", "FILE", "A corrected file from `fit --save-groups`."),
    ],
    "Fewer columns": [
        ("--select", None, "Choose columns by their principal components."),
        ("--select-with", "METHOD", "What scores pca-importance's subsets.  [default: the method]"),
        ("--variance", "FRACTION", "How much of the variance the components must hold."),
        ("--project", None, "Replace the columns by a projection of them."),
    ],
    "Scoring": [
        ("--folds", "N", "Cross-validate with this many folds."),
        ("--holdout", "FRACTION", "Hold out this much of the rows instead."),
        ("--test", "FILE", "Score on this table instead."),
        ("--repeats", "N", "Split afresh this many times."),
        ("--seed", "N", "For the splits and the methods.  [default: 0]"),
        ("--report", "FILE.html", "Write a page of tables and charts."),
    ],
}


def _option(names: str, metavar: str | None, text: str) -> Callable[[Command], Command]:
    keyword = names.split()[-1].lstrip("-").replace("-", "_")
    option = functools.partial(click.option, *names.split(), metavar=metavar, help=text)
    if parse := PARSERS.get(keyword):
        return option(multiple=True, callback=lambda context, parameter, texts: parse(texts))
    if metavar == "BYTES":
        return option(type=flash_size)
    if metavar and metavar.startswith("FILE"):
        return option(type=click.Path(dir_okay=keyword == "test"))  # recordings may be a folder
    match types.type_info(FitOptions.__annotations__.get(keyword, str)):
        case types.BoolType():
            return option(is_flag=True)
        case types.LiteralType(words) | types.UnionType((types.LiteralType(words), _)):
            return option(type=click.Choice(words))
        case types.IntType(ge=least, le=most):
            return option(type=click.IntRange(least, most))
        case types.FloatType(gt=above, ge=least, le=most):
            return option(type=Finite(least if above is None else above, most, above is not None))
    return option()


class SectionedCommand(click.Command):
    """Lists its many options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings = {row[0].split()[0]: title for title, rows in _SECTIONS.items() for row in rows}
        sections: dict[str, list] = {title: [] for title in ("Options", *_SECTIONS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[headings.get(parameter.opts[0], "Options")].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


def fit_options(command: Command) -> Command:
    """Add the options. The command gets those that the user gave, as keywords for its call."""

    @functools.wraps(command)
    def gathering(data: str, table: TableOptions, **given: Any) -> None:
        given |= asdict(table)
        unset = {name for name in FitOptions.__annotations__ if given[name] in (None, (), [], {})}
        unset.discard("cpu")  # the command takes that itself
        command(table=data, **{name: given[name] for name in given if name not in unset})

    options = [_option(*row) for rows in _SECTIONS.values() for row in rows]
    return decorated(gathering, click.argument("data"), *options, json_option, table_options)
