"""Comments that tie each split and leaf of the C to its tree, its node and its value.

Nodes have the numbers that `predict_leaf` gives. Where equal splits or leaves of a tree were
merged, a comment lists them all.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.comparisons import Keys
from treec.ir import Array
from treec.lowering.diagram import BinarySplit, Diagram

_MOST_LISTED = 6  # nodes, intervals or values in one comment


class Legend:
    """Describes the nodes and leaves of one diagram. `meanings` say what each leaf code is."""

    def __init__(
        self, context: Context, keys: Keys, diagram: Diagram, meanings: Sequence[str] = ()
    ) -> None:
        self._context, self._graph, self._keys = context, context.graph, keys
        self.diagram, self._meanings = diagram, meanings
        # A merged node or leaf may be written many times, and stand for many.
        self.nodes, self.leaf = functools.cache(self._nodes), functools.cache(self._leaf)

    def _nodes(self, tree: int, node: int) -> str:
        """The splits of the model that a node of the diagram stands for."""
        first, end = self._graph.first_node[tree : tree + 2].tolist()
        own = (n for n in self.diagram.origins.get(node, ()) if first <= n < end)
        return _named_nodes([self._split_ids[n] for n in own]) or "a merged split"

    def condition(self, split: BinarySplit) -> str:
        """Where a row goes right."""
        name, edges = self._keys.name(split.position), list(map(self._keys.shown, split.edges))
        if not edges:
            return f"{name} is missing"
        if len(edges) == 1:
            present = f"{name} > {edges[0]}"
        elif len(edges) == 2 and self._are_neighbours(*split.edges):
            present = f"{name} == {edges[1]}"
        else:
            pairs = zip(edges[::2], [*edges[1::2], "inf"], strict=False)
            present = f"{name} in {_listed([f'({low}, {high}]' for low, high in pairs])}"
        return f"{present} or is missing" if split.missing_right else present

    def _are_neighbours(self, low: float, high: float) -> bool:
        """Whether the row's type has no value between them."""
        if not self._keys.is_float:
            return high - low == 1
        return bool(np.nextafter(*np.array([low, high], self._keys.row_dtype)) == high)

    def _leaf(self, tree: int, code: int) -> str:
        """The leaves of a tree that have this code, and their value if they agree on it."""
        leaves = self._leaves[tree, code]
        nodes = _named_nodes([self._leaf_ids[leaf] for leaf in leaves])
        if self._meanings:
            return f"{nodes or 'a fork'}: {self._meanings[code]}"
        values = self._graph.leaves.values[leaves, : self._graph.widths[tree]]
        about = "about " if len(leaves) > 1 and (values != values[0]).any() else ""
        return f"{nodes}: {about}{self._values(tree, values[0])}"

    def _values(self, tree: int, values: Array) -> str:
        if np.isnan(values[0]):
            return "no prediction"
        api, first = self._context.interface, int(self._graph.first_score[tree])
        if api.score_count == 1:
            return str(values[0])
        members = api.classes[0].members if len(api.classes) == 1 else ()
        names = [member.identifier for member in members] if len(members) == api.score_count else []
        scores = [k for k in np.argsort(-values, kind="stable").tolist() if values[k]] or [0]
        shown = str if len(values) == 1 else "{:.4g}".format
        return _listed(
            [
                f"{shown(values[k])} to {names[first + k] if names else f'score {first + k}'}"
                for k in scores[: _MOST_LISTED + 1]
            ]
        )

    @functools.cached_property
    def _split_ids(self) -> list[int]:
        ids = np.concatenate([tree.node_ids for tree in self._context.model.trees])
        return list(ids[self._graph.sources].tolist())

    @functools.cached_property
    def _leaf_ids(self) -> list[int]:
        return list(self._graph.leaves.ids.tolist())

    @functools.cached_property
    def _leaves(self) -> dict[tuple[int, int], list[int]]:
        """The graph's leaves, by their tree and code."""
        trees = np.repeat(np.arange(self._graph.tree_count), np.diff(self._graph.first_leaf))
        found = defaultdict(list)
        for leaf, key in enumerate(zip(trees.tolist(), self.diagram.codes.tolist(), strict=True)):
            found[key].append(leaf)
        return found


def class_meanings(context: Context) -> list[str]:
    """What the codes of a `ClassTree` are."""
    classes = [member.identifier for member in context.interface.classes[0].members]
    return [*classes, "no prediction", "blended"]


def _named_nodes(ids: list[int]) -> str:
    distinct = list(map(str, sorted(set(ids))))
    return f"node{'s' if len(distinct) > 1 else ''} {_listed(distinct)}" if distinct else ""


def _listed(texts: list[str]) -> str:
    return ", ".join(texts[:_MOST_LISTED] + (["..."] if len(texts) > _MOST_LISTED else []))
