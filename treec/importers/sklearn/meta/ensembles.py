"""Voting, stacking, and bagging and boosting over members of any kind."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from treec.importers.common import as_labels
from treec.importers.composite import Response, Value, values
from treec.importers.composite.responses import most_probable, respond
from treec.importers.estimators import library_class
from treec.importers.sklearn.boosting import convert_gradient_boosting
from treec.importers.sklearn.meta.tracing import MemberTracer, Table, response_values
from treec.ir import Output


def _named_members(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    names = [own for own, member in wrapper.estimators if not isinstance(member, str)]
    return [
        tracer.one(m, table, name, own) for own, m in zip(names, wrapper.estimators_, strict=True)
    ]


def _average(parts: list[Value], weights: Any) -> Value:
    """numpy's `average` of one array of these."""
    is_float32 = all(part.is_float32 for part in parts)
    parts = [part.rounded(is_float32) for part in parts]
    if weights is None:
        return values.total(parts) / len(parts)
    weights = np.asarray(weights, np.float64)
    return values.total(p * w for p, w in zip(parts, weights, strict=True)) / weights.sum()


def voting_classifier(tracer: MemberTracer, voting: Any, table: Table, name: str) -> list[Response]:
    members, weights = _named_members(tracer, voting, table, name), voting._weights_not_none
    labels = as_labels(voting.classes_)
    tracer.say(f"a {voting.voting} vote of {len(members)} models")
    if voting.voting == "soft":
        by_class = zip(*(member.probabilities for member in members), strict=True)
        return [most_probable(labels, [_average(list(own), weights) for own in by_class])]
    ballots = list(zip(members, [1] * len(members) if weights is None else weights, strict=True))
    counts = [values.total(m.if_class(k, float(w)) for m, w in ballots) for k in range(len(labels))]
    return [Response(values.argmax(counts), labels)]


def voting_regressor(tracer: MemberTracer, voting: Any, table: Table, name: str) -> list[Response]:
    members = _named_members(tracer, voting, table, name)
    tracer.say(f"the mean of {len(members)} models")
    return [Response(_average([m.prediction for m in members], voting._weights_not_none))]


def stacking(tracer: MemberTracer, stack: Any, table: Table, name: str) -> list[Response]:
    members, final = _named_members(tracer, stack, table, name), stack.final_estimator_
    methods = [method for method in stack.stack_method_ if method]
    parts = zip(stack.estimators_, members, methods, strict=True)
    answers = [value for part in parts for value in response_values(*part)]
    stacked = (
        Table([*answers, *table.columns], table.sparse) if stack.passthrough else Table(answers)
    )
    response = tracer.one(final, stacked, name, "final")
    tracer.say(f"a stack of {len(members)} models under {type(final).__name__}")
    return [
        replace(response, labels=tuple(as_labels(stack.classes_)[int(k)] for k in response.labels))
    ]


def bagging(tracer: MemberTracer, bag: Any, table: Table, name: str) -> list[Response]:
    count, table = bag.n_estimators, tracer.as_array(table)
    pairs = list(zip(bag.estimators_, bag.estimators_features_, strict=True))[:count]
    members = [
        tracer.one(m, table.take(own), name, f"member_{i}") for i, (m, own) in enumerate(pairs)
    ]
    tracer.say(f"the mean of {count} models")
    if not hasattr(bag, "classes_"):
        return [Response(values.total(member.prediction for member in members) / count)]
    has_probabilities = hasattr(bag.estimators_[0], "predict_proba")
    means = [
        values.total(
            (m.probability(k) if has_probabilities else m.if_class(k, 1.0)).widened()
            for m in members
        )
        / count
        for k in range(bag.n_classes_)
    ]
    decisions = [member.decision for member in members]
    is_alike = len(set(map(len, decisions))) == 1
    decision = (
        [values.total(own) / count for own in zip(*decisions, strict=True)] if is_alike else []
    )
    return [replace(most_probable(as_labels(bag.classes_), means), decision=decision)]


def _boosted_members(tracer: MemberTracer, booster: Any, table: Table, name: str) -> list[Response]:
    table = tracer.as_array(table)
    return [tracer.one(m, table, name, f"member_{i}") for i, m in enumerate(booster.estimators_)]


def adaboost_classifier(
    tracer: MemberTracer, booster: Any, table: Table, name: str
) -> list[Response]:
    members, labels = _boosted_members(tracer, booster, table, name), as_labels(booster.classes_)
    tracer.say(f"a weighted vote of {len(members)} models")
    others = max(1, len(labels) - 1)
    ballots = list(zip(members, booster.estimator_weights_, strict=False))
    scores = [
        values.total(member.if_class(label, w, -1 / others * w) for member, w in ballots)
        / booster.estimator_weights_.sum()
        for label in labels
    ]
    if len(labels) == 2:  # the two classes' sums are opposite, and the score is their difference
        return [respond(Output("", labels, 1, "sigmoid"), [scores[1] * 2])]
    return [respond(Output("", labels, len(labels), "softmax", divisor=others), scores)]


def adaboost_regressor(
    tracer: MemberTracer, booster: Any, table: Table, name: str
) -> list[Response]:
    members = _boosted_members(tracer, booster, table, name)
    tracer.say(f"the weighted median of {len(members)} models")
    weights = booster.estimator_weights_[: len(members)]
    return [Response(values.median([member.prediction for member in members], weights))]


def starts_level(booster: Any) -> bool:
    """Whether gradient boosting starts from the same score for every row."""
    start = booster.init_
    is_dummy = library_class(start)[1] in ("DummyRegressor", "DummyClassifier")
    return bool(start == "zero" or (is_dummy and start.strategy != "stratified"))


def boosting_from_model(
    tracer: MemberTracer, booster: Any, table: Table, name: str
) -> list[Response]:
    """Gradient boosting whose `init` is a model of its own, which is given float32 columns."""
    from_zero = copy.copy(booster)
    from_zero.init_ = "zero"
    model = convert_gradient_boosting(from_zero)
    [output] = model.outputs
    sums = tracer.add(structs.replace(model, outputs=(Output(),) * output.width), table, name)
    start = tracer.one(booster.init_, tracer.as_float32(table), name, "init")
    tracer.say(f"adding the scores of {type(booster.init_).__name__}")
    starts = _raw_scores(start, output) if output.labels else [start.prediction]
    return [respond(output, [a + b.prediction for a, b in zip(starts, sums, strict=True)])]


def _raw_scores(start: Response, output: Output) -> list[Value]:
    """The scores that the output links to these probabilities."""
    least = np.finfo(np.float64).eps
    parts = [values.minimum(values.maximum(p, least), 1 - least) for p in start.probabilities]
    if output.is_binary_margin:
        return [values.log(parts[1] / (1 - parts[1])) / output.scale]
    logarithms = [values.log(part) for part in parts]
    return [own - values.total(logarithms) / len(parts) for own in logarithms]
