"""Operators that compute on the inputs, each rounding as ONNX Runtime does."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from treec.importers.expressions import ExpressionBuilder, Feature, Operand
from treec.importers.onnx.graph import GraphNode, element_type, unsupported
from treec.importers.onnx.layout import reduced_axes
from treec.importers.onnx.runtime import asked_operator
from treec.importers.onnx.tensors import (
    ChosenText,
    Tensor,
    Text,
    TextCell,
    constant,
    each,
    require_room,
)
from treec.ir import Array
from treec.ir.guards import require

_FLOAT, _WHOLE, _TRUTH = np.dtype(np.float32), np.dtype(np.int64), np.dtype(bool)
_ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_COMPARISONS = {
    "Less": "<",
    "LessOrEqual": "<=",
    "Greater": ">",
    "GreaterOrEqual": ">=",
    "Equal": "==",
}
_LABEL_DEFAULTS = {"string": "_Unused", "int64": -1, "float": -0.0}
_FUNCTIONS = {"Abs": "abs", "Ceil": "ceil", "Floor": "floor", "Round": "rint", "Sqrt": "sqrt"}


class Preprocessing:
    """Each operator is a method of a node and its inputs."""

    def __init__(self, builder: ExpressionBuilder) -> None:
        self._builder = builder
        self._flags: set[Operand] = set()  # the cells that are known to be 0 or 1
        self._operators: dict[str, Callable[..., Tensor]] = {
            **dict.fromkeys(_ARITHMETIC, self._arithmetic),
            **dict.fromkeys(_COMPARISONS, self._compare),
            **dict.fromkeys(_FUNCTIONS, self._function),
            **dict.fromkeys(("And", "Or"), self._logic),
            **dict.fromkeys(("Exp", "Log", "Pow"), self._asked),
            **dict.fromkeys(("ReduceProd", "ReduceSum"), self._reduce),
            "ArgMax": self._arg_max,
            "Binarizer": self._binarizer,
            "Cast": self._cast,
            "Clip": self._clip,
            "ConstantOfShape": self._constant_of_shape,
            "FeatureVectorizer": self._vectorizer,
            "Gather": self._gather,
            "Imputer": self._imputer,
            "IsNaN": self._is_nan,
            "LabelEncoder": self._label_encoder,
            "MatMul": self._mat_mul,
            "Neg": self._negative,
            "Not": self._not,
            "OneHotEncoder": self._one_hot,
            "Scaler": self._scaler,
            "Shape": self._shape,
            "Where": self._where,
        }

    def apply(self, node: GraphNode, inputs: list[Tensor | None]) -> Tensor:
        if node.operator not in self._operators:
            raise unsupported(f"operator {node.operator}")
        takes_text = node.operator in ("LabelEncoder", "OneHotEncoder", "Shape", "Where")
        if not takes_text and any(tensor and tensor.dtype == object for tensor in inputs):
            raise unsupported(f"operator {node.operator} on text")
        return self._operators[node.operator](node, *inputs)

    def rounded(self, cells: Array, dtype: np.dtype) -> Tensor:
        """The cells as a tensor of this type."""
        to = Tensor(cells, dtype).float_type
        return Tensor(each(partial(self._builder.cast, to=to), cells), dtype)

    def _cast(self, node: GraphNode, x: Tensor) -> Tensor:
        dtype, builder = element_type(node.attributes["to"]), self._builder
        if dtype.kind == "f":
            return self.rounded(x.cells, dtype)
        if dtype == _TRUTH:
            return Tensor(each(lambda a: builder.compare("!=", a, 0.0, 1.0), x.cells), dtype)
        if dtype not in (np.int32, np.int64):
            raise unsupported(f"Cast to {'text' if dtype.kind == 'O' else dtype}")
        if x.dtype.kind != "f":
            return Tensor(x.cells, dtype)
        least = float(np.iinfo(dtype).min)  # what x86 makes of NaN, and of a number out of range

        def whole(a: Operand) -> Operand:
            return builder.impute(
                builder.bound(builder.truncate(a), least, -least - 1, False), least
            )

        return Tensor(each(whole, x.cells), dtype)

    def _arithmetic(self, node: GraphNode, a: Tensor, b: Tensor) -> Tensor:
        symbol = _ARITHMETIC[node.operator]
        cells = each(partial(self._builder.arithmetic, symbol, to=a.float_type), a.cells, b.cells)
        if symbol == "/" and a.dtype.kind != "f":
            cells = each(self._builder.truncate, cells)
        return Tensor(cells, a.dtype)

    def _compare(self, node: GraphNode, a: Tensor, b: Tensor) -> Tensor:
        compare = partial(self._builder.compare, _COMPARISONS[node.operator], missing=0.0)
        return Tensor(each(compare, a.cells, b.cells), _TRUTH)

    def _function(self, node: GraphNode, x: Tensor) -> Tensor:
        function = partial(self._builder.function, _FUNCTIONS[node.operator])
        return Tensor(each(function, x.cells), x.dtype)

    def _asked(self, node: GraphNode, x: Tensor, *others: Tensor) -> Tensor:
        require(len(others) == (node.operator == "Pow"), "an operator has the wrong inputs")

        def curve(cell: Operand, *constants: Operand) -> Operand:
            numbers = [number for number in constants if not isinstance(number, Feature)]
            if x.dtype.kind != "f" or len(numbers) < len(constants):
                raise unsupported(f"{node.operator} of whole numbers, or of two columns,")
            return self._builder.curve(cell, asked_operator(node.operator, x.dtype, *numbers))

        return self.rounded(each(curve, x.cells, *(other.cells for other in others)), x.dtype)

    def _negative(self, _: GraphNode, x: Tensor) -> Tensor:
        times = partial(self._builder.arithmetic, "*", to=x.float_type)
        return Tensor(each(times, x.cells, -1.0), x.dtype)

    def _not(self, _: GraphNode, x: Tensor) -> Tensor:
        return Tensor(each(self._builder.choose, x.cells, 0.0, 1.0), _TRUTH)

    def _logic(self, node: GraphNode, a: Tensor, b: Tensor) -> Tensor:
        choices = (b.cells, 0.0) if node.operator == "And" else (1.0, b.cells)
        return Tensor(each(self._builder.choose, a.cells, *choices), _TRUTH)

    def _reduce(self, node: GraphNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
        cells, symbol = x.cells, "+" if node.operator == "ReduceSum" else "*"
        operate = partial(self._builder.arithmetic, symbol, to=x.float_type)
        reduced = reduced_axes(node, x, [x, axes])
        for axis in reduced:
            is_whole = x.dtype.kind != "f" or self._flags.issuperset(x.cells.flat)
            if symbol == "+" and cells.shape[axis] > 2 and not is_whole:
                raise unsupported("ReduceSum of fractions, whose order is not fixed,")
            cells = reduce(partial(each, operate), np.split(cells, cells.shape[axis], axis))
        keeps_axes = node.attributes.get("keepdims", 1)
        return Tensor(cells if keeps_axes else cells.squeeze(tuple(reduced)), x.dtype)

    def _gather(self, _: GraphNode, table: Tensor, indices: Tensor) -> Tensor:
        """A list of constants, at computed indices. A negative index counts from the end."""
        if table.cells.ndim != 1 or any(isinstance(cell, Feature) for cell in table.cells):
            raise unsupported("Gather at computed indices, from anything but a list of constants,")
        values = [math.nan, *2 * table.cells.tolist(), math.nan, math.nan]
        cuts = list(range(-table.cells.size - 1, table.cells.size))
        found = each(lambda index: self._builder.bin(index, cuts, values), indices.cells)
        return self.rounded(found, table.dtype)

    def _shape(self, node: GraphNode, x: Tensor) -> Tensor:
        part = slice(node.attributes.get("start"), node.attributes.get("end"))
        return constant(np.array(x.cells.shape[part], _WHOLE))

    def _constant_of_shape(self, node: GraphNode, shape: Tensor) -> Tensor:
        value, sizes = node.attributes.get("value", np.zeros(1, _FLOAT)), shape.whole_numbers()
        return constant(np.broadcast_to(value.reshape(()), sizes))

    def _is_nan(self, _: GraphNode, x: Tensor) -> Tensor:
        return Tensor(each(self._builder.is_missing, x.cells), _TRUTH)

    def _where(self, _: GraphNode, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
        if a.dtype == object:
            return Tensor(each(ChosenText, condition.cells, a.cells, b.cells), a.dtype)
        return self.rounded(each(self._builder.choose, condition.cells, a.cells, b.cells), a.dtype)

    def _clip(
        self, node: GraphNode, x: Tensor, low: Tensor | None = None, high: Tensor | None = None
    ) -> Tensor:
        largest = float(np.finfo(x.float_type).max)
        least = low.cells.astype(float) if low else node.attributes.get("min", -largest)
        greatest = high.cells.astype(float) if high else node.attributes.get("max", largest)
        return Tensor(each(self._builder.bound, x.cells, least, greatest), x.dtype)

    def _binarizer(self, node: GraphNode, x: Tensor) -> Tensor:
        threshold = node.attributes.get("threshold", 0.0)
        above = each(lambda a: self._builder.compare(">", a, threshold, 0.0), x.cells)
        return self.rounded(above, x.dtype)

    def _scaler(self, node: GraphNode, x: Tensor) -> Tensor:
        cells, to = x.cells, x.float_type if x.dtype.kind == "f" else "float32"
        for symbol, name in (("-", "offset"), ("*", "scale")):
            operate = partial(self._builder.arithmetic, symbol, to=to)
            cells = each(operate, cells, node.array(name, np.float64))
        return self.rounded(cells, _FLOAT)

    def _imputer(self, node: GraphNode, x: Tensor) -> Tensor:
        kind = "float" if x.dtype.kind == "f" else "int64"
        absent = float(node.attributes.get(f"replaced_value_{kind}", 0))
        fillings = node.array(f"imputed_value_{kind}s", np.float64)

        def fill(a: Operand, value: float) -> Operand:
            if math.isnan(absent):
                return self._builder.impute(a, value)
            return self._builder.replace(a, absent, absent, value)

        fits = len(fillings) == x.cells.shape[-1]
        return Tensor(each(fill, x.cells, fillings if fits else fillings[0]), x.dtype)

    def _vectorizer(self, node: GraphNode, *parts: Tensor) -> Tensor:
        sizes = [part.cells.size for part in parts]
        if sizes != node.attributes["inputdimensions"]:
            raise unsupported("FeatureVectorizer that pads or cuts its inputs")
        require_room((sum(sizes),))
        return self.rounded(np.hstack([part.cells.reshape(1, -1) for part in parts]), _FLOAT)

    def _one_hot(self, node: GraphNode, x: Tensor) -> Tensor:
        builder = self._builder
        cells = each(builder.truncate, x.cells) if x.dtype.kind == "f" else x.cells
        categories = node.attributes["cats_strings" if x.dtype == object else "cats_int64s"]

        def indicator(cell: Text | Operand, category: str | int) -> Operand:
            return builder.cast(self._look_up(cell, {category: 1.0}, 0.0), "float32")

        flags = each(indicator, cells[..., None], np.array(categories, object))
        self._flags.update(flags.flat)
        return Tensor(flags, _FLOAT)

    def _label_encoder(self, node: GraphNode, x: Tensor) -> Tensor:
        keys, values, other = label_table(node, x.dtype == object)
        if values.dtype == object:
            if not all(isinstance(cell, float | str) for cell in x.cells.flat):
                raise unsupported("LabelEncoder that makes text of a column before the trees")
            texts = dict(zip(keys.tolist(), values.tolist(), strict=True))
            return Tensor(each(texts.get, x.cells, other), values.dtype)
        table = dict(zip(keys.tolist(), map(float, values.tolist()), strict=True))
        cells = each(lambda cell: self._look_up(cell, table, float(other)), x.cells)
        return self.rounded(cells, values.dtype)

    def _look_up(self, cell: Text | Operand, table: dict[Any, float], other: float) -> Operand:
        if isinstance(cell, str):
            return table.get(cell, other)
        if isinstance(cell, ChosenText):
            choices = (self._look_up(text, table, other) for text in (cell.then, cell.otherwise))
            return self._builder.choose(cell.condition, *choices)
        if isinstance(cell, TextCell):
            codes = {cell.code(key): value for key, value in table.items()}
            missing = table.get("nan", other)  # ONNX Runtime reads each cell as its text
            return self._builder.look_up(cell.feature, codes, other, missing)
        numbers = {float(key): value for key, value in table.items() if key == key}
        missing = next((value for key, value in table.items() if key != key), other)
        return self._builder.look_up(cell, numbers, other, missing)

    def _mat_mul(self, _: GraphNode, a: Tensor, b: Tensor) -> Tensor:
        require(a.cells.shape == (1, len(b.cells)) and b.cells.ndim == 2, "a MatMul is misshapen")
        row, columns = a.cells[0].tolist(), b.cells.astype(np.float64).T.tolist()
        sums = [self._builder.weighted_sum(row, weights) for weights in columns]
        return self.rounded(np.array([sums], object), a.dtype)

    def _arg_max(self, node: GraphNode, x: Tensor) -> Tensor:
        builder, axis = self._builder, node.attributes.get("axis", 0)
        symbol = ">=" if node.attributes.get("select_last_index") else ">"
        best, *others = np.split(x.cells, x.cells.shape[axis], axis)
        indices = constant(np.zeros(best.shape)).cells
        for index, cells in enumerate(others, 1):
            better = each(partial(builder.compare, symbol, missing=0.0), cells, best)
            indices = each(builder.choose, better, float(index), indices)
            best = each(builder.choose, better, cells, best)
        keeps_axis = node.attributes.get("keepdims", 1)
        return Tensor(indices if keeps_axis else indices.squeeze(axis), _WHOLE)


def label_table(node: GraphNode, of_text: bool) -> tuple[Array, Array, Any]:
    """A LabelEncoder's keys, its values, and its value for any other key."""
    given = node.attributes
    if "classes_strings" in given:  # the first version, which works in either direction
        texts = np.array(given["classes_strings"], object)
        numbers = np.arange(len(texts))
        keys, values = (texts, numbers) if of_text else (numbers, texts)
    else:
        keys, values = _listed(node, "keys"), _listed(node, "values")
    kind = {"O": "string", "f": "float"}.get(values.dtype.kind, "int64")
    other = given.get("default_tensor", given.get(f"default_{kind}", _LABEL_DEFAULTS[kind]))
    return keys, values, np.asarray(other).item()


def _listed(node: GraphNode, part: str) -> Array:
    for suffix, dtype in (("strings", object), ("int64s", np.int64), ("floats", np.float32)):
        if f"{part}_{suffix}" in node.attributes:
            return node.array(f"{part}_{suffix}", dtype)
    return np.asarray(node.attributes[f"{part}_tensor"])
