"""What the integers of `predict_confidence` and `predict_fixed` stand for."""

import decimal
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.answer_kinds import AnswerKind
from treec.reference import Answers


@dataclass(frozen=True)
class FixedScale:
    """For any row, the C's integer is within `error` of Python's value times `2 ** shift`."""

    shift: int
    error: int

    @property
    def literal(self) -> str:
        """The scale as C: a whole number if 32 bits can hold it."""
        return str(1 << self.shift) if 0 <= self.shift < 31 else repr(2.0**self.shift)

    @property
    def real_error(self) -> float:
        """The error without the scale, rounded up to two digits."""
        rounding = decimal.Context(prec=2, rounding=decimal.ROUND_CEILING)
        return float(rounding.create_decimal(self.error / 2.0**self.shift))


def with_integer_answers(answers: Answers, scales: Mapping[AnswerKind, FixedScale]) -> Answers:
    """Add what each integer answer aims at. It is not rounded."""
    predictions, probabilities = np.asarray(answers.predictions), answers.probabilities
    if scale := scales.get("confidence"):
        chosen = np.take_along_axis(np.asarray(probabilities, np.float64), predictions, 1)
        confidence = np.ldexp(np.where(predictions < 0, 0, chosen), scale.shift)
        answers = replace(answers, confidence=np.hstack([predictions, confidence]))
    if scale := scales.get("fixed"):
        values = predictions if probabilities is None else probabilities[:, 1:]
        answers = replace(answers, fixed=np.ldexp(values.astype(np.float64), scale.shift))
    return answers
