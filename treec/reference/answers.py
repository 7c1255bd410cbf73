"""Everything that a predictor says about some rows: classes, values and probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treec.ir import Array, Model, Output
from treec.ir.output_steps import OutputSteps
from treec.reference.output_steps import evaluate
from treec.reference.scores import Scored, score
from treec.reference.steps import Features


@dataclass(frozen=True)
class Answers:
    """Two-dimensional arrays with one row for each input row; None for what is not given."""

    predictions: Array | None = None  # per output: class number (-1 for none), or value
    scores: Array | None = None
    probabilities: Array | None = None  # every output's classes, side by side
    leaves: Array | None = None  # per tree: the node's id, or -1 where it declined
    # Only a chip's C gives these; treec/codegen/common/fixed_scale.py says what they aim at.
    confidence: Array | None = None  # the class, and its probability in fixed point
    fixed: Array | None = None


def answer(
    model: Model, rows: Array, *, leaves: bool = False, taken: Sequence[Array] | None = None
) -> Answers:
    """The reference answers for encoded rows. `taken` is as for `walk`, one array per tree."""
    return conclude(model, score(model, Features(model, rows), leaves, taken))


def conclude(model: Model, scored: Scored) -> Answers:
    """The answers that follow from raw scores."""
    if model.output_steps:
        return _conclude_by_steps(model, model.output_steps, scored)
    parts = list(split_scores(model, scored.scores))
    if model.is_classifier:
        predictions = np.stack([_decide(*part) for part in parts], axis=1)
    else:
        predictions = np.hstack([_link(*part) for part in parts])
        for index in (i for i, output in enumerate(model.outputs) if output.ordered):
            _sort_in(predictions[:, : index + 1])
    if scored.named_class is not None:
        named = scored.named_class >= 0
        predictions[named, 0] = scored.named_class[named]
    if model.is_classifier:
        predictions[scored.declined] = -1
    joined = np.hstack([_probabilities(*i) for i in parts]) if model.has_probabilities else None
    return Answers(predictions, scored.scores, joined, scored.leaves)


@np.errstate(over="ignore")
def _conclude_by_steps(model: Model, after: OutputSteps, scored: Scored) -> Answers:
    found = evaluate(after, scored.scores, [*after.predictions, *after.probabilities])
    predictions, probabilities = np.split(
        found.astype(scored.scores.dtype), [len(after.predictions)], 1
    )
    if not after.predictions:
        predictions = _decide(model.outputs[0], scored.scores)[:, None]
    if model.is_classifier:
        predictions = np.where(scored.declined[:, None], -1, predictions).astype(np.int32)
    linked = np.ascontiguousarray(probabilities) if model.has_probabilities else None
    return Answers(predictions, scored.scores, linked, scored.leaves)


def _sort_in(values: Array) -> None:
    """Move each row's last value down past those that are greater."""
    for index in reversed(range(1, values.shape[1])):
        pair = values[:, index - 1 : index + 1]
        swaps = pair[:, 0] > pair[:, 1]
        pair[swaps] = pair[swaps, ::-1]


def split_scores(model: Model, scores: Array) -> Iterator[tuple[Output, Array]]:
    """Each output, with its own columns of the scores."""
    start = 0
    for output in model.outputs:
        yield output, scores[:, start : start + output.width]
        start += output.width


def _decide(output: Output, scores: Array) -> Array:
    """Each row's class number. As in C, a NaN score wins only if it is the first."""
    if output.is_binary_margin:
        chosen = scores[:, 0] > np.float64(output.cutoff)
    else:
        chosen = np.where(np.isnan(scores), -np.inf, scores).argmax(1)
    chosen = np.where(np.isnan(scores[:, 0]), 0, chosen)
    return np.where(chosen == len(output.labels), -1, chosen).astype(np.int32)


@np.errstate(all="ignore")
def _link(output: Output, scores: Array) -> Array:
    """An output's scores after its link function."""
    number = scores.dtype.type
    z = scores / number(output.divisor) * number(output.scale)
    match output.link:
        case "identity":
            return z
        case "sigmoid":
            return 1 / (1 + np.exp(-z))
        case "softmax":
            return _normalized(np.exp(z - z.max(1, keepdims=True)))
        case "normalize":
            return _normalized(z)
        case "exp":
            return np.exp(z)
        case "softplus":
            return np.log1p(np.exp(z))
        case "signed_square":
            return z * np.abs(z)
        case "step":
            return np.where(np.isnan(z), z, z > 0)


def _probabilities(output: Output, scores: Array) -> Array:
    linked = _link(output, scores[:, : len(output.labels)])
    return np.hstack([1 - linked, linked]) if output.is_binary_margin else linked


def _normalized(parts: Array) -> Array:
    return parts / np.cumsum(parts, axis=1, dtype=np.float64)[:, -1:].astype(parts.dtype)
