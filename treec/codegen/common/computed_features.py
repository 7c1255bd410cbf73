"""C for the steps that cannot be folded into tests: it fills the rest of the walkers' row."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from numpy.typing import DTypeLike

from treec.codegen.common.arrays import CArray, table, table_of
from treec.codegen.common.category_tables import (
    Axis,
    Halves,
    Statistic,
    category_table,
    known_hashes,
    tabulate,
    text_halves,
)
from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, number, numbers
from treec.codegen.common.output_steps import feed_function
from treec.errors import UnsupportedError, option
from treec.ir.floats import round_down
from treec.ir.steps import (
    KEY_FACTOR,
    Affine,
    Arithmetic,
    Calculate,
    Cast,
    Feedback,
    Function,
    HashLookup,
    Impute,
    Lookup,
    OneHot,
    Replace,
    Step,
    Truncate,
    UnaryStep,
)
from treec.lowering.conversion import COMPUTED_RANGE
from treec.reference.steps import Features, combined_keys

_SIGNS = {"add": "+", "subtract": "-", "divide": "/", "min": "<", "max": ">"}
_STARTS_PER_KEY = 2  # at least, so that few keys share their first bits


@dataclass(frozen=True)
class Local:
    """`const TYPE NAME = EXPRESSION;`"""

    type: str
    name: str
    expression: str
    position: int | None = None  # where it goes in the row, if trees test it
    before: tuple[str, ...] = ()  # statements that must come first


@dataclass(frozen=True)
class Derivation:
    row_type: str
    row_length: int
    tables: dict[str, CArray]  # by identifier
    helpers: frozenset[str]
    locals: tuple[Local, ...]
    results: tuple[int, ...]  # the features that the row holds after the slots
    feeds: tuple[str, ...]  # the functions that walk earlier members' trees; see `Feedback`
    statistics: dict[int, Statistic]  # by their positions in the row, where they have tables
    key_factor: int = KEY_FACTOR
    decimal_range: tuple[str, ...] = tuple(numbers(COMPUTED_RANGE))


def plan_derivation(context: Context) -> Derivation:
    row, writer = context.row, _Writer(context)
    for feature in sorted(
        context.model.with_sources(row.computed), key=context.model.stages().item
    ):
        writer.define(feature)
    if writer.needs_double and not context.options.target.has_double:
        remedy = "fit the model on the computed columns"
        combines = any(_combines_in_float64(step) for step in context.model.steps)
        if context.conversion.arithmetic == np.float64 and not combines:
            remedy = f"pass {option('arithmetic', 'float')}, for its answers on a float32 table"
        raise UnsupportedError(
            "the model computes a feature in 64-bit floats, which an ATmega lacks; "
            f"choose a 32-bit CPU, or {remedy}"
        )
    return Derivation(
        row_type=c_type(row.dtype),
        row_length=len(row.features),
        tables=writer.tables,
        helpers=frozenset(writer.helpers),
        locals=tuple(writer.locals),
        results=tuple(row.computed),
        feeds=tuple(writer.feeds),
        statistics=writer.statistics,
    )


def _combines_in_float64(step: Step) -> bool:
    return isinstance(step, Affine | Feedback) or (
        isinstance(step, Calculate) and not step.keep_type
    )


class _Writer:
    def __init__(self, context: Context) -> None:
        model, self._context = context.model, context
        self._origins = model.origins()
        no_rows = np.empty((0, model.slot_count), context.conversion.arithmetic)
        self._typed = Features(model, no_rows)
        self._positions = {f: position for position, f in enumerate(context.row.features.tolist())}
        self._shared: dict[str, str] = {}  # locals that several features read
        self._same_as: dict[int, str] = {}  # for a cast that does nothing, the local that it reads
        self._lines: dict[Step, tuple[str, str]] = {}
        self._known_hashes = {} if context.options.on_chip else known_hashes(model)
        self._category_numbers: dict[Halves, str] = {}
        self._category_tables: dict[Step, np.ndarray] = {}
        self.statistics: dict[int, Statistic] = {}
        self.tables: dict[str, CArray] = {}
        self.helpers: set[str] = set()
        self.locals: list[Local] = []
        self.feeds: list[str] = []
        self.needs_double = False
        self._before: list[str] = []

    def define(self, feature: int) -> None:
        dtype, origin = self._typed[feature].dtype, self._origins[feature]
        self.needs_double |= dtype == np.float64
        if origin and isinstance(origin[0], Cast) and feature not in self._positions:
            [source] = origin[0].sources(origin[1])
            if self._typed[source].dtype == dtype:
                self._same_as[feature] = self._local(source)
                return
        expression = self._expression(*origin, dtype) if origin else self._slot(feature)
        position = self._positions.get(feature) if origin else None
        self.locals.append(
            Local(c_type(dtype), f"f{feature}", expression, position, (*self._before,))
        )
        self._before.clear()
        if origin and position and isinstance(origin[0], HashLookup):
            self._tabulate(origin[0], origin[1], position)

    def _tabulate(self, step: HashLookup, output: int, position: int) -> None:
        tested = step.features[2 * step.text_count :].tolist()
        lines = self._category_tables.get(step)
        if lines is None or any(self._typed[feature].dtype != np.float32 for feature in tested):
            return
        categories = zip(text_halves(step), lines.shape, strict=False)
        axes = [Axis(self._category_number(text), True, count + 1) for text, count in categories]
        cuts = round_down(step.thresholds, np.dtype(np.float32)).tolist()
        for feature, cut, passes in zip(tested, cuts, step.missing.tolist(), strict=True):
            axes.append(Axis(self._local(feature), False, cut=cut, missing_passes=passes))
        self.statistics[position] = tabulate(step, output, lines, axes)

    def _number(self, value: float | np.ndarray, dtype: DTypeLike) -> str:
        return number(value, dtype, self._context.math_scope)

    def _local(self, feature: int) -> str:
        return self._same_as.get(feature, f"f{feature}")

    def _slot(self, slot: int) -> str:
        """What an input stands for, as `Conversion.rows` has it."""
        conversion = self._context.conversion
        dtype, value = conversion.arithmetic, f"x[{self._context.interface.slots[slot].identifier}]"
        if conversion.finds_decimals and slot not in conversion.binary_slots:
            self.helpers.add("double_product")
            value = self._call("decimal", value)
        elif dtype != conversion.stored:
            value = f"({c_type(dtype)}){value}"
        return value

    def _share(self, type_name: str, stem: str, expression: str, brackets: str = "") -> str:
        """A local that is defined once, however many ask for it."""
        if expression not in self._shared:
            self._shared[expression] = name = f"{stem}{len(self._shared)}"
            self.locals.append(Local(type_name, name + brackets, expression))
        return self._shared[expression]

    def _double(self, value: str) -> str:
        self.needs_double = True
        return f"(double){value}"

    def _call(self, helper: str, *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{self._context.names.prefix}__{helper}({', '.join(map(str, arguments))})"

    def _table(self, purpose: str, values: np.ndarray, dtype: type | None = np.float64) -> str:
        identifier = self._context.names.symbol(purpose, len(self.tables))
        array = table(values, dtype)
        self.tables[identifier] = table_of(
            array.type, numbers(array.values, self._context.math_scope)
        )
        return identifier

    def _expression(self, step: Step, output: int, dtype: np.dtype) -> str:
        match step:
            case Affine():
                return self._affine(step, output)
            case Calculate():
                return self._calculate(step, dtype)
            case HashLookup():
                values, line = self._lines.get(step) or self._hash_line(step)
                index = line if step.width == 1 else f"({step.width}u * {line}) + {output}u"
                return f"(float){values}[{index}]"
            case Feedback():
                return self._fed_back(step, output)
        return self._unary(step, output, self._local(step.sources(output)[0]), dtype)

    def _fed_back(self, step: Feedback, output: int) -> str:
        function = feed_function(self._context.model, step, self._context.names.prefix)
        answers = f"answers{function.rpartition('_')[2]}"
        if function not in self.feeds:
            self.feeds.append(function)
            self._before += [f"double {answers}[{step.width}];", f"{function}(row, {answers});"]
        return f"{answers}[{output}]"

    def _unary(self, step: UnaryStep, output: int, x: str, dtype: np.dtype) -> str:
        own = c_type(dtype)
        match step:
            case Cast():
                return f"({own}){x}"
            case Truncate():
                return f"({own}){self._call('truncate', self._double(x))}"
            case Arithmetic():
                return self._arithmetic(step, output, x, dtype)
            case Function():
                return self._function(step, x, own)
            case Impute():
                return f"{x} != {x} ? {self._number(step.values[output], dtype)} : {x}"
            case Replace():
                low = self._number(-round_down(-step.lows[output], dtype), dtype)
                high = self._number(round_down(step.highs[output], dtype), dtype)
                value = self._number(step.values[output], dtype)
                return f"(({x} >= {low}) && ({x} <= {high})) ? {value} : {x}"
            case Lookup():
                step = step.for_type(self._typed[step.sources(output)[0]].dtype)
                if not len(step.cuts):
                    present, missing = (self._number(value, dtype) for value in step.values)
                    return f"{x} != {x} ? {missing} : {present}"
                keys, values = self._table("keys", step.cuts), self._table("codes", step.values)
                arguments = (self._double(x), keys, len(step.cuts), int(step.match), values)
                return f"({own}){self._call('look_up', *arguments)}"
            case OneHot():
                code, one, zero = (self._number(value, dtype) for value in (output, 1, 0))
                return f"({x} == {code}) ? {one} : {zero}"

    def _function(self, step: Function, x: str, own: str) -> str:
        if step.name == "abs":
            return f"({x} <= ({own})0) ? (({own})0 - {x}) : {x}"
        if step.name not in ("ceil", "floor", "rint"):
            raise UnsupportedError(
                f"the model combines the {step.name} of a column with other columns, which C "
                "cannot do bit for bit; fit the model on the computed column"
            )
        self.helpers.add("truncate")
        return f"({own}){self._call(step.name, self._double(x))}"

    def _calculate(self, step: Calculate, dtype: np.dtype) -> str:
        types = {feature: self._typed[feature].dtype for feature in step.features.tolist()}
        work = np.result_type(dtype, *types.values())
        a, b, *others = (
            self._local(feature) if types[feature] == work else self._double(self._local(feature))
            for feature in step.features.tolist()
        )
        match step.operation:
            case "choose":
                result = (
                    f"({a} != {a}) ? {a} : (({a} != {self._number(0, work)}) ? {b} : {others[0]})"
                )
            case "min" | "max":
                result = f"(({a} != {a}) || ({b} {_SIGNS[step.operation]} {a})) ? {b} : {a}"
            case "multiply":
                result = self._call(f"{c_type(work)}_product", a, b)
            case _:
                result = f"{a} {_SIGNS[step.operation]} {b}"
        return result if work == dtype else f"(float)({result})"

    def _hash_line(self, step: HashLookup) -> tuple[str, str]:
        """The names of a step's table of values, and of the local that holds the row's line."""
        features, halves = step.features.tolist(), 2 * step.text_count
        usable, texts = zip(*map(self._text, text_halves(step)), strict=True)
        tests = zip(features[halves:], step.thresholds, step.missing, strict=True)
        conditions = [self._condition(*test) for test in tests]
        key = reduce(partial(self._call, "extend_key"), [*texts, *conditions], "0u")
        order = np.append(np.argsort(step.keys.view(np.uint64)), len(step.keys))
        values = self._table("ranks", step.values[order], None)
        lines = category_table(step, self._known_hashes)
        found = self._find_key(
            key, step.keys.view(np.uint64)[order[:-1]], is_rare=lines is not None
        )
        found = f"({' && '.join(usable)}) ? {found} : {len(step.keys)}u"
        if lines is not None:
            self._category_tables[step] = lines
            numbers = list(map(self._category_number, text_halves(step)))
            are_known = [
                f"({x} < {count}u)" for x, count in zip(numbers, lines.shape, strict=False)
            ]
            strides = np.array(lines.strides) // lines.itemsize
            terms = zip([*numbers, *(f"(uint32_t)({x})" for x in conditions)], strides, strict=True)
            index = " + ".join(f"({term} * {stride}u)" for term, stride in terms)
            listed = self._table("lines", np.argsort(order)[lines], None)
            found = f"({' && '.join(are_known)}) ? (uint32_t){listed}[{index}] : ({found})"
        self._lines[step] = values, self._share("uint32_t", "line", found)
        return self._lines[step]

    def _text(self, halves: Halves) -> tuple[str, str]:
        """The locals that say whether a text's halves are in range, and that hold its hash."""
        high, low = map(self._local, halves)
        zero, limit = (self._number(end, self._typed[halves[0]].dtype) for end in (0, 65536))
        in_range = " && ".join(f"({half} >= {zero}) && ({half} < {limit})" for half in (high, low))
        usable = self._share("bool", "usable", in_range)
        joined = self._call("join_halves", f"(uint32_t){high}", f"(uint32_t){low}")
        return usable, self._share("uint64_t", "text", f"{usable} ? {joined} : 0u")

    def _category_number(self, halves: Halves) -> str:
        """The local that holds a text's place among the known ones, or else their count."""
        if halves not in self._category_numbers:
            (usable, text), hashes = self._text(halves), self._known_hashes[halves]
            keys = combined_keys([hashes]).view(np.uint64)
            found = self._find_key(self._call("extend_key", "0u", text), keys)
            place = self._share("uint32_t", "category", f"{usable} ? {found} : {len(keys)}u")
            self._category_numbers[halves] = place
        return self._category_numbers[halves]

    def _find_key(self, key: str, keys: np.ndarray, is_rare: bool = False) -> str:
        """A search of the sorted keys. On a host, a key's first bits say where to start."""
        table, count = self._table("keys", keys, np.uint64), len(keys)
        if is_rare or self._context.options.on_chip:
            return self._call("find_key", key, table, 0, count, count)
        shift = 64 - (_STARTS_PER_KEY * count + 1).bit_length()
        sizes = np.bincount((keys >> np.uint64(shift)).astype(np.intp), minlength=1 << 64 - shift)
        most = int(sizes.max())
        starts = self._table("starts", np.minimum(sizes.cumsum() - sizes, count - most), None)
        key = self._share("uint64_t", "key", key)
        return self._call("find_key", key, table, f"{starts}[{key} >> {shift}]", most, count)

    def _condition(self, feature: int, threshold: float, if_missing: bool) -> str:
        dtype = self._typed[feature].dtype
        x, cut = self._local(feature), self._number(round_down(threshold, dtype), dtype)
        return f"({x} <= {cut}) ? 0u : 1u" if if_missing else f"({x} > {cut}) ? 1u : 0u"

    def _arithmetic(self, step: Arithmetic, output: int, x: str, dtype: np.dtype) -> str:
        work = np.dtype(np.float64) if step.wide else dtype
        x = x if work == dtype else self._double(x)
        operand = self._number(step.operands[output], work)
        if step.operation == "multiply":
            result = self._call(f"{c_type(work)}_product", x, operand)
        else:
            result = f"({x} {_SIGNS[step.operation]} {operand})"
        return result if work == dtype else f"(float){result}"

    def _affine(self, step: Affine, output: int) -> str:
        listed = ", ".join(self._double(self._local(f)) for f in step.features.tolist())
        brackets = f"[{max(1, len(step.features))}]"
        terms = self._share("double", "terms", f"{{{listed or '0.0'}}}", brackets)
        self.helpers.add("double_product")
        offset = self._number(step.offsets[output], np.float64)
        weights = self._table("weights", step.weights[output])
        return self._call("affine", offset, weights, terms, len(step.features))
