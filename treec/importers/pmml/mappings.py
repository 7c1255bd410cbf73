"""The expressions that map one field through a table, or a piecewise-linear function."""

import math
from bisect import bisect_left, bisect_right
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from treec.importers.expressions import ExpressionBuilder, Operand
from treec.importers.pmml.document import child, local_name
from treec.importers.pmml.values import Value, blank, interval_bounds, is_number
from treec.ir.guards import require

Point = tuple[float, float]


def norm_discrete(builder: ExpressionBuilder, element: Element, x: Value) -> Value:
    missing = float(element.get("mapMissingTo", "nan"))
    return Value(builder.look_up(x.operand, {x.parse(element.attrib["value"]): 1}, 0, missing))


def discretize(
    builder: ExpressionBuilder, element: Element, x: Value, data_type: str | None
) -> Value:
    bins = element.findall("DiscretizeBin")
    result, other, missing = _result(element, [b.attrib["binValue"] for b in bins], data_type)
    ranges = []
    for bin_ in bins:
        low, high = interval_bounds(child(bin_, "Interval"), x)
        ranges.append((math.nextafter(low, -math.inf), high, result.parse(bin_.attrib["binValue"])))
    cuts = sorted({edge for bounds in ranges for edge in bounds[:2]} - {-math.inf, math.inf})
    values = np.full(len(cuts) + 1, other)
    for above, high, value in reversed(ranges):  # the first bin that fits wins
        values[bisect_right(cuts, above) : bisect_left(cuts, high) + 1] = value
    return result.holding(builder.bin(x.operand, cuts, [*values.tolist(), missing]))


def map_values(
    builder: ExpressionBuilder, element: Element, x: Value, data_type: str | None
) -> Value:
    source = local_name(child(element, "FieldColumnPair").attrib["column"])
    target = local_name(element.attrib["outputColumn"])
    rows = child(element, "InlineTable").findall("row")
    records = [{cell.tag: cell.text or "" for cell in row} for row in rows]
    pairs = [(row[source], row[target]) for row in records if source in row and target in row]
    result, other, missing = _result(element, [text for _, text in pairs], data_type)
    table = {x.parse(key): result.parse(text) for key, text in pairs}
    table = {key: value for key, value in table.items() if not math.isnan(key)}
    return result.holding(builder.look_up(x.operand, table, other, missing))


def norm_continuous(builder: ExpressionBuilder, element: Element, x: Value) -> Value:
    norms = element.iter("LinearNorm")
    points = [(float(norm.attrib["orig"]), float(norm.attrib["norm"])) for norm in norms]
    require(len(points) > 1 and all(a[0] < b[0] for a, b in pairwise(points)), "a bad LinearNorm")
    operand = builder.cast(x.operand, "float64")
    if (outliers := element.get("outliers", "asIs")) != "asIs":
        clips = {"asExtremeValues": True, "asMissingValues": False}[outliers]
        operand = builder.bound(operand, points[0][0], points[-1][0], clips)
    result = _line(builder, operand, points[0], points[1])
    for start, end in pairwise(points[1:]):
        beyond = builder.compare(">", operand, start[0], math.nan)
        result = builder.choose(beyond, _line(builder, operand, start, end), result)
    if "mapMissingTo" in element.attrib:
        result = builder.impute(result, float(element.attrib["mapMissingTo"]))
    return Value(result)


def _line(builder: ExpressionBuilder, x: Operand, start: Point, end: Point) -> Operand:
    constants = (start[0], end[0] - start[0], end[1] - start[1], start[1])
    for symbol, constant in zip("-/*+", constants, strict=True):
        x = builder.arithmetic(symbol, x, constant, "float64")
    return x


def _result(
    element: Element, texts: list[str], data_type: str | None
) -> tuple[Value, float, float]:
    """The kind of a table's result, and its values for an unlisted and for a missing input."""
    guess = "double" if all(map(is_number, texts)) else "string"
    result = blank(element.get("dataType") or data_type or guess)
    given = [element.get("defaultValue"), element.get("mapMissingTo")]
    other, missing = (math.nan if text is None else result.parse(text) for text in given)
    return result, other, missing
