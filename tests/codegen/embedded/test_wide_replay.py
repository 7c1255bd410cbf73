"""Close calls, decided in wide integers. The rows tie as numbers, so that only rounding decides."""

import numpy as np
import pytest

from tests.support.ensembles import choices, chosen_leaves
from tests.support.programs import assert_no_warnings
from treec.codegen.embedded.wide_sums import LIMB_BITS, plan_division
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.ir import Combine, Output
from treec.reference import answer
from treec.runtime.host import run_on_host

BUILDS = {
    "walks tables": {"backend": "tables", "cpu": "cortex-m0"},
    "notes records": {"backend": "tables", "cpu": "cortex-m4f"},
    "walks after code": {"backend": "branches", "cpu": "cortex-m0"},
    "notes in code": {"backend": "branches", "cpu": "cortex-m0", "early_exit": False},
}


def forest(rng, trees, total, score_type="float64"):
    """Thirds, sevenths and the like, with one tiny share that sets the sums' unit."""
    totals = rng.choice([1, 3, 6, 7, 21], (trees, 8, 1))
    counts = rng.multinomial(totals[..., 0], [1 / 3] * 3)
    values = counts / totals
    values[0, 0] = np.array([1, 0, total - 1]) / total
    combine = Combine((0.0,) * 3, score_type, divisor=float(trees))
    return chosen_leaves(values, combine, Output("y", (0, 1, 2), 3))


def booster(rng, score_type, classes, tiny, width=1, **combine):
    values = rng.integers(-3, 4, (12, 32, width)) / 10
    values[:, 20:] *= rng.uniform(1, 1.0001, (12, 12, width))  # so that few values repeat
    values[0, 0] = tiny
    output = Output("y", tuple(range(max(2, classes))), classes, has_probabilities=False)
    sums = Combine(tuple((np.arange(classes) / 10).tolist()), score_type, **combine)
    return chosen_leaves(values, sums, output, classes // width)


MODELS = {
    "forest": lambda rng: forest(rng, 10, 100),
    "forest with a tail": lambda rng: forest(rng, 7, 60_001),
    "forest of floats": lambda rng: forest(rng, 6, 100, "float32"),
    "float margin": lambda rng: booster(rng, "float32", 1, 1e-6),
    "reversed margin with a tail": lambda rng: booster(rng, "float64", 1, 1e-6, scale=-0.7),
    "multiclass": lambda rng: booster(rng, "float32", 3, 1e-4),
    "multiclass of doubles": lambda rng: booster(rng, "float64", 3, 0.1),
    "vectors with a last base": lambda rng: booster(rng, "float64", 3, 1e-5, 3, base_last=True),
}


@pytest.mark.parametrize(
    ("kind", "build"),
    [(kind, build) for i, kind in enumerate(MODELS) for build in [*BUILDS][i % 2 :: 2]],
)
def test_rounding_decides_as_it_does_in_the_library(kind, build):
    model = MODELS[kind](np.random.default_rng(0))
    options = CodeOptions(input_type="uint8", functions=["predict"], **BUILDS[build])
    sources, rows = generate(model, options), choices(model, 8000, np.uint8)
    rows[::2] %= 20
    expected = answer(model, rows.astype(float))
    scores = np.sort(
        np.column_stack([expected.scores, np.zeros(len(rows))])[:, : max(2, model.score_count)]
    )
    assert (scores[:, -1] - scores[:, -2] < 1e-6).sum() > 20
    actual = run_on_host(sources, rows, ("-O0",))["one row"]
    np.testing.assert_array_equal(actual.predictions, expected.predictions)
    if options.backend == "branches" or "vectors" not in kind:
        assert "__wide" in sources.files["model.c"] and "__soft" not in sources.files["model.c"]
    if build.startswith("notes"):
        assert_no_warnings(sources, "-fsyntax-only", compilers=["clang"])


def test_leaves_of_too_wide_a_range_fall_back_on_soft_float():
    model = booster(np.random.default_rng(0), "float32", 1, 1e-12)
    sources = generate(model, CodeOptions(cpu="cortex-m0", functions=["predict"]))
    rows = choices(model, 5000) % 20
    assert "__wide" not in sources.files["model.c"]
    actual = run_on_host(sources, rows, ("-O0",))["one row"]
    np.testing.assert_array_equal(actual.predictions, answer(model, rows).predictions)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("divisor", [3, 10, 54, 100, 1000, 16_383])
def test_it_knows_which_neighbours_a_division_merges(divisor, dtype):
    precision = np.finfo(dtype).nmant + 1
    division = plan_division(divisor, precision)
    mantissas = np.random.default_rng(0).integers(1 << precision - 1, 1 << precision, 3000)
    edges = [
        1 << precision - 1,
        (1 << precision) - 1,
        *(division.least_mantissa + np.arange(-2, 3)),
    ]
    mantissas = np.append(mantissas, edges)
    limbs = mantissas[:, None] >> LIMB_BITS * np.arange(len(division.factors)) & 0xFFFF
    fractions = (limbs @ division.factors + (1 << 31)) % (1 << 32)
    merges = (mantissas >= division.least_mantissa) & (fractions < division.merges_below)
    lower, upper = (m.astype(dtype) / dtype(divisor) for m in (mantissas, mantissas + 1))
    np.testing.assert_array_equal(merges, lower == upper)
