"""The last model of a boosted chain, which turns its sums into an answer."""

import math
from xml.etree.ElementTree import Element

from treec.importers.pmml.document import contents, predicate_of, unsupported
from treec.importers.pmml.nodes import TargetClasses
from treec.importers.pmml.scope import Scope, as_sum
from treec.importers.pmml.sums import ModelResult, Sum, add, regression
from treec.ir import Link, Output
from treec.ir.guards import require


def read_regression(model: Element, scope: Scope, classes: TargetClasses | None) -> ModelResult:
    """A RegressionModel over the results of earlier models."""
    tables, method = model.findall("RegressionTable"), model.get("normalizationMethod", "none")
    totals = [_total(table, scope) for table in tables]
    if classes is None:
        require(len(totals) == 1, "a regression needs one RegressionTable")
        if method not in ("none", "exp", "logit", "softmax"):
            raise unsupported(f"normalizationMethod {method!r}")
        if method == "none":
            return regression(totals[0])
        return regression(totals[0].linked("exp" if method == "exp" else "sigmoid"))
    numbers = [classes.number(table.attrib["targetCategory"]) for table in tables]
    require(sorted(numbers) == list(range(len(classes.labels))), "classes and their tables differ")
    if method == "simplemax" and all(total.link == "exp" for total in totals):
        method, totals = "softmax", [total.unlinked() for total in totals]
    if len(totals) == 2 and (binary := _binary(totals, method, numbers[0] == 1, classes)):
        return binary
    if method not in ("softmax", "simplemax"):
        raise unsupported(f"normalizationMethod {method!r} for {len(totals)} classes")
    ordered = [totals[numbers.index(number)].linear() for number in range(len(totals))]
    link: Link = "softmax" if method == "softmax" else "normalize"
    return ModelResult(ordered, [Output(labels=classes.labels, width=len(totals), link=link)])


def read_threshold(
    model: Element, scope: Scope, classes: TargetClasses | None
) -> ModelResult | None:
    """A TreeModel that only picks one of two classes by a sum, as CatBoost writes; else None."""
    leaves = model.findall("Node/Node")
    if classes is None or len(classes.labels) != 2 or len(leaves) != 2:
        return None
    test, otherwise = map(predicate_of, leaves)
    if test.get("operator") != "greaterThan" or otherwise.tag != "True":
        return None
    total = scope.find(test.attrib["field"])
    if not isinstance(total, Sum) or model.find("Node/Node/Node") is not None:
        return None
    above, below = (classes.labels[classes.number(leaf.attrib["score"])] for leaf in leaves)
    cutoff = float(test.attrib["value"])
    output = Output(labels=(below, above), cutoff=cutoff, has_probabilities=False)
    return ModelResult([total.linear()], [output])


def _total(table: Element, scope: Scope) -> Sum:
    parts = []
    for predictor in contents(table):
        if predictor.tag != "NumericPredictor" or float(predictor.get("exponent", "1")) != 1:
            raise unsupported(f"<{predictor.tag}> or exponent in a RegressionModel")
        term = as_sum(scope.find(predictor.attrib["name"]))
        parts.append((term, float(predictor.attrib["coefficient"])))
    intercept = float(table.get("intercept", "0"))
    if intercept == 1 and [(term.link, weight) for term, weight in parts] == [("sigmoid", -1)]:
        return parts[0][0].negated_inside()
    return add(parts).plus(intercept)


def _binary(
    totals: list[Sum], method: str, flipped: bool, classes: TargetClasses
) -> ModelResult | None:
    """Two classes need one score. The first table gives its class's probability."""
    first, second = totals
    if method == "softmax" and not (first.terms and second.terms):
        first = add([(first, 1.0), (second, -1.0)]).linked("sigmoid")
    elif not first.terms:
        return None
    elif method == "logit":
        first = first.linked("sigmoid")
    elif method != "none":
        return None
    even = 0.0 if first.link == "sigmoid" else 0.5
    cutoff = math.nextafter(even, -math.inf) if flipped else even  # the first table wins a tie
    if first.link == "sigmoid":
        margin = (first if flipped else first.negated_inside()).unlinked()
        return ModelResult([margin], [Output(labels=classes.labels, link="sigmoid", cutoff=cutoff)])
    probability = first.linear() if flipped else first.times(-1).plus(1)
    return ModelResult([probability], [Output(labels=classes.labels, cutoff=cutoff)])
