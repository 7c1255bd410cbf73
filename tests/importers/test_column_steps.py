"""Steps that treec asks what they make of one column, and arithmetic between columns."""

import ctypes

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from category_encoders.wrapper import PolynomialWrapper
from feature_engine import creation, encoding, imputation, outliers, selection, transformation
from feature_engine import discretisation as binning
from feature_engine.preprocessing import MatchCategories
from feature_engine.wrappers import SklearnTransformerWrapper
from lightgbm import LGBMClassifier
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import treec
from tests.support import assert_same_bits, tool
from tests.support.libraries import assert_matches_library, assert_predicts_alike
from tests.support.loans import LABELS, NUMBERS, loans
from tests.support.misra import assert_misra_clean
from tests.support.rigs import need_chip
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import DataError, UnsupportedError
from treec.importers.tabulation import Curve, Functions, with_curves_tabulated
from treec.ir import Combine, Input, Model, Output, file, tree_from_tests
from treec.ir import Test as Split
from treec.ir.floats import from_order_keys, order_keys
from treec.ir.steps import Calculate
from treec.reference import answer
from treec.reference.steps import Features
from treec.reference.text_hash import hash_slots
from treec.toolchain.compiler import Compiler, build
from treec.witness.rows import find_witnesses

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = loans()
WHOLE = loans(gaps=False)[0]
AMOUNTS, GAPPY = WHOLE[NUMBERS], X[NUMBERS]
PAYMENTS = pd.DataFrame(np.random.default_rng(0).lognormal(size=(300, 11)).round(2)).add_prefix("m")
GROUPED = [imputation.CategoricalImputer(), encoding.RareLabelEncoder(0.11, n_categories=2)]


def fit(table, *steps):
    final = [] if hasattr(steps[-1], "predict") else [XGBClassifier(n_estimators=4, max_depth=4)]
    return make_pipeline(*map(clone, steps), *final).fit(table, Y)


def catboost(columns):
    return CatBoostClassifier(4, depth=3, verbose=0, allow_writing_files=False).set_params(
        cat_features=columns
    )


def ratio(**settings):
    return creation.RelativeFeatures(["debt"], ["income"], ["div"], **settings)


CASES = {
    "targets, with rare labels lumped": (
        X,
        ce.TargetEncoder(cols=[*LABELS, "term"], min_group_size=20),
    ),
    "one-hot, as an array": (X, ce.OneHotEncoder(handle_missing="return_nan", return_df=False)),
    "a wrapped encoder": (X, PolynomialWrapper(ce.LeaveOneOutEncoder())),
    "labels, then labels": (X, imputation.AddMissingIndicator(), *GROUPED, encoding.WoEEncoder()),
    "bins as text": (
        AMOUNTS,
        binning.EqualFrequencyDiscretiser(["rate"], 4, return_boundaries=True),
        encoding.MeanEncoder(),
    ),
    "bins in no order": (
        AMOUNTS,
        binning.DecisionTreeDiscretiser(["age"], regression=False, param_grid={"max_depth": [3]}),
    ),
    "bins that end": (AMOUNTS, binning.ArbitraryDiscretiser({"age": [18, 30, 90]}, errors="raise")),
    "caps and their flags": (AMOUNTS, outliers.Winsorizer("iqr", "both", 1, add_indicators=True)),
    "a curve with a pole": (AMOUNTS, transformation.ReciprocalTransformer(["age"])),
    "a curve that turns": (AMOUNTS, transformation.PowerTransformer(["rate"], 2)),
    "a curve of a curve": (GAPPY, pre.PowerTransformer(), pre.QuantileTransformer(n_quantiles=9)),
    "a curve with two knots": (3.0 + WHOLE[["age"]] % 2, pre.QuantileTransformer(n_quantiles=9)),
    "a label that an encoder ignores": (
        WHOLE[LABELS],
        encoding.RareLabelEncoder(0.39, 1),
        encoding.OneHotEncoder(),
    ),
    "a threshold that float32 lacks": (AMOUNTS, pre.Binarizer(threshold=1.1)),
    "a numpy function": (GAPPY, pre.FunctionTransformer(np.arcsinh), pre.MinMaxScaler()),
    "an array": (AMOUNTS.to_numpy(), selection.DropFeatures(["x1"]), outliers.Winsorizer()),
    "wrappers": (
        WHOLE,
        SklearnTransformerWrapper(pre.OneHotEncoder(sparse_output=False), LABELS),
        SklearnTransformerWrapper(pre.StandardScaler(), ["income"]),
    ),
    "categories for the trees": (
        X,
        MatchCategories(missing_values="ignore"),
        LGBMClassifier(n_estimators=3, verbose=-1, min_data_per_group=5),
    ),
    "division by zero": (
        GAPPY,
        creation.RelativeFeatures(["income"], ["debt"], ["div", "sub"], -1, "ignore", True),
    ),
    "a capped ratio of imputed columns": (
        GAPPY,
        imputation.MeanMedianImputer(),
        ratio(),
        outliers.Winsorizer(),
    ),
    "summaries with gaps": (
        GAPPY,
        *(
            creation.MathFeatures(NUMBERS, f, missing_values="ignore")
            for f in ("mean", "min", "std")
        ),
    ),
    "long sums": (
        PAYMENTS,
        creation.MathFeatures(["m0", "m1", "m2", "m3"], "median"),
        creation.MathFeatures(list(PAYMENTS), ["sum"], drop_original=True),
    ),
    "cubes": (AMOUNTS[["rate", "age"]], pre.StandardScaler(), pre.PolynomialFeatures(3)),
}


@pytest.mark.parametrize("case", CASES)
def test_steps_are_exact_in_both_float_types(case):
    table, *steps = CASES[case]
    pipeline = fit(table, *steps)
    assert_predicts_alike(pipeline, table)
    model = assert_matches_library(pipeline, table)
    assert file.digest(file.loads(file.dumps(model))) == file.digest(model)


def test_inputs_have_just_the_labels_that_the_steps_know():
    pipeline = fit(X, ce.WOEEncoder())
    inputs = {column.name: column for column in treec.load(pipeline).to_ir().inputs}
    assert sorted(inputs["region"].categories) == ["east", "north", "south"]
    strangers = X.assign(job=pd.Series([None, np.nan, "poet"] * 100, dtype=object))
    assert_predicts_alike(pipeline, strangers)


def test_none_stays_a_gap_where_another_step_makes_a_label_of_it():
    table = X.assign(job=X.job.astype(object).mask(X.age < 30, None))
    router = make_column_transformer((ce.TargetEncoder(), ["job"]), (pre.OneHotEncoder(), ["job"]))
    assert_predicts_alike(fit(table, router), table)


def test_what_a_step_raises_for_is_refused():
    model = treec.load(fit(WHOLE, encoding.OrdinalEncoder(unseen="raise"), outliers.Winsorizer()))
    for cells, cause in ({"job": "poet"}, "not seen"), ({"rate": np.nan}, "missing value"):
        with pytest.raises(DataError, match=cause):
            model.predict(WHOLE.assign(**cells))


def test_every_float32_near_the_cuts_on_a_curve():
    x = np.random.default_rng(0).lognormal(3, 2, (300, 1)).astype(np.float32)
    pipeline = make_pipeline(pre.PowerTransformer(), XGBClassifier(n_estimators=9)).fit(x, Y)
    near = from_order_keys(order_keys(x) + np.arange(-60, 60), np.float32).reshape(-1, 1)
    expected = pipeline.predict(near, output_margin=True)
    assert_same_bits(treec.load(pipeline).predict_raw(near), expected)


def test_a_dip_that_spans_many_floats_is_found():
    def dipping(x):
        level = np.floor(x * 2.0**30)  # each spans four million floats
        return np.where(level == 2**30 + 3, level - 4, level)

    functions = Functions("", lambda points: {0: dipping(points[0])}, {0: np.zeros(0)})
    curve = Curve([0], [], [0, 0], False, functions=functions, output=0)
    tree = tree_from_tests([-1, 0, 0], [[Split(1, [2**30 + 0.5], [1, 2], 1)], [], []], [0, 0, 1])
    parts = {"inputs": (Input("x"),), "combine": Combine((0.0,)), "outputs": (Output(),)}
    model = with_curves_tabulated(Model(steps=(curve,), trees=(tree,), **parts))
    x = 1 + np.arange(8)[:, None] * 2.0**-30
    assert answer(model, x).scores.ravel().tolist() == [0, 1, 1, 0, 1, 1, 1, 1]


def test_a_curve_costs_nothing_in_c():
    forest = ExtraTreesRegressor(3, random_state=0)
    pipeline = fit(GAPPY, pre.QuantileTransformer(n_quantiles=50), forest)
    assert "derive" not in generate(treec.load(pipeline).to_ir(), CodeOptions()).files["model.c"]
    assert treec.verify(pipeline, GAPPY, backend="branches").ok


@pytest.mark.parametrize("steps", [GROUPED[:1], GROUPED, [*GROUPED, encoding.OrdinalEncoder()]])
def test_changed_text_ahead_of_catboost(steps):
    pipeline = make_pipeline(*map(clone, steps), catboost(LABELS)).fit(X, Y)
    assert_predicts_alike(pipeline, X.assign(job=X.job.replace({"nurse": "poet", "clerk": ""})))
    assert_matches_library(pipeline, X)


def test_text_that_both_an_encoder_and_catboost_read():
    def pipeline(encoder):
        both = make_column_transformer((GROUPED[0], LABELS), (encoder, ["job"]))
        return make_pipeline(both, catboost([0, 1])).fit(X, Y)

    counted = pipeline(ce.CountEncoder())
    assert_predicts_alike(
        counted, X.assign(job=X.job.replace({"nurse": "poet", "clerk": "Missing"}))
    )
    assert_matches_library(counted, X)
    with pytest.raises(UnsupportedError, match="'job' both as text and in another way"):
        treec.load(pipeline(pre.OneHotEncoder(categories=[["clerk"]], handle_unknown="ignore")))


def test_the_c_imputes_text_before_it_hashes():
    fills = [
        SimpleImputer(missing_values=m, strategy="constant", fill_value=f)
        for m, f in [(np.nan, "?"), ("?", "none")]
    ]
    pipeline = make_pipeline(*fills, catboost([0, 1])).fit(X[LABELS], Y)
    assert_predicts_alike(pipeline, X[LABELS])
    sources = generate(
        treec.load(pipeline).to_ir(), CodeOptions(backend="branches", input_type="double")
    )
    library = build(Compiler((tool("gcc"),)), sources.files, ["-shared", "-fPIC"], ".so")
    rows = np.zeros((4, 4))
    for text, row in zip([None, b"?", b"", b"clerk"], rows, strict=True):
        assert ctypes.CDLL(str(library)).model_encode_job(text, row.ctypes) == -1
    np.testing.assert_array_equal(rows[:, :2], hash_slots(["none", "none", "", "clerk"]))


@pytest.fixture(scope="module")
def with_arithmetic():
    summaries = (
        creation.MathFeatures(["age", "rate"], f, missing_values="ignore") for f in ("max", "mean")
    )
    return fit(X, ce.WOEEncoder(), imputation.MeanMedianImputer(), ratio(fill_value=0), *summaries)


@pytest.mark.parametrize(("cpu", "arithmetic"), [("cortex-m0", None), ("atmega328p", "float")])
def test_arithmetic_on_a_chip(cpu, arithmetic, with_arithmetic):
    verification = treec.verify(with_arithmetic, X[:40], cpu=need_chip(cpu), arithmetic=arithmetic)
    assert verification.ok, str(verification)


def test_arithmetic_and_imputed_text_are_misra_clean():
    fill = SimpleImputer(missing_values="?", strategy="constant")
    routes = [(make_pipeline(GROUPED[0], fill), ["job"])]
    routes += [
        (creation.MathFeatures(NUMBERS, f, missing_values="ignore", drop_original=True), NUMBERS)
        for f in ("min", "mean")
    ]
    routes += [
        (ratio(fill_value=0, missing_values="ignore", drop_original=True), ["debt", "income"])
    ]
    final = catboost([0]).set_params(iterations=12)
    pipeline = make_pipeline(make_column_transformer(*routes), final).fit(X, Y)
    sources = generate(treec.load(pipeline).to_ir(), CodeOptions(cpu="cortex-m0"))
    assert all(
        part in sources.files["model.c"] for part in ("imputes this text", ") || (f", " / f")
    )
    assert_misra_clean(sources)


def test_arithmetic_in_sql(with_arithmetic, database):
    table = X.assign(income=X.income.mask(X.age < 25, 0))
    found = database.predict_proba(treec.load(with_arithmetic).to_ir(), table)
    np.testing.assert_allclose(found, with_arithmetic.predict_proba(table), atol=1e-6)


def test_float32_arithmetic_in_sql(databases):
    table = AMOUNTS.astype({"income": "float32", "debt": "float32", "rate": "float32"})
    pipeline = fit(
        table, creation.RelativeFeatures(["debt"], ["income"], ["div", "mul"], drop_original=True)
    )
    model = treec.load(pipeline).for_table(table).to_ir()
    found = databases("duckdb").predict_proba(model, table, X=table)
    np.testing.assert_allclose(found, pipeline.predict_proba(table), atol=1e-6)


def test_witness_rows_lie_on_both_sides_of_a_ratios_thresholds():
    model = treec.load(fit(AMOUNTS, ratio(), LGBMClassifier(n_estimators=3, verbose=-1))).to_ir()
    [made] = [
        f for f, origin in enumerate(model.origins()) if origin and type(origin[0]) is Calculate
    ]
    found = Features(model, find_witnesses(model).rows)[made][:, None]
    folded = treec.lowering.fold(model).trees
    cuts = np.concatenate([t.cuts[t.feature.repeat(np.diff(t.first_cut)) == made] for t in folded])
    is_near = np.isclose(found, cuts, rtol=1e-15, atol=0)
    assert (
        len(cuts)
        and (is_near & (found <= cuts)).any(0).all()
        and (is_near & (found > cuts)).any(0).all()
    )


def test_a_ratio_is_shown_by_its_formula_and_its_columns_share_its_contribution():
    tree = DecisionTreeClassifier(max_depth=1)
    pipeline = make_pipeline(imputation.MeanMedianImputer(variables="income"), ratio(), tree)
    pipeline.fit(GAPPY, GAPPY.debt / GAPPY.income.fillna(GAPPY.income.median()) > 0.2)
    text = treec.explain.text(pipeline)
    assert "debt / imputed income <= 0.2" in text or "debt / imputed income <= 0.19" in text
    assert "imputed income = 21965 if income is missing, else income" in text
    income, debt, *others, _ = treec.load(pipeline).contributions(GAPPY).transpose(1, 0, 2)
    assert debt.all() and (income == debt).all() and not np.any(others)


@pytest.mark.parametrize(
    ("table", "steps", "message"),
    [
        (GAPPY, [KNNImputer()], r"KNNImputer \(from scikit-learn\).*use SimpleImputer"),
        (GAPPY, [imputation.RandomSampleImputer()], r"\(from feature-engine\).*use SimpleImputer"),
        (X, [ce.HashingEncoder(max_process=1)], r"HashingEncoder \(from category_encoders\).*use"),
        (WHOLE, [encoding.StringSimilarityEncoder()], "StringSimilarityEncoder.*use an encoder"),
        (AMOUNTS, [outliers.OutlierTrimmer(fold=50)], "OutlierTrimmer.*drops rows"),
        (AMOUNTS, [pre.FunctionTransformer(lambda x: x)], "<lambda>.*RelativeFeatures"),
        (AMOUNTS, [creation.RelativeFeatures(["rate"], ["age"], ["mod"])], "with mod; use add"),
        (AMOUNTS, [creation.MathFeatures(NUMBERS, "skew")], "with skew; use sum"),
        (AMOUNTS, [pre.PowerTransformer(), PCA()], "result of PowerTransformer.*ahead of trees"),
        (WHOLE[LABELS], [pre.OneHotEncoder(), pre.PolynomialFeatures()], "sparse_output=False"),
    ],
)
def test_refusals_name_the_step_and_a_way_forward(table, steps, message):
    with pytest.raises(UnsupportedError, match=message):
        treec.load(fit(table, *steps, DecisionTreeClassifier(max_depth=3)))


@pytest.mark.parametrize("other", [lambda table: table.region.str.len(), lambda table: table.index])
def test_an_encoder_that_depends_on_more_than_its_column_is_refused(other):
    class Leaky(ce.OrdinalEncoder):
        def _transform(self, table):
            return (
                super()
                ._transform(table.copy())
                .assign(job=lambda made: made.job + other(table.fillna("")))
            )

    with pytest.raises(UnsupportedError, match="not a fixed function of one column"):
        treec.load(fit(X, Leaky()))
