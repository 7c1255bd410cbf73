"""What a model of trees computes, kept as a formula while a chain of models builds on it.

At the end, `assemble` makes the formula into the IR's trees and constants.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from treec.importers.pmml.document import unsupported
from treec.ir import Combine, FloatType, Output, Tree, tree_from_tests
from treec.ir.guards import MAX_NODES, require_limit


@dataclass(frozen=True)
class Sum:
    """`link(sum(weight * term) / divisor * scale + constant)`, where a term is a tree or a sum.

    Some producers spell the logistic function out, and "1 + exp" is a stage on the way to it.
    """

    terms: tuple[tuple["Tree | Sum", float], ...] = ()
    divisor: float = 1.0
    scale: float = 1.0
    constant: float = 0.0
    link: Literal["identity", "exp", "1 + exp", "sigmoid"] = "identity"

    @property
    def is_one_tree(self) -> bool:
        terms = [(type(term), weight) for term, weight in self.terms]
        return terms == [(Tree, 1)] and replace(self, terms=()) == Sum()

    def times(self, factor: float) -> "Sum":
        if factor == 1:
            return self
        return replace(self.linear(), scale=self.scale * factor, constant=self.constant * factor)

    def plus(self, constant: float) -> "Sum":
        if constant == 0:
            return self
        if self.link == "exp" and constant == 1:
            return replace(self, link="1 + exp")
        return replace(self.linear(), constant=self.constant + constant)

    def linked(self, link: Literal["exp", "sigmoid"]) -> "Sum":
        return replace(self.linear(), link=link)

    def unlinked(self) -> "Sum":
        return replace(self, link="identity")

    def negated_inside(self) -> "Sum":
        return replace(self.unlinked().times(-1), link=self.link)

    def linear(self) -> "Sum":
        """This sum, which must have no link."""
        if self.link != "identity":
            raise unsupported("arithmetic on a score after its link")
        return self

    def trees(self) -> list[tuple[Tree, float]]:
        """Each tree in order, with its weight inside the outermost sum."""
        found: list[tuple[Tree, float]] = []
        pending, seen = list(self.terms[::-1]), set()
        while pending:
            term, weight = pending.pop()
            if isinstance(term, Tree):
                found.append((term, weight))
                continue
            if id(term.terms) in seen:
                raise unsupported("sum that takes one model's result twice")
            seen.add(id(term.terms))
            weight *= term.scale / term.divisor
            pending += [(inner, weight * own) for inner, own in term.terms[::-1]]
        return found


def add(parts: list[tuple[Sum, float]], divisor: float = 1.0) -> Sum:
    """The weighted total of some sums, divided by `divisor`."""
    if len(parts) == 1 and divisor == 1:
        return parts[0][0].times(parts[0][1])
    constant = sum(part.linear().constant * weight for part, weight in parts) / divisor
    return Sum(tuple(part for part in parts if part[0].terms), divisor, constant=constant)


def apply(function: str, operands: list[Sum]) -> Sum:
    """A built-in function of sums, of which those without terms are constants."""
    first, last = operands[0], operands[-1]
    match function, [bool(operand.terms) for operand in operands]:
        case ("+", [True, False]) | ("+", [False, True]):
            return first.plus(last.constant) if first.terms else last.plus(first.constant)
        case "+" | "sum", _:
            return add([(operand, 1.0) for operand in operands])
        case "avg", _:
            return add([(operand, 1.0) for operand in operands], len(operands))
        case "-", [False, True] if first.constant == 1 and last.link == "sigmoid":
            return last.negated_inside()
        case "-", [_, _]:
            return add([(first, 1.0), (last, -1.0)])
        case ("*", [True, False]) | ("*", [False, True]):
            return first.times(last.constant) if first.terms else last.times(first.constant)
        case "/", [True, False]:
            return first.times(1 / last.constant)
        case "/", [False, True] if first.constant == 1 and last.link == "1 + exp":
            return last.unlinked().times(-1).linked("sigmoid")
        case "exp", [True]:
            return first.linked("exp")
    raise unsupported(f"function {function!r} of a model's result")


class ModelResult(NamedTuple):
    """What one model element predicts."""

    sums: list[Sum]  # side by side: one score each, or all the scores of classification trees
    outputs: list[Output]
    method: Literal["sum", "vote", "median"] = "sum"

    def only_sum(self) -> Sum:
        """The result as something that other models can build on."""
        if len(self.sums) > 1 or self.method != "sum" or self.outputs[0].is_binary_margin:
            raise unsupported("ensemble over votes, medians or boosted classifiers")
        link = self.outputs[0].link
        return self.sums[0].linked(link) if link in ("exp", "sigmoid") else self.sums[0]


def regression(total: Sum) -> ModelResult:
    """The result of a model that predicts this one value."""
    if total.link == "1 + exp":
        raise unsupported("arithmetic on a score after its link")
    return ModelResult([total.unlinked()], [Output(link=total.link)])


def assemble(result: ModelResult, score_type: FloatType) -> tuple[list[Tree], Combine]:
    """The IR's trees and their rule. A factor goes in the leaves, unless all the sums share it."""
    if not any(total.terms for total in result.sums):  # a constant, and the IR needs a tree
        leaf = tree_from_tests([-1], [[]], np.zeros((1, 1)))
        result = result._replace(sums=[replace(s, terms=((leaf, 1.0),)) for s in result.sums])
    factors = {(total.divisor, total.scale) for total in result.sums if total.terms}
    divisor, scale = next(iter(factors)) if len(factors) == 1 else (1.0, 1.0)
    trees: list[Tree] = []
    weights: list[float] = []
    base: list[float] = []
    node_count = 0
    for total in result.sums:
        own = 1.0 if len(factors) == 1 else total.scale / total.divisor
        weighted = total.trees()
        node_count += sum(tree.node_count for tree, _ in weighted)
        require_limit(node_count, MAX_NODES, "nodes")
        for tree, weight in weighted:
            if result.method != "sum":
                weights.append(weight)
            values = tree.values * (own * weight if result.method == "sum" else 1.0)
            values = values.astype(score_type).astype(np.float64)
            trees.append(msgspec.structs.replace(tree, values=values, first_score=len(base)))
        base += [total.constant] * max((tree.width for tree, _ in weighted), default=1)
    combine = Combine(
        tuple(base), score_type, result.method, tuple(weights), any(base), divisor, scale
    )
    if result.method == "vote":
        combine = _first_vote_wins(combine, trees, len(result.outputs[0].labels))
    return trees, combine


def _first_vote_wins(combine: Combine, trees: list[Tree], class_count: int) -> Combine:
    """Of tied classes, JPMML takes the one that got a vote first, even a vote of no weight."""
    are_alike = len(set(combine.weights)) == 1 and all(t.width == 2 for t in trees)
    is_odd_choice = class_count == 2 and are_alike and len(trees) % 2 == 1
    if class_count == 1 or len(trees) == 1 or is_odd_choice:
        return combine  # it cannot tie
    if min(combine.weights) < 0:
        raise unsupported("vote with a negative weight")
    limits = np.finfo(combine.score_type)
    return msgspec.structs.replace(
        combine,
        weights=tuple(weight or float(limits.tiny) for weight in combine.weights),
        tie_break=2 * float(limits.eps) * combine.divisor,
    )
