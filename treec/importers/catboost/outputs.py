"""What a CatBoost model's loss makes of its raw scores."""

import math
from typing import TypeVar

import msgspec

from treec.errors import UnsupportedError
from treec.importers.catboost.schema import ClassParams, CtrSettings, Loss, ModelInfo, Params
from treec.ir import Label, Output
from treec.ir.guards import require

_Part = TypeVar("_Part")

_BEYOND_ANY_SCORE = 1e38  # for an infinite cut-off, which a model cannot hold

_BINARY = {"Logloss", "CrossEntropy", "Focal"}
_MULTI_LABEL = {"MultiLogloss", "MultiCrossEntropy"}
_EXPONENTIAL = {"Poisson", "Tweedie"}
_PLAIN = {
    *("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq", "LogCosh", "RMSPE"),
    *("LogLinQuantile", "Cox", "SurvivalAft", "MultiRMSE", "MultiRMSEWithMissingValues"),
    *("MultiQuantile", "GroupQuantile", "QueryRMSE", "QuerySoftMax", "QueryCrossEntropy"),
    *("PairLogit", "PairLogitPairwise", "YetiRank", "YetiRankPairwise", "LambdaMart"),
    *("StochasticFilter", "StochasticRank", "Combination"),
    "",  # a sum of models whose losses differ
}
_MULTI_TARGET = {
    *_MULTI_LABEL,
    *("MultiRMSE", "MultiRMSEWithMissingValues", "SurvivalAft", "PythonUserDefinedMultiTarget"),
}
_CUSTOM = {"PythonUserDefinedPerObject", "PythonUserDefinedMultiTarget"}


def loss_name(info: ModelInfo) -> str:
    params = _record(info.params, Params)
    loss = _record(info.loss_function, Loss) or (params and params.loss_function)
    return loss.type if loss else ""


def class_params(info: ModelInfo) -> ClassParams | None:
    params = _record(info.params, Params)
    old = params.data_processing_options if params else None
    given = _record(info.class_params or info.multiclass_params, ClassParams)
    return given or (old if old and old.class_names else None)


def has_several_targets(info: ModelInfo) -> bool:
    """Whether one type of statistic may have been kept for several targets, or binnings of one."""
    params = _record(info.params, Params)
    settings = (params and params.cat_feature_params) or CtrSettings()
    by_column = (settings.per_feature_ctrs or {}).values()
    lists = [settings.simple_ctrs, settings.combinations_ctrs, *by_column]
    repeats = any(len({setting.ctr_type for setting in listed}) < len(listed) for listed in lists)
    return repeats or loss_name(info) in _MULTI_TARGET


def outputs(info: ModelInfo, width: int, prediction_type: str | None) -> tuple[Output, ...]:
    """`prediction_type` is what a fitted object's own `predict` gives; None for a file."""
    loss, classes = loss_name(info), class_params(info)
    classifying = "Logloss" if width == 1 else "MultiClass"
    if loss in _CUSTOM:
        loss = "" if classes is None else classifying
    if prediction_type == "Class" and not loss:
        loss = classifying
    if prediction_type == "RawFormulaVal" and loss in {*_EXPONENTIAL, "RMSEWithUncertainty"}:
        loss = ""
    if loss in _BINARY:
        return (Output(labels=_labels(classes, 2), link="sigmoid", cutoff=_cutoff(info)),)
    if loss == "MultiClass":
        return (Output(labels=_labels(classes, width), width=width, link="softmax"),)
    if loss == "MultiClassOneVsAll":
        return (Output(labels=_labels(classes, width), width=width, link="sigmoid"),)
    if loss in _MULTI_LABEL:
        cutoff = _cutoff(info)
        names = _labels(classes, width)
        return tuple(Output(str(name), (0, 1), link="sigmoid", cutoff=cutoff) for name in names)
    if loss == "RMSEWithUncertainty":
        return Output("mean"), Output("variance", link="exp", scale=2.0)
    if loss in _PLAIN | _EXPONENTIAL:
        return (Output(link="exp" if loss in _EXPONENTIAL else "identity"),) * width
    raise UnsupportedError(f"CatBoost's loss {loss!r} is not supported; train with another")


def _record(given: _Part | str | None, kind: type[_Part]) -> _Part | None:
    return msgspec.json.decode(given, type=kind) if isinstance(given, str) else given


def _labels(classes: ClassParams | None, count: int) -> tuple[Label, ...]:
    """The classes that have scores. Others may have been declared, but are never predicted."""
    classes = classes or ClassParams()
    numbers = [int(number) for number in classes.class_to_label] or list(range(count))
    require(len(numbers) == count, "classes and scores differ")
    if not classes.class_names:
        return tuple(numbers)
    require(min(numbers) >= 0 and max(numbers) < len(classes.class_names), "a class has no name")
    names = [classes.class_names[number] for number in numbers]
    return tuple(map(float, names) if classes.class_label_type == "Float" else names)


def _cutoff(info: ModelInfo) -> float:
    probability = float(info.binclass_probability_threshold)
    require(0 <= probability <= 1, "its probability threshold is not between 0 and 1")
    if probability in (0, 1):
        return math.copysign(_BEYOND_ANY_SCORE, probability - 0.5)
    return 0.0 - math.log(1 / probability - 1)
