"""XGBoost's objectives: the base margin, the link and the class."""

import ctypes
import functools
import sys
from typing import NamedTuple

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.common import unsupported_objective
from treec.ir import Array, Label, Link, Output
from treec.ir.floats import last_where

Version = tuple[int, ...]  # of the XGBoost that saved the model

_OBJECTIVES: dict[Link, set[str]] = {
    "identity": {
        *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:absoluteerror"),
        *("reg:pseudohubererror", "reg:quantileerror", "reg:expectileerror", "binary:logitraw"),
        *("rank:map", "rank:ndcg", "rank:pairwise"),
    },
    "sigmoid": {"binary:logistic", "reg:logistic"},
    "softmax": {"multi:softmax", "multi:softprob"},
    "exp": {"count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"},
    "step": {"binary:hinge"},
}
_LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names}
_CLASSIFYING = {"binary:hinge", "binary:logistic"}


class Caller(NamedTuple):
    """How the object that holds the trees calls them; the defaults are for a plain file."""

    classifies: bool | None = None  # what the scikit-learn wrapper says, if there was one
    labels: tuple[Label, ...] = ()
    missing: float | None = None
    stops_at_best: bool = True
    is_wrapper: bool = False  # a fitted scikit-learn wrapper, whose `predict` treec must match


def link_of(objective: str) -> Link:
    if objective not in _LINKS:
        raise unsupported_objective("XGBoost", objective)
    return _LINKS[objective]


def require_independent_scores(objective: str, score_count: int) -> None:
    if objective == "reg:expectileerror" and score_count > 1:
        raise UnsupportedError(
            f"{objective} with several alphas is not supported, as XGBoost builds each "
            "output on the one before; fit one model for each alpha"
        )


def base_margins(base_score: Array, objective: str, version: Version) -> Array:
    """The file keeps the base score after the link; XGBoost undoes that in float32."""
    one, margin = np.float32(1), np.float32(1e-6)  # XGBoost clips a probability by this margin
    link = link_of(objective)
    if link == "sigmoid" or (objective == "binary:logitraw" and version < (1, 3, 1)):
        probability = np.clip(base_score, margin, one - margin) if version >= (3, 2) else base_score
        return -_logf(one / probability - one)
    return _logf(base_score) if link == "exp" else base_score


def outputs(
    objective: str, version: Version, score_count: int, caller: Caller
) -> tuple[Output, ...]:
    link, labels = link_of(objective), caller.labels
    if link == "softmax":
        labels = labels or tuple(range(score_count))
        return (Output(labels=labels, width=score_count, link=link),)
    if not (objective in _CLASSIFYING if caller.classifies is None else caller.classifies):
        is_sorted = objective == "reg:quantileerror" and version >= (3, 4)
        return tuple(Output(link=link, ordered=is_sorted and n > 0) for n in range(score_count))
    labels = labels if len(labels) == 2 and score_count == 1 else (0, 1)
    return (Output(labels=labels, link=link, cutoff=_cutoff(link)),) * score_count


@functools.cache
def _cutoff(link: Link) -> float:
    """The largest margin whose linked float32 value is not above one half."""
    if link in ("identity", "step"):
        return 0.5 if link == "identity" else 0.0

    def is_first_class(margin: Array) -> Array:
        power = np.exp(margin.astype(np.float64) * (1 if link == "exp" else -1)).astype(np.float32)
        return (power if link == "exp" else 1 / (power + 1)) <= 0.5

    return float(last_where(is_first_class, 1, np.float32)[0])


def _logf(values: Array) -> Array:
    """The C library's own logf, which XGBoost calls and numpy's differs from in the last bit."""
    logf = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).logf
    logf.argtypes, logf.restype = [ctypes.c_float], ctypes.c_float
    return np.array([logf(value) for value in values.tolist()], np.float32)
