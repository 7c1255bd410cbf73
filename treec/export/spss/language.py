"""A model's inputs and conditions in SPSS syntax.

Each input is first copied to a numeric scratch variable, in which every gap is system-missing. No
condition on a missing value is true, so only one that names MISSING takes such a case.
"""

import operator
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from treec.data.spss_names import VariableNamer, is_name
from treec.data.text import number_in
from treec.errors import OptionError
from treec.export.forest import ForestLanguage
from treec.export.labels import label_codes
from treec.export.spss.syntax import literal, wrapped
from treec.ir import Input, Label, Model

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Spss(ForestLanguage):
    name = "SPSS syntax"
    tests: ClassVar = {
        **{sign: "{} " + sign + " {}" for sign in (*_ORDERINGS, "=")},
        "!=": "{} <> {}",
        "in": "ANY({}, {})",
        "not in": "(NOT ANY({}, {}))",
        "missing": "SYSMIS({})",
        "present": "(NOT SYSMIS({}))",
    }

    def __init__(self, model: Model, tree: int | None, columns: Mapping[str, str]) -> None:
        super().__init__(model, tree)
        if bad := [name for name in columns.values() if not is_name(name)]:
            raise OptionError(f"{bad[0]!r} cannot be an SPSS variable's name; check its spelling")
        names = [column.name for column in self.model.inputs if column.name not in columns]
        self.namer = VariableNamer(columns.values())
        self.variables = dict(zip(names, self.namer.fresh_names(names), strict=True), **columns)
        self._scratch = {
            slot: self.namer.fresh(self.variables[self.slots[slot].name], "#x_")
            for slot in self.read_slots
        }
        self._numbers = {slot: _numbers(self.slots[slot].input) for slot in self.read_slots}

    def read(self, slot: int) -> Iterator[str]:
        """The commands that fill an input's scratch variable."""
        column, scratch = self.slots[slot].input, self._scratch[slot]
        variable = self.variables[column.name]
        texts, _, missing = label_codes(column)
        if not _is_string(column):
            yield f"COMPUTE {scratch} = {variable}."
            gaps = [x for x in _numerals(column.missing_texts) if column.categories]
            if gaps := [x for x in gaps if x not in self._numbers[slot].values()]:
                yield wrapped(f"IF ({self.any_value(scratch, gaps)}) {scratch} = $SYSMIS.")
            return
        cell = f"LTRIM({variable})" if column.trimmed else variable
        yield f"COMPUTE {scratch} = 0."
        for text in dict.fromkeys([*missing, ""]):
            yield f"IF ({cell} = {literal(text)}) {scratch} = $SYSMIS."
        # A cell that is one category's label and another's code is the code, as it is in a .sav.
        codes = {str(code): number for number, code in enumerate(column.codes)}
        for text, number in (texts | codes).items():
            yield f"IF ({cell} = {literal(text)}) {scratch} = {number + 1}."

    def any_value(self, variable: str, values: Sequence[float]) -> str:
        return self.tests["in"].format(variable, ", ".join(map(literal, values)))

    def test(self, feature: int, operator: str, *values: Label) -> str:
        if operator in _ORDERINGS and abs(float(values[0])) >= sys.float_info.max:
            is_met = _ORDERINGS[operator](0, float(values[0]))  # SPSS has no such number.
            return super().test(feature, "present") if is_met else self.any_of([])
        if not self.labels(feature) and operator not in _ORDERINGS and values:
            values = tuple(x for x in values if abs(float(x)) < sys.float_info.max)
            if not values:
                return self.any_of([]) if operator in ("=", "in") else self.test(feature, "present")
        return super().test(feature, operator, *values)

    def all_of(self, parts: Sequence[str]) -> str:
        return " AND ".join(parts) or "1 = 1"

    def any_of(self, parts: Sequence[str]) -> str:
        return f"({' OR '.join(parts)})" if len(parts) > 1 else "".join(parts) or "1 = 0"

    def reference(self, feature: int) -> str:
        return self._scratch[feature]

    def operand(self, feature: int, value: Label) -> str:
        return literal(self._numbers[feature].get(value, value))


def _is_string(column: Input) -> bool:
    """Whether the input's variable is a string. Value labels do not make it one."""
    return any(isinstance(value, str) for value in column.codes or column.categories)


def _numbers(column: Input) -> dict[Label, Label]:
    """What the scratch variable holds for each category: its own number, or its place from 1."""
    places = range(1, len(column.categories) + 1)
    numbers = places if _is_string(column) else column.codes or column.categories
    return dict(zip(column.categories, numbers, strict=True))


def _numerals(texts: Sequence[str]) -> list[float]:
    return [float(number) for number in map(number_in, texts) if number is not None]
