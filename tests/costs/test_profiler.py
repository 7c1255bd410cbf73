import numpy as np
import pytest

from tests.support.rigs import every_family, measure_on_chip, need_chip, small_forest, small_tree
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.profiler import Profiler
from treec.errors import DataError
from treec.runtime.chip import build_predictor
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


def test_the_worst_case_includes_a_replay_that_the_data_never_needs():
    model, rows = small_forest()
    cost = cost_of(model, rows[:5], "cortex-m0", backend="tables")
    on_data = measure_on_chip(cost.sources, rows[:5])
    unreached = build_predictor(cost.sources).image.unreached(on_data.reached)
    assert any(name.startswith("model__replay") for name in unreached)
    assert cost.worst_is == "largest seen"
    assert cost.worst > 3 * on_data.counts.max()
    assert cost.stack > on_data.stack


def test_it_says_when_no_row_reached_the_replay():
    model, rows = small_forest()
    sources = generate(model, CodeOptions(cpu=need_chip("cortex-m0"), backend="tables"))
    profiler = Profiler(model, sources, rows[:1])
    profiler.close_calls = profiler._witnesses = rows[:1]
    assert profiler.cost(sources).worst_is == "largest seen, replay not reached"


def test_data_that_the_input_type_cannot_hold_is_refused():
    model, rows = small_forest()
    with pytest.raises(DataError, match="uint8 cannot hold"):
        cost_of(model, rows + 0.5, "cortex-m0", input_type="uint8")
