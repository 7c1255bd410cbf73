"""LightGBM's objectives: the link and the class."""

import functools
import math

import numpy as np

from treec.importers.common import unsupported_objective
from treec.ir import Array, Label, Link, Output
from treec.ir.floats import last_where
from treec.ir.guards import require

_OBJECTIVES: dict[Link, set[str]] = {
    "identity": {
        *("regression", "regression_l1", "fair", "huber", "mape", "quantile", "lambdarank"),
        *("rank_xendcg", "custom"),
    },
    "sigmoid": {"binary", "multiclassova", "cross_entropy", "xentropy"},
    "softmax": {"multiclass"},
    "exp": {"gamma", "poisson", "tweedie"},
    "softplus": {"cross_entropy_lambda", "xentlambda"},
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names}
_CLASSIFYING = {"binary", "cross_entropy", "xentropy"}


def outputs(
    line: str, score_count: int, divisor: int, labels: tuple[Label, ...] | None
) -> tuple[Output, ...]:
    """The outputs that the file's objective line describes.

    `labels` are the scikit-learn wrapper's, if there was one: empty for a regressor.
    """
    name, *words = line.split()
    settings = {key: value for key, _, value in (word.partition(":") for word in words)}
    if name not in _LINKS or settings.keys() - {"sigmoid", "sqrt", "num_class"}:
        raise unsupported_objective("LightGBM", line)
    link = "signed_square" if "sqrt" in settings and _LINKS[name] == "identity" else _LINKS[name]
    scale = float(settings.get("sigmoid", 1))
    require(scale > 0, "its sigmoid is not positive")
    if name.startswith("multiclass"):
        require(int(settings["num_class"]) == score_count, "classes and scores differ")
        labels = labels or tuple(range(score_count))
        return (Output("", labels, score_count, link, divisor, scale),)
    if labels is None:
        labels = (0, 1) if name in _CLASSIFYING else ()
    if not labels or name == "custom":
        return (Output(link=link, divisor=divisor, scale=scale),) * score_count
    if len(labels) == 1:
        labels *= 2  # a model that saw one class still gives two probabilities
    return (Output("", labels, 1, link, divisor, scale, _cutoff(link, divisor, scale)),)


@functools.cache
def _cutoff(link: Link, divisor: int, scale: float) -> float:
    """The largest raw score at which `p` is not above `1 - p`, by the C library's own exp."""

    def is_first_class(raw: Array) -> Array:
        z = min(max(float(raw[0]) / divisor * scale, -700.0), 700.0)  # within the range of exp
        p = {
            "identity": z,
            "signed_square": z * abs(z),
            "exp": math.exp(z),
            "softplus": math.log1p(math.exp(z)),
            "sigmoid": 1 / (1 + math.exp(-z)),
        }[link]
        return np.array([p <= 1 - p])

    return float(last_where(is_first_class, 1, np.float64)[0])
