"""What all the tree estimators have in common."""

import datetime
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

import treec
from tests.support.learners import from_counts, leaf_sizes, mixed_table, thirds, tree_of
from treec import C45Classifier, CARTClassifier, CARTRegressor, CHAIDClassifier, CHAIDRegressor
from treec.errors import DataError, ModelError, OptionError
from treec.fit.trees.columns import column_kinds
from treec.ir.file import digest

FIVE = [CHAIDClassifier(), CHAIDRegressor(), CARTClassifier(), CARTRegressor(), C45Classifier()]
VARIANTS = [
    *FIVE,
    CHAIDClassifier(exhaustive=True),
    CARTClassifier(prune="cv", cv=3),
    C45Classifier(trials=3),
]
CLASSIFIERS = [CHAIDClassifier, CARTClassifier, C45Classifier]
each = pytest.mark.parametrize("estimator", FIVE, ids=repr)
each_variant = pytest.mark.parametrize("estimator", VARIANTS, ids=repr)
each_classifier = pytest.mark.parametrize("learner", CLASSIFIERS)


def table_for(estimator, **options):
    X, score = mixed_table(**options)
    return X, thirds(score) if is_classifier(estimator) else score


def fitted(estimator, **options):
    return clone(estimator).set_params(**options).fit(*table_for(estimator))


@pytest.mark.parametrize("estimator", [*FIVE, C45Classifier(trials=2)], ids=repr)
def test_it_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("backend", ["branches", "tables", "batch"])
@pytest.mark.parametrize(
    "estimator",
    [CHAIDClassifier(), CARTRegressor(), C45Classifier(costs={("low", "high"): 3})],
    ids=repr,
)
def test_the_c_gives_its_answers(estimator, backend):
    X, y = table_for(estimator)
    result = treec.verify(clone(estimator).fit(X, y), mixed_table(seed=1)[0], backend=backend)
    assert result.ok, result


def test_boosted_trees_that_blend_compile_with_the_back_end_that_auto_picks():
    estimator = fitted(C45Classifier(trials=3))
    X = mixed_table(seed=1)[0]
    assert estimator.to_ir().blends
    assert treec.verify(estimator, X).ok
    assert np.array_equal(treec.compile(estimator).predict_proba(X), estimator.predict_proba(X))


@each_variant
def test_the_same_data_give_the_same_model_which_survives_saving(estimator, tmp_path):
    one, X = fitted(estimator), mixed_table(seed=1)[0]
    assert digest(one.to_ir()) == digest(fitted(estimator).to_ir())
    treec.load(one).save(tmp_path / "model.json")
    for copy in (treec.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(one))):
        assert np.array_equal(copy.predict(X), one.predict(X))


@each
def test_training_rows_end_where_the_statistics_say(estimator):
    X, y = table_for(estimator, holes=0 if isinstance(estimator, C45Classifier) else 0.1)
    tree = tree_of(one := clone(estimator).fit(X, y))
    assert np.array_equal(np.bincount(one.apply(X)), tree.statistics.rows * tree.is_leaf)
    assert (np.diff(tree.parent) >= 0).all()
    assert one.score(X, y) > 0.6
    assert one.feature_importances_.sum() == pytest.approx(1)


@each
def test_size_limits_hold(estimator):
    assert fitted(estimator, max_depth=2).get_depth() == 2
    tree = tree_of(fitted(estimator, min_samples_split=120))
    assert tree.statistics.rows[~tree.is_leaf].min() >= 120
    if not isinstance(estimator, C45Classifier):
        assert min(leaf_sizes(fitted(estimator, min_samples_leaf=40))) >= 40


@each
def test_whole_weights_are_repeated_rows_and_other_weights_have_no_scale(estimator):
    (X, y), weights = table_for(estimator), np.arange(400) % 4
    weighted = clone(estimator).fit(X, y, weights)
    repeated = clone(estimator).fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert leaf_sizes(weighted) == pytest.approx(leaf_sizes(repeated))
    small, large = (clone(estimator).fit(X, y, (weights + 1) * scale) for scale in (2**-20, 1000.5))
    assert leaf_sizes(small) == pytest.approx(leaf_sizes(large))
    assert small.get_n_leaves() > 5


@each_variant
def test_progress_rises_to_one(estimator):
    told = []
    clone(estimator).fit(*table_for(estimator), progress=told.append)
    assert told == sorted(told)
    assert (told[0], told[-1]) == (0, 1)
    assert len(set(told)) > 3


@each_classifier
@pytest.mark.parametrize("ordinal", [None, {"x": ["low", "mid", "high"]}])
def test_an_unseen_label_or_gap_takes_the_largest_child(learner, ordinal):
    X, y = from_counts({"low": [60, 0], "mid": [60, 0], "high": [0, 40]})
    new = pd.DataFrame({"x": ["other", None, "high"]})
    assert learner(ordinal=ordinal).fit(X, y).predict(new).tolist() == [0, 0, 1]


@each_classifier
def test_costs_name_a_class_that_is_not_the_likeliest(learner):
    X, y = from_counts({"a": [80, 20], "b": [200, 0]})
    one = learner(costs={(1, 0): 9}).fit(X, y)
    assert one.predict(X[:1]) == [1]
    assert one.predict_proba(X[:1]) == pytest.approx(np.array([[0.8, 0.2]]))


def test_columns_are_taken_as_their_types_say():
    X = mixed_table(holes=0)[0].assign(count=np.arange(400), boxed=np.arange(400).astype(object))
    kinds = ["number", "number", "nominal", "ordinal", "nominal", "nominal", "nominal", "number"]
    assert list(column_kinds(X, nominal=["count"]).values()) == kinds
    model = CARTClassifier(nominal=["count"]).fit(X, pd.Series(X["flag"], name="sick")).to_ir()
    number, _, ward, size, dose, flag, count, _ = model.inputs
    assert [column.kind for column in model.inputs] == kinds
    assert (ward.categories, size.categories) == (tuple("abcde"), ("S", "M", "L"))
    assert (flag.categories, dose.categories, count.categories) == ((False, True), (), ())
    assert (count.seen, count.whole, number.whole) == ((0, 399), True, False)
    assert (model.outputs[0].name, model.outputs[0].labels) == ("sick", (False, True))


@pytest.mark.parametrize(
    "cells",
    [
        pd.cut([1, 9], 2),
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        ["one", 2],
        [b"a", b"b"],
        pd.array([1, 2], "Int8"),
        pd.Categorical([7, 3], [7, 3], ordered=True),
        pd.Categorical([7, 3], [7, 3]),
    ],
)
def test_odd_kinds_of_cell_are_told_apart(cells):
    X, y = pd.DataFrame({"x": cells}).iloc[[0, 1] * 20], [0, 1] * 20
    assert CARTClassifier().fit(X, y).predict(X).tolist() == y


def test_frames_are_matched_by_name():
    one, X = fitted(CARTClassifier()), mixed_table()[0]
    assert np.array_equal(one.predict(X.iloc[:, ::-1].assign(extra=1)), one.predict(X))
    with pytest.raises(DataError, match="no column 'ward'"):
        one.predict(X.drop(columns="ward"))


@each
def test_empty_columns_and_rows_without_a_target_are_noted(estimator):
    X, y = table_for(estimator)
    X, y = X.assign(gap=np.nan, blank=None), pd.Series(y).mask(np.arange(400) < 5)
    one = clone(estimator).fit(X, y)
    notes = " ".join(one.to_ir().provenance.notes)
    assert all(words in notes for words in ("5 of the rows", "'gap' has no", "'blank' has no"))
    assert np.array_equal(one.predict(X.assign(gap=1.0, blank="text")), one.predict(X))


@each_classifier
def test_one_class_gives_a_single_leaf(learner):
    X = mixed_table()[0]
    one = learner().fit(X, ["only"] * len(X))
    assert (one.predict(X[:1]).tolist(), one.predict_proba(X[:1]).tolist()) == (["only"], [[1]])
    assert "one class" in one.to_ir().provenance.notes[0]


@each
def test_fifty_thousand_categories_work(estimator):
    code = np.arange(150_000) % 50_000
    X, y = (
        pd.DataFrame({"code": pd.Categorical.from_codes(code, map(str, range(50_000)))}),
        code % 3,
    )
    assert clone(estimator).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (pd.DataFrame({"x": []}), [], None, "0 sample"),
        (pd.DataFrame(index=[0, 1]), [0, 1], None, "a column besides the target"),
        ([[1], [1, 2]], [0, 1], None, "equally long rows"),
        ([[1], [2]], [0], None, "2 rows and y has 1"),
        ([[1], [2]], [None, None], None, "missing .* every row"),
        ([[1], [2]], [0.5, 1], None, "fit a regressor"),
        ([[1], [2]], ["a", 1], None, "mixes text"),
        ([[1]] * 1001, range(1001), None, "1,001 classes"),
        ([[1], [2]], [0, 1], [1, -1], "negative"),
        ([[1], [2]], [0, 1], ["a", 1], "not numbers"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=2)}), [0, 1], None, "'day' holds date"),
        (pd.DataFrame({"x": [[1], [2]]}), [0, 1], None, "numbers or labels"),
        (pd.DataFrame([[1, 2]] * 2, columns=["x", "x"]), [0, 1], None, "named 'x'"),
    ],
)
def test_a_bad_table_is_refused_in_one_line(X, y, weights, message):
    with pytest.raises(DataError, match=message) as refusal:
        CARTClassifier().fit(X, y, weights)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (CARTClassifier(max_depth=0), "max_depth is 0; it must be a whole number from 1 up"),
        (CARTClassifier(min_samples_leaf=0.1), "whole number"),
        (CARTClassifier(criterion="entropy"), "one of 'gini'"),
        (CARTClassifier(cp=np.nan), "cp is nan"),
        (CARTClassifier(cv="ten"), "number of folds"),
        (CARTClassifier(random_state=-1), "random_state"),
        (CARTClassifier(priors={"low": 1}), "positive number for each"),
        (CARTClassifier(costs={("low", "hi"): 2}), "names the class 'hi'"),
        (CARTClassifier(costs={"low": 2}), r"use \(actual, predicted\)"),
        (CARTClassifier(costs=[[0, 1], [1, 0]]), "3 by 3"),
        (CARTClassifier(costs=np.ones((3, 3))), "0 for a right answer"),
        (CHAIDClassifier(nominal=["wardd"]), "did you mean 'ward'"),
        (CHAIDClassifier(nominal=["ward"], ordinal=[2]), "both nominal and ordinal"),
        (CHAIDClassifier(ordinal=["ward"]), "list its levels"),
        (CHAIDClassifier(ordinal={"ward": ["a", "b", "c"]}), "lack 'd', 'e'"),
        (CHAIDClassifier(ordinal={"ward": 3}), "list its levels"),
        (CHAIDClassifier(alpha_merge=2), "at most 1"),
        (C45Classifier(confidence=25), "between 0 and 1"),
    ],
)
def test_a_bad_option_is_refused(estimator, message):
    with pytest.raises(OptionError, match=message):
        fitted(estimator)


@each
def test_the_docstring_lists_every_parameter_and_fitted_attribute(estimator):
    one = fitted(estimator, max_depth=1)
    attributes = [name for name in dir(one) if name.endswith("_") and not name.startswith("_")]
    listed = re.findall(r"^(\w+) : .*\n    \S", estimator.__doc__, re.MULTILINE)
    assert sorted(listed) == sorted([*estimator.get_params(), *attributes])


def test_a_regressor_refuses_labels():
    with pytest.raises(DataError, match="fit a classifier"):
        CARTRegressor().fit([[1], [2]], ["a", "b"])


def test_an_unfitted_estimator_says_so():
    with pytest.raises(ModelError, match="CARTClassifier is not fitted"):
        treec.load(CARTClassifier())


@each_variant
def test_a_notebook_shows_the_tree_once_it_is_fitted(estimator):
    assert "image/svg+xml" not in estimator._repr_mimebundle_()
    assert "<svg" in fitted(estimator, max_depth=2)._repr_mimebundle_()["image/svg+xml"]
