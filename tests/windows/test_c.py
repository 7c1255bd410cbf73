"""The C that takes samples: on the host and on emulated chips, in packages and within budgets."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support import tool
from tests.support.misra import assert_misra_clean
from tests.support.programs import SANITIZERS, WARNINGS, assert_no_warnings
from tests.support.rigs import need_chip
from tests.support.windows import labelled_windows, model_of_features, small_pipeline
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import OptionError, UnsupportedError
from treec.fit.trees.feature_costs import feature_costs
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure
from treec.verification.windows import check_windows
from treec.witness.windows import witness_windows

CHANNELS = ["ax", "ay", "az", "gx", "gy"]  # a sensor of three axes, and one of two


def failures(model, sources):
    return [c.name for c in check_windows(model, sources, None) if c.difference or not c.rows]


@pytest.mark.parametrize(
    ("cpu", "length"),
    [("host", 4095), ("cortex-m0", 64), ("rv32imc", 5), ("atmega2560", 37)],
)
def test_every_feature_is_pythons(cpu, length):
    if cpu != "host":
        need_chip(cpu)
    model = model_of_features(length, CHANNELS[:2] if length > 64 else CHANNELS)
    assert failures(model, generate(model, CodeOptions(cpu=cpu))) == []


def test_the_c_is_clean():
    sources = generate(
        model_of_features(37, CHANNELS), CodeOptions(cpu="cortex-m0", self_test=True)
    )
    assert_no_warnings(sources, compilers=["gcc", "clang++"])
    assert_misra_clean(sources)


def test_only_the_features_that_the_trees_read_are_computed():
    source = generate(model_of_features(32, CHANNELS, ["ay range"]), CodeOptions()).files["model.c"]
    assert source.count("&samples[") == 1 and "__average" not in source


def test_verify_compares_with_the_pipeline_on_its_windows():
    X, _ = labelled_windows()
    result = treec.verify(small_pipeline(), X, cpu=need_chip("cortex-m0"))
    names = {(c.name, c.against.split()[0]) for c in result.comparisons if c.rows}
    assert result and {("C, push", "the"), ("C, emulated", "scikit-learn")} <= names


def test_several_quantities_without_overlap():
    X, y = labelled_windows()
    pipeline = make_pipeline(treec.WindowFeatures(step=20), DecisionTreeRegressor(max_depth=3))
    assert treec.verify(pipeline.fit(X, X[:, 0, :2] + y[:, None]), X, backend="branches")


@pytest.mark.parametrize(
    ("right", "wrong", "finder"),
    [
        ("sum += one + next", "sum += one + one", "C, from a window"),
        ("stream->samples[i + 30u]", "stream->samples[i + 27u]", "C, a sample at a time"),
        ("stream->count = 0u", "stream->count += 0u", "C, a sample at a time"),
        ("halves - (halves / 2)", "halves / 2", "C, from readings"),
    ],
)
def test_verify_finds_damaged_c(right, wrong, finder):
    model = treec.load(small_pipeline()).to_ir()
    sources = generate(model, CodeOptions(backend="tables"))
    assert right in sources.files["model.c"]
    files = {name: text.replace(right, wrong) for name, text in sources.files.items()}
    assert finder in failures(model, replace(sources, files=files))


def test_a_packages_example_runs_and_its_self_test_covers_the_features(tmp_path):
    treec.emit(small_pipeline(), tmp_path, "wrist", "tables", package="cmake", self_test=True)

    def output():
        build = [tool("gcc"), *WARNINGS, *SANITIZERS, "-Isrc", "src/wrist.c", "examples/main.c"]
        subprocess.run(build, cwd=tmp_path, check=True)
        return subprocess.run(tmp_path / "a.out", capture_output=True, text=True).stdout

    expected = small_pipeline().predict(0 * labelled_windows()[0][:1])[0]
    assert output() == f"self-test passed\nWRIST_CLASS_{expected}\n"
    source = tmp_path / "src" / "wrist.c"
    source.write_text(source.read_text().replace("sum += one + next", "sum += one"))
    assert output() == "self-test failed\n"


def test_options_that_cannot_apply_are_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="WindowFeatures"):
        treec.emit(small_pipeline(), tmp_path, package="wasm")
    with pytest.raises(OptionError, match="samples are int16"):
        treec.emit(small_pipeline(), tmp_path, input_type="float")


def test_a_budget_counts_the_features():
    pipeline, cpu = small_pipeline(), need_chip("cortex-m0")
    whole = treec.cost(pipeline, cpu, labelled_windows()[0], layout="code")
    trees = treec.cost(pipeline, cpu, function="predict", layout="code")
    assert (whole.function, whole.mean_over) == ("predict_window", "150 data windows")
    assert whole.flash > trees.flash and whole.worst >= whole.mean > trees.worst
    assert treec.cost(pipeline, cpu, layout="code", max_flash=whole.flash - 1).refusal


@pytest.mark.parametrize(("cpu", "length"), [("cortex-m0", 64), ("atmega2560", 36)])
def test_the_estimate_of_the_features_costs_errs_high_but_not_far(cpu, length):
    X = treec.WindowFeatures(channels=CHANNELS).fit_transform(np.ones((1, length, len(CHANNELS))))
    X = X.filter(regex="^(ax|gx) ")
    model = model_of_features(length, CHANNELS, list(X))
    linked = build_predictor(generate(model, CodeOptions(cpu=need_chip(cpu))), function="features")
    windows = witness_windows(model.window, 8)[-16:]
    slowest = measure(linked, windows.reshape(len(windows), -1)).counts.max()
    flash, instructions = feature_costs(X, cpu).total(range(X.shape[1]))
    assert linked.image.flash <= flash <= 1.5 * linked.image.flash
    assert slowest <= instructions <= 1.3 * slowest
