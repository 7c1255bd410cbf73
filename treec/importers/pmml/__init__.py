"""PMML: trees, forests and boosted chains, with their derived fields.

Where the standard leaves room, this follows JPMML-Evaluator.

`scope` turns each field that a model names into a `Value`, through `inputs`, `functions` and
`mappings`. `trees` reads one tree, through `nodes`, `predicates` and `splits`. `models` joins trees
into a `Sum`, which `sums` makes into the IR's trees and constants.
"""

import math
from decimal import Decimal
from xml.etree.ElementTree import Element

from treec.errors import UnsupportedError
from treec.importers.common import one_line, refusing_damage
from treec.importers.expressions import ExpressionBuilder
from treec.importers.pmml.document import child, parse, unsupported
from treec.importers.pmml.inputs import InputField, treat
from treec.importers.pmml.models import read_model
from treec.importers.pmml.nodes import averaged_listings
from treec.importers.pmml.scope import FileState, Scope
from treec.importers.pmml.sums import assemble
from treec.importers.pmml.titles import with_titles
from treec.importers.pmml.trees import Purpose
from treec.importers.pmml.values import is_number, parse_number
from treec.ir import FloatType, Model, Provenance
from treec.ir.conventions import EXCHANGE_FORMAT
from treec.ir.model import UNUSED_INPUT


def read(data: bytes) -> Model:
    root = parse(data)
    with refusing_damage("the PMML file"):
        return _model(root, _only_model(root))


def _only_model(root: Element) -> Element:
    version = root.get("version", "4")
    if version.partition(".")[0] not in ("2", "3", "4"):
        raise unsupported(f"version {version!r}", "export version 4")
    models = [part for part in root if part.find("MiningSchema") is not None]
    models = [model for model in models if model.get("isScorable") != "false"]
    if not models:
        raise UnsupportedError("the PMML file holds no model that can be scored; export one")
    if len(models) > 1:
        raise UnsupportedError(
            f"the PMML file holds {len(models)} separate models, and does not say how to combine "
            "them; keep one, or export them as one MiningModel"
        )
    return models[0]


def _model(root: Element, element: Element) -> Model:
    if "SPSS" in _producer(root):
        _restore_cuts(element)
    scope = _outermost_scope(root, element)
    result = read_model(element, scope, Purpose(None))
    in_float = "float" in (element.get("mathContext"), element.get("x-mathContext"))
    trees, combine = assemble(result, "float32" if in_float else "float64")
    steps, finished = scope.shared.builder.finish(trees)
    fields, data_fields = scope.shared.slots, scope.shared.data_fields
    inputs = tuple(with_titles(field.to_input(), data_fields) for field in fields)
    return Model(
        inputs=inputs or (UNUSED_INPUT,),
        steps=steps,
        trees=finished,
        combine=combine,
        outputs=tuple(with_titles(output, data_fields) for output in result.outputs),
        value_type=_value_type(fields),
        conventions=EXCHANGE_FORMAT,
        provenance=_provenance(root, element),
    )


def _outermost_scope(root: Element, model: Element) -> Scope:
    data_fields = {f.attrib["name"]: f for f in child(root, "DataDictionary").findall("DataField")}
    listed = child(model, "MiningSchema").findall("MiningField")
    uses = {use.attrib["name"]: use for use in listed if use.get("usageType", "active") == "active"}
    names = [n for n in uses if n in data_fields and InputField.is_readable(data_fields[n])]
    builder = ExpressionBuilder(max(len(names), 1))
    functions = root.findall("TransformationDictionary/DefineFunction")
    scope = Scope(FileState(builder, data_fields, {f.attrib["name"]: f for f in functions}))
    scope.define(root.findall("TransformationDictionary/DerivedField"))
    scope.define(model.findall("LocalTransformations/DerivedField"))
    for slot, name in enumerate(names):
        field = InputField(data_fields[name], uses[name], slot, builder)
        scope.shared.inputs[name] = field
        scope.shared.slots.append(field)
        scope.known[name] = treat(builder, field.value, uses[name], field.validity)
    return scope


def _value_type(fields: list[InputField]) -> FloatType:
    types = {field.value.data_type for field in fields}
    return "float64" if types & {"double", "integer"} else "float32"


def _producer(root: Element) -> str:
    application = root.find("Header/Application")
    given = {} if application is None else application.attrib
    return one_line(" ".join(given.get(key, "") for key in ("name", "version")))


def _restore_cuts(model: Element) -> None:
    """SPSS cuts at a data value, but prints only 15 digits. Raise the cut to keep it below."""
    for predicate in model.iter("SimplePredicate"):
        text = predicate.get("value", "")
        if predicate.get("operator") in ("lessOrEqual", "greaterThan") and is_number(text):
            cut = Decimal(repr(parse_number(text)))
            if 13 <= len(cut.normalize().as_tuple().digits) <= 15 and cut != cut.to_integral():
                limit = cut + Decimal(5).scaleb(cut.adjusted() - 15)
                predicate.set("value", repr(math.nextafter(float(limit), -math.inf)))


def _provenance(root: Element, model: Element) -> Provenance:
    fields = model.findall("Output/OutputField")
    computed = [field.get("name") for field in fields if field.get("feature") == "transformedValue"]
    notes = []
    if computed:
        notes.append(
            f"treec gives the model's own prediction, not the output fields {one_line(computed)}"
        )
    if len(averaged_listings(model)) > 1:
        notes.append(
            "its leaves list the classes in several ways, so where probabilities tie exactly, "
            "JPMML may choose another of the tied classes than treec, which takes the first"
        )
    return Provenance(
        "PMML",
        root.get("version", ""),
        one_line(model.get("algorithmName", model.tag)),
        {"written by": _producer(root)},
        tuple(notes),
    )
