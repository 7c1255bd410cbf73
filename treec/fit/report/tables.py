"""The report's tables: columns by class, confusion, and gains by leaf."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from treec.export.gains import by_leaf, leaf_rules
from treec.fit.evaluation.held_out import Measured, MethodScores
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.report.summary import format_metric
from treec.fit.training.dataset import Dataset
from treec.fit.training.metrics import Curves
from treec.ir import Array, Model
from treec.reference import answer
from treec.wording import count, first_few, number

# How much a page can show and stay readable.
MOST_CLASSES = 12  # side by side
MOST_CONFUSED = 30  # classes in a confusion matrix
MOST_COLUMNS = 200
MOST_LEAVES = 40
MOST_GROUPS = 20
_MOST_LISTED = 6  # categories of a column, or spellings of a group
_NEIGHBOURS = 100  # looked up for each group, so that a few lie outside it


class Cell(NamedTuple):
    text: str
    style: str = ""  # a CSS class
    shade: float = 0.0


class HtmlTable(NamedTuple):
    headings: list[str]
    lines: list[list[Cell]]  # each begins with its own heading
    omitted: str = ""


def _omitted(total: int, most: int, what: str) -> str:
    return f"{total - most:,} more {what} are not shown." if total > most else ""


def _weights(table: Dataset) -> pd.Series:
    return pd.Series(1.0 if table.weights is None else table.weights, table.inputs.index)


def _first_of_source(table: Dataset) -> pd.Series:
    """True once for each row of the user's table, however many cases it stands for."""
    rows = table.weighting.source_rows if table.weighting else table.inputs.index
    return ~pd.Series(rows).duplicated()


def column_statistics(table: Dataset, titles: Mapping[str, str]) -> HtmlTable:
    """Means and deviations of numbers, and counts of categories, in all rows and in each class."""
    labels, weights = table.target.labels, _weights(table)
    groups = {"All rows": weights}
    for index, label in enumerate(labels if len(labels) <= MOST_CLASSES else ()):
        groups[f"{label} "] = weights * (table.target.values == index)
    by_class = pd.DataFrame(groups)
    lines = [[Cell("Rows"), Cell("", "words"), Cell(""), *(Cell(count(n)) for n in by_class.sum())]]
    if table.weighting:
        unweighted = (Cell(count(n)) for n in (by_class[_first_of_source(table)] > 0).sum())
        lines.append([Cell("Unweighted rows"), Cell("", "words"), Cell(""), *unweighted])
    kinds = table.kinds
    for name, column in table.inputs.iloc[:, :MOST_COLUMNS].items():
        missing = count(weights[column.isna()].sum())
        start = [Cell(titles.get(name, name)), Cell(kinds[name], "words"), Cell(missing)]
        if kinds[name] == "number":
            known = np.isfinite(column)
            lines.append(start + [_mean(column[known], by_class[g][known]) for g in by_class])
        else:
            distinct = [column[by_class[group] > 0].nunique() for group in by_class]
            lines.append(start + [Cell(f"{n:,} values") for n in distinct])
            lines += _category_lines(column, kinds[name], by_class)
    omitted = _omitted(table.inputs.shape[1], MOST_COLUMNS, "columns")
    return HtmlTable(["Column", "Type", "Missing", *groups], lines, omitted)


def _mean(values: pd.Series, weights: pd.Series) -> Cell:
    total = weights.sum()
    if total == 0:
        return Cell("")
    mean = (values * weights).sum() / total
    variance = (weights * (values - mean) ** 2).sum() / (total - 1) if total > 1 else np.nan
    return Cell(format_metric(Measured(mean, np.sqrt(variance))))


def _category_lines(column: pd.Series, kind: str, by_class: pd.DataFrame) -> list[list[Cell]]:
    counts = by_class.groupby(column, observed=True, sort=kind != "text").sum()
    if kind != "ordinal" or len(counts) > 2 * _MOST_LISTED:
        counts = counts.nlargest(_MOST_LISTED, "All rows")
    totals = by_class.sum().clip(lower=1e-300)
    return [
        [Cell(str(label), "inner"), Cell(""), Cell("")]
        + [Cell(f"{count(n)} ({n / total:.0%})") for n, total in zip(row, totals, strict=True)]
        for label, row in counts.iterrows()
    ]


def confusion_table(result: MethodScores) -> HtmlTable | None:
    labels = [str(label) for label in result.table.target.labels]
    if not 0 < len(labels) <= MOST_CONFUSED:
        return None
    counts = result.confusion()
    predicted = [*labels, "no prediction"] if counts[:, -1].any() else labels
    lines = []
    for actual, row in enumerate(counts[:, : len(predicted)]):
        shades = row / (row.sum() or 1)
        cells = [
            Cell(count(n), "right" if index == actual else "wrong", shades[index])
            for index, n in enumerate(row)
        ]
        total = Cell(count(row.sum()), "sum")
        lines.append([Cell(labels[actual]), *cells, total, _part(row[actual], row.sum())])
    totals, right = counts.sum(0)[: len(predicted)], np.diagonal(counts)
    lines.append(
        [Cell("Total", "total"), *(Cell(count(n)) for n in (*totals, totals.sum())), Cell("")]
    )
    parts = [*map(_part, right, totals), *[Cell("")] * (len(predicted) - len(labels))]
    lines.append(
        [Cell("Right"), *parts, Cell(""), _part(right.sum(), totals.sum())._replace(style="sum")]
    )
    return HtmlTable(["Actual ↓ Predicted →", *predicted, "Total", "Right"], lines)


def _part(part: float, whole: float) -> Cell:
    return Cell(f"{part / whole:.1%}" if whole > 0 else "")


def leaf_gains(model: Model, rows: Array, table: Dataset, held_out: Curves | None) -> HtmlTable:
    """The gains table: leaves by their proportion of the class in focus, or by their mean.

    `held_out` is the method's curves on test rows, which unlike the leaves are not optimistic.
    """
    leaves = answer(model, rows, leaves=True).leaves
    assert leaves is not None
    weights, values, focus = _weights(table), table.target.values, table.target.focus
    outcomes = weights * (values if focus is None else values == focus)
    by_row = {"rows": weights, "hits": outcomes, "unweighted": _first_of_source(table)}
    sums = pd.DataFrame(by_row).groupby(leaves[:, 0]).sum()
    gains = by_leaf(sums.index.to_numpy(), sums.rows.to_numpy(), sums.hits.to_numpy())
    nodes, so_far = [node for [node] in gains.nodes], gains.so_far()
    taken, percent, ratio = so_far.rows / gains.all_rows, "{:.1%}".format, "{:.2f}".format
    columns: dict[str, Iterable[str]] = {"Rows": map(count, gains.rows)}
    if table.weighting:
        columns["Unweighted"] = map(count, sums.unweighted.loc[nodes])
    if focus is None:
        columns["Mean"] = (number(mean, 4) for mean in gains.mean)
    else:
        columns["Share"] = map(percent, gains.mean)
    columns["Rows so far"] = map(percent, taken)
    if focus is not None and gains.total > 0:
        columns["Gain so far"] = map(percent, so_far.gain)
        columns["Lift"] = map(ratio, gains.lift)
        columns["Lift so far"] = map(ratio, so_far.lift)
        if held_out:
            columns["Held-out lift so far"] = map(ratio, map(held_out.lift, taken))
    rules, omitted = leaf_rules(model), _omitted(len(nodes), MOST_LEAVES, "leaves")
    lines = [
        [Cell(str(node)), Cell(rules.get(node, ""), "words"), *map(Cell, texts)]
        for node, *texts in zip(nodes[:MOST_LEAVES], *columns.values(), strict=False)
    ]
    return HtmlTable(["Node", "Rule", *columns], lines, omitted)


def spelling_table(encoder: DirtyCategoryEncoder, column: str) -> HtmlTable:
    """The largest groups, their commonest spellings, and the nearest spellings outside them."""
    lines, groups = [], encoder.groups_
    named = groups[(groups["column"] == column) & (groups.group != "")]
    largest = named.groupby("group", sort=False).agg({"spelling": "first", "rows": "sum"})
    largest = largest.nlargest(MOST_GROUPS, "rows")
    neighbours = encoder.neighbours(largest.spelling.tolist(), _NEIGHBOURS, column)
    for name, commonest, size in largest.itertuples():
        members = named.spelling[named.group == name]
        near = neighbours[(neighbours.spelling == commonest) & ~neighbours.neighbour.isin(members)]
        outside = [f"{text} ({score:.2f})" for _, text, score in near.head(3).to_numpy()]
        inside = Cell(first_few(members, _MOST_LISTED), "words")
        lines.append([Cell(name), Cell(count(size)), inside, Cell(", ".join(outside), "words")])
    headings = ["Group", "Mentions", "Spellings", "Nearest spellings outside it"]
    return HtmlTable(headings, lines, _omitted(named.group.nunique(), MOST_GROUPS, "groups"))
