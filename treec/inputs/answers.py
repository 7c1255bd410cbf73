"""From a predictor's arrays back to the user's labels, in the shapes that users expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.data.names import unique_name
from treec.ir import Array, Label, Model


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


def shape_probabilities(model: Model, probabilities: Array) -> Any:
    """One array, or a list with one for each output."""
    if len(model.outputs) == 1:
        return probabilities
    return np.split(probabilities, np.cumsum([len(o.labels) for o in model.outputs])[:-1], axis=1)


def prediction_names(model: Model) -> list[str]:
    """The name of the result column for each output's prediction."""
    return _output_names(model, "prediction")


def probability_names(model: Model) -> list[str]:
    """The name of the result column for each class's probability."""
    pairs = zip(_output_names(model, "probability"), model.outputs, strict=True)
    return [f"{stem}_{label}" for stem, output in pairs for label in output.labels]


def score_names(model: Model) -> list[str]:
    """The name of the result column for each raw score."""
    if model.output_steps:
        names = [f"score_{name}".rstrip("_") for name in model.output_steps.score_names]
        return [unique_name(name, names[:index]) for index, name in enumerate(names)]
    names = []
    for stem, output in zip(_output_names(model, "score"), model.outputs, strict=True):
        labels = (*output.labels, "none") if output.abstains else output.labels
        names += [f"{stem}_{label}" for label in labels] if output.width > 1 else [stem]
    return names


def leaf_names(model: Model) -> list[str]:
    """The name of the result column for each tree's leaf."""
    count = len(model.trees)
    return ["leaf"] if count == 1 else [f"leaf_{tree}" for tree in range(count)]


def _output_names(model: Model, stem: str) -> list[str]:
    if len(model.outputs) == 1:
        return [stem]
    return [f"{stem}_{output.name or index}" for index, output in enumerate(model.outputs)]
