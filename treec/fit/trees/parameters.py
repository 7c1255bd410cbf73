"""The tree estimators' parameters: what each means, and which values it may take.

A parameter's annotation gives its values: a bool, a Literal, or a type with a Constraint.
"""

import inspect
import math
import re
import reprlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

import numpy as np

from treec.errors import OptionError
from treec.wording import quoted_list

# Each estimator's docstring lists those that it has, in this order.
_DESCRIPTIONS = """
max_flash: The most bytes that the linked `predict` may take, with its tables. None sets no limit.
max_instructions: The most that `predict` may take for any row, as proven; cycles on AVR.
cpu: The microcontroller.
input_type: The type of the C's inputs. Narrower ones leave room for a larger model.
larger_budgets: Go on past the budget, so that `curve_` shows what more would give.
criterion: What a split must improve: one of the criteria named above.
exhaustive: Merge down to two groups and keep the most significant stage (Exhaustive CHAID).
max_depth: The most splits on a path from the root to a leaf. None sets no limit.
min_samples_split: A node with fewer rows is not split.
min_samples_leaf: The fewest rows in a child. C4.5 asks this of only two of a split's children.
min_impurity_decrease: The least improvement of a split, weighted by its fraction of all rows.
alpha_merge: Two groups of categories are merged while the p of their difference is above this.
alpha_split: A node is split if its best adjusted p is at most this.
alpha_resplit: A merged group is divided again if that gives at most this p. None never does.
bonferroni: Multiply each p by the number of groupings that merging could have reached.
intervals: How many bins a numeric column is cut into.
first_split: The column that the root must split on.
statistic: "pearson" or "likelihood-ratio": the chi-square statistic for a nominal target.
yates: Correct Pearson's statistic for continuity at one degree of freedom.
group_categories: Let categories share a branch. Otherwise each has its own.
confidence: The confidence factor of error-based pruning. Less prunes more, and None not at all.
global_pruning: After that, go on pruning until the training errors rise by a standard error.
trials: How many trees to boost, by SAMME.
learning_rate: Shrinks each trial's reweighting. 1 is plain SAMME, which overfits noisy rows.
max_surrogates: How many other columns may stand in where a split's own column is missing.
expect_missing: Give surrogates (CART) or blends (C4.5) even to columns with no missing value.
priors: "equal", or {class: probability}. None takes the classes' proportions in the rows.
costs: {(actual, predicted): cost}, or a matrix with a row for each actual class. Any other
    mistake costs 1.
cp: Prune each split that saves at most this fraction of the root's risk, as rpart's cp does.
prune: Choose a subtree by cross-validation ("cv"), or on held-out rows ("holdout").
cv: A number of folds, a scikit-learn splitter, or a list of (training rows, held-out rows).
    Given a splitter or a list, "holdout" takes its first split.
enough_held_out: Use only as many of the folds as hold out this many rows, not counting those of
    the largest class. None uses every fold.
validation_fraction: The fraction of the rows that "holdout" holds out.
standard_errors: Take the smallest subtree whose loss is within this many of the least.
random_state: Seeds the folds or the held-out rows.
nominal: Names or positions of columns that hold unordered categories, whatever their dtype.
ordinal: Columns that hold ordered categories. A mapping gives each one's levels, lowest first.
weight_type: "frequency" if `sample_weight` counts identical cases, or "sampling" if each row is
    one case. None infers which from the table, and raises an error if it cannot.
"""
_ATTRIBUTES = """
Attributes
----------
model_ : treec.ir.Model
    The fitted trees, with each node's counts and statistics.
n_features_in_ : int
    The number of columns seen in `fit`.
feature_names_in_ : ndarray of str
    Their names, if they all had names.
feature_importances_ : ndarray
    The fraction that each column's splits remove of all the Gini impurity, or squared error.
"""
_CLASSES = "classes_ : ndarray\n    The class labels, sorted.\n"

EstimatorT = TypeVar("EstimatorT")


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: type[EstimatorT]) -> type[EstimatorT]:
    """Make a class's fields, and those it inherits, its keywords; list them in its docstring."""
    cls = dataclass(kw_only=True, repr=False, eq=False)(cls)
    keywords = inspect.signature(cls).parameters
    lines = [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------"]
    for name, text in re.findall(r"^(\w+): (.*(?:\n .*)*)", _DESCRIPTIONS, re.MULTILINE):
        if name in keywords:
            lines.append(f"{name} : default={keywords[name].default!r}\n    {text}")
    lines.append(_ATTRIBUTES + (_CLASSES if hasattr(cls, "predict_proba") else ""))
    cls.__doc__ = "\n".join(lines)
    return cls


class Constraint(NamedTuple):
    """A test of a parameter's value, and the words that follow "it must be" if it fails."""

    holds: Callable[[object], bool]
    wording: str

    def __repr__(self) -> str:
        return repr(self.wording)  # as `help` shows it in a signature


def one_of(choices: Iterable[str]) -> Constraint:
    wording = f"one of {quoted_list(choices)}"
    return Constraint(lambda value: isinstance(value, str) and value in choices, wording)


def whole(least: int, most: float = math.inf) -> Constraint:
    wording = f"a whole number from {least} " + ("up" if most == math.inf else f"to {most}")
    return Constraint(lambda v: isinstance(v, Integral) and least <= int(v) <= most, wording)


def _number(holds: Callable[[float], bool], wording: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, Real) and holds(float(value)), wording)


def _is_cv(cv: object) -> bool:
    return whole(2).holds(cv) or isinstance(cv, list | tuple) or hasattr(cv, "get_n_splits")


Count = Annotated[int, whole(1)]
Several = Annotated[int, whole(2)]
UpToOne = Annotated[float, _number(lambda value: 0 < value <= 1, "above 0 and at most 1")]
Fraction = Annotated[float, _number(lambda value: 0 < value < 1, "between 0 and 1")]
NonNegative = Annotated[float, _number(lambda value: 0 <= value < math.inf, "a number from 0 up")]
Folds = Annotated[  # scikit-learn's splitters have no common type
    Any, Constraint(_is_cv, "a number of folds from 2 up, a splitter, or a list of splits")
]
COLUMN_LIST = Constraint(
    lambda value: isinstance(value, Iterable | int | None), "a list of columns, or None"
)


def _constraint(hint: object) -> Constraint | None:
    """What an annotation allows, or None if the parameter is checked where it is used."""
    parts = get_args(hint)
    if hint is bool:
        return Constraint(lambda value: isinstance(value, bool | np.bool_), "True or False")
    if get_origin(hint) is Literal:
        return one_of(parts)
    if get_origin(hint) is Annotated:
        return parts[1]
    if parts[1:] == (type(None),) and (inner := _constraint(parts[0])):
        return Constraint(lambda v: v is None or inner.holds(v), f"{inner.wording}, or None")
    return None


def check_parameters(learner: Any) -> None:
    """Raise an OptionError for the first of an estimator's parameters that its type forbids."""
    hints = {field.name: field.type for field in fields(learner)}
    for name, value in learner.get_params().items():
        if (constraint := _constraint(hints.get(name))) and not constraint.holds(value):
            shown = " ".join(reprlib.repr(value).split())
            raise OptionError(f"{name} is {shown}; it must be {constraint.wording}")
