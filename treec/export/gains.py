"""The gains table: how much of a class, or of a target's total, a tree's best leaves hold."""

from typing import Any, NamedTuple

import numpy as np

from treec.errors import OptionError, UnsupportedError, option
from treec.explain.describe.branches import decision_paths
from treec.explain.describe.single_tree import node_answers, predicts_alone, single_tree
from treec.explain.describe.tree_view import TreeView
from treec.inputs.labels import LabelMatcher
from treec.ir import DECLINE, STOP, Array, Label, Model, Output, Statistics
from treec.wording import quoted_list

_DECILES = 10
_ROUNDING = 1e-9  # as a proportion of all rows, an amount that is only rounding error


class Gains(NamedTuple):
    """Groups of rows, in the order in which they are taken."""

    nodes: list[list[int]]  # the ids of the nodes that each group's rows come from
    rows: Array
    totals: Array  # the group's rows of the class, or its sum of a numeric target
    all_rows: float
    total: float

    @property
    def mean(self) -> Array:
        """The proportion of the class in each group, or the target's mean."""
        return self.totals / self.rows

    @property
    def gain(self) -> Array:
        """The proportion of the whole total that each group holds."""
        return self.totals / self.total

    @property
    def lift(self) -> Array:
        """Each group's mean, as a multiple of the mean of all rows."""
        return self.mean * self.all_rows / self.total

    def so_far(self) -> "Gains":
        """Each group together with all those before it."""
        return self._replace(rows=self.rows.cumsum(), totals=self.totals.cumsum())

    def deciles(self) -> "Gains":
        """Ten equal groups. A leaf that lies across a boundary is shared in proportion."""
        ends, totals = (np.append(0, x.cumsum()) for x in (self.rows, self.totals))
        edges, margin = np.linspace(0, ends[-1], _DECILES + 1), _ROUNDING * ends[-1]
        firsts = np.searchsorted(ends, edges[:-1] + margin) - 1
        lasts = np.searchsorted(ends, edges[1:] - margin)
        spans = map(slice, firsts, lasts)
        nodes = [[node for group in self.nodes[span] for node in group] for span in spans]
        shares = np.diff(np.interp(edges, ends, totals))
        return self._replace(nodes=nodes, rows=np.diff(edges), totals=shares)


def by_leaf(ids: Array, rows: Array, totals: Array) -> Gains:
    """The leaves that have rows, from the highest mean down; of equals, the larger is first."""
    kept = np.flatnonzero(rows > _ROUNDING * rows.sum())
    order = kept[np.lexsort((-rows[kept], -totals[kept] / rows[kept]))]
    nodes = [[node] for node in ids[order].tolist()]
    return Gains(nodes, rows[order], totals[order], rows.sum(), totals.sum())


def leaf_rules(model: Model) -> dict[int, str]:
    """The conditions that lead to each leaf, by its id."""
    view = TreeView(model)
    ids = {node.index: node.id for node in view.nodes}
    return {
        ids[path.node]: "; ".join(map(view.phraser.say, path.conditions)) or "all rows"
        for path in decision_paths(view.branches)
        if path.target != DECLINE
    }


def gains_table(model: Model, tree: int | None, positive: Label | None) -> dict[str, list[Any]]:
    """The table's columns. `treec.explain.gains` describes the arguments."""
    model = _one_tree(model, tree)
    leaves, label = _recorded_gains(model, positive)
    deciles, rules = leaves.deciles(), leaf_rules(model)
    table: dict[str, list[Any]] = {
        "By": ["leaf"] * len(leaves.nodes) + ["decile"] * _DECILES,
        "Rank": [*range(1, len(leaves.nodes) + 1), *range(1, _DECILES + 1)],
        "Nodes": [" ".join(map(str, group)) for group in (*leaves.nodes, *deciles.nodes)],
    }
    if label is not None:
        table["Class"] = [label] * len(table["By"])
    # A part of a total means nothing where some of the parts are negative.
    has_lift = leaves.total > 0 and leaves.totals.min() >= -_ROUNDING * leaves.total
    of_leaves, of_deciles = (_figures(x, label is not None, has_lift) for x in (leaves, deciles))
    for heading, figures in of_leaves.items():
        digits = 5 if "%" in heading or "Lift" in heading else 10
        table[heading] = [float(f"{x:.{digits}g}") for x in (*figures, *of_deciles[heading])]
    table["Rule"] = [*(rules.get(node) for [node] in leaves.nodes), *[None] * _DECILES]
    return table


def _figures(gains: Gains, is_class: bool, has_lift: bool) -> dict[str, Array]:
    figures: dict[str, Array] = {}
    for groups, suffix in ((gains, ""), (gains.so_far(), " so far")):
        own = {"Rows": groups.rows, "Rows %": 100 * groups.rows / groups.all_rows}
        if is_class:
            own |= {"Hits": groups.totals, "Response %": 100 * groups.mean}
        else:
            own |= {"Total": groups.totals, "Mean": groups.mean}
        if has_lift:
            own |= {"Gain %": 100 * groups.gain, "Lift": groups.lift}
        figures |= {heading + suffix: column for heading, column in own.items()}
    return figures


def _one_tree(model: Model, tree: int | None) -> Model:
    if len(model.outputs) > 1:
        raise UnsupportedError("a gains table is for one target; fit a model for each")
    if len(model.trees) > 1 and not predicts_alone(model):
        raise UnsupportedError(
            "boosted trees have no gains table, as no leaf predicts; fit one tree"
        )
    if len(model.trees) > 1 and tree is None:
        raise OptionError(
            f"a gains table is for one tree, and this model has {len(model.trees):,}; "
            f"choose one with {option('tree')}"
        )
    return single_tree(model, tree or 0)


def _recorded_gains(model: Model, positive: Label | None) -> tuple[Gains, Label | None]:
    """The gains in the training rows that the tree records, and the class that they are for."""
    [tree], [output] = model.trees, model.outputs
    known, label = tree.statistics or Statistics(), None
    rows = totals = np.full(tree.node_count, np.nan)
    if output.labels and known.class_counts is not None:
        number = _class_number(output, known.class_counts[tree.is_leaf].sum(0), positive)
        label = dict(output.value_titles).get(output.labels[number], output.labels[number])
        rows, totals = known.class_counts.sum(1), known.class_counts[:, number]
    elif not output.labels and known.rows is not None:
        if positive is not None:
            raise OptionError(f"this model predicts a number; leave out {option('positive')}")
        rows, totals = known.rows, known.rows * _means(model, known)
    amounts = np.stack([rows, totals], axis=1)
    ending = np.where(tree.is_leaf[:, None], amounts, 0)
    if tree.uses(STOP):  # The rows that no child has ended at the node itself.
        left = amounts.copy()
        np.subtract.at(left, tree.parent[1:], amounts[1:])
        ending = np.where(np.isnan(left), ending, left)
    ending[rows == 0] = 0
    if np.isnan(ending).any() or not ending[:, 0].sum() > 0:
        raise UnsupportedError(
            "this model does not record the training rows in its leaves, which a gains table "
            "needs; fit a tree with treec fit"
        )
    return by_leaf(tree.node_ids, ending[:, 0], ending[:, 1]), label


def _means(model: Model, known: Statistics) -> Array:
    """The target's mean in each node or, where that is not recorded, the node's prediction."""
    predictions = node_answers(model).predictions
    assert predictions is not None
    return predictions[:, 0] if known.mean is None else known.mean


def _class_number(output: Output, counts: Array, positive: Label | None) -> int:
    if positive is None:
        return int(np.where(counts > 0, counts, np.inf).argmin())
    labels, by_title = output.labels, {title: x for x, title in output.value_titles}
    matcher = LabelMatcher(labels, trims=True)
    number = matcher(positive)
    if number == len(labels):
        number = matcher(by_title.get(str(positive), positive))
    if not number < len(labels):
        raise OptionError(
            f"{option('positive', positive)} is not a class; choose from {quoted_list(labels)}"
        )
    return int(number)
