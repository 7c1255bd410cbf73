"""Fitted models of every kind, with awkward data and settings, drawn from a seed."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

import treec
from tests.support.random_composites import draw_composite
from treec.fit.preprocessing.cleaning import TableCleaner

WORDS = ["red", "Red", "two words", "NA", "", 'q"uote', "*/", "back\\slash", "1st", "int", "a,b"]
TASKS = ("binary", "multiclass", "regression")


class Drawn(NamedTuple):
    kind: str
    source: object  # what `treec.load` takes
    X: object  # the table that it was fitted on


def draw_model(seed, kind=None):
    """Seeds take the kinds in turn, unless one is named."""
    kind = kind or list(KINDS)[seed % len(KINDS)]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return Drawn(kind, *KINDS[kind](Dice(seed)))


class Dice:
    """Draws settings, tables and targets."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.rows = self.pick(40, 120, 300)
        self.task = self.pick(*TASKS)
        self.classifies = self.task != "regression"

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share=0.5):
        return bool(self.rng.random() < share)

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def by_task(self, classifier, regressor):
        return classifier if self.classifies else regressor

    def numbers(self, extreme):
        rng, rows = self.rng, self.rows
        plain = [
            lambda: rng.normal(size=rows),
            lambda: rng.integers(-3, 8, rows).astype(float),
            lambda: rng.normal(50, 20, rows).round(1),
            lambda: rng.lognormal(0, 3, rows) * (rng.random(rows) < 0.5),
            lambda: rng.integers(0, 2, rows).astype(float),
        ]
        odd = [
            lambda: 2.0**24 + rng.integers(-3, 4, rows),
            lambda: 1 + rng.integers(0, 9, rows) * 2.0 ** self.pick(-22, -50),
            lambda: rng.choice([0.0, -0.0, 1e-45, -1e-40, 1e-36, -1e-35, 1e-30, 1], rows),
            lambda: rng.normal(size=rows) * 1e30,
        ]
        return self.pick(*plain, *(odd if extreme else []))()

    def table(self, *, missing=True, labels=0, extreme=True, words=WORDS):
        """Number columns n0, n1..., then `labels` columns c0, c1... of pandas's category type."""
        columns = {f"n{k}": self.numbers(extreme) for k in range(self.between(1, 4))}
        columns["n9"] = self.rng.normal(size=self.rows)
        if self.chance(0.25):
            columns = {name: cells.astype(np.float32) for name, cells in columns.items()}
        for k in range(labels):
            pool = self.pick(words, words[:2], [3, 40, -7, 1000], [f"w{n}" for n in range(40)])
            columns[f"c{k}"] = pd.Categorical([self.pick(*pool) for _ in range(self.rows)])
        frame = pd.DataFrame(columns)
        for name in frame if missing else ():
            frame[name] = frame[name].mask(self.rng.random(self.rows) < self.pick(0, 0, 0.1, 0.4))
        return frame.iloc[:, self.rng.permutation(frame.shape[1])]

    def numeric(self, **options):
        frame = self.table(**options)
        return frame if self.chance() else frame.to_numpy()

    def signal(self, X):
        total = self.rng.normal(size=self.rows) * 0.2
        for _, cells in pd.DataFrame(X).items():
            ranks = cells.cat.codes % 3 / 2 if cells.dtype == "category" else cells.rank(pct=True)
            total += np.sin(self.pick(2, 7) * ranks.fillna(self.rng.random()).to_numpy(float))
        return total

    def target(self, X, *, codes=False, positive=False):
        signal = self.signal(X)
        if not self.classifies:
            return np.exp(signal / 2) if positive else signal * self.pick(1, 1, 1e-4, 1e5)
        count = 2 if self.task == "binary" else self.between(3, 5)
        classes = signal.argsort().argsort() * count // self.rows
        names = self.pick(range(5), [7, -1, 30, 2, 9], ["no", "yes", "a b", "né", "*/"])
        return classes if codes else np.array(names)[classes]

    def targets(self, X, **options):
        return np.column_stack([self.target(X, **options) for _ in range(self.between(2, 3))])


def draw_tree(dice, **settings):
    kind = dice.by_task(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
    return kind(random_state=0, **{"max_depth": dice.pick(1, 3, 6), **settings})


def draw_forest(dice):
    kind = dice.pick(
        dice.by_task(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        dice.by_task(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    )
    return kind(dice.between(1, 7), max_depth=dice.pick(2, 5, 8), random_state=0)


def draw_gradient_boosting(dice):
    kind = dice.by_task(ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
    losses = {
        "binary": ("log_loss", "exponential"),
        "multiclass": ("log_loss",),
        "regression": ("squared_error", "absolute_error", "huber", "quantile"),
    }
    return kind(
        loss=dice.pick(*losses[dice.task]),
        n_estimators=dice.between(1, 6),
        learning_rate=dice.pick(0.1, 0.37, 1.0),
        init=dice.pick(None, None, "zero"),
        random_state=0,
    )


def draw_histogram_boosting(dice):
    settings = {"max_iter": dice.between(1, 6), "max_leaf_nodes": 9, "min_samples_leaf": 3}
    if dice.classifies:
        return ensemble.HistGradientBoostingClassifier(**settings)
    loss = dice.pick("squared_error", "absolute_error", "poisson", "gamma", "quantile")
    return ensemble.HistGradientBoostingRegressor(loss=loss, quantile=0.3, **settings)


def draw_xgboost(dice, **settings):
    import xgboost

    objectives = {
        "binary": ("binary:logistic", "binary:logistic", "binary:logitraw", "binary:hinge"),
        "multiclass": ("multi:softprob", "multi:softmax"),
        "regression": (
            *("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:gamma"),
            *("reg:squaredlogerror", "reg:tweedie", "count:poisson", "survival:cox"),
        ),
    }
    drawn = {
        "objective": dice.pick(*objectives[dice.task]),
        "n_estimators": dice.between(1, 6),
        "max_depth": dice.pick(1, 3, 5),
        "min_child_weight": 0.1,
        "n_jobs": 1,
        **dice.pick(
            {},
            {"booster": "dart", "rate_drop": 0.4},
            {"num_parallel_tree": 2, "subsample": 0.7},
            {"grow_policy": "lossguide", "max_leaves": 7},
            {"missing": dice.pick(0.0, 1.0)},
        ),
    }
    return dice.by_task(xgboost.XGBClassifier, xgboost.XGBRegressor)(**{**drawn, **settings})


def draw_lightgbm(dice):
    import lightgbm

    objectives = {
        "binary": ("binary", "binary", "cross_entropy"),
        "multiclass": ("multiclass", "multiclassova"),
        "regression": ("l2", "l1", "huber", "fair", "poisson", "quantile", "gamma", "tweedie"),
    }
    objective = dice.pick(*objectives[dice.task])
    modes = [
        {},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"sigmoid": 0.7, "reg_sqrt": True},
    ]
    if objective not in ("l1", "quantile"):
        modes.append({"linear_tree": True})
    return dice.by_task(lightgbm.LGBMClassifier, lightgbm.LGBMRegressor)(
        objective=objective,
        n_estimators=dice.between(1, 6),
        num_leaves=dice.pick(2, 7, 20),
        **{"min_child_samples": 3, "min_data_in_bin": 1, "min_data_per_group": 3, "cat_smooth": 1},
        **{"n_jobs": 1, "verbose": -1, **dice.pick(*modes)},
    )


def draw_catboost(dice, labels):
    import catboost

    return dice.by_task(catboost.CatBoostClassifier, catboost.CatBoostRegressor)(
        iterations=dice.between(1, 6),
        depth=dice.between(1, 4),
        grow_policy=dice.pick("SymmetricTree", "SymmetricTree", "Depthwise", "Lossguide"),
        nan_mode=dice.pick("Min", "Max"),
        one_hot_max_size=dice.pick(2, 50),
        cat_features=labels,
        **{"verbose": 0, "thread_count": 1, "allow_writing_files": False},
    )


def draw_learner(dice):
    depth = {"max_depth": dice.pick(2, 4)}
    chaid = dice.by_task("CHAIDClassifier", "CHAIDRegressor")
    choices = [
        (chaid, {"exhaustive": dice.chance(), "min_samples_split": 8, "min_samples_leaf": 3}),
        (dice.by_task("CARTClassifier", "CARTRegressor"), {}),
    ]
    name, settings = dice.pick(*choices, *([("C45Classifier", {})] * dice.classifies))
    return getattr(treec, name)(**depth, **settings)


def sklearn_tree(dice):
    X = dice.numeric()
    y = dice.targets(X, codes=True) if dice.chance(0.2) else dice.target(X)
    estimator = draw_tree(
        dice, max_depth=dice.pick(1, 4, None), splitter=dice.pick("best", "random")
    )
    return estimator.fit(X, y), X


def sklearn_forest(dice):
    X = dice.numeric()
    y = dice.targets(X, codes=True) if dice.chance(0.2) else dice.target(X)
    return draw_forest(dice).fit(X, y), X


def sklearn_gradient_boosting(dice):
    X = dice.numeric(missing=False)
    return draw_gradient_boosting(dice).fit(X, dice.target(X)), X


def sklearn_histogram_boosting(dice):
    X = dice.table(labels=dice.between(0, 2))
    return draw_histogram_boosting(dice).fit(X, dice.target(X, positive=True)), X


def sklearn_other_ensemble(dice):
    X, count = dice.numeric(missing=False), dice.between(1, 7)
    subsets = {"max_features": dice.pick(1.0, 0.6), "random_state": 0}
    adaboost = dice.by_task(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
    bagging = dice.by_task(ensemble.BaggingClassifier, ensemble.BaggingRegressor)
    estimator = dice.pick(
        adaboost(draw_tree(dice, max_depth=3), n_estimators=count, random_state=0),
        bagging(
            draw_tree(dice), count, max_samples=0.5, bootstrap_features=dice.chance(), **subsets
        ),
        ensemble.IsolationForest(
            n_estimators=count, max_samples=24, contamination=dice.pick("auto", 0.2), **subsets
        ),
    )
    return estimator.fit(X, dice.target(X)), X


def sklearn_per_target(dice):
    X = dice.numeric(missing=False, extreme=False)
    member = dice.pick(draw_forest, draw_gradient_boosting, draw_histogram_boosting, draw_lightgbm)(
        dice
    )
    wrapper = dice.by_task(MultiOutputClassifier, MultiOutputRegressor)
    return wrapper(member).fit(X, dice.targets(X, codes=True, positive=True)), X


def xgboost_model(dice):
    X = dice.table(labels=dice.between(0, 2), words=[word for word in WORDS if word])
    estimator = draw_xgboost(dice, enable_categorical=True, max_cat_to_onehot=dice.pick(1, 4))
    estimator.fit(X, dice.target(X, codes=True, positive=True))
    is_plain = np.isnan(estimator.missing) and dice.chance(0.3)
    return estimator.get_booster() if is_plain else estimator, X


def xgboost_several_outputs(dice):
    X = dice.numeric()
    objective = {"binary": "binary:logistic", "multiclass": "multi:softprob"}
    vectors = {"multi_strategy": "multi_output_tree", "booster": "gbtree"} if dice.chance() else {}
    estimator = draw_xgboost(
        dice, objective=objective.get(dice.task, "reg:squarederror"), **vectors
    )
    y = (dice.target if dice.task == "multiclass" else dice.targets)(X, codes=True)
    return estimator.fit(X, y), X


def lightgbm_model(dice):
    estimator = draw_lightgbm(dice)
    is_linear = estimator.get_params().get("linear_tree")
    X = dice.table(labels=dice.between(0, 2), extreme=not is_linear)
    estimator.fit(X, dice.target(X, positive=True))
    return estimator.booster_ if dice.chance(0.3) else estimator, X


def catboost_model(dice):
    X = dice.table(labels=dice.between(0, 2))
    has_several = dice.task != "multiclass" and dice.chance(0.3)
    y = dice.targets(X, codes=True) if has_several else dice.target(X)
    for name in X.select_dtypes("category"):
        X[name] = X[name].astype(object).fillna("absent").map(str)
    estimator = draw_catboost(dice, [name for name in X if name.startswith("c")])
    if has_several:
        estimator.set_params(loss_function=dice.by_task("MultiLogloss", "MultiRMSE"))
    return estimator.fit(X, y), X


def onnx_model(dice):
    from skl2onnx import to_onnx

    X = dice.table(missing=False, extreme=False).to_numpy(np.float32)
    estimator = dice.pick(draw_tree, draw_forest)(dice)
    if dice.chance():
        estimator = make_pipeline(StandardScaler(), estimator)
    return to_onnx(estimator.fit(X, dice.target(X)), X[:1]), X


def treec_learner(dice):
    X = dice.table(labels=dice.between(0, 2))
    return draw_learner(dice).fit(X, dice.target(X)), X


def draw_scaler(dice):
    return dice.pick(
        StandardScaler(with_mean=dice.chance(0.8), with_std=dice.chance(0.8)),
        MinMaxScaler(dice.pick((0, 1), (-0.3, 7.1)), clip=dice.chance()),
        RobustScaler(),
        MaxAbsScaler(),
    )


def draw_imputer(dice):
    strategy = dice.pick("mean", "median", "most_frequent", "constant")
    return SimpleImputer(strategy=strategy, add_indicator=dice.chance(0.3))


def draw_encoder(dice):
    rare = dice.pick({}, {}, {"min_frequency": 6}, {"max_categories": 4})
    return dice.pick(
        OneHotEncoder(
            handle_unknown=dice.pick("ignore", "error", "infrequent_if_exist"),
            drop=dice.pick(None, None, "first", "if_binary"),
            dtype=dice.pick(np.float64, np.float64, np.float32, np.uint8),
            **rare,
        ),
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, **rare
        ),
        TargetEncoder(cv=2, target_type=dice.by_task("auto", "continuous")),
    )


def draw_final(dice):
    return dice.pick(
        draw_tree, draw_forest, draw_gradient_boosting, draw_xgboost, draw_xgboost, draw_lightgbm
    )(dice)


def draw_constant_leaves(dice):
    """A final model without linear leaves, which treec refuses behind a quantile or power step."""
    final = draw_final(dice)
    return final.set_params(linear_tree=False) if "linear_tree" in final.get_params() else final


def numeric_pipeline(dice):
    X = dice.numeric(extreme=False)
    steps = [draw_scaler(dice)] * dice.chance(0.3) + [draw_imputer(dice)]
    for _ in range(dice.between(1, 2)):
        bins = KBinsDiscretizer(4, encode=dice.pick("ordinal", "onehot-dense"))
        selector = dice.pick(VarianceThreshold(), SelectKBest(f_regression, k=2))
        steps.append(dice.pick(draw_scaler(dice), draw_scaler(dice), bins, selector))
    if dice.chance(0.25):
        steps += [FunctionTransformer(np.abs), FunctionTransformer(dice.pick(np.log1p, np.sqrt))]
    pipeline = make_pipeline(*steps, draw_final(dice))
    return pipeline.fit(X, dice.target(X, codes=True, positive=True)), X


def column_pipeline(dice):
    X = dice.table(labels=dice.between(1, 2), extreme=False)
    y = dice.target(X, codes=True, positive=True)
    labels = [name for name in X if name.startswith("c")]
    filler = [SimpleImputer(strategy="most_frequent")] * dice.chance(0.4)
    scaler = [draw_scaler(dice)] * dice.chance(0.7)
    numbers = [name for name in X if name.startswith("n")][: dice.between(1, 5)]
    router = ColumnTransformer(
        [
            ("labels", make_pipeline(*filler, draw_encoder(dice)), labels),
            ("numbers", make_pipeline(draw_imputer(dice), *scaler), numbers),
        ],
        sparse_threshold=dice.pick(0, 1),
    )
    after = [dice.pick(MaxAbsScaler(), StandardScaler(with_mean=False))] * dice.chance(0.3)
    return make_pipeline(router, *after, draw_final(dice)).fit(X, y), X


def projecting_pipeline(dice):
    dice.task, dice.classifies = dice.pick("binary", "multiclass"), True
    X = dice.numeric(missing=False, extreme=False)
    ending = dice.pick(
        [PCA(2, whiten=dice.chance()), draw_forest(dice)],
        [LinearDiscriminantAnalysis(), draw_tree(dice)],
        [LinearDiscriminantAnalysis()],
    )
    return make_pipeline(StandardScaler(), *ending).fit(X, dice.target(X)), X


def treec_pipeline(dice):
    X = dice.table(labels=dice.between(0, 2), extreme=False)
    y = dice.target(X)
    things = ["fever", "fevr", "chest pain", "Chest pains", "cough, fever", "rash and cough", None]
    X["text"] = pd.Series([dice.pick(*things) for _ in range(dice.rows)], dtype=object)
    cleaner = TableCleaner(
        impute=dice.chance(),
        outliers=dice.pick(None, 1.5),
        rare=dice.pick(None, 0.05),
        bins=dice.pick(None, 4),
        max_missing=0.9,
        untouched=["text"],
    )
    texts = ColumnTransformer(
        [("text", treec.DirtyCategoryEncoder(), ["text"])], remainder="passthrough"
    )
    selector = [treec.VarimaxSelector()] * dice.chance(0.3)
    pipeline = make_pipeline(cleaner, texts, *selector, draw_learner(dice))
    return pipeline.set_output(transform="pandas").fit(X, y), X


def draw_label_steps(dice, labels):
    """Steps of other packages that leave numbers in place of the labels."""
    import category_encoders
    from feature_engine import encoding, imputation

    if dice.chance():
        kind = dice.pick(
            *("Target", "CatBoost", "LeaveOneOut", "MEstimate", "JamesStein", "Quantile", "Count"),
            *("Ordinal", "OneHot", "Binary", "Helmert", "Sum"),
        )
        rules = {
            rule: dice.pick("value", "return_nan") for rule in ("handle_unknown", "handle_missing")
        }
        return [getattr(category_encoders, f"{kind}Encoder")(cols=labels, **rules)]
    read = {"variables": labels, "ignore_format": True}
    kind = dice.pick("CountFrequency", "Mean", "OneHot", "Ordinal")
    return [
        imputation.CategoricalImputer(**read),
        *[encoding.RareLabelEncoder(0.1, 2, **read)] * dice.chance(),
        getattr(encoding, f"{kind}Encoder")(**read),
    ]


def draw_number_step(dice):
    from feature_engine import discretisation, outliers, transformation

    return dice.pick(
        QuantileTransformer(n_quantiles=dice.pick(5, 40), output_distribution="normal"),
        QuantileTransformer(n_quantiles=dice.pick(5, 40)),
        PowerTransformer(standardize=dice.chance()),
        Binarizer(threshold=dice.pick(0, 0.3)),
        outliers.Winsorizer("gaussian", "both", 1, dice.chance(), variables=["n9"]),
        discretisation.EqualFrequencyDiscretiser(["n9"], 5),
        discretisation.EqualWidthDiscretiser(["n0", "n9"], 6),
        transformation.ArcSinhTransformer(),
        transformation.LogCpTransformer(),
        transformation.PowerTransformer(["n9"], dice.pick(2, 3)),
    )


def one_column_pipeline(dice):
    from feature_engine.imputation import AddMissingIndicator, MeanMedianImputer
    from imblearn import pipeline, under_sampling

    X = dice.table(labels=dice.between(1, 2), extreme=False)
    labels = [name for name in X if name.startswith("c")]
    X = X.astype(dict.fromkeys(labels, object))
    steps = [AddMissingIndicator(missing_only=False)] * dice.chance(0.3)
    steps += [*draw_label_steps(dice, labels), MeanMedianImputer(dice.pick("mean", "median"))]
    steps += [draw_number_step(dice), *[draw_scaler(dice)] * dice.chance(0.3)]
    steps += [under_sampling.RandomUnderSampler(random_state=0)] * dice.classifies
    y = dice.target(X.astype(dict.fromkeys(labels, "category")), codes=True, positive=True)
    return pipeline.make_pipeline(*steps, draw_constant_leaves(dice)).fit(X, y), X


def arithmetic_pipeline(dice):
    from feature_engine.creation import MathFeatures, RelativeFeatures
    from feature_engine.imputation import MeanMedianImputer

    X, gaps = dice.table(extreme=False), {"missing_values": dice.pick("raise", "ignore")}
    summaries = [dice.pick("sum", "mean", "prod"), dice.pick("min", "max", "var", "std")]
    step = dice.pick(
        RelativeFeatures(["n9"], ["n0"], ["div", dice.pick("add", "sub", "mul")], -1, **gaps),
        MathFeatures(list(X), summaries, drop_original=dice.chance(), **gaps),
        PolynomialFeatures(dice.pick(2, 3), interaction_only=dice.chance()),
    )
    keeps_gaps = getattr(step, "missing_values", "") == "ignore"
    steps = [MeanMedianImputer(), step][:: -1 if keeps_gaps else 1]
    steps += [dice.pick(draw_scaler(dice), QuantileTransformer(n_quantiles=9))] * dice.chance()
    return make_pipeline(*steps, draw_constant_leaves(dice)).fit(
        X, dice.target(X, codes=True, positive=True)
    ), X


def explainable_boosting(dice):
    from interpret import glassbox

    X = dice.table(labels=dice.between(0, 2))
    kind = dice.by_task(
        glassbox.ExplainableBoostingClassifier, glassbox.ExplainableBoostingRegressor
    )
    rounds = {"max_rounds": 6, "smoothing_rounds": 2, "interaction_smoothing_rounds": 2}
    sizes = {"max_bins": dice.pick(4, 24), "max_interaction_bins": 5, "outer_bags": 1}
    ebm = kind(interactions=dice.pick(0, [(0, 1)]), n_jobs=1, **rounds, **sizes)
    return ebm.fit(X, dice.target(X)), X


def draw_member(dice):
    """A model whose probabilities, if it has any, lie between 0 and 1."""
    if dice.chance(0.3):
        objective = {"binary": "binary:logistic", "multiclass": "multi:softprob"}
        return draw_xgboost(dice, objective=objective.get(dice.task, "reg:squarederror"))
    draws = (draw_tree, draw_forest, draw_gradient_boosting, draw_histogram_boosting, draw_lightgbm)
    return dice.pick(*draws)(dice)


def meta_estimator(dice):
    return draw_composite(dice, draw_member)


KINDS = {
    draw.__name__: draw
    for draw in (
        *(sklearn_tree, sklearn_forest, sklearn_gradient_boosting, sklearn_histogram_boosting),
        *(sklearn_other_ensemble, sklearn_per_target),
        *(xgboost_model, xgboost_several_outputs, lightgbm_model, catboost_model, onnx_model),
        *(treec_learner, numeric_pipeline, column_pipeline, projecting_pipeline, treec_pipeline),
        *(one_column_pipeline, arithmetic_pipeline, explainable_boosting),
        meta_estimator,
    )
}
