"""The kinds of answer that the C gives for a row.

The header, the glue, the runtimes and `verify` all follow this table. A new kind takes
1. its row, at the end, since compiled libraries know the kinds by number;
2. its field of `Answers` and its meaning, in treec/reference/answers.py;
3. its function, in templates/c/host/host.c.j2 and templates/c/embedded/embedded.c.j2.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from treec.ir import Model

AnswerKind = Literal["predictions", "scores", "probabilities", "leaves", "confidence", "fixed"]


@dataclass(frozen=True)
class AnswerDefinition:
    """`void NAME_function(const NAME_value *x, NAME_cell *parameter)`, and how to check it."""

    function: str
    parameter: str
    # A prediction is a class, or else a score. A function whose cells are "fixed" gives integers
    # that approximate, within a `FixedScale`. It is for chips, and is written only on request.
    cell: Literal["prediction", "score", "node", "fixed"]
    width: Callable[["Model"], int]  # cells for each row; 0 if the model has no such answer
    comment: str  # for the header, which fills in {NAME}
    if_declined: str = ""  # ends the comment, for a model that can decline to predict
    is_linked: bool = False  # it may pass through `exp`, and so differ in its last bits
    in_batch: bool = False  # the batch kernel computes it too. The glue's ABI fixes these kinds.
    returns_class: bool = False  # its first cell is a class, which it returns


def _probability_count(model: "Model") -> int:
    return sum(len(output.labels) for output in model.outputs) if model.has_probabilities else 0


def _has_one_value(model: "Model") -> bool:
    return len(model.outputs) == 1 and (not model.is_classifier or _probability_count(model) == 2)


ANSWER_KINDS: dict[AnswerKind, AnswerDefinition] = {
    "predictions": AnswerDefinition(
        "predict",
        "predictions",
        cell="prediction",
        width=lambda model: len(model.outputs),
        comment="Writes {NAME}_OUTPUT_COUNT predictions",
        if_declined="; {none} means no prediction",
        in_batch=True,
    ),
    "scores": AnswerDefinition(
        "predict_raw",
        "scores",
        cell="score",
        width=lambda model: model.score_count,
        comment="Writes {NAME}_SCORE_COUNT raw scores, before any link function",
        in_batch=True,
    ),
    "probabilities": AnswerDefinition(
        "predict_proba",
        "probabilities",
        cell="score",
        width=_probability_count,
        comment="Writes {NAME}_CLASS_COUNT probabilities, in the order of the classes",
        is_linked=True,
        in_batch=True,
    ),
    "leaves": AnswerDefinition(
        "predict_leaf",
        "nodes",
        cell="node",
        width=lambda model: len(model.trees),
        comment="Writes the node that each of the {NAME}_TREE_COUNT trees ends at",
        if_declined="; -1 where one declines",
        in_batch=True,
    ),
    "confidence": AnswerDefinition(
        "predict_confidence",
        "confidence",
        cell="fixed",
        width=lambda model: 2 if model.has_probabilities and len(model.outputs) == 1 else 0,
        comment="Returns the predicted class, and writes its probability in fixed point",
        if_declined=", or 0 with {none}",
        returns_class=True,
    ),
    "fixed": AnswerDefinition(
        "predict_fixed",
        "value",
        cell="fixed",
        width=lambda model: int(_has_one_value(model)),
        comment="Returns {value}, in fixed point",
    ),
}
FUNCTIONS = {definition.function: kind for kind, definition in ANSWER_KINDS.items()}
BATCH_KINDS = tuple(kind for kind, definition in ANSWER_KINDS.items() if definition.in_batch)
KIND_NUMBERS = {kind: number for number, kind in enumerate(ANSWER_KINDS)}
