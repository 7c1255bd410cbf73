"""A model's input fields, and what a MiningSchema does about missing, invalid and outlying ones."""

import math
from xml.etree.ElementTree import Element

from treec.importers.expressions import ExpressionBuilder, Feature, Operand
from treec.importers.pmml.document import unsupported
from treec.importers.pmml.predicates import FALSE, INVALID, TRUE, UNKNOWN, tidy_test
from treec.importers.pmml.values import NUMERIC_TYPES, TextCodes, Value, convert, interval_bounds
from treec.ir import Input, Test


class InputField:
    """One active DataField, in one slot."""

    def __init__(self, field: Element, use: Element, slot: int, builder: ExpressionBuilder) -> None:
        self._field, self._builder = field, builder
        self._optype = use.get("optype") or field.get("optype", "continuous")
        usual_type = "double" if self._optype == "continuous" else "string"
        data_type = field.get("dataType") or usual_type
        vocabulary = TextCodes(declared(field, "valid")) if data_type == "string" else None
        value = Value(Feature(slot), "string" if vocabulary else "double", vocabulary)
        self._value = value = convert(builder, value, data_type)
        for number in self._listed("missing"):
            value = value.holding(builder.replace(value.operand, number, number, math.nan))
        self.value = value
        self.validity = self._validity()
        self.check = self._check(use)

    @staticmethod
    def is_readable(field: Element) -> bool:
        return field.get("dataType", "string") in (*NUMERIC_TYPES, "string")

    def _validity(self) -> Test | None:
        """A test of `value` whose routes say whether it is valid; None if all values are."""
        feature = self._builder.feature(self.value.operand).number
        invalid = self._listed("invalid")
        valid = self._listed("valid") if self._optype != "continuous" else []
        if self.value.data_type == "boolean":
            valid = [0.0, 1.0]
        if valid and self.value.vocabulary:
            return Test(feature, (max(valid),), (TRUE, FALSE), TRUE)
        if valid:
            return Test(feature, tuple(valid), (TRUE,) * len(valid) + (FALSE,), TRUE, True)
        intervals = [] if self.value.vocabulary else self._field.findall("Interval")
        ranges = sorted(interval_bounds(interval, self.value) for interval in intervals)
        return _within(feature, ranges or [(-math.inf, math.inf)], invalid)

    def _check(self, use: Element) -> Test | None:
        """A test that is INVALID where the row may get no prediction, and UNKNOWN elsewhere."""
        feature = self._builder.feature(self.value.operand).number
        check = Test(feature, (), (TRUE,), TRUE, True)
        if self.validity and use.get("invalidValueTreatment", "returnInvalid") == "returnInvalid":
            check = self.validity
        routes = tuple(UNKNOWN if truth == TRUE else INVALID for truth in check.routes)
        is_required = use.get("missingValueTreatment", "").removeprefix("x-") == "returnInvalid"
        check = check._replace(routes=routes, missing=INVALID if is_required else UNKNOWN)
        return check if is_required or INVALID in routes else None

    def to_input(self) -> Input:
        name, vocabulary = self._field.attrib["name"], self.value.vocabulary
        if self.value.data_type == "boolean":
            return Input(name, "nominal", (False, True))
        if self._optype == "continuous" and not vocabulary:
            return Input(name, whole=True if self.value.data_type == "integer" else None)
        # A text column that is only asked whether it is missing still needs one label.
        labels = tuple(vocabulary.texts or [""]) if vocabulary else ()
        return Input(name, "ordinal" if self._optype == "ordinal" else "nominal", labels)

    def _listed(self, status: str) -> list[float]:
        return self._value.parse_set(declared(self._field, status))


def declared(field: Element, status: str) -> list[str]:
    """The values that a DataField lists as valid, invalid or missing."""
    values = field.findall("Value")
    return [value.attrib["value"] for value in values if value.get("property", "valid") == status]


def treat(builder: ExpressionBuilder, value: Value, use: Element, validity: Test | None) -> Value:
    """A value after its MiningField's treatments, other than those that give no prediction."""
    operand, treatment = value.operand, use.get("invalidValueTreatment", "returnInvalid")
    if treatment not in ("returnInvalid", "asIs", "asMissing", "asValue"):
        raise unsupported(f"invalidValueTreatment {treatment!r}")
    substitute = use.get("invalidValueReplacement") if treatment != "asMissing" else None
    if validity and (substitute is not None or treatment == "asMissing"):
        number = math.nan if substitute is None else value.parse(substitute)
        operand = _replace_invalid(builder, operand, validity, number)
    if not value.vocabulary:
        operand = _treat_outliers(builder, value.holding(operand), use)
    if (filling := use.get("missingValueReplacement")) is not None:
        operand = builder.impute(builder.cast(operand, value.float_type), value.parse(filling))
    return value.holding(operand)


def _within(feature: int, ranges: list[tuple[float, float]], invalid: list[float]) -> Test | None:
    # Sweep upwards: a range opens above the float below it, and an invalid value is a hole.
    changes: dict[float, int] = {math.inf: 0}
    weighted = [(*bounds, 1) for bounds in ranges] + [(x, x, -len(ranges)) for x in invalid]
    for low, high, weight in weighted:
        for edge, change in ((math.nextafter(low, -math.inf), weight), (high, -weight)):
            changes[edge] = changes.get(edge, 0) + change
    cover, truths = changes.pop(-math.inf, 0), []
    for edge in sorted(changes):
        truths.append(TRUE if cover > 0 else FALSE)
        cover += changes[edge]
    return tidy_test(feature, [*sorted(changes)], truths, TRUE, False) if FALSE in truths else None


def _replace_invalid(
    builder: ExpressionBuilder, x: Operand, validity: Test, number: float
) -> Operand:
    if validity.match:
        return builder.look_up(x, {valid: valid for valid in validity.cuts}, number, math.nan)
    lows = [-math.inf, *(math.nextafter(cut, math.inf) for cut in validity.cuts)]
    for low, high, truth in zip(lows, [*validity.cuts, math.inf], validity.routes, strict=True):
        if truth == FALSE:
            x = builder.replace(builder.cast(x, "float64"), low, high, number)
    return x


def _treat_outliers(builder: ExpressionBuilder, value: Value, use: Element) -> Operand:
    x, treatment = value.operand, use.get("outliers", "asIs")
    if treatment == "asIs":
        return x
    clips = {"asExtremeValues": True, "asMissingValues": False}[treatment]
    low, high = value.parse(use.get("lowValue", "-inf")), value.parse(use.get("highValue", "inf"))
    return builder.bound(builder.cast(x, "float64"), low, high, clips)
