import dataclasses
import functools
import math
import subprocess
import tracemalloc
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support import dataset, tool
from tests.support.ir_models import probe_rows, random_ir
from treec import ir
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import DataError, OptionError, UnsupportedError
from treec.inputs import encode
from treec.reference import answer
from treec.reference.contributions import contributions
from treec.runtime.contributions import ContributionLibrary, build_contributions
from treec.runtime.cpu import present_sets
from treec.toolchain.compiler import Compiler, build
from treec.verification.contributions import check_contributions

STRICT = ["-O0", "-Wall", "-Wextra", "-Werror", "-pedantic"]
pytestmark = pytest.mark.filterwarnings("ignore::treec.TreecWarning")


@functools.cache
def titanic():
    X, y = dataset("titanic", 400)
    X = X[["pclass", "sex", "age", "fare", "embarked"]]
    return X.astype({"sex": "category", "embarked": "category"}), y


@functools.cache
def booster():
    lightgbm = pytest.importorskip("lightgbm")
    options = {"min_child_samples": 4, "min_data_per_group": 5, "verbose": -1}
    X, y = titanic()
    return lightgbm.LGBMClassifier(n_estimators=6, **options).fit(X, y.map({0: "no", 1: "yes"}))


def pipeline():
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = (numbers, ["pclass", "age", "fare"]), (encoder, ["sex", "embarked"])
    forest = RandomForestClassifier(3, max_depth=5, random_state=0)
    return make_pipeline(make_column_transformer(*steps), forest)


def both(source):
    return treec.load(source), treec.compile(source)


def shapley(worth, count):
    """By the definition: `worth(known)` for every set of columns. The base value is last."""
    worths = {s: worth(set(s)) for n in range(count + 1) for s in combinations(range(count), n)}
    values = [
        sum(
            (worths[tuple(sorted((*s, column)))] - own) / (count * math.comb(count - 1, len(s)))
            for s, own in worths.items()
            if column not in s
        )
        for column in range(count)
    ]
    return np.array([*values, worths[()]])


def test_values_are_xgboosts_own():
    xgboost = pytest.importorskip("xgboost")
    X, y = titanic()
    fitted = xgboost.XGBClassifier(n_estimators=8, max_depth=6, enable_categorical=True).fit(X, y)
    rows = xgboost.DMatrix(X, enable_categorical=True)
    own = fitted.get_booster().predict(rows, pred_contribs=True)
    for model in both(fitted):
        assert model.contributions(X).dtype == np.float32
        np.testing.assert_allclose(model.contributions(X), own, atol=2e-6)
        np.testing.assert_allclose(model.contributions(X[:2]), own[:2], atol=2e-6)


def test_values_are_lightgbms_own_for_several_classes():
    X, y = titanic()[0].drop(columns="pclass"), titanic()[0].pclass
    fitted = clone(booster()).fit(X, y)
    own = fitted.predict(X, pred_contrib=True).reshape(len(X), 3, -1).transpose(0, 2, 1)
    for model in both(fitted):
        np.testing.assert_allclose(model.contributions(X), own, rtol=0, atol=1e-13)


@pytest.mark.parametrize("categories", [[], ["sex", "embarked", "pclass"]])
def test_values_are_catboosts_own(categories):
    catboost = pytest.importorskip("catboost")
    X, y = titanic()
    X = X.astype(dict.fromkeys(categories, str)).fillna({"embarked": "none"} if categories else {})
    X = X if categories else X.select_dtypes("number")
    fitted = catboost.CatBoostClassifier(30, depth=4, verbose=0, allow_writing_files=False)
    fitted.set_params(max_ctr_complexity=2).fit(X, y, cat_features=categories)
    own = fitted.get_feature_importance(catboost.Pool(X, y, categories), "ShapValues")
    for model in both(fitted):
        np.testing.assert_allclose(model.contributions(X), own, rtol=0, atol=1e-7)


def test_values_are_the_shap_packages_and_suit_its_plots():
    shap = pytest.importorskip("shap")
    X, y = dataset("wdbc", 200)
    X = X.astype("float32")
    forest = RandomForestClassifier(4, random_state=0).fit(X, y)
    for model, background in product(both(forest), (None, X[:40])):
        own = shap.TreeExplainer(forest, background)(X, check_additivity=False)
        found = model.contributions(X, background)
        np.testing.assert_allclose(found[:, :-1], own.values, rtol=0, atol=1e-7)
        np.testing.assert_allclose(found[:, -1], own.base_values, rtol=0, atol=1e-7)
    explanation = shap.Explanation(found[:, :-1], found[:, -1], X.values, feature_names=[*X])
    assert shap.plots.waterfall(explanation[0, :, 1], show=False).get_yticklabels()


LEARNERS = {
    "chaid": lambda: treec.CHAIDClassifier(alpha_split=0.5, alpha_merge=0.3),
    "cart with surrogates": lambda: treec.CARTClassifier(max_depth=4, prune=None),
    "c4.5, which blends": lambda: treec.C45Classifier(confidence=0.5),
    "pipeline": pipeline,
    "native categories": booster,
}


@pytest.mark.parametrize("kind", LEARNERS)
def test_against_a_background_they_are_shapleys_by_definition(kind):
    X, y = titanic()
    fitted = LEARNERS[kind]() if kind == "native categories" else LEARNERS[kind]().fit(X, y)
    loaded, background = treec.load(fitted), X[:12]
    table = pd.concat([X[20:22], X[X.age.isna()][:2]])

    def by_definition(row):
        def worth(known):
            mixed = background.copy()
            for column in known:
                mixed.iloc[:, column] = table.iloc[row, column]
            return loaded.predict_raw(mixed).mean(0)

        return shapley(worth, 5)

    expected = [by_definition(row) for row in range(len(table))]
    for model in both(fitted):
        np.testing.assert_allclose(model.contributions(table, background), expected, atol=1e-13)
        np.testing.assert_allclose(
            model.contributions(table[2:], background), expected[2:], atol=1e-13
        )
    many = model.contributions(pd.concat([table] * 150), pd.concat([background] * 50))
    np.testing.assert_allclose(many, expected * 150, atol=1e-13)


@pytest.mark.parametrize("kind", list(LEARNERS)[:4])
def test_against_the_training_rows_they_are_shapleys_by_definition(kind):
    X, y = titanic()
    fitted, table = LEARNERS[kind]().fit(X, y), pd.concat([X[:5], X[X.age.isna()][:4]])
    model = treec.load(fitted).to_ir()

    def column_of(feature):
        return model.with_sources([feature])[0]

    def mean(tree, node, row, known):
        children, sizes = tree.children()[node], tree.statistics.weights
        if not children:
            return tree.values[node]
        if column_of(tree.tests(node)[0].feature) not in known:
            shares = sizes[children] / sizes[children].sum()
        else:  # a stump with this node's tests says where the row goes
            renumbered = {child: number for number, child in enumerate(children, 1)}
            tests = [
                test._replace(
                    routes=[renumbered.get(target, target) for target in test.routes],
                    missing=renumbered.get(test.missing, test.missing),
                )
                for test in tree.tests(node)
            ]
            count, blends = len(children), tree.blend_weights
            stump = ir.tree_from_tests(
                [-1] + [0] * count,
                [tests] + [[]] * count,
                np.eye(count + 1)[:, 1:],
                blend_weights=None if blends is None else blends[[node, *children]],
            )
            alone = replace(
                model,
                trees=(stump,),
                combine=ir.Combine((0.0,) * count),
                outputs=(ir.Output(),) * count,
            )
            shares = answer(alone, row[None]).scores[0]
        below = shares @ [mean(tree, child, row, known) for child in children]
        return below + (1 - shares.sum()) * tree.values[node]

    expected = [
        shapley(lambda known, x=x: np.mean([mean(t, 0, x, known) for t in model.trees], 0), 5)
        for x in encode(model, table)
    ]
    for explainer in both(fitted):
        np.testing.assert_allclose(explainer.contributions(table), expected, atol=1e-12)


def with_sizes(model, seed):
    """Random counts, some of them 0, for the leaves that a row can reach."""
    random, rows = np.random.default_rng(seed), probe_rows(model, np.float64, count=300)
    trees = []
    for tree, ids in zip(model.trees, answer(model, rows, leaves=True).leaves.T, strict=True):
        sizes = np.isin(tree.node_ids, ids) * random.integers(0, 5, tree.node_count)
        trees.append(replace(tree, statistics=ir.Statistics(sizes)))
    return replace(model, trees=tuple(trees))


@pytest.mark.parametrize("first", [0, 8])
def test_the_c_agrees_with_the_reference_on_odd_models(first):
    checked = 0
    for seed in range(first, first + 8):
        model = with_sizes(random_ir(seed, blends=seed % 3 == 0), seed)
        rows = probe_rows(model, np.float64, count=40)[:40]
        try:
            sources = generate(model, CodeOptions(input_type="double", contributions=True))
        except UnsupportedError:
            continue
        library = ContributionLibrary(build_contributions(sources, STRICT), rows.dtype)
        scores, plan = answer(model, rows).scores, sources.contributions
        for background in [None] * bool(plan.by_path) + [rows[5:12]]:
            expected = contributions(model, rows, background)
            found = np.empty(expected.shape, model.combine.score_type)
            library.run(rows, background, found)
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, err_msg=str(seed))
            has_values = ~np.isnan(expected[:, -1, 0])
            totals = expected.sum(1)[has_values]
            np.testing.assert_allclose(totals, scores[has_values], rtol=1e-4, atol=1e-4)
            checked += 1
    assert checked >= 5


@pytest.mark.parametrize("score_type", ["float64", "float32"])
def test_they_stay_accurate_at_depth_60(score_type):
    X = np.vstack([np.eye(60), np.zeros(60)])
    tree = DecisionTreeRegressor(random_state=0).fit(X, np.arange(61.0) / 60)
    assert tree.get_depth() == 60
    model = treec.load(tree).to_ir()
    model = replace(model, combine=replace(model.combine, score_type=score_type))
    rows = np.vstack([X[::6], np.random.default_rng(0).random((9, 60)) < 0.1])
    atol = 1e-13 if score_type == "float64" else 1e-6
    for background in None, X[::7]:
        expected = contributions(model, rows, background)
        np.testing.assert_allclose(expected.sum(1)[:, 0], tree.predict(rows), atol=1e-13)
        for count in 1, len(rows):
            found = treec.compile(model).contributions(rows[:count], background)
            np.testing.assert_allclose(found, expected[:count, :, 0], rtol=0, atol=atol)


def test_every_instruction_set_and_plain_c_give_the_same_values():
    model, X = treec.load(booster()).to_ir(), titanic()[0]
    rows = np.ascontiguousarray(encode(model, X))
    sources = generate(model, CodeOptions(contributions=True, backend="branches"))
    plain = build_contributions(sources, ["-O1", "-DMODEL_PLAIN_CONTRIBUTIONS"])
    for background in None, rows[:30]:
        expected, found = contributions(model, rows, background), np.empty((len(X), 6, 1))
        ContributionLibrary(plain, rows.dtype).run(rows, background, found)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-14)
        for name in present_sets():
            found = treec.Predictor(model, "branches", instructions=name).contributions(
                X, background
            )
            np.testing.assert_allclose(found, expected[..., 0], rtol=0, atol=1e-14)


MAIN = """
#include <stdlib.h>
#include "model.h"
int main(void)
{
    static model_value x[20 * MODEL_FEATURE_COUNT];
    static model_score out[20 * MODEL_CONTRIBUTION_COUNT];
    char *workspace = (char *)malloc(MODEL_CONTRIBUTIONS_WORKSPACE_SIZE + 1);
    model_contributions(x, out, workspace + 1);
    model_contributions_batch(x, 20, out, workspace + 1);
    model_contributions_background(x, 20, x, 3, out, workspace + 1);
    free(workspace);
    return out[0] != 0;
}
"""


@pytest.mark.parametrize(
    ("compiler", "kind"), [("gcc", "pipeline"), ("clang", "c4.5, which blends")]
)
def test_the_c_is_clean_under_warnings_and_sanitizers(compiler, kind):
    model = treec.load(LEARNERS[kind]().fit(*titanic())).to_ir()
    backend = "branches" if kind == "pipeline" else "auto"
    sources = generate(model, CodeOptions(contributions=True, backend=backend))
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-march=native"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    program = build(
        Compiler((tool(compiler),)), sources.files | {"main.c": MAIN}, flags, "", ["-lm"]
    )
    assert subprocess.run(program).returncode == 0


def test_nothing_is_emitted_or_built_unless_it_is_asked_for():
    assert "contribution" not in str(generate(treec.load(booster()).to_ir(), CodeOptions()).files)
    fast = treec.compile(booster())
    fast.predict(titanic()[0])
    assert not fast._explainers


def test_memory_beyond_the_answers_is_bounded_and_threads_change_nothing():
    rows = np.resize(encode(treec.load(booster()).to_ir(), titanic()[0]), (100_000, 5))
    fast = treec.compile(booster(), threads=1)
    fast.contributions(rows[:1])
    tracemalloc.start()
    found = fast.contributions(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.05 * found.nbytes
    assert np.array_equal(treec.compile(booster(), threads=3).contributions(rows), found)


def test_a_float64_background_is_not_rounded_for_float32_rows():
    lightgbm = pytest.importorskip("lightgbm")
    X = np.repeat([[0.1 - 1e-12], [0.1 + 1e-12], [0.9]], 30, axis=0)  # two are one float32
    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(X, np.repeat([0, 9, 3], 30))
    rows = X[-2:].astype(np.float32)
    for explainer in treec.load(booster), treec.compile(booster):
        values = explainer.contributions(rows, background=X)
        np.testing.assert_allclose(values[:, -1], booster.predict(X).mean())
        np.testing.assert_allclose(values.sum(1), booster.predict(rows))

    scaled = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(X, X[:, 0])
    with pytest.raises(DataError, match="give both tables the same types"):
        treec.load(scaled).contributions(rows, background=X)


def test_reasons_give_the_users_names_and_values():
    fast, X = treec.compile(booster()), titanic()[0][:50]
    values = pd.DataFrame(fast.contributions(X)[:, :-1], columns=X.columns)
    for row, reasons in enumerate(fast.reasons(X, top=3)):
        assert [r.column for r in reasons] == list(values.loc[row].abs().nlargest(3).index)
        for column, value, contribution in reasons:
            assert contribution == values.loc[row, column]
            assert value is None if pd.isna(X.loc[row, column]) else value == X.loc[row, column]
    for row, reasons in enumerate(fast.reasons(X.to_dict("records"), 5, toward="no")):
        against = -values.loc[row][values.loc[row] < 0].sort_values()
        assert [(r.column, r.contribution) for r in reasons] == list(against.items())
    assert fast.reasons(encode(fast.to_ir(), X)) == fast.reasons(X)


def test_reasons_of_a_quantity_and_of_several_scores():
    X, y = titanic()
    forest = RandomForestRegressor(2, max_depth=3, random_state=0).fit(X[["age", "fare"]], y)
    lower = treec.load(forest).reasons(X[:30], toward="lower")
    assert max(reason.contribution for reasons in lower for reason in reasons) < 0
    model = treec.load(pipeline().fit(X, y))
    for label, values, [first] in zip(
        model.predict(X[:9]), model.contributions(X[:9]), model.reasons(X[:9], 1), strict=True
    ):
        assert first.contribution == values[np.abs(values[:-1, label]).argmax(), label]


def test_rows_that_a_vote_would_blend_have_no_values():
    X, y = titanic()
    model = treec.compile(treec.C45Classifier(trials=3).fit(X, y))
    with pytest.warns(treec.TreecWarning, match="no exact contributions"):
        totals = model.contributions(X).sum(1)
    has_values = ~np.isnan(totals[:, 0])
    assert has_values[X.notna().all(axis=1)].all() and not has_values.all()
    np.testing.assert_allclose(totals[has_values], model.predict_raw(X)[has_values], atol=1e-9)


def test_what_has_no_exact_values_is_refused_by_name():
    X, y = dataset("wdbc", 100)
    y, tree = y == "benign", DecisionTreeRegressor(max_depth=3)
    with pytest.raises(UnsupportedError, match="projection"):
        treec.compile(make_pipeline(PCA(2), tree).fit(X, y)).contributions(X)
    with pytest.raises(UnsupportedError, match="median"):
        treec.load(AdaBoostRegressor(n_estimators=3).fit(X, y)).contributions(X)
    model = treec.load(tree.fit(X, y)).to_ir()
    bare = treec.compile(replace(model, trees=(replace(model.trees[0], statistics=None),)))
    with pytest.raises(UnsupportedError, match="background="):
        bare.contributions(X)
    np.testing.assert_allclose(bare.contributions(X, X).sum(1), tree.predict(X), atol=1e-13)
    with pytest.raises(DataError, match="background has no rows"):
        bare.contributions(X, X[:0])
    with pytest.raises(OptionError, match="not among 'lower', 'higher'"):
        bare.reasons(X, toward="up")
    with pytest.raises(OptionError, match="for a host"):
        generate(model, CodeOptions(cpu="cortex-m0", contributions=True))
    assert bare.contributions(X[:0], X).shape == (0, 31)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_verify_compares_the_c_and_the_library(library):
    X, y = titanic()
    module, X = pytest.importorskip(library), X.select_dtypes("number")
    if library == "catboost":
        fitted = module.CatBoostClassifier(5, depth=3, verbose=0, allow_writing_files=False)
    else:
        fitted = module.XGBClassifier(n_estimators=3) if library == "xgboost" else clone(booster())
    result = treec.verify(fitted.fit(X, y), X, "branches", contributions=True)
    assert result.ok and str(result).count("same contributions") == 5, result


def test_verify_fails_if_the_contributions_are_wrong():
    model = treec.load(booster()).to_ir()
    sources = generate(model, CodeOptions(backend="branches", contributions=True))
    damaged = sources.files["model.c"].replace(
        "out[input * MODEL_SCORE_COUNT + score] =", "out[0] ="
    )
    sources = dataclasses.replace(sources, files=sources.files | {"model.c": damaged})
    assert all(found.difference for found in check_contributions(model, sources, None, None)[0])
