"""Pipelines with the steps that credit teams put ahead of their trees, for two public tables."""

import category_encoders as ce
import numpy as np
from catboost import CatBoostClassifier
from feature_engine import (
    creation,
    discretisation,
    encoding,
    imputation,
    outliers,
    selection,
    transformation,
    wrappers,
)
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from xgboost import XGBClassifier, XGBRegressor

_SMALL = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1, "random_state": 0}
_QUICK_EBM = {"max_rounds": 8, "smoothing_rounds": 3, "interaction_smoothing_rounds": 2}
_QUICK_EBM |= {"interactions": 2, "max_bins": 32, "max_interaction_bins": 8}
_QUICK_EBM |= {"outer_bags": 1, "n_jobs": 1}
_AMOUNTS = ("total_rooms", "population", "households")
_TEXT = make_column_selector(dtype_exclude="number")


def _xgboost():
    return XGBClassifier(**_SMALL)


def _lightgbm():
    return LGBMClassifier(**_SMALL, verbose=-1)


def _forest():
    return RandomForestClassifier(**_SMALL)


def _catboost():
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(5, depth=3, cat_features=list(range(8)), **settings)


def _grouped():
    return imputation.CategoricalImputer(), encoding.RareLabelEncoder(0.08, n_categories=1)


def _imputed_text():
    return make_column_transformer(
        (SimpleImputer(strategy="constant"), _TEXT), remainder="passthrough"
    )


def _adult(*makers):
    return "adult", lambda: make_pipeline(*_made(makers))


def _housing(*makers, final=lambda: XGBRegressor(**_SMALL)):
    return "california_housing", lambda: make_pipeline(*_made([ce.OrdinalEncoder, *makers, final]))


def _made(makers):
    made = (make() for make in makers)
    return [step for one in made for step in (one if isinstance(one, tuple) else [one])]


# Each model's table, and a function that makes it, unfitted.
MODELS = {
    "target encoder": _adult(ce.TargetEncoder, _xgboost),
    "weight of evidence": _adult(ce.WOEEncoder, _lightgbm),
    "CatBoost encoder": _adult(ce.CatBoostEncoder, _forest),
    "leave one out": _adult(ce.LeaveOneOutEncoder, _forest),
    "James-Stein": _adult(ce.JamesSteinEncoder, _lightgbm),
    "counts": _adult(lambda: ce.CountEncoder(min_group_size=10), _xgboost),
    "binary encoder": _adult(ce.BinaryEncoder, _xgboost),
    "SMOTE": _adult(ce.OrdinalEncoder, lambda: SMOTE(random_state=0), _xgboost),
    "undersampled": _adult(lambda: RandomUnderSampler(random_state=0), ce.OneHotEncoder, _forest),
    "rare labels and means": _adult(_grouped, encoding.MeanEncoder, _lightgbm),
    "rare labels and one-hot": _adult(_grouped, encoding.OneHotEncoder, _xgboost),
    "indicators and frequencies": _adult(
        imputation.AddMissingIndicator, _grouped, encoding.CountFrequencyEncoder, _xgboost
    ),
    "scorecard bins": _adult(
        lambda: discretisation.EqualFrequencyDiscretiser(["age"], q=5, return_object=True),
        _grouped,
        encoding.OrdinalEncoder,
        _xgboost,
    ),
    "imputed text for CatBoost": _adult(_imputed_text, _catboost),
    "selected": _adult(
        ce.MEstimateEncoder, lambda: selection.DropCorrelatedFeatures(threshold=0.5), _forest
    ),
    "explainable classifier": ("adult", lambda: ExplainableBoostingClassifier(**_QUICK_EBM)),
    "explainable regressor": (
        "california_housing",
        lambda: ExplainableBoostingRegressor(**_QUICK_EBM),
    ),
    "quantiles": _housing(lambda: preprocessing.QuantileTransformer(n_quantiles=100)),
    "normal quantiles": _housing(
        lambda: preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
        final=lambda: HistGradientBoostingRegressor(max_iter=5),
    ),
    "Yeo-Johnson": _housing(preprocessing.PowerTransformer),
    "flags": _housing(
        SimpleImputer, preprocessing.StandardScaler, lambda: preprocessing.Binarizer(threshold=0.1)
    ),
    "winsorized": _housing(
        imputation.EndTailImputer, lambda: outliers.Winsorizer("iqr", "both", add_indicators=True)
    ),
    "logarithms": _housing(
        imputation.MeanMedianImputer, lambda: transformation.LogTransformer([*_AMOUNTS])
    ),
    "equal widths": _housing(imputation.MeanMedianImputer, discretisation.EqualWidthDiscretiser),
    "wrapped scaler": _housing(
        lambda: wrappers.SklearnTransformerWrapper(preprocessing.RobustScaler(), [*_AMOUNTS])
    ),
    "ratios": _housing(
        lambda: creation.RelativeFeatures([*_AMOUNTS[:2]], ["households"], ["div", "sub"]),
        final=lambda: LGBMRegressor(**_SMALL, verbose=-1),
    ),
    "summaries": _housing(lambda: creation.MathFeatures([*_AMOUNTS], [np.mean, "max"])),
    "products": _housing(SimpleImputer, preprocessing.PolynomialFeatures),
}
