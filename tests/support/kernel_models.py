"""Models that between them reach every branch of the batch kernel."""

import numpy as np
from msgspec.structs import replace

from treec.ir import Combine, Input, Model, Output, Test
from treec.ir.build import tree_from_tests

# Cuts to draw from in each column: every height of ruler, and more than one ruler holds.
CUT_COUNTS = (1, 3, 7, 15, 31, 63, 127, 700)
CATEGORIES = 40


def varied_model(dtype, sizes, seed=0):
    """A regressor with a tree of each of these many leaves; the last column is categorical."""
    rng = np.random.default_rng(seed)
    cuts = [rng.normal(size=count).astype(dtype).astype(float) for count in CUT_COUNTS]
    return Model(
        inputs=tuple(Input(f"x{column}") for column in range(len(cuts) + 1)),
        trees=tuple(_tree(rng, size, cuts) for size in sizes),
        combine=Combine((0.5,), dtype),
        outputs=(Output(),),
        value_type=dtype,
    )


def _tree(rng, leaf_count, cuts):
    parent, tests, leaves = [-1], [[]], [0]
    shares = np.append(CUT_COUNTS, 100) + 20.0
    while len(leaves) < leaf_count:
        node, children = leaves.pop(rng.integers(len(leaves))), [len(parent), len(parent) + 1]
        column, missing = (
            int(rng.choice(len(shares), p=shares / shares.sum())),
            rng.choice(children),
        )
        if column < len(cuts):
            tests[node] = [Test(column, [rng.choice(cuts[column])], children, missing)]
        else:
            routes = [*rng.choice(children, CATEGORIES - 1), *children]
            tests[node] = [Test(column, np.arange(CATEGORIES), routes, missing, match=True)]
        parent, tests, leaves = [*parent, node, node], [*tests, [], []], leaves + children
    return tree_from_tests(parent, tests, rng.normal(size=(len(parent), 1)))


def varied_rows(model, count, seed=0):
    """Ordinary values first, which no vector shortcut refuses; then some missing, some on a cut."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, model.slot_count))
    rows[:, -1] = rng.integers(-1, CATEGORIES + 1, count) + 0.25 * (np.arange(count) < count // 4)
    cuts = np.concatenate([tree.cuts for tree in model.trees])
    odd = (rng.random(rows.shape) < 0.1) & (np.arange(count) > count // 2)[:, None]
    rows[odd] = rng.choice(cuts, odd.sum())
    rows[rng.random(rows.shape) < 0.05] = np.nan
    return rows.astype(model.value_type)


def symmetric_model(depth):
    """One complete tree, in which level d tests column d, as CatBoost's do."""
    nodes = range(2 ** (depth + 1) - 1)
    ways = [[2 * node + 1, 2 * node + 2] for node in range(2**depth - 1)]
    tests = [[Test((n + 1).bit_length() - 1, [0.0], way, way[0])] for n, way in enumerate(ways)]
    tree = tree_from_tests([(n - 1) // 2 for n in nodes], tests + [[]] * 2**depth, list(nodes))
    return replace(varied_model("float32", [1]), trees=(tree,))
