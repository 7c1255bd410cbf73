"""Everything that a predictor says about some rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treec.ir import Array, Model
from treec.reference.outputs import decide, link, probabilities, split_scores
from treec.reference.scores import Scored, score


@dataclass(frozen=True)
class Answers:
    """Two-dimensional arrays with one row for each input row; None for what is not given."""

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
    """The answers that follow from raw scores."""
    parts = list(split_scores(model, scored.scores))
    if model.is_classifier:
        predictions = np.stack([decide(*part) for part in parts], axis=1)
    else:
        predictions = np.hstack([link(*part) for part in parts])
        for index in (i for i, output in enumerate(model.outputs) if output.ordered):
            _sort_in(predictions[:, : index + 1])
    if scored.named_class is not None:
        named = scored.named_class >= 0
        predictions[named, 0] = scored.named_class[named]
    if model.is_classifier:
        predictions[scored.declined] = -1
    joined = np.hstack([probabilities(*i) for i in parts]) if model.has_probabilities else None
    return Answers(predictions, scored.scores, joined, scored.leaves)


def _sort_in(values: Array) -> None:
    """Move each row's last value down past those that are greater."""
    for index in reversed(range(1, values.shape[1])):
        pair = values[:, index - 1 : index + 1]
        swaps = pair[:, 0] > pair[:, 1]
        pair[swaps] = pair[swaps, ::-1]
