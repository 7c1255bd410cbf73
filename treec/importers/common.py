"""What importers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treec.errors import ModelError, TreecError, UnsupportedError
from treec.ir import Array, Label, StepList, Tree
from treec.ir.arrays import offsets, run_indices
from treec.ir.guards import MAX_FEATURES, require
from treec.ir.steps import Replace, Step, UnaryStep
from treec.ir.text import TextEncoder

_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_QUOTED_LENGTH = 160  # characters of foreign text in one message
_WEIGHT_RANGE = 1e-30, 1e30  # keeps a weighted mean finite where leaves weigh nothing, or overflow


class ImportOptions(NamedTuple):
    """The keywords of `load`, and what a pipeline tells the model at its end."""

    all_rounds: bool = False
    missing: float | None = None
    sparse: bool = False  # whether a pipeline hands the model a sparse matrix


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """Turn the errors of reading a misshapen document into one for users."""
    try:
        with np.errstate(all="ignore"):
            yield
    except TreecError:
        raise
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelError(
            f"{what} is cut off or damaged ({one_line(cause)}); save it again from its source"
        ) from error


def one_line(text: object) -> str:
    """Text from a file or a library, made fit for an error message."""
    line = " ".join(str(text)[: 10 * _QUOTED_LENGTH].split())
    return "".join(c if c.isprintable() else "?" for c in line[:_QUOTED_LENGTH])


def unfitted(estimator: object) -> ModelError:
    return ModelError(f"the {type(estimator).__name__} is not fitted; call its fit method first")


def no_trees() -> UnsupportedError:
    return UnsupportedError("the model has no trees; train it for at least one round")


def unsupported_objective(library: str, objective: str) -> UnsupportedError:
    return UnsupportedError(
        f"the {library} objective {one_line(objective)} is not supported; "
        "docs/models.md lists those that are"
    )


def multiclass_regressor(wrapper: object, objective: str, booster: str) -> UnsupportedError:
    return UnsupportedError(
        f"{type(wrapper).__name__} with the objective {objective} predicts probabilities as "
        f"values, which is not supported; give its {booster}, and call predict_proba"
    )


def input_names(names: Iterable[object] | None, count: int) -> list[str]:
    """The source's names for its columns, or made-up ones."""
    require(0 < count <= MAX_FEATURES, f"it claims {count:,} columns")
    listed = [f"x{index}" for index in range(count)] if names is None else list(map(str, names))
    require(len(listed) == count, "its columns and their names differ in number")
    return listed


def as_labels(values: Iterable[object]) -> tuple[Label, ...]:
    """Classes as plain Python values."""
    plain = (np.bool_, np.integer, np.floating, np.str_)
    labels: list[Label] = []
    for value in values:
        label = value.item() if isinstance(value, plain) else value
        if not isinstance(label, Label):
            raise UnsupportedError(
                f"a class is of type {type(label).__name__}; "
                "fit the model on text or numbers instead"
            )
        labels.append(label)
    return tuple(labels)


def derive(
    steps: StepList, features: Array, used: Array, *makers: Callable[[Array], Step]
) -> Array:
    """A copy of `features`, in which those at the indices `used` have gone through new steps."""
    indices, derived = np.unique(used), features.copy()
    if len(indices):
        for make in makers:
            derived[indices] = steps.add(make(derived[indices]))
    return derived


def replacing(low: ArrayLike, high: ArrayLike, value: ArrayLike) -> Callable[[Array], Step]:
    """A function of some features, which gives the step that replaces a range in each of them."""
    return lambda features: Replace(
        features, *(np.full(len(features), number) for number in (low, high, value))
    )


def fill_inner_values(trees: Sequence[Tree]) -> None:
    """Give each inner node the weighted mean of its leaves, where the source keeps no such value.

    Only pictures and comments show it. A tree that records no weights stays as it is.
    """
    recorded = [tree.statistics.weights if tree.statistics else None for tree in trees]
    trees = [tree for tree, own in zip(trees, recorded, strict=True) if own is not None]
    if not trees:
        return
    first = offsets([tree.node_count for tree in trees])
    parents = np.concatenate([tree.parent for tree in trees])
    children = np.flatnonzero(parents >= 0)[::-1]
    parents = (parents + first[run_indices(first)])[children]
    is_leaf = np.bincount(parents, minlength=first[-1]) == 0
    weights = np.concatenate([own for own in recorded if own is not None])
    least, most = _WEIGHT_RANGE
    weights = np.where(is_leaf, np.fmin(np.fmax(weights, least), most), 0.0)
    values = np.concatenate([tree.values for tree in trees])
    totals = [weights.tolist(), *(values.T * weights).tolist()]
    upward = children.tolist(), parents.tolist()
    for total in totals:
        for child, parent in zip(*upward, strict=True):
            total[parent] += total[child]
    sums = np.array(totals)[:, ~is_leaf]
    values[~is_leaf] = (sums[1:] / sums[0]).T
    for tree, (start, end) in zip(trees, pairwise(first.tolist()), strict=True):
        tree.values[:] = values[start:end]


class ColumnSteps(NamedTuple):
    """What a transformer of treec's own does to a column. Its `column_steps()` lists them.

    With only a `position`, the column passes through untouched.
    """

    position: int  # among the transformer's input columns
    categories: tuple[Label, ...] = ()  # read the column as codes of these, and hand on labels
    encoder: TextEncoder | None = None  # read it as text, and hand on the encoder's slots
    steps: tuple[UnaryStep, ...] = ()  # applied in turn, in float64; each is written for feature 0
