import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from treec import importers
from treec.codegen.common.context import make_context
from treec.codegen.options import CodeOptions
from treec.errors import OptionError

UNIFORM = np.random.default_rng(0).random((300, 2))
CLASSES = (UNIFORM.sum(axis=1) > 1).astype(int)


def tree():
    return DecisionTreeClassifier(max_depth=5, random_state=0)


LEARNERS = {
    "tree": tree,
    "scaled": lambda: make_pipeline(StandardScaler(), tree()),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=3),
    "XGBoost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=3),
    "LightGBM": lambda: pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1),
}
every_learner = pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)


def lowered(estimator, X, input_type):
    return make_context(
        importers.load(estimator.fit(X, CLASSES)), CodeOptions(input_type=input_type)
    )


def with_telling_gaps(X):
    return np.where((CLASSES[:, None] == 1) & (np.arange(len(X))[:, None] % 2 == 0), np.nan, X)


@every_learner
def test_fractions_are_refused(make):
    with pytest.raises(OptionError, match="int16 cannot hold the fractions"):
        lowered(make(), UNIFORM, "int16")


@every_learner
def test_a_range_too_wide_is_refused(make):
    with pytest.raises(OptionError, match="use a wider input_type="):
        lowered(make(), np.floor(UNIFORM * 1000), "uint8")


@every_learner
def test_whole_numbers_are_taken(make):
    for X, input_type in (
        (with_telling_gaps(np.floor(UNIFORM * 256)), "uint8"),
        (np.floor(UNIFORM * 9) - 4, "int16"),
        (np.floor(UNIFORM * 2e9), "int32"),
    ):
        assert lowered(make(), X, input_type).interface.value_dtype == input_type


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(splitter="random", random_state=0),
        ExtraTreesClassifier(2, random_state=0),
        make_pipeline(SimpleImputer(), tree()),
        make_pipeline(
            SimpleImputer(), KBinsDiscretizer(7, encode="ordinal", strategy="uniform"), tree()
        ),
    ],
    ids=["random splitter", "random cuts", "imputed", "binned"],
)
def test_cuts_that_tell_nothing_are_not_held_against_a_model(estimator):
    X = with_telling_gaps(np.floor(UNIFORM * 9))
    assert lowered(estimator, X, "uint8").interface.value_dtype == np.uint8
