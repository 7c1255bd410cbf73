"""Emitted C answers as the library does on the user's own table, whatever type it stores."""

import re
import shlex

import cffi
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from xgboost import XGBRegressor

import treec
from tests.support import dataset
from tests.support.ir_models import probe_rows, random_ir
from tests.support.rigs import need_chip
from treec.api.generating import generate_sources, prepare
from treec.cli import main
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import DataError, OptionError, TreecWarning, UnsupportedError
from treec.ir import Combine, Input, Model, Output, steps, tree_from_tests
from treec.ir import Test as Split
from treec.lowering import fold
from treec.lowering.analysis.precision import fitted_precision
from treec.lowering.conversion import Conversion
from treec.reference import answer
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import run
from treec.runtime.host import run_on_host
from treec.toolchain.compiler import build_library
from treec.witness import find_witnesses

LEARNERS = {
    "xgboost": lambda: XGBRegressor(n_estimators=8, n_jobs=1),
    "forest": lambda: RandomForestRegressor(3, max_depth=9, random_state=0),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=8),
    "lightgbm": lambda: LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1),
    "linear": lambda: LGBMRegressor(n_estimators=3, linear_tree=True, verbose=-1, n_jobs=1),
}
PIPELINES = [
    (StandardScaler, "xgboost"),
    (MinMaxScaler, "xgboost"),
    (StandardScaler, "forest"),
    (MinMaxScaler, "forest"),
    (None, "histogram"),
    (None, "lightgbm"),
]


def table(kind, rows=1500):
    random = np.random.default_rng(0)
    values = random.normal(20, 5, (rows, 4))
    ratios = values.round() / random.integers(7, 14, values.shape)
    cells = {"whole": values.round(), "decimals": values.round(2), "ratios": ratios}[kind]
    return pd.DataFrame(cells, columns=list("abcd"))


def fitted(scaler, learner, X):
    """The second half of the table is held out."""
    seen = X[: len(X) // 2]
    target = np.sin(seen.select_dtypes("number").fillna(0).to_numpy(float)).sum(axis=1)
    return make_pipeline(*([scaler()] if scaler else []), LEARNERS[learner]()).fit(seen, target)


def sources_of(pipeline, X=None, **choices):
    return generate_sources(prepare(pipeline, CodeOptions(**choices), X))


def assert_same_in_c(pipeline, X, sources):
    rows = X.to_numpy().astype(sources.interface.value_dtype)
    for answers in run_on_host(sources, rows).values():
        np.testing.assert_array_equal(answers.predictions[:, 0], pipeline.predict(X))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("scaler", "learner", "kind"),
    [
        *((*pipeline, kind) for pipeline in PIPELINES for kind in ("whole", "decimals")),
        *((*pipeline, "ratios") for pipeline in PIPELINES if "forest" not in pipeline),
    ],
)
def test_the_cuts_give_the_answers_of_the_fitted_type(scaler, learner, kind, dtype):
    X = table(kind).astype(dtype)
    pipeline = fitted(scaler, learner, X)
    model = treec.load(pipeline).to_ir()
    # Held-out ratios can lie midway between two training values, which no cut reveals.
    X = X[: len(X) // 2] if kind == "ratios" else X
    for input_type in ["float", "double", *(["int16"] if kind == "whole" else [])]:
        conversion = generate(
            model, CodeOptions(input_type=input_type, backend="branches")
        ).conversion
        rows = X.to_numpy().astype(conversion.stored).astype(np.float64)
        actual = answer(fold(model, conversion), rows).predictions[:, 0]
        np.testing.assert_array_equal(actual, pipeline.predict(X), input_type)


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler])
def test_no_small_model_of_a_float64_table_is_taken_for_float32(scaler):
    for seed in range(40):
        random = np.random.default_rng(seed)
        X = random.normal(80, 10, (200, 1 + seed % 3)).round(seed % 2 * 2)
        booster = XGBRegressor(n_estimators=1 + seed % 4, max_depth=1 + seed % 5, n_jobs=1)
        pipeline = make_pipeline(scaler(), booster).fit(X, np.sin(X).sum(axis=1))
        shown = fitted_precision(treec.load(pipeline).to_ir())
        assert shown.dtype != np.float32 and not shown.is_mixed, seed


def test_a_divisor_shows_float32_where_the_cuts_are_too_few():
    X = table("decimals").astype("float32")
    stump = RandomForestRegressor(1, max_depth=1, random_state=0)
    pipeline = make_pipeline(MaxAbsScaler(), stump).fit(X, X["a"])
    assert fitted_precision(treec.load(pipeline).to_ir()).dtype == np.float32


@pytest.mark.parametrize(("scaler", "learner"), PIPELINES)
def test_held_out_houses_get_the_pipelines_values_on_a_chip(scaler, learner):
    X = dataset("california_housing", 1200)[0].select_dtypes("number")
    pipeline = fitted(scaler, learner, X)
    firmware = build_predictor(sources_of(pipeline, cpu=need_chip("cortex-m0")))
    actual = run(firmware, X.to_numpy(np.float32))[:, 0]
    np.testing.assert_array_equal(actual, pipeline.predict(X).astype(np.float32))


@pytest.mark.parametrize("backend", ["branches", "tables", "batch"])
def test_linear_leaves_compute_with_the_tables_decimals(backend):
    X = table("decimals")
    pipeline = fitted(None, "linear", X)
    assert_same_in_c(pipeline, X, sources_of(pipeline, input_type="float", backend=backend))


def test_an_atmega_refuses_linear_leaves_on_decimals_and_names_the_way_out():
    model = treec.load(fitted(None, "linear", table("decimals"))).to_ir()
    with pytest.raises(UnsupportedError, match="arithmetic='float'"):
        generate(model, CodeOptions(cpu="atmega2560"))
    assert generate(model, CodeOptions(cpu="atmega2560", arithmetic="float")).files


def test_the_c_finds_the_decimal_that_numpy_prints():
    tree = tree_from_tests([-1, 0, 0], [[Split(1, [0.0], [1, 2], 1)], [], []], [0, 0, 1])
    parts = {"trees": (tree,), "combine": Combine((0.0,)), "outputs": (Output(),)}
    model = Model(inputs=(Input("x"),), steps=(steps.Affine([0], [[1.0]], [0.0]),), **parts)
    sources = generate(model, CodeOptions(input_type="float", backend="branches"))
    loop = (
        "void each(const float *x, double *y, int n) { while (n--) y[n] = model__decimal(x[n]); }"
    )
    files = sources.files | {"model.c": sources.files["model.c"] + loop}
    ffi = cffi.FFI()
    ffi.cdef("void each(const float *, double *, int);")
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 0x7F800000, 100_000, dtype=np.uint32).view(np.float32)
    edges = np.float32([*2.0 ** np.arange(-60, 90), *10.0 ** np.arange(-15, 25), np.inf, np.nan, 0])
    ties = np.float32(2**20 + np.arange(4000) / 8)
    values = np.concatenate([any_bits, -ties, edges, np.nextafter(edges, np.float32(0))])
    found = np.empty(len(values))
    each = ffi.dlopen(str(build_library(files, ["-O2"]))).each
    each(ffi.from_buffer("float[]", values), ffi.from_buffer("double[]", found), len(values))
    np.testing.assert_array_equal(found, sources.stands_for(values[:, None])[:, 0])
    assert sources.stands_for(np.float32([[8.3252], [1e-3]])).tolist() == [[8.3252], [1e-3]]


def test_a_projection_on_a_chip_computes_with_the_tables_decimals():
    X = table("decimals", 200)
    pipeline = make_pipeline(StandardScaler(), PCA(2), LEARNERS["forest"]()).fit(X, X["a"])
    assert treec.verify(pipeline, X, cpu=need_chip("cortex-m0")).ok


def test_data_settles_the_cuts_that_are_in_doubt():
    X = table("ratios")
    pipeline = fitted(StandardScaler, "forest", X)
    with pytest.raises(AssertionError):
        assert_same_in_c(pipeline, X, sources_of(pipeline, input_type="float", backend="branches"))
    sources = sources_of(pipeline, X, input_type="float", backend="branches")
    assert_same_in_c(pipeline, X, sources)
    assert "--data DATA" in sources.files["model.h"]


def test_data_of_another_type_than_the_fit_wins_with_a_warning(tmp_path):
    X = table("decimals")
    pipeline, narrow = fitted(StandardScaler, "xgboost", X), X.astype("float32")
    with pytest.warns(TreecWarning, match="fitted on float64 values"):
        treec.emit(pipeline, tmp_path, X=narrow, input_type="float")
    assert "--arithmetic float" in (tmp_path / "model.h").read_text()
    assert_same_in_c(pipeline, narrow, sources_of(pipeline, narrow, backend="branches"))


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_columns_scaled_in_two_types_need_their_table(scaler):
    X = table("decimals").astype({"a": "float32", "b": "float32"})
    groups = [(scaler(), ["a", "b"]), (scaler(), ["c", "d"])]
    pipeline = fitted(lambda: make_column_transformer(*groups), "xgboost", X)
    choices = {"input_type": "float", "backend": "branches"}
    with pytest.raises(OptionError, match=r"dtypes=X\.dtypes"):
        sources_of(pipeline, **choices)
    assert_same_in_c(pipeline, X, sources := sources_of(pipeline, X, **choices))
    assert "--data DATA" in sources.files["model.h"]
    assert_same_in_c(pipeline, X, sources_of(treec.load(pipeline, dtypes=X.dtypes), **choices))


@pytest.mark.parametrize(
    ("step", "input_type", "message"),
    [
        (1, "float", r"float inputs, the answer changes for \d+ of .* use input_type='int32'"),
        (0.25, "float", "use input_type='double'"),
    ],
)
@pytest.mark.parametrize("call", ["emit", "verify"])
def test_a_type_that_changes_an_answer_is_refused(step, input_type, message, call, tmp_path):
    X = pd.DataFrame({"time": 1_700_000_000 + step * np.arange(400.0)})
    model = LEARNERS["histogram"]().fit(X, np.arange(400) // 50 % 2)
    folder = [tmp_path] if call == "emit" else []
    with pytest.raises(DataError, match=message):
        getattr(treec, call)(model, *folder, X=X, input_type=input_type)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scaler", "learner"), [(StandardScaler, "forest"), (None, "lightgbm")])
def test_a_chip_does_not_default_to_a_float_that_merges_the_cuts(scaler, learner, tmp_path):
    pipeline = fitted(scaler, learner, pd.DataFrame({"time": 1_700_000_000 + np.arange(900.0)}))
    with pytest.raises(OptionError, match="cannot tell apart the values that 'time'"):
        treec.emit(pipeline, tmp_path, cpu="cortex-m0")
    assert treec.emit(pipeline, tmp_path, cpu="cortex-m0", input_type="int32").paths


def test_an_integer_type_that_cannot_hold_the_data_names_one_that_can(tmp_path):
    X = table("whole")
    pipeline = fitted(StandardScaler, "forest", X)
    X.loc[4, "c"] = 300
    with pytest.raises(DataError, match="hold 300, in row 5 of 'c'; use input_type='int16'"):
        treec.emit(pipeline, tmp_path, X=X, input_type="uint8")


@pytest.mark.parametrize("kind", ["decimals", "ratios"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_banner_regenerates_the_same_c(kind, dtype, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = table(kind)
    paths = {"MODEL": str(tmp_path / "pump.json"), "DATA": str(tmp_path / "d.parquet")}
    treec.load(fitted(StandardScaler, "forest", X.astype(dtype))).save(paths["MODEL"])
    X.astype(dtype).to_parquet(paths["DATA"])
    treec.emit(paths["MODEL"], tmp_path / "first", cpu="cortex-m0", X=X.astype(dtype))
    first = (tmp_path / "first/pump.c").read_text()
    words = [paths.get(w, w) for w in shlex.split(re.search("Regenerate: treec (.*)", first)[1])]
    assert CliRunner().invoke(main, [*words, "-o", str(tmp_path / "again")]).exit_code == 0
    assert (tmp_path / "again/pump.c").read_text() == first.replace("DATA", "d.parquet")
    assert ("--data" in words) == ((kind, dtype) == ("ratios", "float64"))


@pytest.mark.parametrize(
    ("stored", "arithmetic"), [("f4", "f8"), ("f8", "f4"), ("i4", "f4"), ("u1", "f8")]
)
def test_a_conversion_folds_exactly_into_any_model(stored, arithmetic):
    conversion = Conversion(np.dtype(stored), np.dtype(arithmetic), frozenset({1}))
    models = [random_ir(seed) for seed in range(30)]
    models = [m for m in models if all(isinstance(step, steps.UnaryStep) for step in m.steps)]
    assert len(models) > 5
    for model in models:
        folded = fold(model, conversion)
        rows = np.vstack([probe_rows(model, stored, 200), find_witnesses(folded, stored).rows])
        actual = answer(folded, rows.astype(np.float64), leaves=True).leaves
        expected = answer(model, conversion.rows(rows), leaves=True).leaves
        np.testing.assert_array_equal(actual, expected)
