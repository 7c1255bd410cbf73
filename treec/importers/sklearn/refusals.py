"""Which cells a fitted pipeline raises an error for, told for each of its raw columns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.ir import Array, Input
from treec.ir.steps import Cast, Impute, Lookup, Replace, Step, UnaryStep
from treec.reference.steps import apply_unary

_NEVER_SEEN = 2.0**100  # stands for every number that no encoder knows

Chain = list[tuple[UnaryStep, int]]  # each step with its output, in the order that they apply


class Guard(NamedTuple):
    """A step raises an error where this feature is NaN or, with `lookup`, where that gives NaN."""

    feature: int
    lookup: Lookup | None = None


def with_refusals(
    inputs: dict[int, Input], guards: Sequence[Guard], origins: dict[int, tuple[Step, int]]
) -> dict[int, Input]:
    """The inputs, by their feature. `origins` has the step and output that make other features."""
    chains: dict[int, list[Chain]] = defaultdict(list)
    for feature, lookup in guards:
        chain: Chain = [(lookup, 0)] if lookup else []
        while (origin := origins.get(feature)) and isinstance(origin[0], UnaryStep):
            chain.insert(0, (origin[0], origin[1]))
            [feature] = origin[0].sources(origin[1])
        if feature in inputs:
            chains[feature].append(chain)
    return inputs | {index: _described(inputs[index], own) for index, own in chains.items()}


def _described(column: Input, chains: list[Chain]) -> Input:
    if not _accepted(chains, [np.nan]).all():
        column = replace(column, refuses_missing=True)
    chains = [chain for chain in chains if all(_keeps_labels(step) for step, _ in chain)]
    if _accepted(chains, [len(column.categories) or _NEVER_SEEN]).all():
        return column
    if column.categories:
        return replace(column, refuses_unseen=True)
    named = np.unique(np.concatenate([_named(*link) for chain in chains for link in chain]))
    known = tuple(named[_accepted(chains, named)].tolist())
    return replace(column, refuses_unseen=bool(known), known_numbers=known)


def _keeps_labels(step: UnaryStep) -> bool:
    """Whether a step treats all but a few of its values alike, as one of a category does."""
    return step.match if isinstance(step, Lookup) else isinstance(step, Cast | Impute | Replace)


def _named(step: UnaryStep, output: int) -> Array:
    if isinstance(step, Replace):
        return step.lows[output : output + 1]
    return step.cuts if isinstance(step, Lookup) else np.zeros(0)


def _accepted(chains: list[Chain], values: Sequence[float] | Array) -> Array:
    accepted = np.ones(len(values), bool)
    for chain in chains:
        x = np.array(values, np.float64)
        for step, output in chain:
            x = apply_unary(step, output, x)
        accepted &= ~np.isnan(x)
    return accepted
