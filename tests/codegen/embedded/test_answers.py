"""Both freestanding back ends against the reference. A chip's C also builds on the host."""

import numpy as np
import pytest

from tests.support.ensembles import KINDS, choices, chosen_leaves, close_ensemble
from tests.support.ir_models import EXTREMES, probe_rows, random_ir
from tests.support.programs import SANITIZERS, assert_no_warnings, program_runner
from treec.codegen.input_type import input_dtype
from treec.codegen.options import LAYOUTS, CodeOptions
from treec.codegen.sources import generate
from treec.errors import UnsupportedError
from treec.ir import Combine, Output
from treec.reference import answer
from treec.runtime.host import run_on_host
from treec.verification.checking import check

COMPILERS = ("gcc", "clang", "g++", "clang++")
INPUT_TYPES = (None, "uint8", "double", None, "int16", "int32", "float")


def unoptimized(sources, rows):
    return run_on_host(sources, rows, ("-O0",))


def assert_agrees(model, options, rows=None, run=unoptimized):
    sources = generate(model, options)
    result = check(model, sources, rows, run=run)
    assert result.ok, result
    return sources


@pytest.mark.parametrize("seed", range(18))
def test_random_models_give_the_reference_answers(seed):
    layout = [*LAYOUTS, None][seed % 6]
    model = random_ir(seed, blends=layout is None or seed % 12 == 2)
    options = CodeOptions(
        backend=LAYOUTS.get(layout, "tables"),
        layout=layout,
        cpu="host" if seed in (0, 5, 8, 13, 17) else ("cortex-m0", "cortex-m4f")[seed % 5 == 1],
        input_type=INPUT_TYPES[seed % 7],
        optimize=("size", "speed")[seed % 5 == 2],
    )
    sources = assert_agrees(model, options, probe_rows(model, input_dtype(model, options)))
    assert_no_warnings(sources, "-Wdouble-promotion", compilers=[COMPILERS[seed // 2 % 4]])


@pytest.mark.parametrize("backend", ["tables", "branches"])
@pytest.mark.parametrize("kind", KINDS)
def test_close_calls_are_decided_as_the_reference_does(kind, backend):
    model = close_ensemble(kind)
    options = CodeOptions(backend=backend, cpu="cortex-m0", input_type="uint8")
    assert_agrees(model, options, choices(model, 4000))


@pytest.mark.parametrize("backend", ["tables", "branches"])
def test_without_the_replay_only_close_calls_change(backend):
    model = close_ensemble("double margin")
    sources = generate(model, CodeOptions(backend=backend, cpu="cortex-m0", replay=False))
    rows = choices(model, 4000)
    expected, actual = answer(model, rows), unoptimized(sources, rows)["one row"]
    wrong = (actual.predictions != expected.predictions).ravel()
    stated = float(sources.notes[0].split("within ")[1].split()[0])
    assert wrong.any()
    assert np.abs(expected.scores[wrong]).max() <= stated < 0.05
    np.testing.assert_array_equal(actual.scores, expected.scores.astype(np.float32))


@pytest.mark.parametrize(("backend", "kind"), [("tables", "multiclass"), ("branches", KINDS[1])])
def test_without_early_exit_the_classes_are_the_same(backend, kind):
    model = close_ensemble(kind)
    options = CodeOptions(backend=backend, cpu="cortex-m0", early_exit=False, missing=False)
    assert_agrees(model, options, choices(model, 1000))


@pytest.mark.parametrize(
    ("score_type", "largest", "scale"),
    [("float32", 38, 0.3), ("float32", 3, 1.0), ("float64", 307, -7e-3), ("float64", 3, 1.0)],
)
def test_software_floats_round_overflow_and_underflow_as_hardware_does(score_type, largest, scale):
    """The C's scores are floats, so for doubles the sign of a sum that cancels is the witness."""
    rng, tiny = np.random.default_rng(0), float(np.finfo(score_type).smallest_subnormal)
    exponents = rng.choice([largest, 0, 0, -1, -7, -16, -largest], 12)
    sizes = (rng.uniform(0.5, 3, 12) * 10.0**exponents).astype(score_type)
    sizes = np.append(sizes, [0.0, 3 * tiny if largest > 3 else 1.0])
    values = np.tile(np.append(sizes, -sizes), (4, 1))
    combine = Combine((-0.0,), score_type, divisor=3.0, scale=scale)
    model = chosen_leaves(values, combine, Output("y", (0, 1), has_probabilities=False))
    rows = choices(model, 30_000)
    rows[::2, 2:] = (rows[::2, :2] + len(sizes)) % (2 * len(sizes))
    assert_agrees(model, CodeOptions(backend="tables", cpu="cortex-m0"), rows)


@pytest.mark.parametrize(
    "combine", [Combine((-0.0,)), Combine((1.0,), method="median", weights=(1.0, 1.0))]
)
def test_a_score_of_minus_zero_keeps_its_sign(combine):
    model = chosen_leaves(np.array([[-0.0, 0.0, 1, 2], [-0.0, 0.0, 3, 4]]), combine, Output())
    assert_agrees(model, CodeOptions(backend="tables", cpu="cortex-m0"), choices(model, 100))


@pytest.mark.parametrize("cpu", ["host", "cortex-m0"])
@pytest.mark.parametrize("link", ["exp", "softplus"])
def test_the_small_exp_holds_over_its_whole_range(link, cpu):
    values = np.append(np.linspace(-87, 88, 500), [-1e4, 1e4, 300])[None]
    model = chosen_leaves(values, Combine((0.0,)), Output(link=link))
    sources = generate(model, CodeOptions(backend="tables", cpu=cpu))
    rows = np.arange(values.size, dtype=sources.interface.value_dtype)[:, None]
    actual = unoptimized(sources, rows)["one row"].predictions
    with np.errstate(over="ignore"):
        expected = answer(model, rows).predictions.astype(actual.dtype)
    np.testing.assert_allclose(actual, expected, rtol=1e-15 if cpu == "host" else 5e-6)


@pytest.mark.parametrize(
    ("extreme", "backend"),
    [(name, "tables") for name in EXTREMES]
    + [(name, "branches") for name in ("depth 2,000", "a single leaf")],
)
def test_extreme_models_work(extreme, backend):
    model, options = (
        EXTREMES[extreme](),
        CodeOptions(backend=backend, cpu="cortex-m0", missing=False),
    )
    rows = np.random.default_rng(0).normal(size=(100, model.slot_count)).astype(np.float32)
    if extreme == "depth 2,000":
        rows -= np.linspace(0, 2100, len(rows), dtype=np.float32)[:, None]
    actual = unoptimized(generate(model, options), rows)["one row"]
    expected = answer(model, rows, leaves=True)
    np.testing.assert_array_equal(actual.predictions, expected.predictions)
    np.testing.assert_array_equal(actual.scores, expected.scores.astype(np.float32))
    np.testing.assert_array_equal(actual.leaves, expected.leaves)


@pytest.mark.parametrize(
    ("compiler", "model"),
    [
        ("gcc", random_ir(40, blends=True)),
        ("gcc", close_ensemble("mixed forest")),
        ("clang", close_ensemble("float margin")),
    ],
)
def test_it_runs_clean_under_sanitizers(compiler, model):
    run = program_runner(compiler, ("-O0", *SANITIZERS))
    assert_agrees(model, CodeOptions(backend="tables", cpu="rv32imc"), run=run)


@pytest.mark.parametrize("backend", ["tables", "branches"])
def test_fast_math_changes_nothing(backend):
    model = close_ensemble("scaled margin")
    run = program_runner("gcc", ("-O1", "-ffast-math"))
    assert_agrees(model, CodeOptions(backend=backend, cpu="cortex-m0"), choices(model, 1000), run)


def test_c_that_computes_with_floats_refuses_fast_math():
    sources = generate(close_ensemble("scaled margin"), CodeOptions(backend="tables"))
    with pytest.raises(AssertionError, match="without -ffast-math"):
        assert_no_warnings(sources, "-ffast-math", compilers=["gcc"])


def test_branches_refuse_to_blend():
    model = next(m for seed in range(9) if (m := random_ir(seed, blends=True)).blends)
    with pytest.raises(UnsupportedError, match="backend='tables'"):
        generate(model, CodeOptions(backend="branches", cpu="cortex-m0"))
