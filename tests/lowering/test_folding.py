import numpy as np
import pytest

from tests.support import assert_same_bits
from tests.support.ir_models import probe_rows, random_ir
from treec import ir
from treec.ir import Combine, Input, Model, Output, steps, tree_from_tests
from treec.ir import Test as Split
from treec.ir.floats import just_above
from treec.lowering import fold
from treec.reference import answer


def stump(cut, *chain):
    tests = [[Split(len(chain), [cut], [1, 2], 1)], [], []]
    tree = tree_from_tests([-1, 0, 0], tests, [0, 0, 1])
    parts = {"trees": (tree,), "combine": Combine((0.0,)), "outputs": (Output(),)}
    return Model(inputs=(Input("x"),), steps=chain, **parts)


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int32"])
def test_a_folded_model_reaches_the_same_leaves(dtype):
    for seed in range(40):
        model = random_ir(seed, blends=seed % 4 == 0)
        rows = probe_rows(model, dtype, 300)
        before, after = (answer(m, rows, leaves=True) for m in (model, fold(model, dtype)))
        assert_same_bits(after.leaves, before.leaves)
        assert_same_bits(after.scores, before.scores)


def test_a_threshold_rounds_down_for_float_inputs():
    [cut] = fold(stump(0.1), "float32").trees[0].cuts
    assert cut == np.nextafter(np.float32(0.1), np.float32(0))


@pytest.mark.parametrize("cut", [0.671, -2.5, 0.0, 16777216.0, 1e-45, 3.4028234e38, -np.inf])
def test_a_double_is_narrowed_where_the_source_narrows_it(cut):
    [last] = fold(stump(cut, steps.Cast([0], "float32")), "float64").trees[0].cuts
    with np.errstate(over="ignore"):
        assert float(np.float32(last)) <= cut < float(np.float32(just_above(last)))


def test_a_negative_factor_swaps_the_sides():
    [test] = fold(stump(6.0, steps.Arithmetic([0], "multiply", [-2.0])), "int16").trees[0].tests(0)
    assert (test.feature, test.cuts, test.routes) == (0, [-4.0], [2, 1])


@pytest.mark.parametrize(("cut", "child"), [(-0.5, 2), (255.0, 1)])
def test_a_cut_outside_an_integer_type_disappears(cut, child):
    [test] = fold(stump(cut), "uint8").trees[0].tests(0)
    assert (test.cuts, test.routes, test.missing) == ([], [child], child)


@pytest.mark.parametrize(("name", "x"), [("log", 91.2765), ("log", 1.44211), ("exp", 0.177627)])
def test_a_function_that_dips_is_folded_exactly(name, x):
    """With AVX-512, numpy's float32 function is lower at the next float than at `x`."""
    rows = (np.float32(x).view(np.int32) + np.arange(-50, 50, dtype=np.int32)).view(np.float32)
    cut = float(np.nextafter(getattr(np, name)(np.float32(x)), np.float32(-np.inf)))
    tests = [[ir.Test(1, (cut,), (1, 2), 2)], [], []]
    model = ir.Model(
        inputs=(ir.Input("x"),),
        steps=(ir.steps.Function(np.array([0]), name),),
        trees=(ir.tree_from_tests([-1, 0, 0], tests, np.array([[0.0], [1.0], [2.0]])),),
        combine=ir.Combine((0.0,)),
        outputs=(ir.Output(),),
    )
    found = answer(fold(model, np.float32), rows[:, None]).scores
    np.testing.assert_array_equal(found, answer(model, rows[:, None]).scores)
