"""Everything that a predictor says about some rows, and the shapes that users get it in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.errors import OptionError
from treec.ir import Array, Label, Model
from treec.reference.outputs import decide, link, probabilities, split_scores
from treec.reference.scores import Scored, score


@dataclass(frozen=True)
class Answers:
    """Two-dimensional arrays with a line for each row; None where a predictor has no such thing."""

    predictions: Array | None = None  # per output: class number (-1 for none), or value
    scores: Array | None = None
    probabilities: Array | None = None  # every output's classes, side by side
    leaves: Array | None = None  # per tree: the node's id, or -1 where it declined


def answer(
    model: Model, rows: Array, *, leaves: bool = False, taken: Sequence[Array] | None = None
) -> Answers:
    """The reference answers for encoded rows. `taken` is as for `walk`, one array per tree."""
    return conclude(model, score(model, rows, leaves, taken))


def conclude(model: Model, scored: Scored) -> Answers:
    parts = list(split_scores(model, scored.scores))
    if model.is_classifier:
        predictions = np.stack([decide(*part) for part in parts], axis=1)
    else:
        predictions = np.hstack([link(*part) for part in parts])
        for place in (p for p, output in enumerate(model.outputs) if output.ordered):
            _sort_in(predictions[:, : place + 1])
    if scored.named_class is not None:
        named = scored.named_class >= 0
        predictions[named, 0] = scored.named_class[named]
    if model.is_classifier:
        predictions[scored.declined] = -1
    shares = np.hstack([probabilities(*p) for p in parts]) if model.has_probabilities else None
    return Answers(predictions, scored.scores, shares, scored.leaves)


def _sort_in(values: Array) -> None:
    """Move each row's last value down past those that are greater."""
    for place in reversed(range(1, values.shape[1])):
        pair = values[:, place - 1 : place + 1]
        swaps = pair[:, 0] > pair[:, 1]
        pair[swaps] = pair[swaps, ::-1]


def label_array(labels: Sequence[Label]) -> Array:
    uniform = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if uniform else object)


def shape_predictions(model: Model, predictions: Array) -> Array:
    """The user's own labels (None for no prediction), or values; one output comes back flat."""
    if not model.is_classifier:
        return shape_scores(predictions)
    columns = []
    for output, numbers in zip(model.outputs, predictions.T, strict=True):
        labels = label_array(output.labels)
        if numbers.min(initial=0) < 0:
            labels = np.array([*output.labels, None], object)
        columns.append(labels.take(numbers))
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)


def shape_scores(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def shape_probabilities(model: Model, shares: Array) -> Any:
    """One array, or a list with one for each output."""
    if len(model.outputs) == 1:
        return shares
    return np.split(shares, np.cumsum([len(o.labels) for o in model.outputs])[:-1], axis=1)


def demand_probabilities(model: Model) -> None:
    if not model.has_probabilities:
        raise OptionError("this model gives no probabilities; use its prediction or raw score")
