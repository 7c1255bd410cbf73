"""The fields that a model can name, each worked out when it is first wanted."""

import math
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from treec.errors import ModelError, TreecError
from treec.importers.common import one_line
from treec.importers.expressions import ExpressionBuilder, Feature
from treec.importers.pmml import functions, mappings, sums
from treec.importers.pmml.document import contents, deeper, unsupported
from treec.importers.pmml.inputs import InputField, treat
from treec.importers.pmml.predicates import TestedField
from treec.importers.pmml.sums import Sum
from treec.importers.pmml.values import Value, blank, convert, is_number
from treec.ir import Test
from treec.ir.guards import require_limit

MAX_CALLED_ELEMENTS = 100_000  # in the bodies of a file's own functions, over all their calls

Term = Value | Sum


@dataclass
class FileState:
    """What all the scopes of one file have in common."""

    builder: ExpressionBuilder
    data_fields: dict[str, Element]
    functions: dict[str, Element]
    inputs: dict[str, InputField] = field(default_factory=dict)
    slots: list[InputField] = field(default_factory=list)
    checked: frozenset[int] = frozenset()  # features that an earlier tree checks for every row
    called_elements: int = 0
    value_count: int = 0
    _checks: dict[Feature, tuple[Test, ...]] = field(default_factory=dict)

    def checks(self, feature: Feature) -> tuple[Test, ...]:
        """The validity checks of the inputs that a feature is computed from."""
        if feature not in self._checks:
            fields = [self.slots[slot] for slot in self.builder.slots_behind(feature)]
            self._checks[feature] = tuple(field.check for field in fields if field.check)
        return self._checks[feature]


class Scope:
    """The names that one model can see: its own, then those of the models around it."""

    def __init__(self, shared: FileState, parent: "Scope | None" = None) -> None:
        self.shared, self._parent = shared, parent
        self.known: dict[str, Term | TreecError] = {}  # an error counts only if the field is used
        self._derived: dict[str, Element] = {}
        self._uses: dict[str, Element] = {}
        self._tested: dict[str, TestedField] = {}

    def define(self, derived_fields: list[Element]) -> None:
        self._derived |= {derived.attrib["name"]: derived for derived in derived_fields}

    def within(self, model: Element) -> "Scope":
        """The scope of a model inside this scope's model."""
        inner = Scope(self.shared, self)
        inner.define(model.findall("LocalTransformations/DerivedField"))
        inner._uses = {use.attrib["name"]: use for use in model.findall("MiningSchema/MiningField")}
        return inner

    def tested(self, name: str) -> TestedField:
        """A field for a predicate."""
        if name not in self._tested:
            value = self._value(name, 0)
            feature = self.shared.builder.feature(value.operand)
            self._tested[name] = TestedField(value.holding(feature), self.shared.checks(feature))
        return self._tested[name]

    def find(self, name: str, depth: int = 0) -> Term:
        """What a name stands for."""
        if name not in self.known:
            self.known[name] = self._work_out(name, deeper(depth))
        found = self.known[name]
        if isinstance(found, TreecError):
            raise found
        return found

    def evaluate(self, element: Element, depth: int = 0) -> Term:
        """The expression in a DerivedField, an OutputField or a DefineFunction."""
        skipped = ("Value", "Interval", "ParameterField", "Decisions")
        expression = [part for part in contents(element) if part.tag not in skipped][0]  # noqa: RUF015
        term = self._expression(expression, depth, element.get("dataType"))
        if isinstance(term, Sum):
            return term
        return convert(self.shared.builder, term, element.get("dataType"))

    def _work_out(self, name: str, depth: int) -> Term:
        if name in self._derived:
            return self.evaluate(self._derived[name], depth)
        if self._parent is None:
            if name in self.shared.data_fields:
                blank(self.shared.data_fields[name].get("dataType", "string"))  # refuses a date
            raise ModelError(
                f"the PMML model reads {one_line(name)!r}, which is not among its active fields; "
                "export it again"
            )
        term, use = self._parent.find(name, depth), self._uses.get(name)
        if use is None:
            return term
        if isinstance(term, Sum):
            return self._filled(term, use.get("missingValueReplacement"))
        source = self.shared.inputs.get(name) if "invalidValueTreatment" in use.attrib else None
        return treat(self.shared.builder, term, use, source.validity if source else None)

    def _value(self, name: str, depth: int) -> Value:
        term = self.find(name, depth)
        if isinstance(term, Sum):
            raise unsupported("test of one model's result by another (stacking)")
        return term

    def _expression(self, element: Element, depth: int, data_type: str | None = None) -> Term:
        builder, depth = self.shared.builder, deeper(depth)
        match element.tag:
            case "Constant":
                return _constant(element)
            case "FieldRef":
                term = self.find(element.attrib["field"], depth)
                return self._filled(term, element.get("mapMissingTo"))
            case "Apply":
                return self._apply(element, depth)
            case "NormDiscrete" | "NormContinuous" | "Discretize":
                x = self._value(element.attrib["field"], depth)
                if element.tag == "Discretize":
                    return mappings.discretize(builder, element, x, data_type)
                if element.tag == "NormDiscrete":
                    return mappings.norm_discrete(builder, element, x)
                return mappings.norm_continuous(builder, element, x)
            case "MapValues":
                pairs = element.findall("FieldColumnPair")
                if len(pairs) != 1 or element.find("InlineTable") is None:
                    raise unsupported("MapValues of several fields, or with an outside table")
                x = self._value(pairs[0].attrib["field"], depth)
                return mappings.map_values(builder, element, x, data_type)
        raise unsupported(f"expression <{element.tag}>")

    def _apply(self, element: Element, depth: int) -> Term:
        builder, name = self.shared.builder, element.attrib["function"]
        terms = [self._expression(part, depth) for part in contents(element)]
        values = [term for term in terms if isinstance(term, Value)]
        if name in self.shared.functions:
            result = self._call(self.shared.functions[name], terms, depth)
        elif len(values) == len(terms):
            result = functions.apply(builder, name, values)
        else:
            result = sums.apply(name, [as_sum(term) for term in terms])
        result = self._filled(result, element.get("defaultValue"))
        if isinstance(result, Value) and (text := element.get("mapMissingTo")) is not None:
            for value in values[:1] if name == "if" else values:
                absent = builder.is_missing(value.operand)
                result = result.holding(builder.choose(absent, result.parse(text), result.operand))
        return result

    def _call(self, function: Element, arguments: list[Term], depth: int) -> Term:
        self.shared.called_elements += sum(1 for _ in function.iter())
        require_limit(
            self.shared.called_elements, MAX_CALLED_ELEMENTS, "elements in function calls"
        )
        body = Scope(self.shared)
        for parameter, term in zip(function.findall("ParameterField"), arguments, strict=True):
            if isinstance(term, Value):
                term = convert(self.shared.builder, term, parameter.get("dataType"))
            body.known[parameter.attrib["name"]] = term
        return body.evaluate(function, depth)

    def _filled(self, term: Term, text: str | None) -> Term:
        if text is None:
            return term
        if isinstance(term, Sum):
            raise unsupported("replacement of a model's missing result")
        builder = self.shared.builder
        x = builder.cast(term.operand, term.float_type)
        return term.holding(builder.impute(x, term.parse(text)))


def as_sum(term: Term) -> Sum:
    """A model's result as it is, or a constant as a sum of no trees."""
    if isinstance(term, Sum):
        return term
    if isinstance(term.operand, Feature) or term.vocabulary:
        raise unsupported("result that is computed from a field, and not by trees alone")
    return Sum(constant=term.operand)


def _constant(element: Element) -> Value:
    text = element.text or ""
    if element.get("missing") == "true" or not (text or element.get("dataType") == "string"):
        return Value(math.nan, "integer")
    whole = text.strip().lstrip("-").isdigit()
    guess = "integer" if whole else "double" if is_number(text) else "string"
    constant = blank(element.get("dataType", guess))
    return constant.holding(constant.parse(text))
