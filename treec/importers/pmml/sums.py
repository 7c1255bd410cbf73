"""What a model of trees computes, kept as a formula while a chain of models builds on it."""

from dataclasses import dataclass, replace
from typing import Literal

from treec.importers.pmml.document import unsupported
from treec.ir import Tree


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
