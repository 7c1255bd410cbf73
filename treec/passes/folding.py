"""Folding unary steps into the tests that read them.

Scaling, imputing, encoding and then testing one value is a step function of that value. Its
edges are found by carrying the test's cuts back through the steps, and the way taken between two
edges by running the steps forward on a value there. Nothing is inverted by algebra, so it is exact.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import msgspec
import numpy as np

from treec.ir import Array, Model
from treec.ir.arrays import offsets, owners, spans
from treec.ir.floats import just_below, round_down
from treec.ir.steps import Cast, Step, UnaryStep
from treec.passes.flat import Tests, distinct_pairs, join, with_tests
from treec.passes.preimage import carry_back
from treec.reference.steps import Features, apply_unary
from treec.reference.walk import find_buckets

_MISSING = -1  # in place of a bucket


class _Chain(NamedTuple):
    """Unary steps in the order that they apply, shared by some features."""

    steps: list[UnaryStep]
    outputs: Array  # features x steps
    roots: Array  # per feature: what the first step reads
    root_type: np.dtype
    has_missing: bool


def fold(model: Model, input_type: Any = None, *, missing: bool = True) -> Model:
    """An equal model for inputs of one type, whose trees have cut tests only.

    They test the input slots, or the output of a step that cannot be folded. Each cut is a value
    of its feature's type, no bucket is empty, and neighbouring buckets have different targets.
    Without `missing`, and for integers, the result holds only for rows with no NaN.
    """
    input_type = np.dtype(input_type or model.value_type)
    if not np.can_cast(input_type, model.integers_as) and input_type.kind != "f":
        model = _round_linear_terms(model)
    tests = join(model.trees)
    if not len(tests.feature):
        return model
    parts, places = [], []
    for features, chain in _chains(model, np.unique(tests.feature), input_type, missing):
        places.append(np.flatnonzero(np.isin(tests.feature, features)))
        part = tests.take(places[-1])
        parts.append(_fold_chain(part, chain, np.searchsorted(features, part.feature)))
    folded = join(parts).take(np.argsort(np.concatenate(places)))
    return msgspec.structs.replace(model, trees=with_tests(model.trees, folded))


def _round_linear_terms(model: Model) -> Model:
    """Make linear leaves read integer slots as the source does: rounded to its float type."""
    if not any(tree.linear for tree in model.trees):
        return model
    first = len(model.origins())
    slot_count, trees = model.slot_count, []
    for tree in model.trees:
        linear = tree.linear
        if linear:
            moved = linear.feature + first * (linear.feature < slot_count)
            linear = msgspec.structs.replace(linear, feature=moved.astype(np.int32))
        trees.append(msgspec.structs.replace(tree, linear=linear))
    steps = (*model.steps, Cast(np.arange(slot_count), model.integers_as))
    return msgspec.structs.replace(model, steps=steps, trees=tuple(trees))


def _chains(
    model: Model, tested: Array, input_type: np.dtype, missing: bool
) -> list[tuple[Array, _Chain]]:
    """Group the tested features by the steps that lead to them."""
    origins = model.origins()
    typed = Features(model, np.empty((0, model.slot_count), input_type))
    groups: dict[tuple[tuple[Step, ...], bool, np.dtype], list[list[int]]] = defaultdict(list)
    for feature in tested.tolist():
        root, steps, outputs = feature, [], []
        while (origin := origins[root]) and isinstance(origin[0], UnaryStep):
            steps.append(origin[0])
            outputs.append(origin[1])
            [root] = origin[0].sources(origin[1])
        is_slot = origins[root] is None
        root_type = input_type if is_slot else typed[root].dtype
        groups[tuple(steps[::-1]), is_slot, root_type].append([feature, root, *outputs[::-1]])
    chains = []
    for (shared, is_slot, root_type), members in groups.items():
        table, chain = np.array(members), [s for s in shared if isinstance(s, UnaryStep)]
        if root_type.kind != "f":
            chain.insert(0, Cast(table[:, 1], model.integers_as))
            table = np.insert(table, 2, 0, axis=1)
        has_missing = root_type.kind == "f" and (missing or not is_slot)
        chains.append(
            (table[:, 0], _Chain(chain, table[:, 2:], table[:, 1], root_type, has_missing))
        )
    return chains


def _fold_chain(tests: Tests, chain: _Chain, member: Array) -> Tests:
    """Fold tests whose features (number `member` of the chain's) share their steps."""
    # Tests with one cut recur across trees, so each distinct question is worked out once.
    plain = ~tests.match & (np.diff(tests.first_cut) == 1)
    only_cut = np.append(tests.cuts, 0.0)[tests.first_cut[:-1]]
    asker, question = distinct_pairs(
        np.where(plain, member, -1), np.where(plain, only_cut, np.arange(len(member)))
    )
    questions, outputs = tests.take(asker), chain.outputs[member[asker]]
    owner, tops = _cells(questions, chain, outputs)
    buckets = _buckets(questions, chain, outputs, owner, tops)
    keep = _run_ends(owner, buckets)
    owner, tops, buckets = owner[keep], tops[keep], buckets[keep]

    counts = np.bincount(owner)
    cell = spans(offsets(counts)[question], counts[question])
    test = np.repeat(np.arange(len(question)), counts[question])
    routes = _targets(tests, test, buckets[cell])
    keep = _run_ends(test, routes)
    test, tops, routes = test[keep], tops[cell[keep]], routes[keep]
    first_route = offsets(np.bincount(test))

    missing = routes[first_route[:-1]]
    if chain.has_missing:
        blanks = np.full(len(asker), np.nan)
        blank_buckets = _buckets(questions, chain, outputs, np.arange(len(asker)), blanks)
        missing = _targets(tests, np.arange(len(question)), blank_buckets[question])
    return Tests(
        feature=chain.roots[member].astype(np.int32),
        match=np.zeros(len(question), bool),
        missing=missing,
        first_cut=first_route - np.arange(len(first_route)),
        cuts=np.delete(tops, first_route[1:] - 1),
        routes=routes,
    )


def _cells(questions: Tests, chain: _Chain, outputs: Array) -> tuple[Array, Array]:
    """Divide the root's values into cells on which an answer is constant; give each one's top."""
    owner, cuts = owners(questions.first_cut), questions.cuts
    matched = questions.match[owner]
    owner, cuts = np.append(owner, owner[matched]), np.append(cuts, just_below(cuts[matched]))
    types, probe = [], _root_values(chain, np.zeros(0))
    for step in chain.steps:
        types.append(probe.dtype)
        probe = apply_unary(step, outputs[:0, 0], probe)
    for place, step in reversed(list(enumerate(chain.steps))):
        owner, cuts = carry_back(step, outputs[:, place], types[place], owner, cuts)
    owner = np.append(owner, np.arange(len(outputs)))
    tops = round_down(np.append(cuts, np.full(len(outputs), np.inf)), chain.root_type)
    cells, _ = distinct_pairs(owner, tops)
    if chain.root_type.kind != "f":
        cells = cells[tops[cells] >= np.iinfo(chain.root_type).min]
    return owner[cells], tops[cells]


def _root_values(chain: _Chain, values: Array) -> Array:
    return values.astype(chain.root_type) if chain.root_type.kind == "f" else values


def _buckets(questions: Tests, chain: _Chain, outputs: Array, owner: Array, values: Array) -> Array:
    x = _root_values(chain, values)
    for place, step in enumerate(chain.steps):
        x = apply_unary(step, outputs[owner, place], x)
    buckets = find_buckets(questions.first_cut, questions.cuts, questions.match, owner, x)
    return np.where(np.isnan(x), _MISSING, buckets)


def _targets(tests: Tests, test: Array, buckets: Array) -> Array:
    routed = tests.routes[tests.first_route[test] + buckets]
    return np.where(buckets == _MISSING, tests.missing[test], routed)


def _run_ends(owner: Array, values: Array) -> Array:
    """Mark the last of each run of equal values within an owner."""
    return np.append((owner[1:] != owner[:-1]) | (values[1:] != values[:-1]), True)
