"""`predict_confidence` and `predict_fixed`, and choosing which functions to write."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor, IsolationForest, RandomForestRegressor

import treec
from tests.support.ensembles import KINDS, choices, chosen_leaves, close_ensemble
from tests.support.ir_models import random_ir
from tests.support.programs import assert_no_warnings
from tests.support.rigs import need_chip, small_forest, small_tree
from treec.codegen.common.fixed_scale import FixedScale, with_integer_answers
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import OptionError, UnsupportedError
from treec.ir import Combine, Output
from treec.reference import answer
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure
from treec.runtime.host import run_on_host
from treec.verification.checking import check
from treec.verification.compare import Tolerance, differing

BACKENDS = ("tables", "branches")
WITH_PROBABILITIES = [kind for kind in KINDS if kind != "weighted vote"]  # whose votes exceed 1


def for_m0(model, functions, **choices):
    return generate(model, CodeOptions(cpu="cortex-m0", functions=functions, **choices))


def assert_agrees(model, sources, rows):
    actual = run_on_host(sources, rows, ("-O0",))["one row"]
    expected = with_integer_answers(answer(model, rows), sources.scales)
    wrong = differing(model, actual, expected, Tolerance(0, 0, scales=sources.scales))
    assert {kind: rows.sum() for kind, rows in wrong.items()} == dict.fromkeys(
        sources.interface.functions, 0
    )


def macro(sources, name):
    return float(re.search(rf"#define MODEL_{name} (\S+)", sources.files["model.h"])[1])


def is_integer_only(firmware):
    return all(symbol.name.startswith("model_") for symbol in firmware.image.symbols)


@pytest.mark.parametrize(
    ("kind", "backend"), list(zip(WITH_PROBABILITIES, itertools.cycle(BACKENDS)))
)
def test_confidence_comes_with_the_exact_class(kind, backend):
    model = close_ensemble(kind)
    is_two = len(model.outputs[0].labels) == 2
    sources = for_m0(model, "predict_confidence" + ",predict_fixed" * is_two, backend=backend)
    assert sources.scales["confidence"].real_error < 0.02
    assert_agrees(model, sources, choices(model, 2000))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("link", ["normalize", "sigmoid"])
def test_confidence_follows_other_links(link, backend):
    values = np.random.default_rng(0).uniform(0.1, 1, (5, 8, 3))
    model = chosen_leaves(values, Combine((0.0,) * 3), Output("y", (0, 1, 2), 3, link))
    sources = for_m0(model, ["predict_confidence"], backend=backend)
    assert sources.scales["confidence"].real_error < 0.005
    assert_agrees(model, sources, choices(model, 1000))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_single_tree_rounds_its_leaves(backend):
    model, rows = small_tree()
    sources = for_m0(model, "predict_confidence,predict_fixed", backend=backend)
    assert [scale.error for scale in sources.scales.values()] == [1, 1]
    assert_agrees(model, sources, rows)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("estimator", "factor"), [(GradientBoostingRegressor, 1e-7), (RandomForestRegressor, 1e6)]
)
def test_a_regressor_is_within_the_error_in_its_header(estimator, factor, backend):
    X, y = load_diabetes(return_X_y=True)
    X = X.astype(np.float32)
    fitted = estimator(n_estimators=12, max_depth=3, random_state=0).fit(X, y * factor)
    sources = for_m0(treec.load(fitted).to_ir(), ["predict_fixed"], backend=backend)
    need_chip("cortex-m0")
    firmware = build_predictor(sources, function="predict_fixed")
    scale, stated = macro(sources, "FIXED_SCALE"), macro(sources, "FIXED_MAX_ERROR")
    errors = np.abs(measure(firmware, X).results[:, 0] - fitted.predict(X) * scale)
    assert stated / 5 < errors.max() <= stated < np.ptp(y) * factor * scale / 2000
    assert is_integer_only(firmware) and "__soft" not in sources.files["model.c"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_isolation_forest_gives_its_anomaly_score_from_integer_sums(backend):
    X = np.random.default_rng(0).standard_t(3, (300, 4)).astype(np.float32)
    forest = IsolationForest(n_estimators=12, max_samples=16, random_state=0).fit(X)
    sources = for_m0(treec.load(forest).to_ir(), "predict,predict_fixed", backend=backend)
    need_chip("cortex-m0")
    firmware = build_predictor(sources, function="predict_fixed")
    scores, classes = measure(firmware, X), measure(build_predictor(sources), X)
    scale, stated = macro(sources, "FIXED_SCALE"), macro(sources, "FIXED_MAX_ERROR")
    assert np.abs(scores.results[:, 0] + forest.score_samples(X) * scale).max() <= stated < 64
    assert macro(sources, "FIXED_THRESHOLD") == round(-forest.offset_ * scale)
    np.testing.assert_array_equal(np.array([1, -1])[classes.results[:, 0]], forest.predict(X))
    assert is_integer_only(firmware) and np.median(classes.counts) < 1.2 * scores.counts.mean()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("scale", [0.125, -0.3])
def test_a_margin_of_whole_numbers_needs_no_replay(scale, backend):
    values = np.random.default_rng(0).integers(-3, 4, (6, 8)).astype(float)
    output = Output("y", (0, 1), 1, "sigmoid", cutoff=2 * scale)
    model = chosen_leaves(values, Combine((5.0,), "float32", scale=scale), output)
    sources = for_m0(model, "predict,predict_confidence", backend=backend)
    assert "__replay" not in sources.files["model.c"]
    assert_agrees(model, sources, choices(model, 1000))


def test_verify_checks_them_on_the_chip_and_catches_an_understated_error():
    model, rows = small_forest()
    options = CodeOptions(
        cpu=need_chip("atmega328p"), input_type="uint8", functions="predict_confidence"
    )
    sources = generate(model, options)
    assert check(model, sources, rows).ok
    understated = replace(sources, scales={"confidence": FixedScale(15, 0)})
    assert check(model, understated, rows).difference.kind == "confidence"


def test_the_unscaled_error_is_rounded_up():
    assert [FixedScale(5, 4).real_error, FixedScale(-3, 100).real_error] == [0.13, 800]


def test_cost_measures_confidence_at_little_more_than_the_class():
    model, rows = small_forest()
    choices = {"cpu": need_chip("cortex-m0"), "X": rows, "layout": "code", "early_exit": False}
    plain, confident = (
        treec.cost(model, function=f, **choices).mean for f in ("predict", "predict_confidence")
    )
    assert plain < confident < 1.3 * plain


@pytest.mark.parametrize("seed", range(5))
def test_each_function_builds_alone_and_no_other_is_written(seed):
    model = random_ir(seed, blends=seed % 4 == 0)
    backend = "tables" if model.blends else BACKENDS[seed % 2]
    everything = for_m0(model, None, backend=backend).interface.functions.values()
    for function in (each.identifier.removeprefix("model_") for each in everything):
        sources = for_m0(model, [function], backend=backend)
        for text in sources.files.values():
            assert re.findall(r"^(?!static)\w+ model_(predict\w*)\(", text, re.M) == [function]
        assert_no_warnings(sources, "-fsyntax-only", "-Wunused", compilers=["clang"])


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"functions": "predict,guess"}, "takes some of predict, predict_raw"),
        ({"functions": []}, "takes some of"),
        ({"functions": 3}, "takes some of"),
        ({"functions": "predict", "cpu": "host"}, "is for a microcontroller"),
        ({"functions": "predict_fixed"}, "no function 'predict_fixed'; choose from predict,"),
    ],
)
def test_a_wrong_choice_of_functions_is_refused(choices, message):
    with pytest.raises(OptionError, match=message):
        generate(small_forest()[0], CodeOptions(**{"cpu": "cortex-m0", **choices}))


@pytest.mark.parametrize(
    ("combine", "output", "reason"),
    [
        (Combine((0.0,), method="median", weights=(1.0, 1.0)), Output(), "median"),
        (Combine((0.0,)), Output(link="exp"), "its link, exp,"),
        (Combine((1e200,)), Output(), "too large"),
        (Combine((0.0,)), Output("y", (0, 1)), "between 0 and 1"),
    ],
)
def test_a_value_that_fixed_point_cannot_give_is_refused(combine, output, reason):
    model = chosen_leaves(np.arange(8.0).reshape(2, 4), combine, output)
    with pytest.raises(UnsupportedError, match=f"no predict_fixed, as .*{reason}"):
        for_m0(model, "predict_fixed")
