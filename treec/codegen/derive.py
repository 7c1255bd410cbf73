"""C for the steps that cannot be folded into tests: it fills the rest of the walkers' row."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.context import Context
from treec.codegen.literals import Table, c_type, number, table
from treec.errors import UnsupportedError
from treec.ir.floats import round_down
from treec.ir.steps import (
    Affine,
    Arithmetic,
    Cast,
    Impute,
    Lookup,
    OneHot,
    Replace,
    Step,
    Truncate,
)
from treec.passes.row import with_sources
from treec.reference.steps import Features


@dataclass(frozen=True)
class Local:
    """`const TYPE NAME = EXPRESSION;`"""

    type: str
    name: str
    expression: str


@dataclass(frozen=True)
class Derivation:
    row_type: str
    row_length: int
    tables: dict[str, Table]  # by identifier
    helpers: frozenset[str]
    locals: tuple[Local, ...]
    results: tuple[tuple[int, str], ...]  # position in the row, and its local


def plan_derivation(context: Context) -> Derivation:
    row, writer = context.row, _Writer(context)
    for feature in with_sources(context.model, row.computed):
        writer.define(feature)
    return Derivation(
        row_type=c_type(row.dtype),
        row_length=len(row.features),
        tables=writer.tables,
        helpers=frozenset(writer.helpers),
        locals=tuple(writer.locals),
        results=tuple(enumerate((f"f{feature}" for feature in row.computed), row.slot_count)),
    )


class _Writer:
    def __init__(self, context: Context) -> None:
        model, self._context = context.model, context
        self._origins = model.origins()
        no_rows = np.empty((0, model.slot_count), context.interface.value_dtype)
        self._typed = Features(model, no_rows)
        self._terms: dict[Step, str] = {}
        self.tables: dict[str, Table] = {}
        self.helpers: set[str] = set()
        self.locals: list[Local] = []

    def define(self, feature: int) -> None:
        dtype = self._typed[feature].dtype
        if origin := self._origins[feature]:
            expression = self._expression(*origin, dtype)
        else:
            expression = f"x[{self._context.interface.slots[feature].identifier}]"
            if dtype != self._context.interface.value_dtype:
                expression = f"({c_type(dtype)}){expression}"
        self.locals.append(Local(c_type(dtype), f"f{feature}", expression))

    def _call(self, helper: str, *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{self._context.names.prefix}_{helper}({', '.join(map(str, arguments))})"

    def _table(self, purpose: str, values: np.ndarray) -> str:
        identifier = self._context.names.symbol(purpose, len(self.tables))
        self.tables[identifier] = table(values, np.float64)
        return identifier

    def _expression(self, step: Step, output: int, dtype: np.dtype) -> str:
        x, own = f"f{step.sources(output)[0]}" if step.features.size else "", c_type(dtype)
        match step:
            case Cast():
                return f"({own}){x}"
            case Truncate():
                return f"({own}){self._call('truncate', f'(double){x}')}"
            case Arithmetic():
                return self._arithmetic(step, output, x, dtype)
            case Impute():
                return f"{x} != {x} ? {number(step.values[output], dtype)} : {x}"
            case Replace():
                low = number(-round_down(-step.lows[output], dtype), dtype)
                high = number(round_down(step.highs[output], dtype), dtype)
                return f"{x} >= {low} && {x} <= {high} ? {number(step.values[output], dtype)} : {x}"
            case Lookup():
                keys, values = self._table("keys", step.cuts), self._table("codes", step.values)
                return self._call(
                    "look_up", f"(double){x}", keys, len(step.cuts), int(step.match), values
                )
            case OneHot():
                return f"{x} == {number(output, dtype)} ? {number(1, dtype)} : {number(0, dtype)}"
            case Affine():
                return self._affine(step, output)
        raise UnsupportedError(f"the step {type(step).__name__} has no C form")

    def _arithmetic(self, step: Arithmetic, output: int, x: str, dtype: np.dtype) -> str:
        work = np.dtype(np.float64) if step.wide else dtype
        x = x if work == dtype else f"(double){x}"
        operand = number(step.operands[output], work)
        if step.operation == "multiply":
            result = self._call(f"{c_type(work)}_product", x, operand)
        else:
            result = f"({x} {'+' if step.operation == 'add' else '/'} {operand})"
        return result if work == dtype else f"(float){result}"

    def _affine(self, step: Affine, output: int) -> str:
        if step not in self._terms:
            self._terms[step] = name = f"terms{len(self._terms)}"
            terms = ", ".join(f"(double)f{feature}" for feature in step.features.tolist())
            self.locals.append(Local("double", f"{name}[]", f"{{{terms or '0.0'}}}"))
        self.helpers.add("double_product")
        offset = number(step.offsets[output], np.float64)
        weights = self._table("weights", step.weights[output])
        return self._call("affine", offset, weights, self._terms[step], len(step.features))
