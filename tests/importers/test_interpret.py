import numpy as np
import pytest
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treec
from tests.support import assert_same_bits
from tests.support.libraries import assert_matches_library, assert_predicts_alike
from tests.support.loans import loans
from treec.errors import ModelError, UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = loans()
QUICK = {"outer_bags": 1, "max_rounds": 15, "smoothing_rounds": 5, "max_bins": 32, "n_jobs": 1}
QUICK |= {"interaction_smoothing_rounds": 3, "max_interaction_bins": 8}
PAIRS = [("job", "income"), ("age", "rate"), ("region", "term", "debt")]
TYPES = ["nominal", *["continuous"] * 2, "nominal", *["continuous"] * 2, "nominal"]


@pytest.mark.parametrize(
    ("kind", "settings", "y"),
    [
        (ExplainableBoostingClassifier, {}, Y.map({0: "paid", 1: "bad"})),
        (ExplainableBoostingClassifier, {}, Y + (X.age > 50)),
        (ExplainableBoostingRegressor, {}, Y + X.rate),
        (ExplainableBoostingRegressor, {"objective": "poisson_deviance"}, Y * X.age),
    ],
)
def test_every_task_with_pairs_categories_and_gaps(kind, settings, y):
    ebm = kind(feature_types=TYPES, interactions=PAIRS, **QUICK, **settings).fit(X, y)
    assert_matches_library(ebm, X)
    strangers = X.assign(job=X.job.replace("nurse", "poet"), term=X.term.replace(12, 18))
    model = assert_predicts_alike(ebm, strangers.mask(np.eye(*X.shape, dtype=bool)))
    assert_same_bits(model.predict_raw(X), ebm._predict_score(X))


def test_contributions_are_the_terms_of_a_model_without_pairs():
    ebm = ExplainableBoostingClassifier(interactions=0, **QUICK).fit(X, Y)
    np.testing.assert_allclose(
        treec.load(ebm).contributions(X)[:, :-1], ebm.eval_terms(X), atol=1e-12
    )
    assert treec.verify(ebm, X, backend="branches").ok


def test_an_array_holds_labels_that_are_numbers():
    rows = np.column_stack([X.rate, np.where(X.age > 40, 2.5, 7)])
    ebm = ExplainableBoostingClassifier(feature_types=["continuous", "nominal"], **QUICK)
    assert_predicts_alike(ebm.fit(rows, Y), rows)


def test_behind_a_pipeline():
    router = make_column_transformer((StandardScaler(), ["income"]), ("passthrough", ["job"]))
    pipeline = make_pipeline(router, ExplainableBoostingClassifier(**QUICK)).fit(X, Y)
    assert_predicts_alike(pipeline, X)
    assert_matches_library(pipeline, X)


def test_refusals():
    with pytest.raises(ModelError, match="not fitted"):
        treec.load(ExplainableBoostingClassifier())
    with pytest.raises(UnsupportedError, match="two classes"):
        treec.load(ExplainableBoostingClassifier(**QUICK).fit(X, 0 * Y))
