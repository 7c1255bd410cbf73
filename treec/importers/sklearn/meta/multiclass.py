"""Several classes from binary classifiers."""

from itertools import combinations
from typing import Any

from treec.importers.common import as_labels
from treec.importers.composite import Response, Value, values
from treec.importers.sklearn.meta.tracing import MemberTracer, Table, response_values


def _score(member: Any, response: Response) -> Value:
    """How sure a binary member is of its second class."""
    if not response.labels:
        return response.prediction
    return response_values(member, response, "decision_function", "predict_proba")[0]


def _second_wins(first_member: Any, response: Response, score: Value) -> Value:
    has_decision = hasattr(first_member, "decision_function") and response.labels
    return values.choose(score, 0.0 if has_decision else 0.5, 1, 0)


def one_against_rest(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    labels, fitted = as_labels(wrapper.classes_), wrapper.estimators_
    names = labels if len(fitted) > 1 else [""]
    members = [tracer.one(m, table, name, label) for m, label in zip(fitted, names, strict=True)]
    tracer.say("one class against the rest")
    scores = [_score(*pair) for pair in zip(fitted, members, strict=True)]
    seconds = [m.probabilities[1] for m in members] if all(m.probabilities for m in members) else []
    if wrapper.label_binarizer_.y_type_ == "multiclass":
        whole = values.total(seconds) if seconds else 0.0
        parts = [values.choose(whole, 0, p / whole, p) for p in seconds]
        return [Response(values.argmax(scores), labels, parts, scores)]
    pairs = [[1 - p, p] for p in seconds] or [[]] * len(members)
    return [
        Response(
            _second_wins(fitted[0], members[0], score),
            (0, 1) if wrapper.multilabel_ else labels,
            pair,
            [score],
        )
        for score, pair in zip(scores, pairs, strict=True)
    ]


def one_against_one(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    """Each class has its wins, and less than a third more or fewer for how sure they were."""
    labels, table = as_labels(wrapper.classes_), tracer.as_array(table)
    zero = tracer.composite.recorder.constant(0)
    wins, leads = [zero] * len(labels), [zero] * len(labels)
    for (i, j), member in zip(
        combinations(range(len(labels)), 2), wrapper.estimators_, strict=True
    ):
        response = tracer.one(member, table, name, f"{labels[i]}_{labels[j]}")
        score = _score(member, response)
        wins[i], wins[j] = wins[i] + response.if_class(0, 1.0), wins[j] + response.if_class(1, 1.0)
        leads[i], leads[j] = leads[i] - score, leads[j] + score
    tracer.say("a vote between each pair of classes")
    scores = [won + x / (3 * (values.absolute(x) + 1)) for won, x in zip(wins, leads, strict=True)]
    if len(labels) == 2:
        return [Response(_second_wins(member, response, scores[1]), labels, (), scores[1:])]
    return [Response(values.argmax(scores), labels, (), scores)]


def output_code(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    """The class whose code is nearest. The scores' own length is the same for every code."""
    scores = [
        _score(member, tracer.one(member, table, name, f"bit_{index}")).widened()
        for index, member in enumerate(wrapper.estimators_)
    ]
    tracer.say("the class with the nearest code")
    nearness = [
        2 * values.total(score * bit for score, bit in zip(scores, code, strict=True)) - code @ code
        for code in wrapper.code_book_
    ]
    return [Response(values.argmax(nearness), as_labels(wrapper.classes_))]
