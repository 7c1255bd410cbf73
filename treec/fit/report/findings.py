"""What one tree found, in a few sentences: its first split, and the groups that stand out."""

import math
from collections.abc import Callable
from typing import NamedTuple

from treec.explain.describe.defaults import marked_conditions
from treec.explain.describe.tree_view import NodeView, TreeView
from treec.fit.report.node_figures import Figures, training_figures
from treec.wording import number, plural

_SMALLEST_GROUP = 0.02  # of all rows; a smaller node may stand out by chance
_MOST_CLASSES = 6  # that get a finding, the commonest first


class Finding(NamedTuple):
    heading: str
    text: str
    conditions: list[str]


class _Question(NamedTuple):
    """Which node has the highest `figure` or, with a `sign` of -1, the lowest."""

    heading: str
    sign: int
    figure: Callable[[Figures], float]
    spell: Callable[[float], str]


def findings(
    view: TreeView, focus: int | None, tested: list[Figures] | None, tested_on: str
) -> list[Finding]:
    """`tested_on` names the rows of `tested`, as in "in the test table"."""
    root = view.root
    if not root.children:
        return [Finding("No split", "The tree gives every row the same answer.", [])]
    first = f"It divides the rows into {len(root.children)} groups, by {root.split_on}."
    found = [Finding("The first split", first, [])]
    groups = [node for node in view.nodes[1:] if node.rows >= _SMALLEST_GROUP * root.rows]
    for question in _questions(view, focus):
        ranks = {n.index: question.sign * question.figure(training_figures(n)) for n in groups}
        known = [node for node in groups if not math.isnan(ranks[node.index])]
        if len(known) > 1:
            best = max(known, key=lambda node: (ranks[node.index], node.rows))
            text = _evidence(question, best, root)
            if tested is not None:
                text += f" {tested_on.capitalize()}: {_measured(question, tested[best.index])}."
            found.append(Finding(question.heading, text, marked_conditions(view, best)))
    return found


def _questions(view: TreeView, focus: int | None) -> list[_Question]:
    def share_of(index: int, word: str, sign: int) -> _Question:
        return _Question(
            f"{word} often “{view.labels[index]}”",
            sign,
            lambda figures: math.nan if figures.proportions is None else figures.proportions[index],
            "{:.1%}".format,
        )

    def mean(word: str, sign: int) -> _Question:
        return _Question(f"The {word} mean", sign, lambda x: x.mean, lambda x: number(x, 4))

    if not view.labels:
        return [mean("highest", 1), mean("lowest", -1)]
    if focus is not None:
        return [share_of(focus, "Most", 1), share_of(focus, "Least", -1)]
    if view.root.proportions is None:
        return []
    commonest = (-view.root.proportions).argsort(kind="stable")[:_MOST_CLASSES]
    return [share_of(index, "Most", 1) for index in sorted(commonest)]


def _evidence(question: _Question, node: NodeView, root: NodeView) -> str:
    overall = question.figure(training_figures(root))
    against = "" if math.isnan(overall) else f", against {question.spell(overall)} in all rows"
    return f"Node {node.id}: {_measured(question, training_figures(node))} in training{against}."


def _measured(question: _Question, figures: Figures) -> str:
    if not figures.rows:
        return "no rows"
    return f"{question.spell(question.figure(figures))} ({plural(figures.rows, 'row')})"
