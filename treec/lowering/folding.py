"""The pass that folds unary steps into the tests that read them.

Scaling, imputing, encoding and then testing one value is a step function of that value. Its
edges are found by carrying the test's cuts back through the steps, and the branch taken between two
edges by running the steps forward on a value there. Nothing is inverted by algebra, so it is exact.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike

from treec.ir import Array, Model
from treec.ir.arrays import joined_ranges, offsets, run_indices
from treec.ir.build import renumber_tree
from treec.ir.flat import FlatTests, distinct_pairs, join, with_tests
from treec.ir.floats import just_below
from treec.ir.steps import Cast, UnaryStep, unary_chain
from treec.lowering.conversion import Conversion
from treec.lowering.preimage import carry_back
from treec.reference.steps import Features, apply_unary
from treec.reference.walk import find_buckets

_MISSING = -1  # in place of a bucket


class _StepChain(NamedTuple):
    """Unary steps in the order that they apply, shared by some features."""

    steps: tuple[UnaryStep, ...]
    outputs: Array  # features x steps
    roots: Array  # per feature: what the first step reads
    conversion: Conversion  # of the roots' values
    has_missing: bool


def fold(
    model: Model, input_type: Conversion | DTypeLike | None = None, *, missing: bool = True
) -> Model:
    """An equal model for inputs of one type, whose trees have cut tests only.

    They test the input slots, or the output of a step that cannot be folded. Each cut is a value
    of its feature's type, no bucket is empty, and neighbouring buckets have different targets.
    Without `missing`, and for integers, the result holds only for rows with no NaN.

    `input_type` may be a `Conversion`, which is then folded into the tests of the slots too.
    """
    if isinstance(input_type, Conversion):
        conversion = input_type
    else:
        stored = np.dtype(input_type or model.value_type)
        arithmetic = stored if stored.kind == "f" else np.dtype(model.integers_as)
        conversion = Conversion(stored, arithmetic)
    if not conversion.is_exact:
        model = _convert_linear_terms(model)
    tests = join(model.trees)
    if not len(tests.feature):
        return model
    parts, indices = [], []
    for features, chain in _chains(model, np.unique(tests.feature), conversion, missing):
        indices.append(np.flatnonzero(np.isin(tests.feature, features)))
        part = tests.take(indices[-1])
        parts.append(_fold_chain(part, chain, np.searchsorted(features, part.feature)))
    folded = join(parts).take(np.argsort(np.concatenate(indices)))
    return replace(model, trees=with_tests(model.trees, folded))


def _convert_linear_terms(model: Model) -> Model:
    """Make linear leaves read the slots through a step, so that the C converts them first."""
    if not any(tree.linear for tree in model.trees):
        return model
    numbers = np.arange(len(model.origins()))
    numbers[: model.slot_count] += len(numbers)
    trees = tuple(replace(t, linear=renumber_tree(t, numbers).linear) for t in model.trees)
    steps = (*model.steps, Cast(np.arange(model.slot_count), None))
    return replace(model, steps=steps, trees=trees)


def _chains(
    model: Model, tested: Array, conversion: Conversion, missing: bool
) -> list[tuple[Array, _StepChain]]:
    """Group the tested features by the steps that lead to them."""
    origins = model.origins()
    typed = Features(model, np.empty((0, model.slot_count), conversion.arithmetic))
    groups: dict[tuple[tuple[UnaryStep, ...], bool, np.dtype], list[list[int]]] = defaultdict(list)
    for feature in tested.tolist():
        root, chain = unary_chain(origins, feature)
        steps, outputs = tuple(step for step, _ in chain), [output for _, output in chain]
        is_slot = origins[root] is None
        root_type = conversion.stored if is_slot else typed[root].dtype
        groups[steps, is_slot, root_type].append([feature, root, *outputs])
    chains = []
    for (steps, is_slot, root_type), members in groups.items():
        table = np.array(members)
        own = conversion if is_slot else Conversion(root_type, root_type)
        has_missing = root_type.kind == "f" and (missing or not is_slot)
        chains.append((table[:, 0], _StepChain(steps, table[:, 2:], table[:, 1], own, has_missing)))
    return chains


def _fold_chain(tests: FlatTests, chain: _StepChain, member: Array) -> FlatTests:
    """Fold tests of features that share their steps. Test t reads the chain's `member[t]`."""
    # Tests with one cut recur across trees. A *question* is a distinct test, apart from its routes.
    # First find, once for each question, the cells of the root's values and the bucket of each.
    plain = ~tests.match & (np.diff(tests.first_cut) == 1)
    only_cut = np.append(tests.cuts, 0.0)[tests.first_cut[:-1]]
    first_asking, question = distinct_pairs(
        np.where(plain, member, -1), np.where(plain, only_cut, np.arange(len(member)))
    )
    questions, read = tests.take(first_asking), member[first_asking]
    by_question = chain._replace(outputs=chain.outputs[read], roots=chain.roots[read])
    asked, tops = _cells(questions, by_question)
    values = chain.conversion.values(by_question.roots[asked], tops)
    buckets = _buckets(questions, by_question, asked, values)
    keep = _run_ends(asked, buckets)
    asked, tops, buckets = asked[keep], tops[keep], buckets[keep]

    # Then give each test its question's cells, and merge neighbours that have one target.
    counts = np.bincount(asked)
    cell = joined_ranges(offsets(counts)[question], counts[question])
    test = np.repeat(np.arange(len(question)), counts[question])
    routes = _targets(tests, test, buckets[cell])
    keep = _run_ends(test, routes)
    test, tops, routes = test[keep], tops[cell[keep]], routes[keep]
    first_route = offsets(np.bincount(test))

    missing = routes[first_route[:-1]]
    if chain.has_missing:
        nans = np.full(len(first_asking), np.nan, chain.conversion.arithmetic)
        nan_buckets = _buckets(questions, by_question, np.arange(len(first_asking)), nans)
        missing = _targets(tests, np.arange(len(question)), nan_buckets[question])
    return FlatTests(
        feature=chain.roots[member].astype(np.int32),
        match=np.zeros(len(question), bool),
        missing=missing,
        first_cut=first_route - np.arange(len(first_route)),
        cuts=np.delete(tops, first_route[1:] - 1),
        routes=routes,
    )


def _cells(questions: FlatTests, chain: _StepChain) -> tuple[Array, Array]:
    """Divide the root's values into cells on which an answer is constant; give each one's top."""
    asked, cuts = run_indices(questions.first_cut), questions.cuts
    matched = questions.match[asked]
    asked, cuts = (np.append(asked, asked[matched]), np.append(cuts, just_below(cuts[matched])))
    types, probe = [], np.zeros(0, chain.conversion.arithmetic)
    for step in chain.steps:
        types.append(probe.dtype)
        probe = apply_unary(step, chain.outputs[:0, 0], probe)
    for index, step in reversed(list(enumerate(chain.steps))):
        asked, cuts = carry_back(step, chain.outputs[:, index], types[index], asked, cuts)
    asked = np.append(asked, np.arange(len(chain.roots)))
    cuts = np.append(cuts, np.full(len(chain.roots), np.inf))
    tops = chain.conversion.carry_back(chain.roots[asked], cuts)
    cells, _ = distinct_pairs(asked, tops)
    if chain.conversion.stored.kind != "f":
        cells = cells[tops[cells] >= np.iinfo(chain.conversion.stored).min]
    return asked[cells], tops[cells]


def _buckets(questions: FlatTests, chain: _StepChain, asked: Array, x: Array) -> Array:
    for index, step in enumerate(chain.steps):
        x = apply_unary(step, chain.outputs[asked, index], x)
    buckets = find_buckets(questions.first_cut, questions.cuts, questions.match, asked, x)
    return np.where(np.isnan(x), _MISSING, buckets)


def _targets(tests: FlatTests, test: Array, buckets: Array) -> Array:
    routed = tests.routes[tests.first_route[test] + buckets]
    return np.where(buckets == _MISSING, tests.missing[test], routed)


def _run_ends(group: Array, values: Array) -> Array:
    """Mark the last of each run of equal values within a group."""
    return np.append((group[1:] != group[:-1]) | (values[1:] != values[:-1]), True)
