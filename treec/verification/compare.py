"""Where two predictors' answers differ by more than the contract allows."""

import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treec.codegen.answer_kinds import ANSWER_KINDS, AnswerDefinition, AnswerKind
from treec.codegen.common.fixed_scale import FixedScale
from treec.ir import Array, Model
from treec.ir.arrays import offsets
from treec.reference import Answers
from treec.reference.answers import conclude
from treec.reference.scores import Scored

# Compilers fuse a product with the sum that it feeds, except for x86-64, which may lack the means.
LIBRARIES_MAY_FUSE = platform.machine().lower() not in ("x86_64", "amd64")
_FUSING_ERROR = {"float32": 1e-5, "float64": 1e-11}  # a rounding for each of many trees


@dataclass(frozen=True)
class Tolerance:
    """Relative allowances. Zero means bit for bit."""

    scores: float
    linked: float  # probabilities, and values that pass through `exp`
    ties: bool = False  # whether classes whose probabilities round alike may swap
    scales: Mapping[AnswerKind, FixedScale] = field(default_factory=dict)  # of integer answers
    if_fused: float = 0.0  # for scores that do differ, where the library's build may be the cause


def tolerance(model: Model, on_chip: bool = False) -> Tolerance:
    """Between two of treec's own predictors."""
    is_single = model.combine.score_type == "float32"
    return Tolerance(0.0, 2e-5 if on_chip else 1e-6 if is_single else 1e-14)


def library_tolerance(model: Model, exact: bool, on_chip: bool = False) -> Tolerance:
    """Between treec and a library, which rounds in a way of its own unless it is `exact`."""
    if not exact:
        return Tolerance(1e-4, 1e-4, ties=True)
    if_fused = _FUSING_ERROR[model.combine.score_type] if LIBRARIES_MAY_FUSE else 0.0
    allowed = replace(tolerance(model, on_chip), ties=True, if_fused=if_fused)
    if model.output_steps:  # they carry on the last bits of each member's `exp`
        is_single = any(map(model.combine.adds_in_float32, range(model.score_count)))
        allowed = replace(allowed, linked=max(allowed.linked, 1e-5 if is_single else 1e-10))
    return allowed


def differing(
    model: Model, actual: Answers, expected: Answers, allowed: Tolerance
) -> dict[str, Array]:
    """For each kind of answer that both give, the rows on which they differ."""
    found: dict[str, Any] = {}
    for kind, definition in ANSWER_KINDS.items():
        allowance = _allowance(model, definition, allowed)
        ours, theirs = getattr(actual, kind), getattr(expected, kind)
        if ours is None or theirs is None:
            continue
        if scale := allowed.scales.get(kind):
            errors = [0, scale.error] if definition.returns_class else [scale.error]
            found[kind] = ~(np.abs(ours - theirs) <= errors).all(axis=1)
        else:
            agree = _agree(ours, theirs.reshape(ours.shape), allowance)
            if allowed.ties and kind == "predictions":
                agree |= _tied(model, actual, expected)
            found[kind] = ~agree.all(axis=1)
    return found


def _allowance(model: Model, answer: AnswerDefinition, allowed: Tolerance) -> float:
    is_prediction = answer.cell == "prediction"
    if answer.cell == "node" or (is_prediction and model.is_classifier):
        return 0.0
    is_linked = not model.links_nothing if is_prediction else answer.is_linked
    return allowed.linked if is_linked else allowed.scores


@np.errstate(all="ignore")
def _agree(ours: Array, theirs: Array, allowance: float) -> Array:
    if ours.dtype.kind != "f" or theirs.dtype.kind != "f":
        return np.asarray(ours == theirs)
    if allowance:
        return np.isclose(ours, theirs, rtol=allowance, atol=allowance, equal_nan=True)
    same = (ours == theirs) & (np.signbit(ours) == np.signbit(theirs))
    return np.asarray(same | (np.isnan(ours) & np.isnan(theirs)))


def _tied(model: Model, library: Answers, reference: Answers) -> Array:
    """Where a library chose among several classes by probabilities that rounding had tied."""
    assert library.predictions is not None and reference.predictions is not None
    if library.probabilities is None:
        return np.zeros(reference.predictions.shape, bool)
    first = offsets([len(output.labels) for output in model.outputs])[:-1]
    theirs, ours = (
        np.take_along_axis(library.probabilities, first + chosen.reshape(-1, len(first)), 1)
        for chosen in (library.predictions, reference.predictions)
    )
    may_tie = [output.width > 1 and output.link != "identity" for output in model.outputs]
    return np.asarray((np.abs(theirs - ours) <= 2 * np.spacing(theirs)) & may_tie)


@np.errstate(over="ignore")
def rounded(model: Model, answers: Answers, dtype: np.dtype) -> Answers:
    """The answers as C with a narrower score type gives them."""
    kinds = (kind for kind, definition in ANSWER_KINDS.items() if definition.cell != "fixed")
    given = ((kind, values) for kind in kinds if (values := getattr(answers, kind)) is not None)
    floats = {kind: values.astype(dtype) for kind, values in given if values.dtype.kind == "f"}
    if answers.scores is None:
        return replace(answers, **floats)
    # A score beyond the type's range becomes infinite, and the link starts from that.
    beyond = (np.isinf(floats["scores"]) & np.isfinite(answers.scores)).any(axis=1)
    if beyond.any() and not model.output_steps:  # which start from the exact scores
        scores = floats["scores"][beyond]
        linked = conclude(model, Scored(scores, np.zeros(len(scores), bool), None, None))
        for kind, values in floats.items():
            values[beyond] = getattr(linked, kind)
    return replace(answers, **floats)


def join(parts: Sequence[Answers], stack: Callable[[Sequence[Array]], Array]) -> Answers:
    """Each kind of answer that all the parts give, put together by `np.hstack` or `np.vstack`."""
    kinds = zip(*(vars(part).values() for part in parts), strict=True)
    return Answers(*(None if any(a is None for a in kind) else stack(kind) for kind in kinds))


def take(answers: Answers, rows: Array) -> Answers:
    return Answers(*(None if array is None else array[rows] for array in vars(answers).values()))
