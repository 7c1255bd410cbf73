"""What each of the tree estimators' options may be."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from treec.errors import OptionError
from treec.fit.trees.columns import as_label
from treec.fit.trees.growth.chaid import MAX_INTERVALS
from treec.ir import Label
from treec.wording import quoted_list


class Constraint(NamedTuple):
    holds: Callable[[Any], bool]
    wording: str

    def or_none(self) -> "Constraint":
        return Constraint(
            lambda value: value is None or self.holds(value), f"{self.wording}, or None"
        )


def one_of(choices: Iterable[str]) -> Constraint:
    return Constraint(
        lambda v: isinstance(v, str) and v in choices, f"one of {quoted_list(choices)}"
    )


def _whole(least: int, most: float = math.inf) -> Constraint:
    span = f"from {least} up" if most == math.inf else f"from {least} to {most}"
    return Constraint(
        lambda v: isinstance(v, Integral) and least <= int(v) <= most, f"a whole number {span}"
    )


def _number(holds: Callable[[float], bool], wording: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, Real) and holds(float(value)), wording)


def _divides_rows(cv: Any) -> bool:
    return _whole(2).holds(cv) or isinstance(cv, list | tuple) or hasattr(cv, "get_n_splits")


_FLAG = Constraint(lambda value: isinstance(value, bool | np.bool_), "True or False")
_LEVEL = _number(lambda value: 0 < value <= 1, "above 0 and at most 1")
_SHARE = _number(lambda value: 0 < value < 1, "between 0 and 1")
_AMOUNT = _number(lambda value: 0 <= value < math.inf, "a number from 0 up")
_COLUMNS = Constraint(
    lambda value: isinstance(value, Iterable | int), "a list of columns"
).or_none()

RULES = {
    "max_depth": _whole(1).or_none(),
    "min_samples_split": _whole(2),
    "min_samples_leaf": _whole(1),
    "nominal": _COLUMNS,
    "ordinal": _COLUMNS,
    "weight_type": one_of(["frequency", "sampling"]).or_none(),
    "exhaustive": _FLAG,
    "alpha_merge": _LEVEL,
    "alpha_split": _LEVEL,
    "alpha_resplit": _LEVEL.or_none(),
    "bonferroni": _FLAG,
    "intervals": _whole(2, MAX_INTERVALS),
    "statistic": one_of(["pearson", "likelihood-ratio"]),
    "yates": _FLAG,
    "min_impurity_decrease": _AMOUNT,
    "max_surrogates": _whole(0),
    "expect_missing": _FLAG,
    "cp": _AMOUNT.or_none(),
    "prune": one_of(["cv", "holdout"]).or_none(),
    "cv": Constraint(_divides_rows, "a number of folds from 2 up, a splitter, or a list of splits"),
    "validation_fraction": _SHARE,
    "standard_errors": _AMOUNT,
    "confidence": _SHARE.or_none(),
    "global_pruning": _FLAG,
    "group_categories": _FLAG,
    "learning_rate": _LEVEL,
    "trials": _whole(1, 1000),
}


def check_parameters(options: Mapping[str, Any], rules: Mapping[str, Constraint] = RULES) -> None:
    for name, value in options.items():
        if name in rules and not rules[name].holds(value):
            shown = " ".join(reprlib.repr(value).split())
            raise OptionError(f"{name} is {shown}; it must be {rules[name].wording}")


def as_settings(options: Mapping[str, Any]) -> dict[str, Label]:
    """The options that are set, as the model file records them; bulky objects by their type."""
    recorded = {name: as_label(value) for name, value in options.items() if value is not None}
    for name in ("cv", "random_state"):
        if isinstance(recorded.get(name), str):
            recorded[name] = type(options[name]).__name__
    return recorded
