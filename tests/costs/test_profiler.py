import numpy as np
import pytest

from tests.support.rigs import every_family, measure_on_chip, need_chip, small_forest, small_tree
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.profiler import Profiler
from treec.errors import DataError
from treec.witness import find_witnesses


def cost_of(model, rows, cpu, **choices):
    sources = generate(model, CodeOptions(cpu=need_chip(cpu), **choices))
    return Profiler(model, sources, rows).cost(sources)


@every_family
def test_a_tree_as_code_has_a_bound(cpu):
    model, rows = small_tree()
    cost = cost_of(model, rows, cpu, backend="branches")
    seen = measure_on_chip(cost.sources, find_witnesses(model, np.float32).rows).counts.max()
    assert cost.worst_is == "bound"
    assert seen <= cost.worst <= 1.3 * seen
    assert cost.mean == measure_on_chip(cost.sources, rows).counts.mean()


def test_data_that_the_input_type_cannot_hold_is_refused():
    model, rows = small_forest()
    with pytest.raises(DataError, match="uint8 cannot hold"):
        cost_of(model, rows + 0.5, "cortex-m0", input_type="uint8")
