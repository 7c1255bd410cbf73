"""Model elements: trees, the ensembles and chains made of them, and their Targets and Outputs."""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from treec.errors import TreecError
from treec.importers.pmml.document import child, contents, deeper, predicate_of, unsupported
from treec.importers.pmml.endings import read_regression, read_threshold
from treec.importers.pmml.nodes import TargetClasses, classifies
from treec.importers.pmml.scope import Scope, Term
from treec.importers.pmml.sums import ModelResult, Sum, add, regression
from treec.importers.pmml.trees import Purpose, read_tree
from treec.ir import DECLINE, Array, Output
from treec.ir.guards import MAX_TREES, require, require_limit

_EULER_GAMMA = 0.57721566  # to as many digits as the standard gives
_AVERAGES = ("average", "weightedAverage")
_SUMS = ("sum", "weightedSum")
_VOTES = ("majorityVote", "weightedMajorityVote")
_MEDIANS = ("median", "weightedMedian")


def target_names(model: Element) -> list[str]:
    uses = model.findall("MiningSchema/MiningField")
    return [use.attrib["name"] for use in uses if use.get("usageType") in ("target", "predicted")]


def read_model(model: Element, scope: Scope, outer: Purpose, depth: int = 0) -> ModelResult:
    """`outer` is what the model around this one wants of its trees."""
    purpose = _purpose(model, scope, outer)
    match model.tag:
        case "TreeModel":
            result = read_threshold(model, scope, purpose.classes) or _tree(model, scope, purpose)
        case "MiningModel":
            result = _segmentation(child(model, "Segmentation"), scope, purpose, deeper(depth))
        case "RegressionModel" if depth > 0:
            result = read_regression(model, scope, purpose.classes)
        case "AnomalyDetectionModel" if model.get("algorithmType") == "iforest":
            result = _isolation(model, scope, deeper(depth))
        case other:
            raise unsupported(f"<{other}>", "export a tree, a forest or boosted trees")
    targets = model.findall("Targets/Target")
    if targets and purpose.classes is None:
        result = _rescaled(result, targets)
    names = target_names(model)
    if len(names) == len(result.outputs):
        pairs = zip(result.outputs, names, strict=True)
        result = result._replace(outputs=[msgspec.structs.replace(o, name=n) for o, n in pairs])
    return result


def _purpose(model: Element, scope: Scope, outer: Purpose) -> Purpose:
    classes = None
    if model.get("functionName") != "mixed" and classifies(model):
        names = target_names(model)
        target = scope.shared.data_fields.get(names[0]) if names else None
        classes = outer.classes or TargetClasses(target, model)
    default = _default_values(model, classes)
    return Purpose(classes, outer.use, outer.fallback if default is None else default)


def _default_values(model: Element, classes: TargetClasses | None) -> Array | None:
    """What a single tree's Target gives where the tree has no prediction."""
    listed = model.findall("Targets/Target/TargetValue") if model.tag == "TreeModel" else []
    name = "defaultValue" if classes is None else "priorProbability"
    if not listed or any(name not in value.attrib for value in listed):
        return None
    values = np.zeros(1 if classes is None else len(classes.labels))
    for value in listed:
        index = 0 if classes is None else classes.number(value.attrib["value"])
        values[index] = float(value.attrib[name])
    return values


def _tree(model: Element, scope: Scope, purpose: Purpose) -> ModelResult:
    if len(target_names(model)) > 1:
        raise unsupported("TreeModel with several targets", "export one model for each")
    tree = read_tree(model, scope, purpose)
    total = Sum(((tree, 1.0),))
    if purpose.classes is None:
        return regression(total)
    output = Output(
        labels=purpose.classes.labels,
        width=tree.width,
        link="normalize" if model.get("missingValueStrategy") == "aggregateNodes" else "identity",
        has_probabilities=next(model.iter("ScoreDistribution"), None) is not None,
    )
    return ModelResult([total], [output])


def _segmentation(element: Element, scope: Scope, purpose: Purpose, depth: int) -> ModelResult:
    method = element.attrib["multipleModelMethod"].removeprefix("x-")
    segments = element.findall("Segment")
    require(len(segments) > 0, "a Segmentation has no segments")
    require_limit(len(segments), MAX_TREES, "segments")
    if method == "selectFirst" and predicate_of(segments[0]).tag == "True":
        segments = segments[:1]
    if any(predicate_of(segment).tag != "True" for segment in segments):
        raise unsupported("Segment with a predicate other than <True/>")
    models = [contents(segment)[1] for segment in segments]
    if method in ("modelChain", "multiModelChain", "selectFirst"):
        return _chain(models, scope, purpose, depth, method == "multiModelChain")
    allowed = _AVERAGES + (_VOTES if purpose.classes else _SUMS + _MEDIANS)
    if method not in allowed:
        raise unsupported(f"multipleModelMethod {method!r} in such a model")
    is_weighted = method.startswith("weighted")
    weights = [float(segment.get("weight", "1")) if is_weighted else 1.0 for segment in segments]
    if any(segment.find("VariableWeight") is not None for segment in segments):
        raise unsupported("<VariableWeight>")
    inner = _segment_purpose(element, method, purpose)
    results = [read_model(model, scope.within(model), inner, depth) for model in models]
    parts = [(result.only_sum(), weight) for result, weight in zip(results, weights, strict=True)]
    if _treatment(element) == "skipSegment" and any(t.uses(DECLINE) for t, _ in add(parts).trees()):
        raise unsupported(f"skipSegment in a {method} of trees that can give no prediction")
    return _combined(method, parts, purpose)


def _treatment(segmentation: Element) -> str:
    name = "missingPredictionTreatment"
    return segmentation.get(name) or segmentation.get(f"x-{name}", "continue")


def _segment_purpose(element: Element, method: str, purpose: Purpose) -> Purpose:
    if method not in _VOTES or purpose.classes is None:
        return Purpose(purpose.classes, "summed")
    abstains = _treatment(element) == "continue"
    if abstains and float(element.get("missingThreshold", "1")) < 1:
        raise unsupported("missingThreshold below 1")
    abstention = np.arange(len(purpose.classes.labels) + 1) == len(purpose.classes.labels)
    return Purpose(purpose.classes, "vote", abstention.astype(float) if abstains else None)


def _combined(method: str, parts: list[tuple[Sum, float]], purpose: Purpose) -> ModelResult:
    total = add(parts, 1.0 if method in _SUMS + _MEDIANS else sum(weight for _, weight in parts))
    if method in _VOTES + _MEDIANS and not all(part.is_one_tree for part, _ in parts):
        raise unsupported(f"{method} over anything but plain trees")
    if method == "median" and len(parts) % 2 == 0:
        raise unsupported("median of an even number of trees", "grow one more")
    if method in _MEDIANS:
        return ModelResult([Sum(tuple(parts))], [Output()], "median")
    if purpose.classes is None:
        return regression(total)
    output = Output(labels=purpose.classes.labels, width=len(purpose.classes.labels))
    if method in _VOTES:
        width = max(tree.width for tree, _ in total.trees())
        votes = Output("", output.labels, width, "normalize", abstains=width > output.width)
        return ModelResult([total], [votes], "vote")
    return ModelResult([total], [output])


def _chain(
    models: list[Element], scope: Scope, purpose: Purpose, depth: int, keeps_all: bool
) -> ModelResult:
    """Each model's output fields are in scope for those after it."""
    wanted = replace(purpose, classes=None) if keeps_all else purpose
    results = []
    for model in models:
        inner = scope.within(model)
        results.append(read_model(model, inner, wanted, depth))
        for field in model.findall("Output/OutputField"):
            name = field.attrib["name"]
            try:
                inner.known[name] = _output_field(field, inner, results[-1])
            except TreecError as error:
                inner.known[name] = error
            scope.known[name] = inner.known[name]
    if not keeps_all:
        return results[-1]
    final = [r for r, model in zip(results, models, strict=True) if target_names(model)]
    if any(r.method != "sum" for r in final) or len({not r.outputs[0].labels for r in final}) > 1:
        raise unsupported("multiModelChain of models that differ in kind")
    return ModelResult([s for r in final for s in r.sums], [o for r in final for o in r.outputs])


def _output_field(field: Element, scope: Scope, result: ModelResult) -> Term:
    feature = field.get("feature", "predictedValue")
    if feature in ("transformedValue", "decision"):
        return scope.evaluate(field)
    if feature != "predictedValue" or result.outputs[0].labels or "segmentId" in field.attrib:
        raise unsupported(f"chain that passes on a classifier's or a segment's {feature}")
    return result.only_sum()


def _rescaled(result: ModelResult, targets: list[Element]) -> ModelResult:
    target = targets[0]
    for name in ("min", "max", "castInteger"):
        if name in target.attrib:
            raise unsupported(f"Target with {name}")
    factor = float(target.get("rescaleFactor", "1"))
    constant = float(target.get("rescaleConstant", "0"))
    if (factor, constant) == (1, 0):
        return result
    return regression(result.only_sum().times(factor).plus(constant))


def _isolation(model: Element, scope: Scope, depth: int) -> ModelResult:
    """The anomaly score: 2 to the power of minus the mean path, over a typical one."""
    forest, size = child(model, "MiningModel"), int(model.attrib["sampleDataSize"])
    path = read_model(forest, scope.within(forest), Purpose(None, "summed"), depth).only_sum()
    typical = 2 * (math.log(size - 1) + _EULER_GAMMA) - 2 * (size - 1) / size
    return regression(path.times(-math.log(2) / typical).linked("exp"))
