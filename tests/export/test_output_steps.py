"""Models with steps after their trees, in SQL, in the other languages, and explained."""

import numpy as np
import pytest

import treec
from tests.support.meta_estimators import MODELS, TRAINING_ROWS, fitted
from treec import TreecWarning, explain
from treec.errors import UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore:column .* has a category that the model has not")

IN_SQL = [
    "isotonic calibration of pipelines",
    "frozen, temperature",
    "soft vote",
    "hard vote",
    "stack under a booster",
    "chain of classifiers",
    "mean with a median",
    "Yeo-Johnson target",
]


@pytest.mark.parametrize("name", IN_SQL)
def test_sql_answers_as_the_model_does(name, database):
    estimator, X = fitted(*MODELS[name])
    X, model = X[TRAINING_ROWS:][:80], treec.load(estimator)
    ir = model.to_ir()
    found = database.answers(ir, X, probabilities=ir.has_probabilities).to_numpy(float)
    expected = estimator.predict(X).reshape(len(X), -1)
    np.testing.assert_allclose(found[:, : len(ir.outputs)], expected, rtol=1e-6)
    if ir.has_probabilities:
        probabilities = model.answers(X).probabilities
        np.testing.assert_allclose(found[:, len(ir.outputs) :], probabilities, rtol=0, atol=1e-6)


@pytest.mark.parametrize("write", [explain.prolog, explain.pmml, explain.spss])
def test_other_languages_name_the_steps_that_they_refuse(write):
    with pytest.raises(UnsupportedError, match="isotonic calibration, then the mean of 2 folds"):
        write(fitted(*MODELS["isotonic calibration of pipelines"])[0])


def test_a_tree_says_what_follows_it_and_whose_answers_it_reads():
    stack = fitted(*MODELS["stack under a booster"])[0]
    last = len(treec.load(stack).to_ir().trees) - 4
    text = explain.text(stack, tree=last)
    assert "After the trees: a stack of 3 models under XGBClassifier." in text
    assert "answer(m" in text
    with pytest.raises(UnsupportedError, match="reads other members' answers"):
        explain.sql(stack, tree=last)


@pytest.mark.parametrize(
    ("name", "explained"),
    [
        ("soft vote", [True] * 4),
        ("stack under a booster", [True, True, True, False]),
        ("weighted vote of pipelines", [True, True, False]),
    ],
)
def test_contributions_add_up_to_the_scores_of_the_trees(name, explained):
    estimator, X = fitted(*MODELS[name])
    model, rows = treec.load(estimator), X[:5]
    with pytest.warns(TreecWarning, match="raw scores, before a (soft vote|stack) of 3 models"):
        found = model.contributions(rows)
    is_explained = ~np.isnan(found).any(axis=(0, 1))
    assert is_explained.tolist() == explained
    np.testing.assert_allclose(
        found.sum(1)[:, is_explained], model.predict_raw(rows)[:, is_explained], atol=1e-5
    )
    if name.startswith("stack"):
        with pytest.warns(TreecWarning, match="NaN for a linear member"):
            compiled = treec.compile(model, "branches").contributions(rows)
        np.testing.assert_allclose(compiled, found, atol=1e-9)


@pytest.mark.filterwarnings("ignore:contributions add up")
def test_reasons_need_one_score_that_decides():
    estimator, X = fitted(*MODELS["frozen, isotonic"])
    bare = estimator.estimator.estimator
    assert treec.load(estimator).reasons(X[:3], toward=1) == treec.load(bare).reasons(
        X[:3], toward=1
    )
    with pytest.raises(UnsupportedError, match="ensemble=False"):
        treec.load(fitted(*MODELS["sigmoid calibration"])[0]).reasons(X[:3])
