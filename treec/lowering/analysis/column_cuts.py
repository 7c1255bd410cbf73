"""The cuts on each column of numbers, with the steps that lie between the column and the trees."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from treec.ir import Array, Model
from treec.ir.steps import (
    Arithmetic,
    Cast,
    Function,
    Impute,
    Replace,
    Step,
    UnaryChain,
    unary_chain,
)
from treec.reference.steps import apply_unary

_SENTINEL = 1e30  # a cut this large only parts missing values from the rest
_NUDGE = 1e-6  # a relative change that is small enough to measure a slope by
_INVERSES: dict[str, Callable[[Array], Array]] = {
    "sqrt": np.square,
    "exp": np.log,
    "expm1": np.log1p,
    "log": np.exp,
    "log10": lambda x: 10**x,
    "log1p": np.expm1,
}


class ColumnCuts(NamedTuple):
    """The cuts on one feature, which `steps` make from one slot."""

    slot: int
    steps: UnaryChain
    cuts: Array  # distinct and sorted, as the trees hold them
    at_values: bool  # whether the learner cuts just below a training value, and not between two

    @property
    def computes(self) -> bool:
        """Whether a step does arithmetic on the column, which then rounds."""
        return any(isinstance(step, Arithmetic | Function) for step, _ in self.steps)

    @property
    def computes_in_own_type(self) -> bool:
        """Whether the table's type decides the arithmetic, and no cast has settled it before."""
        for step, _ in self.steps:
            if isinstance(step, Arithmetic | Function) or (isinstance(step, Cast) and step.to):
                return not isinstance(step, Cast)
        return False

    @property
    def is_linear(self) -> bool:
        return not any(isinstance(step, Function) for step, _ in self.steps)

    @property
    def is_compared_in_float64(self) -> bool:
        return bool(self.transform(np.zeros(0)).dtype == np.float64)

    def transform(self, values: Array) -> Array:
        """What the trees see of the column's values."""
        for step, output in self.steps:
            values = apply_unary(step, output, values)
        return values

    @np.errstate(all="ignore")
    def in_own_units(self) -> tuple[Array, Array]:
        """The cuts with the steps undone by algebra, and the scale of each one's error."""
        cuts, size = self.cuts, np.abs(self.cuts)
        for step, output in reversed(self.steps):
            if isinstance(step, Arithmetic | Function):
                nudged, cuts = _undo(step, output, cuts + _NUDGE * size), _undo(step, output, cuts)
                size = np.maximum(np.abs(nudged - cuts) / _NUDGE, np.abs(cuts))
        return cuts, size


def cuts_by_column(model: Model) -> Iterator[ColumnCuts]:
    """One for each tested feature that is a column of numbers, perhaps scaled or imputed."""
    cuts = np.concatenate([tree.cuts for tree in model.trees])
    features = np.concatenate(
        [np.repeat(np.where(t.match, -1, t.feature), np.diff(t.first_cut)) for t in model.trees]
    )
    kept = (features >= 0) & (np.abs(cuts) < _SENTINEL)
    order = np.argsort(features[kept], kind="stable")
    tested, starts = np.unique(features[kept][order], return_index=True)
    origins, slots = model.origins(), model.slots
    for feature, own in zip(tested.tolist(), np.split(cuts[kept][order], starts[1:]), strict=False):
        root, steps = unary_chain(origins, feature)
        is_number = root < len(slots) and slots[root].input.kind == "number"
        if is_number and all(_is_reversible(step) for step, _ in steps):
            yield ColumnCuts(root, steps, np.unique(own), model.conventions.cuts_at_values)


def _is_reversible(step: Step) -> bool:
    if isinstance(step, Function):
        return step.name in _INVERSES
    return isinstance(step, Cast | Impute | Replace | Arithmetic)


def _undo(step: Arithmetic | Function, output: int, values: Array) -> Array:
    if isinstance(step, Function):
        return _INVERSES[step.name](values)
    operand = float(step.operands[output])
    if step.operation == "add":
        return values - operand
    return values * operand if step.operation == "divide" else values / operand
