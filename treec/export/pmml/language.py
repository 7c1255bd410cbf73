"""A model's conditions as PMML predicates.

No predicate is negated, so one that is unknown for a missing value is simply not true. But where a
model blends, or can both stop and decline, an unknown predicate is what makes a node blend or stop.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from typing import ClassVar, NamedTuple

import numpy as np

from treec.explain.describe import bounds
from treec.export.forest import ForestLanguage
from treec.export.pmml.fields import DataField, escaped, input_field, spelled, spellings
from treec.ir import BLEND, DECLINE, STOP, Label, Model
from treec.lowering.conditions import Condition, Range, Within

_SAFE_IN_ARRAY = re.compile(r'[^"\\\s]+( [^"\\\s]+)*')  # readers differ on an Array's escapes


class KnownCategories(NamedTuple):
    """A derived field: its source's value where that is one of `values`, and else missing."""

    name: str
    source: DataField
    values: list[str]


class Pmml(ForestLanguage):
    name = "PMML"
    tests: ClassVar = {
        "<": "lessThan",
        "<=": "lessOrEqual",
        ">": "greaterThan",
        ">=": "greaterOrEqual",
        "=": "equal",
        "!=": "notEqual",
        "missing": "isMissing",
        "present": "isNotMissing",
    }

    def __init__(self, model: Model, tree: int | None) -> None:
        super().__init__(model, tree)
        self._spellings = {
            feature: dict(zip(labels, spellings(self.slots[feature].input), strict=True))
            for feature in self.read_slots
            if (labels := self.labels(feature))
        }
        self.if_unknown = _target_if_unknown(self.model)
        self._falls_back = "blends" if self.if_unknown == BLEND else "stops early"
        self._names = {column.name for column in self.model.inputs}
        # A value that goes there as a missing one does must be missing in the PMML. A field
        # declares such numbers. Categories differ from node to node, so derived fields drop them.
        self.gaps: dict[int, list[float]] = {}
        self.derived: list[KnownCategories] = []
        self._derived_features: dict[Within, int] = {}
        for own in self.model.trees if self.if_unknown else ():
            for exits in self.exits(own):
                if self.if_unknown in exits:
                    self._add_fallback(exits[self.if_unknown], exits)

    def fresh(self, name: str) -> str:
        """A name that no other field has. It is then taken."""
        candidates = chain([name], (f"{name}_{number}" for number in count(2)))
        name = next(candidate for candidate in candidates if candidate not in self._names)
        self._names.add(name)
        return name

    def _add_fallback(self, fallback: Condition, exits: dict[int, Condition]) -> None:
        """Arrange that the predicates of a node's children are unknown just where it falls back."""
        children = [condition for target, condition in exits.items() if target >= 0]
        is_simple = children and all(_compares(child, fallback) for child in children)
        if not (isinstance(fallback, Within) and fallback.missing and is_simple):
            raise self.refusal(f"a split that {self._falls_back} other than for one missing value")
        if not fallback.ranges or fallback in self._derived_features:
            return
        if self.labels(fallback.feature):
            self._derive(fallback)
            return
        points = bounds.single_values(fallback, np.float64)
        if points is None or points.negated:
            name = self.slots[fallback.feature].name
            raise self.refusal(f"a split that {self._falls_back} for a range of {name!r}")
        known = self.gaps.get(fallback.feature, ())
        self.gaps[fallback.feature] = sorted({*known, *map(float, points.labels)})

    def _derive(self, fallback: Within) -> None:
        """Add a feature that is missing for the categories that fall back."""
        source, feature = self.slots[fallback.feature], len(self.slots)
        labels, spelled_as = source.input.categories, self._spellings[fallback.feature]
        dropped = set(bounds.matching_codes(fallback, len(labels)))
        if len(labels) not in dropped:
            raise self.refusal(f"a split that {self._falls_back} for seen {source.name!r} only")
        known = (label for code, label in enumerate(labels) if code not in dropped)
        kept = [text for label in known for text in spelled_as[label]]
        name = self.fresh(f"{source.name}_known")
        self.derived.append(KnownCategories(name, input_field(source.input, ()), kept))
        self.slots.append(source._replace(name=name))
        self.last_codes[feature], self._spellings[feature] = len(labels), spelled_as
        self._derived_features[fallback] = feature

    def branch(self, condition: Condition, fallback: Condition | None) -> str:
        """A child's predicate. It is unknown where its parent's `fallback` condition holds."""
        if not (isinstance(condition, Within) and isinstance(fallback, Within)):
            return self.say(condition)
        self._check_gaps(condition)
        feature = self._derived_features.get(fallback, condition.feature)
        return super().say(replace(condition, feature=feature))

    def say(self, condition: Condition) -> str:
        """A predicate. It is never unknown where that would lead to a target."""
        said = super().say(condition)
        if not (isinstance(condition, Within) and self.if_unknown):
            return said
        self._check_gaps(condition)
        is_present = self.test(condition.feature, "present")
        return said if condition.missing else self.all_of([is_present, said])

    def _check_gaps(self, condition: Within) -> None:
        for gap in self.gaps.get(condition.feature, ()):
            if any(gap in span for span in condition.ranges) != condition.missing:
                name = self.slots[condition.feature].name
                raise self.refusal(f"a value of {name!r} that only some splits take as missing")

    def test(self, feature: int, operator: str, *values: Label) -> str:
        field = f'field="{self.reference(feature)}"'
        if feature in self._spellings:
            texts = [text for value in values for text in self._spellings[feature][value]]
        else:
            texts = list(map(spelled, values))
        if not texts:
            return f'<SimplePredicate {field} operator="{self.tests[operator]}"/>'
        is_negated = operator in ("!=", "not in")
        are_texts = any(isinstance(label, str | bool) for label in self.labels(feature))
        if len(texts) > 1 and all(map(_SAFE_IN_ARRAY.fullmatch, texts)):
            items = " ".join(f'"{escaped(x)}"' if are_texts else x for x in texts)
            array = f'<Array type="{"string" if are_texts else "real"}">{items}</Array>'
            relation = f'booleanOperator="{"isNotIn" if is_negated else "isIn"}"'
            return f"<SimpleSetPredicate {field} {relation}>{array}</SimpleSetPredicate>"
        name = self.tests[{"in": "=", "not in": "!="}.get(operator, operator)]
        parts = [
            f'<SimplePredicate {field} operator="{name}" value="{escaped(x)}"/>' for x in texts
        ]
        return self.all_of(parts) if is_negated else self.any_of(parts)

    def all_of(self, parts: Sequence[str]) -> str:
        return _compound("and", parts) or "<True/>"

    def any_of(self, parts: Sequence[str]) -> str:
        return _compound("or", parts) or "<False/>"

    def reference(self, feature: int) -> str:
        return escaped(self.slots[feature].name)

    def operand(self, feature: int, value: Label) -> str:
        return escaped(value)


def _target_if_unknown(model: Model) -> int | None:
    """PMML has one rule for a row that no child takes, so a second needs unknown predicates."""
    if model.blends:
        return BLEND
    return STOP if any(tree.uses(STOP) and tree.uses(DECLINE) for tree in model.trees) else None


def _compares(condition: Condition, fallback: Condition) -> bool:
    """Whether a condition compares the fallback's feature with a value, and so can be unknown."""
    if not (isinstance(condition, Within) and isinstance(fallback, Within)):
        return False
    return condition.feature == fallback.feature and condition.ranges != (Range(None, None),)


def _compound(operator: str, parts: Sequence[str]) -> str:
    if len(parts) < 2:
        return "".join(parts)
    lines = "".join(f"\n{part}" for part in parts).replace("\n", "\n  ")
    return f'<CompoundPredicate booleanOperator="{operator}">{lines}\n</CompoundPredicate>'
