"""Tables that give a `HashLookup`'s line by the numbers of its categories, with no search.

A CatBoost model may look up hundreds of combinations of a few columns. On a host, the C finds each
column's category once, and each combination of known categories is then one array element.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from treec.ir import Array, Model
from treec.ir.steps import HashLookup
from treec.reference.steps import combined_keys, find_keys

Halves = tuple[int, int]  # the two features that hold one text's hash

_MOST_CONDITIONS = 4
_MOST_CELLS = 1 << 14
_LEAST_COVERAGE = 0.95  # the share of a step's keys that a table must reach, to be worth having


class Axis(NamedTuple):
    """One column's category, or one condition, in a table of combinations."""

    local: str  # the C's, which holds the category's number or the value that is tested
    is_category: bool
    size: int = 2  # the last category stands for any that is unknown
    cut: float = 0.0
    missing_passes: bool = False


class Statistic(NamedTuple):
    """One output of a `HashLookup`, for each combination of its axes."""

    axes: tuple[Axis, ...]
    values: Array
    knows_others: bool  # whether those are right for unknown categories too


def tabulate(step: HashLookup, output: int, lines: Array, axes: list[Axis]) -> Statistic:
    """`lines` is the step's `category_table`."""
    padding = [(0, int(axis.is_category)) for axis in axes]
    values = step.values[np.pad(lines, padding, constant_values=len(step.keys)), output]
    knows_others = step.text_count == 1 and len(step.thresholds) <= _MOST_CONDITIONS
    return Statistic(tuple(axes), values, knows_others)


def text_halves(step: HashLookup) -> list[Halves]:
    features = step.features[: 2 * step.text_count].tolist()
    return list(zip(features[::2], features[1::2], strict=True))


def known_hashes(model: Model) -> dict[Halves, Array]:
    """For each text, the hashes that the look-ups of that text alone hold keys for."""
    found: dict[Halves, list[Array]] = {}
    for step in model.steps:
        if isinstance(step, HashLookup) and step.text_count == 1:
            count = len(step.thresholds)
            for passed in product([0, 1], repeat=count) if count <= _MOST_CONDITIONS else ():
                others = combined_keys(list(np.array([[0], *([flag] for flag in passed)])))
                hashes = (step.keys - others) * step.inverse_weight(0)
                fitting = hashes[hashes == hashes.astype(np.int32)]
                found.setdefault(text_halves(step)[0], []).append(fitting)
    return {halves: _in_key_order(np.unique(np.concatenate(own))) for halves, own in found.items()}


def category_table(step: HashLookup, known: dict[Halves, Array]) -> Array | None:
    """The step's line for each combination: an axis for each text, then for each condition."""
    axes = [known.get(halves, np.zeros(0)) for halves in text_halves(step)]
    axes += [np.arange(2)] * len(step.thresholds)
    if not 0 < np.prod(list(map(len, axes)), dtype=float) <= _MOST_CELLS:
        return None
    parts = np.meshgrid(*axes, indexing="ij")
    lines = find_keys(step, combined_keys([part.ravel() for part in parts]))
    is_covered = (lines < len(step.keys)).sum() >= _LEAST_COVERAGE * len(step.keys)
    return lines.reshape(parts[0].shape) if is_covered else None


def _in_key_order(hashes: Array) -> Array:
    """As the C searches them: by the unsigned key of each alone."""
    return hashes[np.argsort(combined_keys([hashes]).view(np.uint64))]
