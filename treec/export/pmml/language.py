"""A model's conditions as PMML predicates.

No predicate is negated, so one that is unknown for a missing value is simply not true. A tree that
blends is the exception: there an unknown predicate is what makes a node blend.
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
from treec.ir import BLEND, Label, Model
from treec.lowering.conditions import Condition, Within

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
        self._blends = self.model.blends
        self._names = {column.name for column in self.model.inputs}
        # A value that blends as a missing one does must be missing in the PMML. A field declares
        # such numbers. Such categories differ from node to node, so a derived field drops them.
        self.gaps: dict[int, list[float]] = {}
        self.derived: list[KnownCategories] = []
        self._derived_features: dict[Within, int] = {}
        for own in self.model.trees if self._blends else ():
            for exits in self.exits(own):
                if BLEND in exits:
                    self._add_blend(exits[BLEND])

    def fresh(self, name: str) -> str:
        """A name that no other field has. It is then taken."""
        candidates = chain([name], (f"{name}_{number}" for number in count(2)))
        name = next(candidate for candidate in candidates if candidate not in self._names)
        self._names.add(name)
        return name

    def _add_blend(self, blend: Condition) -> None:
        if not (isinstance(blend, Within) and blend.missing):
            raise self.refusal("a split that blends rows whose value is not missing")
        if not blend.ranges or blend in self._derived_features:
            return
        if self.labels(blend.feature):
            self._derive(blend)
            return
        points = bounds.single_values(blend, np.float64)
        if points is None or points.negated:
            name = self.slots[blend.feature].name
            raise self.refusal(f"a split that blends a range of {name!r}")
        known = self.gaps.get(blend.feature, ())
        self.gaps[blend.feature] = sorted({*known, *map(float, points.labels)})

    def _derive(self, blend: Within) -> None:
        """Add a feature that is missing for the categories that blend."""
        source, feature = self.slots[blend.feature], len(self.slots)
        labels, spelled_as = source.input.categories, self._spellings[blend.feature]
        blended = set(bounds.matching_codes(blend, len(labels)))
        if len(labels) not in blended:
            raise self.refusal(f"a split that blends some of {source.name!r}, but no unseen one")
        known = (label for code, label in enumerate(labels) if code not in blended)
        kept = [text for label in known for text in spelled_as[label]]
        name = self.fresh(f"{source.name}_known")
        self.derived.append(KnownCategories(name, input_field(source.input, ()), kept))
        self.slots.append(source._replace(name=name))
        self.last_codes[feature], self._spellings[feature] = len(labels), spelled_as
        self._derived_features[blend] = feature

    def branch(self, condition: Condition, blend: Condition | None) -> str:
        """A child's predicate. It is unknown where its parent's `blend` condition holds."""
        if not (isinstance(condition, Within) and isinstance(blend, Within)):
            return self.say(condition)
        self._check_gaps(condition)
        feature = self._derived_features.get(blend, condition.feature)
        return super().say(replace(condition, feature=feature))

    def say(self, condition: Condition) -> str:
        """A predicate. In a model that blends, it is never unknown."""
        said = super().say(condition)
        if not (isinstance(condition, Within) and self._blends):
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


def _compound(operator: str, parts: Sequence[str]) -> str:
    if len(parts) < 2:
        return "".join(parts)
    lines = "".join(f"\n{part}" for part in parts).replace("\n", "\n  ")
    return f'<CompoundPredicate booleanOperator="{operator}">{lines}\n</CompoundPredicate>'
