"""The PyPI package CHAID for fit.py, in whichever Python has it: TABLE FOLDS REPEATS.

It takes only categories, so numbers are cut at their deciles. It cannot score rows, so its tree is
walked here; a row with no branch gets the commonest class of the node where it stops.
"""

import json
import statistics
import sys
import time

try:
    from CHAID import Tree
except ImportError:
    print("Python lacks the package CHAID", file=sys.stderr)
    sys.exit(3)

import numpy as np
import pandas as pd


def categorize(column, training):
    """A column's codes and its kind."""
    if column.dtype.kind not in "if":
        return pd.factorize(column)[0], "nominal"
    if column.nunique() <= 16:
        return column.rank(method="dense").fillna(0).to_numpy(int), "ordinal"
    deciles = np.unique(column[training].quantile(np.arange(1, 10) / 10))
    return np.where(column.isna(), -1, np.searchsorted(deciles, column)), "ordinal"


def predict(nodes, X):
    answers, reaching = np.zeros(len(X), int), {}
    for node in nodes:
        rows = np.arange(len(X)) if node.parent is None else reaching[node.parent]
        if node.parent is not None:
            rows = rows[np.isin(X[rows, nodes[node.parent].split.column_id], node.choices)]
        reaching[node.node_id], answers[rows] = rows, max(node.members, key=node.members.get)
    return answers


def main(path, folds, repeats):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], index_col="fold")
    y = pd.factorize(table.iloc[:, -1])[0]
    limits = {"max_depth": 10, "min_parent_node_size": 19, "min_child_node_size": 7}
    for fold in range(int(folds)):
        held, times = table.index == fold, []
        codes, kinds = zip(*(categorize(table[c], ~held) for c in table.columns[:-1]), strict=True)
        X = np.stack(codes, axis=1)
        for _ in range(int(repeats)):
            tree = Tree.from_numpy(X[~held], y[~held], variable_types=list(kinds), **limits)
            start = time.process_time()
            nodes = tree.tree_store
            times.append(time.process_time() - start)
        leaves = sum(node.is_terminal for node in nodes)
        right = (predict(nodes, X[held]) == y[held]).sum()
        print(json.dumps([statistics.median(times), leaves, int(right), int(held.sum())]))


if __name__ == "__main__":
    main(*sys.argv[1:])
