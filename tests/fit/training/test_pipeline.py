import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import treec
from tests.support.texts import ABBREVIATIONS, predict_in_c, ward
from treec.fit.evaluation.held_out import cross_validate
from treec.fit.folds import Splitting, make_folds
from treec.fit.training.config import PipelineConfig, Roles
from treec.fit.training.dataset import prepare
from treec.fit.training.options import METHODS
from treec.fit.training.pipeline import fit_pipeline
from treec.ir import file

ROLES = Roles(
    "outcome", nominal=["unit"], ordinal={"pain": ["mild", "moderate", "severe"]}, text=["history"]
)
FEW_TREES = {"trees": 8}
CLEANING = {"impute": True, "outliers": 2, "rare": 0.2, "bins": 5, "max_missing": 0.5}
PIPELINES = {
    "pca-index-selection": ("cart", PipelineConfig(select="pca-importance", select_with="lda")),
    "pca-c50": (
        "c45",
        PipelineConfig(CLEANING, select="varimax", variance=0.85, settings={"prune": "holdout"}),
    ),
    "lda-xgboost": ("xgboost", PipelineConfig(project="lda", grid={"trees": [4, 8]})),
    "dirty-categories": (
        "forest",
        PipelineConfig(spelling={"abbreviations": ABBREVIATIONS}, grid={"trees": [3, 6]}),
    ),
    "cleaned-lightgbm": ("lightgbm", PipelineConfig(CLEANING, settings=FEW_TREES)),
    "projected-adaboost": ("adaboost", PipelineConfig(project="pca", settings=FEW_TREES)),
    "plain-chaid": ("exhaustive-chaid", PipelineConfig()),
}


def need(method):
    if method in ("xgboost", "lightgbm"):
        pytest.importorskip(method)


@pytest.mark.parametrize(("method", "config"), PIPELINES.values(), ids=PIPELINES)
def test_the_c_gives_pythons_predictions_from_raw_columns(method, config, tmp_path):
    need(method)
    table = prepare(ward(), ROLES)
    fitted = fit_pipeline(table, method, config)
    model = file.loads(file.dumps(fitted.to_ir()))
    new = ward(150, seed=1)
    new.loc[:19, "history"] = ["Diabetess; gout", "DIABÈTES\nasma", "", "糖尿病"] * 5
    new.loc[10:29, ["age", "unit", "pain", "blood"]] = [140.0, 30, "unbearable", "AB"]
    inputs = new[list(table.inputs)].astype(dict.fromkeys(("unit", "pain", "blood"), "category"))
    expected = [table.target.labels[number] for number in fitted.predict_in_pipeline(inputs).values]
    assert [table.target.labels[number] for number in fitted.predict(inputs).values] == expected
    assert predict_in_c(model, new, tmp_path) == expected
    assert (new.outcome == expected)[30:].mean() > 0.7 and len(set(expected)) == 2


def test_a_pipeline_of_all_our_steps_is_verified_against_scikit_learn():
    table = prepare(ward(), ROLES)
    config = PipelineConfig(CLEANING, select="varimax", variance=0.9, settings=FEW_TREES)
    verification = treec.verify(fit_pipeline(table, "forest", config).pipeline, table.inputs)
    assert verification.ok, verification
    names = [
        comparison.name.split()[0] for comparison in verification.comparisons if comparison.rows
    ]
    assert "scikit-learn" in names and "C, from text" in str(verification)


def shuffled_table(rows=120, columns=100):
    """So wide that any step fitted on the test rows could learn their labels by heart."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return prepare(frame.assign(y=random.permutation(rows) % 2), Roles("y"))


def accuracy(table, method, config):
    folds = make_folds(table.target.values, Splitting(2))
    return cross_validate(table, method, config, folds).metrics["accuracy"].mean


@pytest.mark.parametrize("method", METHODS)
def test_with_shuffled_labels_every_method_scores_at_chance(method):
    need(method)
    config = PipelineConfig(project="lda", settings=FEW_TREES | {"prune": None})
    config = config.with_settings({"max_flash": 16_384, "cv": 2})  # room for the projection
    assert 0.36 < accuracy(shuffled_table(), method, config) < 0.64  # three standard errors


def test_a_projection_fitted_before_the_folds_would_have_been_caught():
    table = shuffled_table()
    leaked = LinearDiscriminantAnalysis().fit_transform(table.inputs, table.target.values)
    frame = pd.DataFrame({"x": leaked[:, 0], "y": table.target.values})
    assert accuracy(prepare(frame, Roles("y")), "naive-bayes", PipelineConfig()) > 0.9


def test_no_step_or_search_changes_with_the_test_rows():
    frame = ward(120)[["age", "history", "outcome"]]
    frame["history"] = frame.history.str[:1]
    config = PipelineConfig(
        CLEANING, select="pca-importance", select_with="naive-bayes", grid={"n_neighbors": [1, 9]}
    )
    roles = Roles("outcome", text=["history"])
    fold = np.arange(100), np.arange(100, 120)
    altered = frame.copy()
    altered.loc[110:, ["age", "history"]] = [1e6, "measles"]
    altered.loc[100:, "outcome"] = "well"
    first, second = (
        cross_validate(prepare(f, roles), "knn", config, [fold]) for f in (frame, altered)
    )
    pd.testing.assert_series_equal(first.selection_curve(), second.selection_curve())
    np.testing.assert_array_equal(
        first.predictions[0].probabilities[:10], second.predictions[0].probabilities[:10]
    )
