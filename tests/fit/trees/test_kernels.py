import numpy as np
import pandas as pd
import pytest

from treec.fit.trees.growth.batches import make_batches
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.kernels.jit import kernel
from treec.fit.trees.sample import make_sample


@pytest.mark.parametrize("levels", [(3,), (3, 70, 2), (500, 3400), (9000,)])
def test_tables_hold_each_nodes_counts_in_order(levels):
    rng, rows = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({f"x{n}": rng.integers(n, size=rows) for n in levels})
    frame, y = frame.mask(rng.random(frame.shape) < 0.1), rng.integers(3, size=rows)
    sample = make_sample(frame, pd.Series(y), rng.integers(1, 4, rows) * 1.0, classify=True)
    first = np.array([0, 1, 30, 700, rows])
    frontier = Frontier(sample, first, np.arange(rows, dtype=np.uint32), sample.weight, 0.0)
    for batch in make_batches(sample, sample.cells.codes, sample.missing_code):
        tables = frontier.tables(batch)
        for table, (node, place) in enumerate(np.ndindex(len(frontier), len(batch.columns))):
            column, own = batch.columns[place], slice(*first[node : node + 2])
            expected = np.zeros((sample.missing_code[column] + 1, 3))
            np.add.at(expected, (sample.cells.codes[column, own], y[own]), sample.weight[own])
            codes, entries = (
                np.flatnonzero(expected.any(1)),
                slice(*tables.first[table : table + 2]),
            )
            assert np.array_equal(tables.code[entries], codes)
            assert np.array_equal(tables.sums[entries], expected[codes])
            assert tables.known[table] == entries.stop - expected[-1].any()


def test_a_kernel_runs_where_it_has_no_place_for_a_cache():
    assert kernel(eval("lambda x: x + 1"))(1) == 2
