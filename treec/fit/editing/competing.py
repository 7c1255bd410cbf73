"""A node's competing splits: each column's best, as the learner scores it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from treec.explain.describe.node_text import summary
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.fit.editing.editor import Editor
from treec.fit.trees.growth.builder import is_impure
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import STATISTICS
from treec.fit.trees.growth.tree import TrainingTree
from treec.wording import first_few, printable

_COLUMNS = ["column", "current", *STATISTICS, "p", "branches", "rows"]


class CompetingSplits:
    """Each column's best split at one node, the strongest first. Printing it lists them.

    `table` has a row for each: its `column`, whether the node's `current` split is on that column,
    its `statistic`, and its `branches` in words with their `rows`. CHAID's have `freedom`, an F
    test's `residual_freedom`, and the adjusted `p` with its logarithm `log_p`.
    """

    def __init__(self, editor: Editor, node: int) -> None:
        rows, learner, tree = editor.rows_of(node), editor.learner, editor.tree
        self._heading = f"Competing splits of node {node}, the strongest first:"
        self._names = [column.name for column in learner.data.inputs]
        current = tree.tests.feature[tree.tests.first_test[node]] if tree.is_split[node] else -1
        self._views: dict[str, NodeView] = {}
        found: list[dict[str, Any]] = []
        for column, stump in _stumps(editor, rows):
            name = self._names[column]
            view = self._views[name] = TreeView(editor.as_model(stump)).nodes[0]
            record = dict(zip(STATISTICS, stump.statistics[0].tolist(), strict=True))
            branches = {
                "branches": [str(child.branch) for child in view.children],
                "rows": [child.rows for child in view.children],
            }
            record["p"] = math.exp(record["log_p"])
            found.append({"column": name, "current": column == current, **record, **branches})
        table = pd.DataFrame(found, columns=_COLUMNS)
        table = table.sort_values(["log_p", "statistic"], ascending=[True, False], kind="stable")
        self.table = table.reset_index(drop=True)
        if found:
            self.table = self.table.dropna(axis=1, how="all")

    def __repr__(self) -> str:
        lines = [self._heading]
        for name, is_current in zip(self.table["column"], self.table["current"], strict=True):
            view, mark = self._views[name], " (the node's column now)" if is_current else ""
            lines += ["", f"{printable(name)}{mark}: {', '.join(view.statistics)}"]
            lines += [f"  {child.branch}: {summary(child)}" for child in view.children]
        if others := [printable(name) for name in self._names if name not in self._views]:
            lines += ["", f"No useful split within the size limits: {first_few(others)}."]
        return "\n".join(lines)


def _stumps(editor: Editor, rows: Frontier) -> Iterator[tuple[int, TrainingTree]]:
    """Each column that can split these rows, with the node and children that it would give."""
    if not is_impure(rows, rows.totals())[0]:
        return
    splitter = editor.learner.splitter
    search = splitter.search(rows)
    for column in range(len(rows.data.inputs)):
        splits = splitter.split_on(rows, search, np.array([column]))
        if len(splits.tests.feature):
            yield column, editor.stump(rows, splits)
