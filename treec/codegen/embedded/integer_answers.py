"""`predict_confidence` and `predict_fixed`, which answer with integer arithmetic alone.

Each adds up every tree in fixed point, as the back end does for `predict`, and then has one of
these endings. docs/encodings.md has the bounds on their errors.

- sum: the sum is the answer, as a regressor's is.
- packed: a single tree's leaf holds its class and its confidence in one number.
- curve: the probability is a rising function of one sum.
- softmax, normalize: the probability is one class's part of a total.
"""

import math
from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np

from treec.codegen.answer_kinds import ANSWER_KINDS, AnswerKind
from treec.codegen.common.context import Context
from treec.codegen.common.fixed_scale import FixedScale, with_integer_answers
from treec.codegen.embedded.curve import ONE, PROBABILITY_SHIFT, Curve, plan_curve
from treec.codegen.embedded.fixed_point import (
    FixedPoint,
    Quantization,
    given_leaves,
    plan_fixed_point,
    plan_fixed_value,
    sum_ranges,
)
from treec.codegen.embedded.single_tree import finished_scores
from treec.errors import UnsupportedError, option
from treec.ir import Array, Model
from treec.lowering.leaves import single_tree_predictions
from treec.reference import Answers
from treec.reference.answers import conclude
from treec.reference.scores import Scored

_CURVE_TOLERANCE = ONE / 1000
_LINK_ROUNDING = 0.1  # more than Python's own link is off by, in units of 1 / ONE
_EXP_FLOOR = 2  # so much of the error of a softmax's part is absolute, and the rest is relative
PACKED_CLASS = 1 << 16  # a packed leaf is `(class + 1) * this + confidence`


@dataclass(frozen=True)
class IntegerAnswer:
    kind: AnswerKind
    fixed_point: FixedPoint
    scale: FixedScale
    ending: Literal["sum", "packed", "curve", "softmax", "normalize"]
    curve: Curve | None = None

    @property
    def has_own_leaves(self) -> bool:
        """Whether it adds other values than `predict` does."""
        return self.ending in ("sum", "packed")

    @property
    def falls_back(self) -> bool:
        return self.kind == "confidence" and self.fixed_point.falls_back


def plan_integer_answers(
    context: Context, quantization: Quantization | None = None
) -> list[IntegerAnswer]:
    """Those that were asked for. `quantization` is as for `plan_fixed_point`."""
    kinds = [kind for kind in context.interface.functions if ANSWER_KINDS[kind].cell == "fixed"]
    return [_plan(context, kind, quantization) for kind in kinds]


def fitted_threshold(model: Model) -> int | None:
    """The `predict_fixed` above which a model of two classes gives the second."""
    output = model.outputs[0]
    if output.is_binary_margin and model.has_probabilities:
        return round(float(_probability(model, np.array([output.cutoff]))[0]))
    return ONE // 2 if model.is_classifier else None


@np.errstate(all="ignore")
def _plan(context: Context, kind: AnswerKind, quantization: Quantization | None) -> IntegerAnswer:
    model, output = context.model, context.model.outputs[0]
    if obstacle := _obstacle(context, kind):
        _refuse(kind, obstacle)
    if len(model.trees) == 1 and model.is_classifier:
        return _single_tree(context, kind)
    if not model.is_classifier and output.link == "identity":
        if not (planned := plan_fixed_value(context)):
            _refuse(kind, "its values are too large or too small")
        return IntegerAnswer(kind, planned[0], FixedScale(*planned[1:]), "sum")
    fixed_point = plan_fixed_point(context, quantization, for_value=not model.is_classifier)
    if fixed_point is None or output.scale / output.divisor <= 0:
        _refuse(kind, "integer sums cannot stand for its scores")
    if output.link == "softmax":
        return _softmax(context, kind, fixed_point)
    if output.link == "normalize":
        return _normalize(context, kind, fixed_point)
    return _curve(context, kind, fixed_point)


def _obstacle(context: Context, kind: AnswerKind) -> str | None:
    model = context.model
    names_no_class = kind == "confidence" and len(model.trees) == 1
    obstacles = {
        "it blends branches where a value is missing": model.blends,
        "its leaves are linear models": context.graph.leaves.linear is not None,
        "it takes further steps after its trees": model.steps_decide
        or bool(model.output_steps and len(model.trees) == 1),
        "it takes the median of its trees": model.combine.method == "median",
        "it can give no prediction": context.interface.can_decline and not names_no_class,
    }
    return next((text for text, applies in obstacles.items() if applies), None)


def _refuse(kind: AnswerKind, reason: str) -> NoReturn:
    raise UnsupportedError(
        f"this model can have no {ANSWER_KINDS[kind].function}, as {reason}; "
        f"leave it out of {option('functions')}, and use the functions that give floats"
    )


def _single_tree(context: Context, kind: AnswerKind) -> IntegerAnswer:
    """Each leaf's answer is worked out here, and only rounded."""
    model, scale = context.model, FixedScale(PROBABILITY_SHIFT, 1)
    classes = np.asarray(single_tree_predictions(model, context.graph.leaves), np.int64)
    scores = np.asarray(finished_scores(context), np.float64)
    answers = Answers(classes, probabilities=_concluded(model, scores).probabilities)
    aims = np.rint(getattr(with_integer_answers(answers, {kind: scale}), kind)[:, -1:])
    if not ((aims >= 0) & (aims <= ONE)).all() or classes.max() >= ONE - 1:
        _refuse(kind, "its probabilities are not all between 0 and 1")
    if kind == "fixed":
        return IntegerAnswer(kind, given_leaves(context, aims), scale, "sum")
    packed = (classes + 1) * PACKED_CLASS + aims
    return IntegerAnswer(kind, given_leaves(context, packed), scale, "packed")


def _curve(context: Context, kind: AnswerKind, fixed_point: FixedPoint) -> IntegerAnswer:
    """Where the sum falls as the score rises, the curve is a function of the negated sum."""
    model, output = context.model, context.model.outputs[0]
    lows, highs = sum_ranges(context, fixed_point)
    low, high = int(lows.min()), int(highs.max())
    if fixed_point.is_reversed:
        low, high = -high, -low

    def function(sums: Array) -> Array:
        return _probability(model, fixed_point.origin + sums * abs(fixed_point.unit))

    doubt = fixed_point.score_error
    ends = function(np.array([low + doubt, high - doubt]))
    is_bounded = ends[0] >= -1 and ends[1] <= ONE + 1
    if not is_bounded or output.link not in ("identity", "sigmoid", "exp"):
        _refuse(kind, f"its link, {output.link}, does not keep it between 0 and 1")
    curve = plan_curve(context.names.prefix, function, low, high, _CURVE_TOLERANCE)
    error = curve.errors(function, low, high, doubt)[0].max()
    return IntegerAnswer(kind, fixed_point, _probability_scale(error), "curve", curve)


def _softmax(context: Context, kind: AnswerKind, fixed_point: FixedPoint) -> IntegerAnswer:
    """The curve is exp, of how far a sum is below the largest."""
    output = context.model.outputs[0]
    gain = fixed_point.unit * output.scale / output.divisor
    lows, highs = sum_ranges(context, fixed_point)
    low = int(lows.min() - highs.max())

    def function(sums: Array) -> Array:
        return np.asarray(ONE * np.exp(sums * gain))

    curve = plan_curve(context.names.prefix, function, low, 0, 4 * _CURVE_TOLERANCE)
    errors, least = curve.errors(function, low, 0, 0)
    relative = np.max(np.maximum(errors - _EXP_FLOOR, 0) / np.maximum(least, 1e-300))
    # A probability changes by at most a quarter of a change in the logarithm of its odds.
    odds = fixed_point.error_bound * gain + 2 * math.log1p(relative / max(1 - relative, 1e-9))
    error = ONE * odds / 4 + _EXP_FLOOR * output.width + 1
    return IntegerAnswer(kind, fixed_point, _probability_scale(error), "softmax", curve)


def _normalize(context: Context, kind: AnswerKind, fixed_point: FixedPoint) -> IntegerAnswer:
    lows, highs = sum_ranges(context, fixed_point)
    totals = np.minimum.reduceat(fixed_point.leaves.sum(1), context.graph.first_leaf[:-1])
    doubt = len(lows) * fixed_point.score_error
    least_total = totals.sum() + fixed_point.starts.sum() - doubt
    if len(lows) < 2 or lows.min() < 0 or least_total <= 0 or highs.sum() >= 1 << 31:
        _refuse(kind, "its scores need not have a positive total")
    error = ONE * doubt / least_total + 1
    return IntegerAnswer(kind, fixed_point, _probability_scale(error), "normalize")


def _probability_scale(error: float) -> FixedScale:
    return FixedScale(PROBABILITY_SHIFT, math.ceil(min(error + _LINK_ROUNDING, ONE)))


def _probability(model: Model, scores: Array) -> Array:
    """The link of one raw score, times ONE."""
    answers = _concluded(model, np.tile(scores[:, None], model.score_count))
    linked = answers.probabilities if model.is_classifier else answers.predictions
    return ONE * np.asarray(linked)[:, -1]


def _concluded(model: Model, scores: Array) -> Answers:
    return conclude(model, Scored(scores, np.zeros(len(scores), bool), None, None))
