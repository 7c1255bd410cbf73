"""From a row's contributions to its principal reasons, in the user's names and values."""

from typing import Any, NamedTuple

import numpy as np

from treec.errors import OptionError, UnsupportedError, option
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Label, Model
from treec.wording import quoted_list

_DIRECTIONS = ("lower", "higher")


class Reason(NamedTuple):
    """A column, the row's own value in it (None if missing), and how far that moved the score."""

    column: str
    value: Any
    contribution: float


def rank_reasons(
    model: Model, contributions: Array, top: int, toward: Label | None
) -> tuple[Array, Array]:
    """Rows x top: the inputs that are reasons, -1 after the last, and their contributions.

    With `toward`, a contribution is to the score of that class, and so is positive.
    """
    effects = _effects(model, contributions, toward)
    sizes = np.nan_to_num(np.abs(effects) if toward is None else effects)
    inputs = np.argsort(-sizes, axis=1, kind="stable")[:, :top]
    is_reason = np.take_along_axis(sizes, inputs, 1) > 0
    if toward == "lower" and not model.is_classifier:
        effects = -effects
    return np.where(is_reason, inputs, -1), np.take_along_axis(effects, inputs, 1)


def check_reasons(model: Model, top: int, toward: Label | None) -> None:
    """Refuse what `rank_reasons` cannot do, before any work."""
    if isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 1:
        raise OptionError(f"the number of reasons must be a positive whole number, not {top!r}")
    if len(model.outputs) > 1:
        raise UnsupportedError("reasons are for a model of one target; use its contributions")
    if model.steps_decide and (model.score_count > 1 or model.is_classifier):
        raise UnsupportedError(
            "reasons need one raw score that decides the answer, and this model has steps after "
            "its trees; use its contributions, or calibrate with ensemble=False"
        )
    if toward is not None:
        _choice(model, toward)


def _choice(model: Model, toward: Label) -> int:
    choices = model.outputs[0].labels or _DIRECTIONS
    found = LabelMatcher(choices)(toward)
    if not found < len(choices):
        raise OptionError(f"{option('toward', toward)} is not among {quoted_list(choices)}")
    return int(found)


def _effects(model: Model, contributions: Array, toward: Label | None) -> Array:
    """Rows x inputs: the contributions to the one score that the reasons are about."""
    if contributions.shape[2] == 1:
        sign = 1 if toward is None or _choice(model, toward) else -1
        return sign * contributions[:, :-1, 0]
    if toward is not None:
        return contributions[:, :-1, _choice(model, toward)]
    predicted = np.nan_to_num(contributions.sum(1)).argmax(1)
    return contributions[np.arange(len(predicted)), :-1, predicted]
