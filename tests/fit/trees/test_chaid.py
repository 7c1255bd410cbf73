import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from tests.support.learners import from_counts, groups, root_column, titanic, tree_of
from tests.support.spss import recorded_nodes, training_table
from treec import CHAIDClassifier, CHAIDRegressor
from treec.errors import DataError, OptionError
from treec.fit.trees.growth.categories import log_groupings
from treec.fit.trees.kernels.significance import log_chi_square_tail, log_f_tail

SPSS = {
    "spss_chaid_credit": (
        "Valoración_credito",
        34,
        CHAIDClassifier(
            max_depth=3,
            min_samples_split=100,
            min_samples_leaf=50,
            first_split="Edad",
            ordinal=["Ingresos"],
            nominal=["Tarjetas_crédito", "Educación", "Créditos_coche"],
        ),
    ),
    # These two files do not record their limits; the smallest leaves and the depth show them.
    "spss_chaid_iris_modeler": (
        "Species",
        11,
        CHAIDClassifier(max_depth=5, min_samples_split=3, min_samples_leaf=2),
    ),
    "spss_chaid_boston": (
        "MEDV",
        156,
        CHAIDRegressor(
            max_depth=5, min_samples_split=2, min_samples_leaf=1, nominal=["CHAS", "RAD"]
        ),
    ),
}
THREE_BY_THREE = {"a": [40, 10, 5], "b": [10, 30, 10], "c": [4, 12, 35]}


def root(estimator):
    found = tree_of(estimator).statistics
    return found.statistic[0], found.freedom[0], math.exp(found.log_p[0])


def multiplier(X, y, **options):
    adjusted, raw = (CHAIDClassifier(bonferroni=b, **options).fit(X, y) for b in (True, False))
    return root(adjusted)[2] / root(raw)[2]


@pytest.mark.parametrize("name", SPSS)
def test_it_grows_spss_trees_node_for_node(name):
    target, node_count, estimator = SPSS[name]
    table, recorded = training_table(name), recorded_nodes(name)
    model = estimator.fit(table.drop(columns=target), table[target]).to_ir()
    tree, found = model.trees[0], model.trees[0].statistics
    assert tree.node_count == len(recorded) == node_count
    assert tree.parent.tolist() == [node.parent for node in recorded]
    assert found.rows.tolist() == [node.rows for node in recorded]
    if model.is_classifier:
        assert found.class_counts.tolist() == [node.class_counts for node in recorded]
    for number, children in enumerate(tree.children()):
        if not children:
            continue
        (test,), expected = tree.tests(number), recorded[number].statistics
        assert model.inputs[test.feature].name == recorded[number].column
        assert math.exp(found.log_p[number]) == pytest.approx(expected["adjPValue"], 1e-9, abs=0)
        statistic = expected.get("chiSquare", expected.get("fStats"))
        assert found.statistic[number] == pytest.approx(statistic, 1e-9)
        assert found.freedom[number] == expected["df1"]
        if not test.match:
            assert test.cuts == pytest.approx([recorded[c].upper for c in children[:-1]], 1e-7)


def test_titanic_has_the_known_statistics_and_scores_new_rows():
    X, y = titanic("real titanic")
    fitted = CHAIDClassifier(min_samples_split=2, min_samples_leaf=1).fit(X[["sex", "embarked"]], y)
    found = tree_of(fitted).statistics
    assert found.statistic[:3] == pytest.approx([365.886948, 24.093649, 16.441353])
    assert np.exp(found.log_p[:3]) == pytest.approx(
        [1.471453e-81, 7 * 9.176242e-7, 3 * 5.017855e-5], 1e-6, abs=0
    )
    new = pd.DataFrame({"sex": ["female", "male", "male"], "embarked": ["C", None, "X"]})
    assert fitted.predict(new).tolist() == [1, 0, 0]
    assert fitted.predict_proba(new)[:, 1] == pytest.approx([104 / 115, 113 / 686, 113 / 686])
    assert found.class_counts[fitted.apply(new)].tolist() == [[11, 104], [573, 113], [573, 113]]


@pytest.mark.parametrize(
    ("counts", "options", "reference"),
    [
        (THREE_BY_THREE, {}, {}),
        (THREE_BY_THREE, {"yates": True}, {}),
        (THREE_BY_THREE, {"statistic": "likelihood-ratio"}, {"lambda_": "log-likelihood"}),
        ({"a": [20, 8], "b": [7, 19]}, {}, {"correction": False}),
        ({"a": [20, 8], "b": [7, 19]}, {"yates": True}, {"correction": True}),
    ],
)
def test_chi_square_tests_agree_with_scipy(counts, options, reference):
    expected = stats.chi2_contingency(list(counts.values()), **reference)
    fitted = CHAIDClassifier(bonferroni=False, **options).fit(*from_counts(counts))
    assert root(fitted) == pytest.approx(
        (expected.statistic, expected.dof, expected.pvalue), abs=0, rel=1e-9
    )


def test_the_f_test_agrees_with_scipy_far_from_zero():
    group = np.arange(90) % 3
    y = np.random.default_rng(0).normal(size=90) + 2 * group
    fitted = CHAIDRegressor(nominal=[0]).fit(group[:, None], y + 1e9)
    expected = stats.f_oneway(*(y[group == g] for g in range(3)))
    assert root(fitted) == pytest.approx((expected.statistic, 2, expected.pvalue), 1e-5, abs=0)
    assert tree_of(fitted).statistics.residual_freedom[0] == 87


def test_an_ordinal_target_gets_the_row_effects_test():
    counts = np.array(list(THREE_BY_THREE.values()))

    def deviance(terms):
        logits = terms[:3] + np.outer(terms[3:], [1, 2, 3])
        return -2 * (counts * special.log_softmax(logits, axis=1)).sum()

    independent = deviance(np.append(np.log(counts.sum(0)), np.zeros(3)))
    expected = independent - optimize.minimize(deviance, np.zeros(6)).fun
    X, y = from_counts(THREE_BY_THREE)
    fitted = CHAIDClassifier().fit(X, pd.Categorical.from_codes(y, ["low", "mid", "high"], True))
    assert root(fitted) == pytest.approx((expected, 2, stats.chi2.sf(expected, 2)), 1e-6, abs=0)
    assert fitted.classes_.tolist() == ["high", "low", "mid"]
    assert fitted.predict(pd.DataFrame({"x": ["a", "c"]})).tolist() == ["low", "high"]


def test_the_row_effects_test_copes_with_separated_groups():
    X, y = from_counts({"a": [30, 0, 0], "b": [0, 30, 0], "c": [0, 0, 30]})
    fitted = CHAIDClassifier().fit(X, pd.Categorical(y, ordered=True))
    assert root(fitted)[0] == pytest.approx(180 * math.log(3), 0.01)
    assert fitted.score(X, y) == 1


@pytest.mark.parametrize("freedom", [1, 2, 7, 250])
@pytest.mark.parametrize("statistic", [1e-6, 0.7, 9.0, 260.0, 1200.0])
def test_tails_agree_with_scipy(statistic, freedom):
    expected = stats.chi2.logsf(statistic, freedom), stats.f.logsf(statistic, freedom, 40)
    found = (
        log_chi_square_tail.py_func(statistic, freedom),
        log_f_tail.py_func(statistic, freedom, 40),
    )
    assert found == pytest.approx(expected, 1e-10)


def test_the_stronger_column_wins_where_both_p_values_underflow():
    y = np.arange(20_000) % 2
    X = pd.DataFrame(
        {"weak": y ^ (np.arange(20_000) < 2000), "strong": y ^ (np.arange(20_000) < 9)}
    )
    fitted = CHAIDClassifier(max_depth=1).fit(X, y)
    statistic = tree_of(fitted).statistics.statistic[0]
    assert root_column(fitted) == "strong"
    expected = math.log(2) + special.log_ndtr(-math.sqrt(statistic))
    assert tree_of(fitted).statistics.log_p[0] == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ordinal": ["x"]}, math.comb(5, 2)),
        ({"nominal": ["x"]}, 90),
        ({"ordinal": ["x"], "exhaustive": True}, 6 * 5 / 2),
        ({"nominal": ["x"], "exhaustive": True}, 6 * 35 / 2),
    ],
)
def test_bonferroni_multipliers_for_six_levels_in_three_groups(options, expected):
    counts = {x: [[45, 5], [25, 25], [5, 45]][x // 2] for x in range(6)}
    assert multiplier(*from_counts(counts), **options) == pytest.approx(expected)


@pytest.mark.parametrize(("categories", "count"), [(2, 2), (40, 17), (1023, 5), (3000, 64)])
def test_groupings_are_stirling_numbers(categories, count):
    terms = ((-1) ** k * math.comb(count, k) * (count - k) ** categories for k in range(count))
    expected = math.log(sum(terms) // math.factorial(count))
    assert log_groupings(np.array([categories]), np.array([count])) == pytest.approx(
        expected, 1e-12
    )


@pytest.mark.parametrize(
    ("missing", "expected", "ways"),
    [
        ([35, 15], [[1, None], [2, 3], [4]], math.comb(3, 1) + 3 * math.comb(3, 2)),
        ([80, 0], [[1], [2, 3], [4], [None]], math.comb(3, 2) + 4 * math.comb(3, 3)),
    ],
)
def test_an_ordinal_missing_value_floats_to_its_like_or_stands_alone(missing, expected, ways):
    X, y = from_counts({1: [35, 15], 2: [20, 30], 3: [20, 30], 4: [2, 48], None: missing})
    options = {"ordinal": ["x"], "max_depth": 1}
    assert groups(CHAIDClassifier(**options).fit(X, y), [1, 2, 3, 4, None]) == expected
    assert multiplier(X, y, **options) == pytest.approx(ways)


def test_only_neighbours_merge_in_an_ordinal_column():
    X, y = from_counts({1: [40, 10], 2: [10, 40], 3: [40, 10]})
    assert groups(CHAIDClassifier(ordinal=["x"]).fit(X, y), [1, 2, 3]) == [[1], [2], [3]]
    assert groups(CHAIDClassifier(nominal=["x"]).fit(X, y), [1, 2, 3]) == [[1, 3], [2]]


def test_exhaustive_keeps_the_most_significant_stage_whatever_the_merge_level():
    X, y = from_counts({"a": [90, 10], "b": [88, 12], "c": [50, 50], "d": [10, 90]})
    options, values = {"alpha_merge": 1.0, "max_depth": 1}, list("abcd")
    assert len(groups(CHAIDClassifier(**options).fit(X, y), values)) == 4
    exhaustive = CHAIDClassifier(exhaustive=True, **options).fit(X, y)
    assert groups(exhaustive, values) == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize("kind", ["nominal", "ordinal"])
def test_resplitting_undoes_a_merge_that_drifted(kind):
    X, y = from_counts({x: [n, 40 - n] for x, n in enumerate([13, 17, 20, 23, 28, 40])})
    options, values = {kind: ["x"], "max_depth": 1}, list(range(6))
    plain, resplit = (CHAIDClassifier(alpha_resplit=a, **options).fit(X, y) for a in (None, 0.05))
    assert groups(plain, values) == [[0, 1, 2, 3], [4], [5]]
    assert groups(resplit, values) == [[0, 1], [2, 3, 4], [5]]


def test_bonferroni_keeps_out_noise_columns_with_many_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(12, size=(2000, 10))).astype(str).add_prefix("noise")
    X["real"] = rng.random(2000) < 0.5
    y = rng.random(2000) < np.where(X["real"], 0.7, 0.3)
    # Each of twenty tests may err one time in twenty.
    assert np.count_nonzero(CHAIDClassifier().fit(X, y).feature_importances_[:10]) <= 1
    assert np.count_nonzero(CHAIDClassifier(bonferroni=False).fit(X, y).feature_importances_) > 5


def test_an_undersized_group_joins_its_like():
    X, y = from_counts({"a": [50, 10], "b": [15, 45], "c": [0, 30]})
    assert len(groups(CHAIDClassifier().fit(X, y), list("abc"))) == 3
    assert groups(CHAIDClassifier(min_samples_leaf=31).fit(X, y), list("abc")) == [
        ["a"],
        ["b", "c"],
    ]


def test_a_forced_first_split_need_not_be_significant():
    X, y = from_counts({"a": [30, 30], "b": [29, 31]})
    assert CHAIDClassifier().fit(X, y).get_n_leaves() == 1
    assert CHAIDClassifier(alpha_split=1.0).fit(X, y).get_n_leaves() == 2
    assert CHAIDClassifier(first_split="x").fit(X, y).get_n_leaves() == 2
    with pytest.raises(DataError, match="first split cannot be on 'x'"):
        CHAIDClassifier(first_split=0, min_samples_leaf=61).fit(X, y)
    with pytest.raises(OptionError, match="did you mean 'sex'"):
        CHAIDClassifier(first_split="sexx").fit(*titanic())


def test_intervals_sets_the_bins():
    x = np.arange(1.0, 100)
    assert tree_of(CHAIDRegressor(intervals=4).fit(x[:, None], x)).cuts.tolist() == [24, 49, 74]


def test_a_row_with_no_predictor_is_left_out():
    X, y = from_counts({"a": [30, 5], "b": [5, 30], None: [4, 4]})
    model = CHAIDClassifier().fit(X.assign(again=X["x"]), y).to_ir()
    assert model.trees[0].statistics.rows[0] == 70
    assert model.provenance.notes == ("left out 8 of the rows for having no predictor",)
