"""Output steps in every back end: the reference's bits, from any scores."""

import functools

import numpy as np
import pytest
from msgspec.structs import replace

import treec
from tests.support import assert_same_bits
from tests.support.libraries import blobs
from tests.support.meta_estimators import MODELS, calibrated, fitted, lgb, xgb
from tests.support.programs import assert_no_warnings, program_runner
from tests.support.rigs import need_chip
from treec import ir
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import ModelError
from treec.importers.composite import Composite, Response, values
from treec.ir import Combine, Input, Model, Output, tree_from_tests
from treec.ir.file import digest, dumps, loads
from treec.ir.output_steps import Bucket, Entry, Operation
from treec.reference import answer, output_steps
from treec.verification.checking import c_runner

NUMBERS = [
    0.0,
    -0.0,
    5e-324,
    1e-310,
    1e-40,
    -1e-3,
    0.1,
    0.5,
    1.0,
    1.4142135,
    -2.5,
    3.0,
    88.8,
    709.5,
    -745.0,
    1e39,
    -1e308,
]
BUILDS = [
    ("branches", "host"),
    ("batch", "host"),
    ("tables", "host"),
    ("branches", "cortex-m0"),
    ("tables", "atmega2560"),
]


@functools.cache
def every_step():
    """A regressor with an output for each kind of step. Its inputs pick two of the NUMBERS."""
    count, composite = len(NUMBERS), Composite()
    trees = [
        tree_from_tests(
            [-1, *[0] * count],
            [[ir.Test(k, np.arange(count - 1.0), np.arange(1, count + 1), 1)], *[[]] * count],
            [0.0, *NUMBERS],
            first_score=k,
        )
        for k in range(2)
    ]
    combine = Combine((-0.0, -0.0))
    a, b = composite.scores(combine, trees, ["a", "b"])
    quotient = a / b
    results = [a + b, a - b, a * b + 0.1, quotient, 1 / quotient, quotient.rounded(True)]
    results += [values.exp(quotient), values.log(quotient), values.choose(quotient, b, a, b)]
    results += [values.median([a, b, a * 0.5], [0.1, 0.2, 0.3])]
    results += [
        values.look_up(quotient, np.arange(n - 1.0), np.arange(n) / 3) for n in (2, 3, 4, 7)
    ]
    # A chip's answers are floats, so these show what is left of a value's last bits.
    results += [(x - x.rounded(True).widened()) / x for x in (results[2], *results[6:8])]
    assembly = composite.finish(list(map(Response, results)), "everything")
    model = Model(
        inputs=(Input("a"), Input("b")), trees=assembly.trees, combine=combine, outputs=(Output(),)
    )
    return assembly.complete(model)


@functools.cache
def stack():
    """Its members add in both float types, and its last trees read their answers."""
    return treec.load(fitted(*MODELS["stack under a booster"])[0]).to_ir()


@pytest.mark.parametrize(("backend", "cpu"), BUILDS)
def test_every_step_gives_the_references_bits(backend, cpu):
    model = every_step()
    sources = generate(
        model, CodeOptions("model", backend, cpu if cpu == "host" else need_chip(cpu))
    )
    assert_every_steps_bits(sources, c_runner(sources), stride=7 if cpu.startswith("atmega") else 1)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [("-O2",), ("-O3", "-march=native"), ("-O2", "-march=native", "-ffp-contract=fast")],
    ids=" ".join,
)
def test_no_optimisation_fuses_or_drops_a_rounding(compiler, flags):
    sources = generate(every_step(), CodeOptions(backend="batch"))
    assert_every_steps_bits(sources, functools.partial(program_runner(compiler, flags), sources))


def assert_every_steps_bits(sources, run, stride=1):
    rows = np.indices((len(NUMBERS),) * 2).reshape(2, -1).T.astype(sources.interface.value_dtype)
    with np.errstate(over="ignore"):
        expected = answer(every_step(), rows[::stride]).predictions
        expected = expected.astype(sources.interface.score_dtype)
    for found in run(rows[::stride]).values():
        assert_same_bits(found.predictions, expected)


def test_exp_and_log_are_within_a_few_bits_of_numpys():
    x = np.random.default_rng(0).normal(size=20_000) * np.logspace(-8, 2.3, 20_000)
    np.testing.assert_array_max_ulp(output_steps.exp(x), np.exp(x), 1)
    np.testing.assert_array_max_ulp(output_steps.log(np.exp(x)), np.log(np.exp(x)), 2)
    odd = np.array([-np.inf, -800, -0.0, 800, np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(output_steps.exp(odd), np.exp(odd))
        np.testing.assert_array_equal(
            output_steps.log(odd[[0, 1, 2, 4, 5]]), np.log(odd[[0, 1, 2, 4, 5]])
        )


@pytest.mark.parametrize(
    ("name", "backend", "cpu"),
    [
        ("isotonic calibration of pipelines", "batch", "host"),
        ("stack under a pipeline", "batch", "host"),
        ("chain of classifiers", "branches", "host"),
        ("vote with C4.5", "tables", "host"),
        ("tuned threshold, calibrated", "branches", "cortex-m0"),
        ("stack under a forest", "tables", "rv32imc"),
    ],
)
def test_the_c_answers_as_the_model_does(name, backend, cpu):
    estimator, X = fitted(*MODELS[name])
    report = treec.verify(estimator, X[:50], backend, cpu if cpu == "host" else need_chip(cpu))
    assert report.ok, str(report)
    assert any(c.name.startswith("scikit-learn") and c.rows > 200 for c in report.comparisons)


def test_the_c_builds_without_warnings():
    for model in (every_step(), stack()):
        assert_no_warnings(generate(model, CodeOptions(backend="batch")), compilers=["g++"])
        sources = generate(model, CodeOptions(backend="tables", cpu="cortex-m0"))
        assert_no_warnings(sources, compilers=["clang"])


@pytest.mark.parametrize(
    ("booster", "method"), [(xgb, "isotonic"), (lgb, "sigmoid"), (xgb, "temperature")]
)
def test_on_a_chip_a_calibrated_class_is_the_code_of_a_bare_one(booster, method):
    X, y = blobs(200)
    model = calibrated(booster(), method, ensemble=False).fit(X, y)
    folded = treec.load(model).to_ir()
    bare = treec.load(model.calibrated_classifiers_[0].estimator).to_ir()
    moved = replace(
        bare,
        inputs=folded.inputs,
        outputs=(replace(bare.outputs[0], cutoff=folded.outputs[0].cutoff),),
    )
    options = CodeOptions(cpu="cortex-m0", functions=("predict",))
    ours, theirs = (
        generate(x, options).files["model.c"].split("#include", 1)[1] for x in (folded, moved)
    )
    assert ours == theirs
    np.testing.assert_array_equal(answer(moved, X).predictions[:, 0], model.predict(X))


def test_a_model_with_steps_survives_its_file():
    model = stack()
    for own in (model, every_step()):
        assert digest(loads(dumps(own))) == digest(own)


@pytest.mark.parametrize(
    "damage",
    [
        lambda after: replace(after, steps=(Operation((2, 0), "add"), *after.steps[1:])),
        lambda after: replace(after, steps=(Operation((0,), "add"), *after.steps[1:])),
        lambda after: replace(after, steps=(*after.steps, Entry((0,), np.ones(2)))),
        lambda after: replace(after, steps=(*after.steps, Bucket((0,), np.array([2.0, 1.0])))),
        lambda after: replace(after, predictions=(10**6, *after.predictions[1:])),
        lambda after: replace(after, predictions=()),
        lambda after: replace(after, probabilities=(0,)),
    ],
)
def test_damaged_steps_are_refused(damage):
    model = every_step()
    with pytest.raises(ModelError, match="damaged"):
        replace(model, output_steps=damage(model.output_steps)).check()


def test_a_tree_cannot_read_its_own_score():
    model = stack()
    steps = [replace(s, values=(3,) * s.width) if s in model.feedback else s for s in model.steps]
    with pytest.raises(ModelError, match="reads its own score"):
        replace(model, steps=tuple(steps)).check()
