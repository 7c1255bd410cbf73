import numpy as np
import pandas as pd
import pytest

from treec.fit.trees.growth.blocks import make_blocks
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.kernels.jit import kernel
from treec.fit.trees.training_set import make_training_set


@pytest.mark.parametrize("levels", [(3,), (3, 70, 2), (500, 3400), (9000,)])
def test_tables_hold_each_nodes_counts_in_order(levels):
    rng, rows = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({f"x{n}": rng.integers(n, size=rows) for n in levels})
    frame, y = frame.mask(rng.random(frame.shape) < 0.1), rng.integers(3, size=rows)
    data = make_training_set(frame, pd.Series(y), rng.integers(1, 4, rows) * 1.0, classify=True)
    first = np.array([0, 1, 30, 700, rows])
    frontier = Frontier(data, first, np.arange(rows, dtype=np.uint32), data.weight, 0.0)
    for block in make_blocks(data, data.ranked.codes, data.missing_code):
        tables = frontier.crosstabs(block)
        for table, (node, index) in enumerate(np.ndindex(len(frontier), len(block.columns))):
            column, own = block.columns[index], slice(*first[node : node + 2])
            expected = np.zeros((data.missing_code[column] + 1, 3))
            np.add.at(expected, (data.ranked.codes[column, own], y[own]), data.weight[own])
            codes, entries = (
                np.flatnonzero(expected.any(1)),
                slice(*tables.first[table : table + 2]),
            )
            assert np.array_equal(tables.code[entries], codes)
            assert np.array_equal(tables.sums[entries], expected[codes])
            assert tables.known[table] == entries.stop - expected[-1].any()


def test_a_kernel_runs_where_it_has_no_place_for_a_cache():
    assert kernel(eval("lambda x: x + 1"))(1) == 2
