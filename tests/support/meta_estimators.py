"""Meta-estimators as teams build them, on adult and california_housing.

Each entry of MODELS names its table, and makes the estimator. "adult 3" has marital status, in
three classes, as its target, and "adult 2" and "california_housing 2" have two targets.
"""

import functools
import warnings

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn import ensemble as balanced
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, multiclass, multioutput, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import treec
from tests.support import dataset

TRAINING_ROWS, ROWS = 600, 900
_TEXT = make_column_selector(dtype_exclude="number")
_NUMBERS = make_column_selector(dtype_include="number")


def table(name):
    """Columns and target, whose first TRAINING_ROWS rows are for fitting."""
    X, y = dataset(name.split()[0], ROWS)
    if name.startswith("california"):
        X = X.select_dtypes("number")
        y = y / y.mean()
        return X, np.column_stack([y, X.pop(X.columns[2]) / 30]) if name.endswith("2") else y
    y = (y == y.max()).astype(int)
    if name == "adult 2":
        return X, np.column_stack([y, X.pop("sex") == "Male"])
    if name == "adult 3":
        y = X.pop(next(c for c in X if c.startswith("marital")))
        y = y.where(y.isin(y.value_counts().index[:2]), "other")
    return X, y


@functools.cache
def fitted(name, make):
    """The estimator, and the whole table."""
    X, y = table(name)
    with warnings.catch_warnings(action="ignore"):
        return make().fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]), X


def xgb(kind=XGBClassifier, **settings):
    return kind(n_estimators=4, max_depth=3, n_jobs=1, **settings)


def lgb(kind=LGBMClassifier):
    return kind(n_estimators=4, num_leaves=6, learning_rate=0.4, n_jobs=1, verbose=-1)


def cat(kind=CatBoostClassifier):
    return kind(iterations=4, depth=3, verbose=0, thread_count=1, allow_writing_files=False)


def forest(kind=ensemble.RandomForestClassifier):
    return kind(4, max_depth=4, random_state=0)


def tree(kind=DecisionTreeClassifier):
    return kind(max_depth=3, random_state=0)


def logistic():
    return make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())


def coded(model):
    encoder = preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    return make_pipeline(make_column_transformer((encoder, _TEXT), remainder="passthrough"), model)


def one_hot(model):
    """The matrix is sparse, and XGBoost takes its absent entries as missing."""
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, _TEXT), (preprocessing.StandardScaler(), _NUMBERS))
    return make_pipeline(columns, model)


def filled(model):
    return make_pipeline(SimpleImputer(), model)


def frozen(model, name="adult"):
    X, y = table(name)
    return FrozenEstimator(model.fit(X[TRAINING_ROWS:], y[TRAINING_ROWS:]))


def calibrated(model, method, **settings):
    return CalibratedClassifierCV(model, method=method, **{"cv": 2, **settings})


def named(*members):
    return [(f"m{index}", member) for index, member in enumerate(members)]


def transformed(model, **how):
    return TransformedTargetRegressor(model, check_inverse=False, **how)


def regressors():
    return named(xgb(XGBRegressor), lgb(LGBMRegressor), forest(ensemble.RandomForestRegressor))


def classifiers():
    return named(xgb(), lgb(), forest())


_ADULT = {
    "sigmoid calibration": lambda: one_hot(calibrated(xgb(), "sigmoid")),
    "isotonic calibration of pipelines": lambda: calibrated(one_hot(xgb()), "isotonic"),
    "temperature scaling": lambda: calibrated(coded(lgb()), "temperature"),
    "one isotonic curve": lambda: coded(calibrated(lgb(), "isotonic", ensemble=False)),
    "one sigmoid on a forest": lambda: coded(calibrated(forest(), "sigmoid", ensemble=False)),
    "frozen, isotonic": lambda: calibrated(frozen(one_hot(xgb())), "isotonic"),
    "frozen, temperature": lambda: calibrated(frozen(coded(cat())), "temperature"),
    "calibrated SVM": lambda: calibrated(one_hot(LinearSVC()), "sigmoid"),
    "calibrated CHAID": lambda: calibrated(treec.CHAIDClassifier(max_depth=2), "isotonic"),
    "fixed threshold": lambda: FixedThresholdClassifier(coded(xgb()), threshold=0.3),
    "threshold on the first class": lambda: FixedThresholdClassifier(
        coded(forest()), threshold=0.75, pos_label=0
    ),
    "threshold on scores": lambda: FixedThresholdClassifier(
        coded(lgb()), threshold=-0.5, response_method="decision_function"
    ),
    "tuned threshold": lambda: TunedThresholdClassifierCV(coded(forest()), cv=2),
    "tuned threshold, calibrated": lambda: coded(
        TunedThresholdClassifierCV(calibrated(xgb(), "isotonic", ensemble=False), cv=2)
    ),
    "soft vote": lambda: one_hot(ensemble.VotingClassifier(classifiers(), voting="soft")),
    "weighted vote of pipelines": lambda: ensemble.VotingClassifier(
        named(one_hot(xgb()), coded(cat()), coded(logistic()), "drop"),
        voting="soft",
        weights=[2, 1, 0.5, 9],
    ),
    "hard vote": lambda: coded(ensemble.VotingClassifier(classifiers(), weights=[1, 1, 2])),
    "vote with C4.5": lambda: ensemble.VotingClassifier(
        named(treec.C45Classifier(max_depth=3), coded(xgb())), voting="soft"
    ),
    "stack under logistic regression": lambda: coded(
        ensemble.StackingClassifier(classifiers(), cv=2)
    ),
    "stack under a booster": lambda: coded(
        ensemble.StackingClassifier(classifiers(), xgb(), cv=2, passthrough=True)
    ),
    "stack under a pipeline": lambda: coded(
        ensemble.StackingClassifier(named(xgb(), tree()), logistic(), cv=2, passthrough=True)
    ),
    "bagged boosters": lambda: coded(
        ensemble.BaggingClassifier(lgb(), 3, max_features=0.6, random_state=0)
    ),
    "AdaBoost of forests": lambda: coded(
        ensemble.AdaBoostClassifier(forest(), n_estimators=3, random_state=0)
    ),
    "boosting from a forest": lambda: coded(
        ensemble.GradientBoostingClassifier(n_estimators=3, init=forest())
    ),
    "search over calibration": lambda: GridSearchCV(
        coded(calibrated(tree(), "sigmoid")), {"calibratedclassifiercv__method": ["isotonic"]}, cv=2
    ),
    "calibrated elimination": lambda: coded(calibrated(RFE(tree(), step=4), "sigmoid")),
    "self-training": lambda: coded(SelfTrainingClassifier(xgb())),
    "EasyEnsemble": lambda: coded(
        balanced.EasyEnsembleClassifier(
            2, ensemble.AdaBoostClassifier(n_estimators=3), random_state=0
        )
    ),
    "BalancedBagging": lambda: coded(balanced.BalancedBaggingClassifier(tree(), 3, random_state=0)),
    "RUSBoost": lambda: coded(balanced.RUSBoostClassifier(n_estimators=4, random_state=0)),
    "BalancedRandomForest": lambda: coded(forest(balanced.BalancedRandomForestClassifier)),
}
_THREE_CLASSES = {
    "isotonic calibration of three classes": lambda: coded(calibrated(forest(), "isotonic")),
    "temperature scaling of three classes": lambda: coded(calibrated(cat(), "temperature")),
    "soft vote on three classes": lambda: coded(
        ensemble.VotingClassifier(
            named(xgb(), forest(), linear_model.SGDClassifier("modified_huber", random_state=0)),
            voting="soft",
        )
    ),
    "stack of classes": lambda: coded(
        ensemble.StackingClassifier(classifiers(), tree(), stack_method="predict", cv=2)
    ),
    "one against the rest": lambda: one_hot(multiclass.OneVsRestClassifier(xgb())),
    "one against one": lambda: coded(multiclass.OneVsOneClassifier(lgb())),
    "output code": lambda: coded(multiclass.OutputCodeClassifier(forest(), random_state=0)),
}
_TWO_LABELS = {
    "a classifier for each label": lambda: one_hot(multioutput.MultiOutputClassifier(xgb())),
    "calibration for each label": lambda: coded(
        multioutput.MultiOutputClassifier(calibrated(tree(), "sigmoid"))
    ),
    "labels against the rest": lambda: coded(multiclass.OneVsRestClassifier(lgb())),
    "chain of classifiers": lambda: coded(
        multioutput.ClassifierChain(xgb(), order=[1, 0], chain_method="predict_proba")
    ),
}
_HOUSING = {
    "log1p target": lambda: transformed(xgb(XGBRegressor), func=np.log1p, inverse_func=np.expm1),
    "log target": lambda: transformed(lgb(LGBMRegressor), func=np.log, inverse_func=np.exp),
    "square-root target": lambda: transformed(
        cat(CatBoostRegressor), func=np.sqrt, inverse_func=np.square
    ),
    "scaled target": lambda: transformed(
        xgb(XGBRegressor),
        transformer=make_pipeline(preprocessing.RobustScaler(), preprocessing.MinMaxScaler()),
    ),
    "Yeo-Johnson target": lambda: transformed(
        lgb(LGBMRegressor), transformer=preprocessing.PowerTransformer()
    ),
    "Box-Cox target": lambda: transformed(
        tree(DecisionTreeRegressor), transformer=preprocessing.PowerTransformer("box-cox")
    ),
    "normal quantiles of the target": lambda: transformed(
        lgb(LGBMRegressor),
        transformer=preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
    ),
    "mean of regressors": lambda: ensemble.VotingRegressor(
        [*regressors(), ("mean", DummyRegressor())], weights=[3, 2, 2, 1]
    ),
    "mean with a median": lambda: filled(
        ensemble.VotingRegressor(
            named(
                ensemble.AdaBoostRegressor(n_estimators=4, random_state=0), cat(CatBoostRegressor)
            )
        )
    ),
    "stack under ridge": lambda: filled(
        ensemble.StackingRegressor(regressors(), cv=2, passthrough=True)
    ),
    "stack under a forest": lambda: ensemble.StackingRegressor(
        regressors(), forest(ensemble.RandomForestRegressor), cv=2
    ),
    "bagged XGBoost": lambda: ensemble.BaggingRegressor(xgb(XGBRegressor), 3, random_state=0),
    "median of boosters": lambda: filled(
        ensemble.AdaBoostRegressor(lgb(LGBMRegressor), n_estimators=4, random_state=0)
    ),
    "boosting from a tree": lambda: filled(
        ensemble.GradientBoostingRegressor(n_estimators=3, init=tree(DecisionTreeRegressor))
    ),
    "RANSAC": lambda: linear_model.RANSACRegressor(
        tree(DecisionTreeRegressor), min_samples=200, max_trials=3, random_state=0
    ),
}
_TWO_TARGETS = {
    "a median for each target": lambda: filled(
        multioutput.MultiOutputRegressor(ensemble.AdaBoostRegressor(n_estimators=3, random_state=0))
    ),
    "chain of regressors": lambda: filled(multioutput.RegressorChain(lgb(LGBMRegressor))),
}

MODELS = {
    name: (data, make)
    for data, models in {
        "adult": _ADULT,
        "adult 3": _THREE_CLASSES,
        "adult 2": _TWO_LABELS,
        "california_housing": _HOUSING,
        "california_housing 2": _TWO_TARGETS,
    }.items()
    for name, make in models.items()
}
