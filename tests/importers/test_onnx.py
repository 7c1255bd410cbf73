import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as steps
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.libraries import assert_matches_library
from treec.errors import ModelError, UnsupportedError
from treec.importers import onnx as importer
from treec.lowering import fold

onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx, onnxmltools = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxmltools")

from tests.support.onnx_graphs import (  # noqa: E402
    graph,
    listed_trees,
    new_ensemble,
    operator,
    regressor,
)

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": _rng.normal(size=300).astype(np.float32),
        "count": _rng.integers(0, 9, 300),
        "weight": _rng.exponential(size=300).astype(np.float32),
        "port": _rng.choice(["Cobh", "Cherbourg", "Southampton"], 300).astype(object),
    }
)
X = FRAME.iloc[:, :3].to_numpy(np.float32)
GAPS = np.where(_rng.random(X.shape) < 0.1, np.nan, X)
VALUE = (X[:, 0] + X[:, 1] % 3 - X[:, 2] + (FRAME.port == "Cobh") * 2).to_numpy()
GRADE = np.digitize(VALUE, [0, 1.5])
SMALL = {"n_estimators": 3, "max_depth": 3}


@pytest.fixture
def saved(tmp_path):
    def save(proto):
        (tmp_path / "model.onnx").write_bytes(proto.SerializeToString())
        return tmp_path / "model.onnx"

    return save


def tree():
    return DecisionTreeRegressor(max_depth=5, random_state=0)


def by_column():
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), steps.StandardScaler()), ["size", "weight"]),
        (steps.OneHotEncoder(handle_unknown="ignore"), ["port"]),
        (steps.OneHotEncoder(drop="first"), ["count"]),
        (steps.OrdinalEncoder(), ["port"]),
    )


def imputed_text():
    imputer = SimpleImputer(missing_values="Cobh", strategy="constant", fill_value="other")
    return make_column_transformer(
        (make_pipeline(imputer, steps.OrdinalEncoder()), ["port"]),
        (steps.OneHotEncoder(max_categories=2), ["port", "home"]),
        remainder="passthrough",
    )


def scalers():
    return SimpleImputer(), steps.RobustScaler(), steps.MinMaxScaler(clip=True)


PIPELINES = {
    "forest": ([RandomForestClassifier(**SMALL)], GAPS, GRADE),
    "binary forest": ([RandomForestClassifier(**SMALL)], X, np.where(GRADE, "yes", "no")),
    "boosting": ([GradientBoostingClassifier(**SMALL)], X.astype(np.int64), GRADE > 0),
    "scalers": ([*scalers(), tree()], GAPS, np.c_[VALUE, GRADE]),
    "double": ([steps.StandardScaler(), tree()], X.astype(np.float64), VALUE),
    "columns": ([by_column(), tree()], FRAME, VALUE),
    "bins": ([steps.KBinsDiscretizer(4, encode="ordinal"), tree()], X, VALUE),
    "binarizer": ([steps.Binarizer(threshold=0.5), tree()], X, VALUE),
    "products": ([steps.PolynomialFeatures(3), tree()], X, VALUE),
    "quantiles": ([steps.QuantileTransformer(n_quantiles=20), tree()], X, VALUE),
    "Yeo-Johnson": ([steps.PowerTransformer(), tree()], X, VALUE),
    "imputed and rare labels": (
        [imputed_text(), tree()],
        FRAME.assign(home=np.roll(FRAME.port, 1)),
        VALUE,
    ),
    "projection": ([PCA(2), tree()], X, VALUE),
}


@pytest.mark.parametrize("case", PIPELINES)
def test_what_skl2onnx_writes(case, saved):
    parts, rows, y = PIPELINES[case]
    proto = skl2onnx.to_onnx(make_pipeline(*parts).fit(rows, y), rows[:1])
    model = assert_matches_library(saved(proto), rows)
    computes = fold(model).tree_features().max() >= model.slot_count
    assert computes == (case in ("bins", "products", "projection"))


@pytest.mark.parametrize(
    ("library", "kind", "y", "settings"),
    [
        ("xgboost", "XGBClassifier", GRADE > 0, {}),
        ("xgboost", "XGBRegressor", GRADE, {"objective": "count:poisson"}),
        ("xgboost", "XGBRegressor", GRADE / 2, {"objective": "reg:logistic"}),
        ("lightgbm", "LGBMClassifier", GRADE, {"verbose": -1}),
        (
            "lightgbm",
            "LGBMRegressor",
            VALUE,
            {"verbose": -1, "boosting": "rf", "feature_fraction": 0.7},
        ),
    ],
)
def test_what_onnxmltools_writes(library, kind, y, settings, saved):
    library_model = getattr(pytest.importorskip(library), kind)(**SMALL, **settings).fit(GAPS, y)
    assert_matches_library(saved(converted(library, library_model, 3)), GAPS, [np.float32])


def converted(library, library_model, width):
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("x", FloatTensorType([None, width]))]
    return getattr(onnxmltools, f"convert_{library}")(library_model, initial_types=types)


def test_seventy_categories_through_onnx(saved):
    codes = np.tile(np.arange(70), 30)[:, None]
    y = np.isin(codes[:, 0], [4, 31, 32, 63, 64])
    library_model = pytest.importorskip("lightgbm").LGBMRegressor(
        n_estimators=2, min_data_per_group=1, verbose=-1
    )
    path = saved(converted("lightgbm", library_model.fit(codes, y, categorical_feature=[0]), 1))
    rows = np.arange(71, dtype=np.float32)[:, None]
    np.testing.assert_allclose(
        treec.compile(path, "branches").predict(rows), library_model.predict(rows), rtol=1e-6
    )
    assert assert_matches_library(path, rows).node_count == 6


@pytest.mark.parametrize("seed", range(12))
def test_every_comparison_and_aggregate(seed, saved):
    rng, targets = np.random.default_rng(seed), 1 + seed % 2
    settings = {
        "aggregate_function": str(rng.choice(["SUM", "AVERAGE"])),
        "post_transform": ["NONE", "LOGISTIC", "SOFTMAX"][seed % 3],
        "base_values": rng.normal(size=targets).tolist(),
    }
    assert_matches_library(saved(graph([regressor(rng, targets=targets, **settings)])))


@pytest.mark.parametrize("seed", range(8))
def test_the_newest_operator(seed, saved):
    rng, dtype = np.random.default_rng(seed), [np.float32, np.float64][seed % 2]
    settings = {"aggregate_function": seed // 2 % 2, "post_transform": seed % 3}
    ensemble = new_ensemble(rng, dtype, targets=1 + 2 * (seed > 1), **settings)
    rows = rng.choice([-2, 0, 1, 2, 3, 40, np.nan], (200, 3)).astype(dtype)
    model = assert_matches_library(saved(graph([ensemble], dtype=dtype)), rows, [dtype])
    assert bool(model.provenance.notes) == (seed % 3 > 0)


def run(proto, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, {"x": rows})[
        0
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_a_fraction_is_dropped_for_the_sets_that_onnx_runtime_drops_it_for(seed, dtype):
    rng = np.random.default_rng(seed)
    proto = graph([new_ensemble(rng, dtype, trees=30)], dtype=dtype)
    rows = rng.choice([-0.5, 0.5, 1, 1.5, 2.5, 40.5], (200, 3)).astype(dtype)
    np.testing.assert_array_equal(treec.load(proto).predict_raw(rows), run(proto, rows))


@pytest.mark.parametrize("zeros", [0, 1])
@pytest.mark.parametrize("imputes", [False, True])
def test_inputs_refuse_the_cells_that_onnx_runtime_raises_for(zeros, imputes):
    nodes = [
        operator("Imputer", "x", "filled", imputed_value_floats=[2.0], replaced_value_float=np.nan),
        operator("Cast", "filled" if imputes else "x", "whole", to=7),
        operator("OneHotEncoder", "whole", "hot", cats_int64s=[1, 2, 5], zeros=zeros),
        operator("Flatten", "hot", "flat"),
        regressor(np.random.default_rng(0), "flat"),
    ]
    proto = graph(nodes, width=1)

    def raises(cell):
        try:
            run(proto, np.float32([[cell]]))
        except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
            return True
        return False

    (column,) = importer.convert(proto).inputs
    assert (column.refuses_missing, column.refuses_unseen) == (raises(np.nan), raises(3))
    assert column.known_numbers == (() if zeros else (1, 2, 5))


def test_a_binarizer_refuses_a_missing_value_behind_a_scaler():
    nodes = [
        operator("Scaler", "x", "scaled", offset=[1.0], scale=[2.0]),
        operator("Binarizer", "scaled", "bits"),
        regressor(np.random.default_rng(0), "bits"),
    ]
    with pytest.raises(onnxruntime.capi.onnxruntime_pybind11_state.Fail, match="NaN"):
        run(graph(nodes), np.float32([[0, np.nan, 0]]))
    assert all(column.refuses_missing for column in importer.convert(graph(nodes)).inputs)


@pytest.mark.parametrize("zeros", [0, 1])
def test_a_missing_text_is_the_category_nan(zeros):
    nodes = [
        operator("OneHotEncoder", "x", "hot", cats_strings=["a", "b", "nan"], zeros=zeros),
        operator("Flatten", "hot", "flat"),
        regressor(np.random.default_rng(1), "flat"),
    ]
    proto, rows = graph(nodes, dtype=object, width=1), np.array([["a"], ["b"], [np.nan]], object)
    np.testing.assert_array_equal(treec.load(proto).predict(rows), run(proto, rows)[:, 0])
    (column,) = importer.convert(proto).inputs
    assert (column.refuses_missing, column.refuses_unseen) == (False, not zeros)


def test_classes_by_arg_max(saved):
    nodes = [
        new_ensemble(np.random.default_rng(0), np.float32, "shares", post_transform=1),
        operator("ArgMax", "shares", "best", axis=1),
        operator("Gather", "names best", "label"),
    ]
    names = np.array(["ash", "elm", "oak"], object)
    model = assert_matches_library(saved(graph(nodes, "label shares", {"names": names})))
    assert model.outputs[0].labels == ("ash", "elm", "oak")


@pytest.mark.parametrize("scores", [[0], [1], [0, 1], "mirrored"])
@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_two_classes_in_each_of_their_forms(scores, transform, saved):
    rng = np.random.default_rng(0)
    forms = [(lambda n: rng.random(n) / 3, [0.1]), (lambda n: rng.normal(size=n), None)]
    if scores == "mirrored":
        scores, forms = (
            [0, 1],
            [(lambda n: np.outer(rng.normal(size=n // 2), [-1, 1]).ravel(), None)],
        )
    for weights, base in forms:
        attributes = listed_trees(rng, "class", scores, weights)
        attributes |= {
            "post_transform": transform,
            "base_values": base,
            "classlabels_int64s": [5, 7],
        }
        node = operator("TreeEnsembleClassifier", "x", "label shares", **attributes)
        assert_matches_library(saved(graph([node], "label shares")), row_types=[np.float32])


def test_arithmetic_before_the_trees_in_c(saved):
    nodes = [
        operator("Slice", "x zero one one", "a"),
        operator("Gather", "x one", "b", axis=1),
        operator("Div", "a b", "ratio"),
        operator("IsNaN", "b", "absent"),
        operator("Round", "a", "whole"),
        operator("Where", "absent whole b", "filled"),
        operator("Cast", "b", "code", to=7),
        operator("LabelEncoder", "code", "coded", keys_int64s=[0, 2], values_floats=[1.0, 2.0]),
        operator("FeatureVectorizer", "ratio filled coded", "row", inputdimensions=[1, 1, 1]),
        regressor(np.random.default_rng(3), "row"),
    ]
    verification = treec.verify(saved(graph(nodes, constants={"zero": [0], "one": [1]})))
    assert verification.ok, str(verification)
    assert any(c.name.startswith("ONNX Runtime") and c.rows for c in verification.comparisons)


def altered(**attributes):
    return graph([regressor(np.random.default_rng(0), **attributes)])


def with_outside_data():
    proto = graph([regressor(_rng)], constants={"table": [1.0]})
    proto.graph.initializer[0].data_location = 1
    proto.graph.initializer[0].external_data.add(key="location", value="weights.bin")
    return proto


@pytest.mark.parametrize(
    ("proto", "error", "message"),
    [
        (
            graph([operator("Sin", "x", "s"), regressor(_rng, "s")]),
            UnsupportedError,
            "operator Sin",
        ),
        (
            graph([regressor(_rng, makes="s"), operator("Sin", "s", "y")]),
            UnsupportedError,
            "Sin after",
        ),
        (graph([operator("Abs", "x", "y")]), UnsupportedError, "0 tree-ensemble operators"),
        (altered(post_transform="PROBIT"), UnsupportedError, "PROBIT"),
        (altered(aggregate_function="MAX"), UnsupportedError, "MAX"),
        (with_outside_data(), UnsupportedError, "external data"),
        (altered(nodes_truenodeids=[0] * 21), ModelError, "cycle"),
        (altered(nodes_truenodeids=[9] * 21), ModelError, "out of its tree"),
        (altered(nodes_featureids=[3] * 21), ModelError, "column is unknown"),
        (altered(nodes_values=[1.0]), ModelError, "damaged"),
        (altered(n_targets=10**12), ModelError, "claims"),
        (graph([regressor(_rng)], width=10**12), ModelError, "limit"),
        (graph([regressor(_rng, "y")]), ModelError, "cycle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(proto, error, message):
    with pytest.raises(error, match=message):
        importer.read(proto.SerializeToString())


def test_a_file_that_is_cut_off():
    with pytest.raises(ModelError, match="cut off"):
        importer.read(altered().SerializeToString()[:200])
