"""The cells of each raw column for which a fitted pipeline raises an error."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.ir import Array, Input
from treec.ir.steps import Cast, Impute, Lookup, Origin, Replace, UnaryChain, UnaryStep, unary_chain
from treec.reference.steps import apply_unary

_NEVER_SEEN = 2.0**100  # stands for every number that no encoder knows


class Guard(NamedTuple):
    """A step raises an error where this feature is NaN or, with `lookup`, where that gives NaN."""

    feature: int
    lookup: Lookup | None = None


def with_refusals(
    inputs: dict[int, Input], guards: Sequence[Guard], origins: Sequence[Origin]
) -> dict[int, Input]:
    """The inputs, by their feature, each marked with the cells that the guards refuse."""
    chains: dict[int, list[UnaryChain]] = defaultdict(list)
    for feature, lookup in guards:
        root, chain = unary_chain(origins, feature)
        if root in inputs:
            chains[root].append([*chain, (lookup, 0)] if lookup else chain)
    return inputs | {index: _described(inputs[index], own) for index, own in chains.items()}


def _described(column: Input, chains: list[UnaryChain]) -> Input:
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
    """Whether a step can carry a category: it looks values up, or changes only a few."""
    return step.match if isinstance(step, Lookup) else isinstance(step, Cast | Impute | Replace)


def _named(step: UnaryStep, output: int) -> Array:
    """The values that a step singles out."""
    if isinstance(step, Replace):
        return step.lows[output : output + 1]
    return step.cuts if isinstance(step, Lookup) else np.zeros(0)


def _accepted(chains: list[UnaryChain], values: Sequence[float] | Array) -> Array:
    accepted = np.ones(len(values), bool)
    for chain in chains:
        x = np.array(values, np.float64)
        for step, output in chain:
            x = apply_unary(step, output, x)
        accepted &= ~np.isnan(x)
    return accepted
