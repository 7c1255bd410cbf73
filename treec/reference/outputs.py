"""From raw scores to classes, values and probabilities."""

from collections.abc import Iterator

import numpy as np

from treec.ir import Array, Model, Output


def split_scores(model: Model, scores: Array) -> Iterator[tuple[Output, Array]]:
    """Each output, with its own columns of the scores."""
    start = 0
    for output in model.outputs:
        yield output, scores[:, start : start + output.width]
        start += output.width


def decide(output: Output, scores: Array) -> Array:
    """Each row's class number. As in C, a NaN score wins only if it is the first."""
    if output.is_binary_margin:
        chosen = scores[:, 0] > np.float64(output.cutoff)
    else:
        chosen = np.where(np.isnan(scores), -np.inf, scores).argmax(1)
    chosen = np.where(np.isnan(scores[:, 0]), 0, chosen)
    return np.where(chosen == len(output.labels), -1, chosen).astype(np.int32)


@np.errstate(all="ignore")
def link(output: Output, scores: Array) -> Array:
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


def probabilities(output: Output, scores: Array) -> Array:
    linked = link(output, scores[:, : len(output.labels)])
    return np.hstack([1 - linked, linked]) if output.is_binary_margin else linked


def _normalized(parts: Array) -> Array:
    return parts / np.cumsum(parts, axis=1, dtype=np.float64)[:, -1:].astype(parts.dtype)
