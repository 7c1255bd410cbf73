"""Meta-estimators around the members that `random_models` draws."""

import numpy as np
from sklearn import ensemble, linear_model, multiclass, multioutput, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline


def draw_composite(dice, draw_member):  # noqa: C901 (a short function for each kind)
    """A fitted meta-estimator, and its table. `draw_member` gives an unfitted model."""
    dice.rows = max(dice.rows, 120)
    X = dice.numeric(missing=False, extreme=False)
    y = dice.target(X, codes=True, positive=True)

    def member():
        scaler = [preprocessing.StandardScaler()] * dice.chance(0.25)
        return make_pipeline(*scaler, draw_member(dice)) if scaler else draw_member(dice)

    def members():
        linear = dice.by_task(linear_model.LogisticRegression, linear_model.Ridge)
        drawn = [member() for _ in range(dice.between(2, 3))] + [linear()] * dice.chance(0.2)
        return [(f"m{index}", own) for index, own in enumerate(drawn)]

    def calibrated():
        inner = FrozenEstimator(member().fit(X, y)) if dice.chance(0.3) else member()
        method = dice.pick("sigmoid", "isotonic", "temperature")
        return CalibratedClassifierCV(inner, method=method, cv=2, ensemble=dice.pick("auto", False))

    def thresholded():
        inner = dice.pick(member, calibrated, voting)
        inner = voting("soft") if inner is voting else inner()
        if dice.chance():
            return TunedThresholdClassifierCV(inner, cv=2, thresholds=11)
        return FixedThresholdClassifier(
            inner, threshold=dice.pick(0.25, 0.5), pos_label=dice.pick(0, 1)
        )

    def voting(kind=None):
        named = members()
        weights = dice.pick(None, [dice.between(1, 3) for _ in named])
        if not dice.classifies:
            return ensemble.VotingRegressor(named, weights=weights)
        return ensemble.VotingClassifier(
            named, voting=kind or dice.pick("soft", "hard"), weights=weights
        )

    def stacking():
        kind = dice.by_task(ensemble.StackingClassifier, ensemble.StackingRegressor)
        final = draw_member(dice) if dice.chance() else None
        return kind(members(), final, cv=2, passthrough=dice.chance())

    def bagging():
        kind = dice.by_task(ensemble.BaggingClassifier, ensemble.BaggingRegressor)
        return kind(member(), 2, max_features=dice.pick(1.0, 0.7), random_state=0)

    def transformed():
        scaler = dice.pick(preprocessing.StandardScaler(), preprocessing.MaxAbsScaler())
        how = dice.pick({"func": np.log1p, "inverse_func": np.expm1}, {"transformer": scaler})
        inner = (
            ensemble.HistGradientBoostingRegressor(max_iter=3) if "transformer" in how else member()
        )
        return TransformedTargetRegressor(inner, **how)

    def by_pairs():
        kind = dice.pick(multiclass.OneVsRestClassifier, multiclass.OneVsOneClassifier)
        dice.task = "binary"
        return kind(member())

    if dice.task != "multiclass" and dice.chance(0.15):
        kind = dice.by_task(multioutput.ClassifierChain, multioutput.RegressorChain)
        return kind(member()).fit(X, dice.targets(X, codes=True, positive=True)), X
    own = {
        "binary": [calibrated, calibrated, thresholded],
        "multiclass": [calibrated, by_pairs],
        "regression": [transformed],
    }
    return dice.pick(voting, stacking, bagging, *own[dice.task])().fit(X, y), X
