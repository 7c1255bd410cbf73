"""Conditions in words, such as "30 < age <= 62.5" or "ward in {north, east} or missing"."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from treec.explain.describe import bounds
from treec.explain.describe.bounds import Bound, ValueSet
from treec.explain.describe.titles import column_title, value_titles
from treec.ir import Input, Label, Model
from treec.ir.steps import Calculate, Cast, Impute, Replace, Step
from treec.ir.text import TextGroups
from treec.lowering.conditions import AllOf, Condition, Range, Within
from treec.wording import number, printable

_MIRRORED = {">": "<", ">=": "<="}
_FOR_ROUNDED = {"<": "<=", ">": ">"}  # the operators shown beside a rounded threshold
_INFIX = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}"}
_FORMULAS = _INFIX | {"min": "min({}, {})", "max": "max({}, {})"}
_LONGEST_FORMULA, _DEEPEST_FORMULA = 60, 3  # that stands as a name, in characters and in steps
_FLOAT32_INTEGERS = 2**24  # from here on, a float32's shortest decimal hides digits
NEAR_ZERO = 1e-30  # anything smaller is shown as 0: LightGBM writes a threshold at 0 as 1e-35


class Phrase(NamedTuple):
    """A condition on one feature, in words."""

    full: str  # "age <= 30"
    bare: str  # "≤ 30", for a picture that names the feature above it
    also: str = ""  # what else meets the condition: "missing", "unseen" or both

    def __str__(self) -> str:
        return f"{self.full} or {self.also}" if self.also else self.full


class Phraser:
    """Words the conditions of a model that is folded at its own value type."""

    def __init__(self, model: Model, digits: int) -> None:
        self._slots, self._dtype, self._digits = model.slots, model.value_type, digits
        self._origins, self._can_be_missing = model.origins(), not model.window
        self._derived: dict[int, str] = {}
        self._numbers = itertools.count(1)
        self.last_codes = bounds.last_codes(model)
        for feature, slot in enumerate(self._slots):
            if _holds_whole_codes(slot.input):
                self.last_codes[feature] = math.inf

    def name(self, feature: int) -> str:
        """The name of a feature's column; else a short formula, such as "a / b", or "derived N"."""
        feature = self._unrounded(feature)
        if feature < len(self._slots):
            name, column = self._slots[feature]
            if column.title and name.startswith(column.name):
                return printable(column_title(column) + name.removeprefix(column.name))
            return printable(name)
        if feature not in self._derived:
            name = self._formula(feature)
            if not name or len(name) > _LONGEST_FORMULA or name in self._derived.values():
                name = f"derived {next(self._numbers)}"
            self._derived[feature] = name
        return self._derived[feature]

    def needs_note(self, feature: int) -> bool:
        """Whether a derived feature's name leaves its formula unsaid."""
        origin = self._origins[self._unrounded(feature)]
        is_formula = origin and isinstance(origin[0], Calculate)
        return not (is_formula and self.name(feature) == self._formula(self._unrounded(feature)))

    def _unrounded(self, feature: int) -> int:
        while (origin := self._origins[feature]) and _only_rounds(*origin):
            [feature] = origin[0].sources(origin[1])
        return feature

    def _formula(self, feature: int, depth: int = 0) -> str:
        """A feature in terms of columns, or nothing if that takes more than a little arithmetic."""
        if (origin := self._origins[feature]) is None:
            return self.name(feature)
        step, output = origin
        pattern = _FORMULAS.get(step.operation) if isinstance(step, Calculate) else None
        pattern = "imputed {}" if isinstance(step, Impute) else pattern
        if not pattern or depth > _DEEPEST_FORMULA:
            return ""
        operands = []
        for source in map(self._unrounded, step.sources(output)):
            text, inner = self._formula(source, depth + 1), self._origins[source]
            is_infix = inner and isinstance(inner[0], Calculate) and inner[0].operation in _INFIX
            operands.append(f"({text})" if text and is_infix else text)
        return pattern.format(*operands) if all(operands) else ""

    def is_nominal(self, feature: int) -> bool:
        """Whether a feature's values are categories in no order."""
        return feature < len(self._slots) and self._slots[feature].input.kind == "nominal"

    @property
    def derived(self) -> list[int]:
        """The features that steps compute, and that have been named so far."""
        return list(self._derived)

    def say(self, condition: Condition, nested: bool = False) -> str:
        """Any condition in words. A `nested` one gets brackets where it needs them."""
        if isinstance(condition, Within):
            text = str(self.phrase(condition))
            return f"({text})" if nested and " or " in text else text
        if not condition.parts:
            return "always" if isinstance(condition, AllOf) else "never"
        joint = " and " if isinstance(condition, AllOf) else " or "
        text = joint.join(self.say(part, nested=True) for part in condition.parts)
        return f"({text})" if nested else text

    def phrase(self, condition: Within) -> Phrase:
        """A condition on one feature in words."""
        name = self.name(condition.feature)
        is_slot = condition.feature < len(self._slots)
        column = self._slots[condition.feature].input if is_slot else None
        also = ["missing"] if condition.missing and self._can_be_missing else []
        if column and isinstance(column.encoder, TextGroups):
            return _mention(condition, column_title(column), name)
        if not condition.ranges:
            return Phrase(f"{name} is missing", "missing")
        if condition.ranges == (Range(None, None),):
            what = "anything" if also else "not missing"
            return Phrase(f"{name} is {what}", what)
        if column and column.categories:
            return _among(name, condition, value_titles(column), column.kind == "ordinal")
        dtype: str | type = self._dtype if column else np.float64
        are_whole = column and _holds_whole_codes(column)
        if members := bounds.single_values(condition, int if are_whole else dtype):
            titles = {printable(x): title for x, title in column.value_titles} if column else {}
            spelled: list[Label] = [titles.get(str(x), x) for x in _spelled(members.labels)]
            return _listed(name, ValueSet(spelled, members.negated), also)
        spans = [bounds.of_range(span, dtype) for span in condition.ranges]
        full = " or ".join(self._between(name, ends) for ends in spans)
        return Phrase(full, " or ".join(map(self._interval, spans)), "".join(also))

    def _between(self, name: str, ends: list[Bound]) -> str:
        *low, (operator, high) = [self._rounded(bound) for bound in ends]
        start = "".join(f"{value} {_MIRRORED[sign]} " for sign, value in low)
        return f"{start}{name} {operator} {high}"

    def _interval(self, ends: list[Bound]) -> str:
        *lows, (operator, high) = [self._rounded(bound) for bound in ends]
        if not lows:
            return f"{operator.replace('<=', '≤').replace('>=', '≥')} {high}"
        [(sign, low)] = lows
        return f"{'(' if sign == '>' else '['}{low}, {high}{')' if operator == '<' else ']'}"

    def _rounded(self, bound: Bound) -> tuple[str, str]:
        operator, value = bound
        if 0 < abs(value) < NEAR_ZERO:
            includes_zero = operator.startswith("<") == (value > 0)
            return f"{operator[0]}=" if includes_zero else operator[0], "0"
        with np.errstate(over="ignore"):
            if float(narrow := np.float32(value)) == value:  # float32 holds 0.1 as 0.10000000149
                value = float(str(narrow)) if abs(value) < _FLOAT32_INTEGERS else value
        text = number(value, self._digits)
        # The exact operator is only meaningful beside a threshold that is shown in full.
        return operator if float(text) == value else _FOR_ROUNDED[operator[0]], text


def _holds_whole_codes(column: Input) -> bool:
    return column.kind == "nominal" and not column.categories and column.whole is not False


@np.errstate(over="ignore")
def _spelled(points: list[Label]) -> list[Label]:
    """The values as text, without the float32 copies that a learner matches beside them."""
    numbers = [float(point) for point in points]
    copies = {copy for x in numbers if (copy := float(np.float32(x))) != x}
    return [number(x, 15) for x in numbers if x not in copies or x.is_integer()]


def _only_rounds(step: Step, output: int) -> bool:
    """Whether a step only rounds, so that its result may go by its input's name."""
    if isinstance(step, Replace):
        constants = (step.lows[output], step.highs[output], step.values[output])
        return all(abs(x) < NEAR_ZERO for x in constants)
    return isinstance(step, Cast)


def _mention(condition: Within, column: str, slot: str) -> Phrase:
    group = slot.removeprefix(column).strip()
    if any(span.up_to is None for span in condition.ranges):
        return Phrase(f"{column} mentions {group}", "mentioned")
    return Phrase(f"{column} does not mention {group}", "not mentioned")


def _among(name: str, condition: Within, labels: tuple[Label, ...], ordered: bool) -> Phrase:
    inside = bounds.matching_codes(condition, len(labels))
    known = [code for code in inside if code < len(labels)]
    also = ["missing"] if condition.missing else []
    if len(known) < len(inside):
        also.append("unseen")
    if not known:
        return Phrase(f"{name} is {' or '.join(also)}", " or ".join(also))
    if ordered and len(known) > 2 and known[-1] - known[0] == len(known) - 1:
        run = f"{printable(labels[known[0]])} to {printable(labels[known[-1]])}"
        return Phrase(f"{name} is {run}", run, " or ".join(also))
    # Where it is much shorter, list the labels that do not meet the condition.
    outside = bounds.matching_categories(condition, labels)
    if outside.negated and outside.labels and len(known) > 2 * len(outside.labels) + 1:
        return _listed(name, outside, also[:-1])
    return _listed(name, ValueSet([labels[code] for code in known], False), also)


def _listed(name: str, members: ValueSet, also: list[str]) -> Phrase:
    labels = [printable(label) for label in members.labels]
    listing = ("; " if any("," in label for label in labels) else ", ").join(labels)
    if len(labels) == 1:
        full = f"{name} {'!=' if members.negated else '='} {listing}"
    else:
        full = f"{name} {'not in' if members.negated else 'in'} {{{listing}}}"
    return Phrase(full, f"all but {listing}" if members.negated else listing, " or ".join(also))
