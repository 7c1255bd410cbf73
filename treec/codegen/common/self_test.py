"""A function for the real board: it predicts stored rows and compares with Python's answers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from treec.codegen.answer_kinds import AnswerKind
from treec.codegen.common.arrays import CArray, table, table_of
from treec.codegen.common.context import Context
from treec.codegen.common.fixed_scale import FixedScale, with_integer_answers
from treec.codegen.common.interface import AnswerFunction
from treec.codegen.common.literals import c_type
from treec.ir import Array, Model
from treec.reference import answer
from treec.witness import find_witnesses
from treec.witness.close_calls import close_calls, margins

_BYTES, _FEWEST_ROWS, _MOST_ROWS = 1024, 4, 32
_CANDIDATE_SPLITS = 200
# How many floats apart an answer may be from Python's, where it passes through a link.
_VALUE_TOLERANCE, _PROBABILITY_TOLERANCE = 1024, 16384


@dataclass(frozen=True)
class Check:
    """Python's value of one cell of a function's answer, for each row."""

    function: AnswerFunction
    cells: CArray | None  # which one; None if the answer has only one
    expected: CArray  # class numbers, integer answers, or the bits of floats
    tolerance: int
    classes: CArray | None = None  # what a function that writes a confidence returns
    is_fixed: bool = False


@dataclass(frozen=True)
class SelfTest:
    count: int
    rows: CArray  # floats as their bits, so that NaN needs no <math.h> and survives -ffast-math
    checks: list[Check]

    @property
    def score_bits(self) -> str | None:
        """The integer type that holds a score's bits, if any check is of floats."""
        return next((c.expected.type for c in self.checks if c.function.dtype.kind == "f"), None)


def plan_self_test(
    model: Model, context: Context, scales: Mapping[AnswerKind, FixedScale]
) -> SelfTest | None:
    """`model` is the one that the user gave, not the context's folded one."""
    options, functions = context.options, context.interface.functions
    if not options.self_test:
        return None
    rows = _choose_rows(model, context)
    answers = with_integer_answers(answer(model, context.conversion.rows(rows)), scales)
    # A class alone hides wrong arithmetic. Leaves are left out: they would link a second walker.
    tolerances: dict[AnswerKind, int] = {
        "predictions": 0 if model.links_nothing and options.replay else _VALUE_TOLERANCE,
        "scores": 0 if model.is_classifier or options.replay else _VALUE_TOLERANCE,
        "probabilities": _PROBABILITY_TOLERANCE,
    }
    checks = [
        _check(functions[kind], getattr(answers, kind), kind == "probabilities", tolerance)
        for kind, tolerance in tolerances.items()
        if kind in functions
    ]
    checks += [_fixed_check(functions[k], getattr(answers, k), s) for k, s in scales.items()]
    stored = _bits(rows) if rows.dtype.kind == "f" else table(rows, rows.dtype)
    return SelfTest(len(rows), stored, checks)


def _fixed_check(function: AnswerFunction, answers: Array, scale: FixedScale) -> Check:
    """Rounding Python's value to store it adds one to the tolerance."""
    whole = np.rint(answers).astype(np.int64)
    classes = table(whole[:, 0]) if function.returns_class else None
    return Check(function, None, table(whole[:, -1]), scale.error + 1, classes, is_fixed=True)


def _check(function: AnswerFunction, answers: Array, of_largest: bool, tolerance: int) -> Check:
    """The cells take turns, or else each is its row's largest, which rounding disturbs least."""
    rows = np.arange(len(answers))
    cells = answers.argmax(axis=1) if of_largest else rows % function.width
    values = answers[rows, cells]
    expected = _bits(values.astype(function.dtype)) if function.dtype.kind == "f" else table(values)
    return Check(function, table(cells) if function.width > 1 else None, expected, tolerance)


def _choose_rows(model: Model, context: Context) -> Array:
    """A close call, and then witness rows that show as many leaves and classes as they can."""
    options, dtype = context.options, context.interface.value_dtype
    # The folded model has the cuts that the C has.
    rows = find_witnesses(
        context.model, dtype, missing=options.missing, max_splits=_CANDIDATE_SPLITS
    ).rows
    # A link starts from the score as the C holds it, so leave out rows where that overflows.
    scores = np.asarray(answer(model, context.conversion.rows(rows)).scores)
    overflows = (np.abs(scores) > np.finfo(context.interface.score_dtype).max).any(axis=1)
    rows = rows if overflows.all() else rows[~overflows]
    count = int(np.clip(_BYTES // rows[0].nbytes, _FEWEST_ROWS, _MOST_ROWS))
    if model.is_classifier and not options.replay:  # close calls may then go either way
        clearness = margins(model, context.conversion.rows(rows))
        rows = rows[clearness >= np.median(clearness)]
    first = close_calls(context.model, rows, 1) if options.replay else rows[:0]
    varied = _most_varied(model, context.conversion.rows(rows), count - len(first))
    return np.vstack([first, rows[varied]])


def _most_varied(model: Model, rows: Array, count: int) -> list[int]:
    answers = answer(model, rows, leaves=True)
    predictions, leaves = np.asarray(answers.predictions), np.asarray(answers.leaves)
    traits = np.column_stack([leaves, predictions, np.isnan(rows).any(axis=1)])
    # A new class, or the first gap, counts for more than all new leaves together.
    worth = np.where(np.arange(traits.shape[1]) < leaves.shape[1], 1, leaves.shape[1] + 1)
    is_new, is_unused, chosen = np.zeros(traits.shape, bool), np.ones(len(rows), bool), []
    for _ in range(min(count, len(rows))):
        if not is_new.any():  # all has been shown: show it again, by other rows
            is_new[is_unused] = True
        chosen.append(best := int((is_new @ worth).argmax()))
        is_new &= traits != traits[best]
        is_new[best] = is_unused[best] = False
    return chosen


def _bits(values: Array) -> CArray:
    bits = np.ascontiguousarray(values).view(f"u{values.itemsize}")
    cells = [f"0x{cell:0{2 * bits.itemsize}x}u" for cell in bits.ravel().tolist()]
    return table_of(c_type(bits.dtype), cells)
