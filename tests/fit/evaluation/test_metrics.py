import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from treec import TreecError
from treec.fit.evaluation.experiment import small_class_notes
from treec.fit.evaluation.held_out import MethodScores
from treec.fit.folds import Splitting, make_folds
from treec.fit.training.dataset import Dataset
from treec.fit.training.metrics import Predictions, lift, measure
from treec.fit.training.target import TargetColumn


def guesses(classes, rows=200):
    random = np.random.default_rng(0)
    actual = random.integers(0, classes, rows)
    chances = random.random((rows, classes)) + 0.4 * np.eye(classes)[actual]
    chances /= chances.sum(1, keepdims=True)
    return actual, Predictions(chances.argmax(1), chances), random.random(rows)


@pytest.mark.parametrize("positive", [0, 1])
def test_two_class_metrics_are_scikit_learns(positive):
    y, (predicted, chances), w = guesses(2)
    found = measure(
        TargetColumn("y", y, ("a", "b"), positive=positive), Predictions(predicted, chances), w
    )
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, predicted, sample_weight=w
    )
    assert found == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, predicted, sample_weight=w),
            "sensitivity": recall[positive],
            "specificity": recall[1 - positive],
            "ppv": precision[positive],
            "npv": precision[1 - positive],
            "f1": f1[positive],
            "auc": metrics.roc_auc_score(y, chances[:, 1], sample_weight=w),
            "rmse": metrics.brier_score_loss(y, chances[:, 1], sample_weight=w) ** 0.5,
        }
    )


def test_metrics_for_several_classes_are_means_over_them():
    y, predictions, _ = guesses(4)
    found = measure(TargetColumn("y", y, tuple("abcd")), predictions, None)
    macro = metrics.precision_recall_fscore_support(y, predictions.values, average="macro")
    assert [found[name] for name in ("ppv", "sensitivity", "f1")] == pytest.approx(macro[:3])
    area = metrics.roc_auc_score(y, predictions.probabilities, multi_class="ovr")
    assert found["auc"] == pytest.approx(area)


def test_a_class_that_is_never_predicted_lowers_the_mean_ppv():
    target = TargetColumn("y", np.array([0, 1, 2, 2]), tuple("abc"))
    assert measure(target, Predictions(np.array([0, 2, 2, 2])), None)["ppv"] == pytest.approx(5 / 9)


def test_lift_is_that_of_the_likeliest_tenth():
    y, predictions, _ = guesses(2)
    top = np.argsort(-predictions.probabilities[:, 1])[:20]
    found = lift(TargetColumn("y", y, ("a", "b"), positive=1), predictions, None)
    assert found == pytest.approx(y[top].mean() / y.mean())


def test_regression_metrics_are_scikit_learns():
    y, predicted, w = np.random.default_rng(0).random((3, 50))
    scorers = (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    found = measure(TargetColumn("y", y), Predictions(predicted), w)
    assert list(found.values()) == pytest.approx(
        [f(y, predicted, sample_weight=w) for f in scorers]
    )


def test_a_metric_without_rows_is_undefined_and_no_prediction_is_an_error():
    target = TargetColumn("y", np.array([0, 0, 1, 1]), ("a", "b"), positive=1)
    found = measure(target, Predictions(np.array([0, -1, 0, 0])), None)
    assert (found["accuracy"], found["specificity"]) == (0.25, 0.5)
    assert np.isnan(found["ppv"]) and np.isnan(found["auc"])


def test_the_spread_on_one_test_set_is_its_sampling_error():
    y, predictions, _ = guesses(2)
    table = Dataset(pd.DataFrame(index=range(200)), TargetColumn("y", y, ("a", "b"), positive=1))
    result = MethodScores("m", "m", table, [np.arange(200)], [Predictions(predictions.values)])
    mean, spread = result.metrics["accuracy"]
    assert spread == pytest.approx((mean * (1 - mean) / 200) ** 0.5, rel=0.2)


@pytest.mark.parametrize("splitting", [Splitting(5, repeats=2), Splitting(holdout=0.25, repeats=3)])
def test_small_classes_are_noted_and_always_learned_from(splitting):
    target = TargetColumn("y", np.repeat([0, 1, 2], [40, 3, 1]), ("common", "rare", "single"))
    for train, test in make_folds(target.values, splitting):
        assert sorted([*train, *test]) == list(range(44))
        assert set(target.values[train]) == {0, 1, 2}
    assert "'rare', 'single'" in small_class_notes(Dataset(pd.DataFrame(), target), splitting)[0]


def test_too_few_rows_for_the_folds_is_refused():
    with pytest.raises(TreecError, match="fewer folds"):
        make_folds(np.arange(8) % 2, Splitting(10))
