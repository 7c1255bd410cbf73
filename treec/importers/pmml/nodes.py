"""What a tree's nodes predict, and what they record of training."""

import math
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from treec.importers.pmml.document import unsupported
from treec.importers.pmml.inputs import declared
from treec.importers.pmml.values import parse_label
from treec.ir import Array, Label, Statistics
from treec.ir.guards import require

_EMBEDDED_MODELS = ("Regression", "DecisionTree")
_CLASS_ATTRIBUTES = {
    "Node": "score",
    "ScoreDistribution": "value",
    "RegressionTable": "targetCategory",
}
# SPSS's extensions, by their attributes' names.
_CRITERIA = {"chiSquare": "Chi-square", "fStats": "F", "improvement": "Improvement"}
_STATISTICS = {"df1": "freedom", "df2": "residual_freedom", "mean": "mean", "stdDev": "deviation"}


class TargetClasses:
    """A target's classes: those that its field declares, then any others that the model names.

    The first of tied classes wins, so `tie_order` overrides the field's order where it applies.
    """

    def __init__(self, target: Element | None, model: Element) -> None:
        self._data_type = "string" if target is None else target.get("dataType", "string")
        texts = tie_order(model) + ([] if target is None else declared(target, "valid"))
        for inner in model.iter():
            if inner.tag in ("TreeModel", "RegressionModel") and classifies(inner):
                named = (part.get(_CLASS_ATTRIBUTES.get(part.tag, "")) for part in inner.iter())
                texts += [text for text in named if text is not None]
        labels = [parse_label(text, self._data_type) for text in dict.fromkeys(texts)]
        self.labels: tuple[Label, ...] = tuple(dict.fromkeys(labels))
        self._indices = {label: index for index, label in enumerate(self.labels)}
        require(len(self.labels) > 0, "a classifier has no classes")

    def number(self, text: str) -> int:
        return self._indices[parse_label(text, self._data_type)]


@dataclass(frozen=True)
class NodeContents:
    """Arrays over a tree's nodes."""

    values: Array
    has_score: Array
    named: Array  # the class that each names
    rows: Array
    recorded: Statistics

    def statistics(self, added: int) -> Statistics | None:
        """With some more nodes at the end, of which nothing is known."""
        arrays = {
            name: np.concatenate([array, np.full((added, *array.shape[1:]), np.nan)])
            for name, array in self.recorded.arrays().items()
        }
        return msgspec.structs.replace(self.recorded, **arrays) if arrays else None


def tie_order(model: Element) -> list[str]:
    """The classes in the order in which JPMML breaks a tie between their probabilities.

    That is as the first tree of an average lists them, or as a chain's last model does. Two
    classes that share one score need no order, since its cut-off decides.
    """
    for ending in filter(classifies, model.iter("RegressionModel")):
        tables = ending.findall("RegressionTable")
        is_normalized = ending.get("normalizationMethod") in ("softmax", "simplemax")
        if is_normalized and (len(tables) > 2 or all(map(len, tables))):
            return [table.attrib["targetCategory"] for table in tables]
    listings = averaged_listings(model)
    return list(listings[0]) if len(listings) == 1 else []


def averaged_listings(model: Element) -> list[tuple[str, ...]]:
    """Each way in which the leaves of the first tree of an average list their classes."""
    for segmentation in model.iter("Segmentation"):
        if segmentation.get("multipleModelMethod", "").lower().endswith("average"):
            nodes = segmentation.iterfind("Segment[1]//Node")
            leaves = [n.findall("ScoreDistribution") for n in nodes if n.find("Node") is None]
            return list(dict.fromkeys(tuple(s.attrib["value"] for s in own) for own in leaves))
    return []


def classifies(model: Element) -> bool:
    function = model.attrib["functionName"]
    if function not in ("classification", "regression"):
        raise unsupported(f"functionName {function!r}", "export a classification or a regression")
    return function == "classification"


def read_contents(
    nodes: list[Element], classes: TargetClasses | None, strategy: str
) -> NodeContents:
    """`classes` is None in a regression, and `strategy` is the tree's missingValueStrategy."""
    for node in nodes:
        if any(node.find(tag) is not None for tag in _EMBEDDED_MODELS):
            raise unsupported("model inside a Node")
    rows = np.array([float(node.get("recordCount", "nan")) for node in nodes])
    has_score = np.array(["score" in node.attrib for node in nodes])
    if classes is None:
        values = np.array([[float(node.get("score", "0"))] for node in nodes])
        named = np.zeros(len(nodes), np.int64)
        return NodeContents(values, has_score, named, rows, _statistics(nodes, rows, None))
    counts, probabilities, confidences = _distributions(nodes, classes)
    if (counts == counts[:, :1]).all() and np.ptp(probabilities) > 0:
        counts = (counts * probabilities).round(6)  # Statistica gives each class the node's count
    totals = counts.sum(1)
    proportions = np.where(np.isnan(probabilities), counts / totals[:, None], probabilities)
    if strategy == "weightedConfidence":
        proportions = np.where(confidences.sum(1)[:, None] > 0, confidences, proportions)
    elif strategy == "aggregateNodes":
        proportions = counts
    has_proportions = proportions.sum(1) > 0
    scored = [classes.number(n.attrib["score"]) if "score" in n.attrib else 0 for n in nodes]
    named = np.where(has_score | ~has_proportions, scored, proportions.argmax(1))
    certain = has_score[:, None] & (named[:, None] == np.arange(proportions.shape[1]))
    values = np.where(has_proportions[:, None], proportions, certain)
    rows = np.where((rows > 0) | np.isnan(totals), rows, totals)
    if not (abs(totals - 1) > 1e-6).any() and (counts % 1 > 0).any():  # proportions, not counts
        rows, counts = rows * np.nan, counts * np.nan
    return NodeContents(
        values, has_score | has_proportions, named, rows, _statistics(nodes, rows, counts)
    )


def _distributions(nodes: list[Element], classes: TargetClasses) -> Array:
    """Tables of counts, probabilities and confidences; NaN for a node that gives none."""
    tables = np.full((3, len(nodes), len(classes.labels)), np.nan)
    listed = [
        (n, part) for n, node in enumerate(nodes) for part in node.findall("ScoreDistribution")
    ]
    indices = [index for index, _ in listed]
    columns = [classes.number(part.attrib["value"]) for _, part in listed]
    for table, name in zip(tables, ("recordCount", "probability", "confidence"), strict=True):
        table[indices] = 0.0
        table[indices, columns] = [float(part.get(name, "nan")) for _, part in listed]
        table[np.isnan(table).any(1)] = np.nan
    return tables


def _statistics(nodes: list[Element], rows: Array, counts: Array | None) -> Statistics:
    recorded = [_recorded(node) for node in nodes]

    def column(name: str) -> Array:
        return np.array([float(own.get(name) or "nan") for own in recorded])

    present = {name for own in recorded for name in own}
    arrays = {ours: column(name) for name, ours in _STATISTICS.items() if name in present}
    criterion = next((name for name in _CRITERIA if name in present), "")
    if criterion:
        arrays["statistic"] = column(criterion)
    if "adjPValue" in present:
        arrays["log_p"] = np.log(np.maximum(column("adjPValue"), math.ulp(0)))
    arrays |= {"rows": rows} | ({} if counts is None else {"class_counts": counts})
    known = {name: array for name, array in arrays.items() if not np.isnan(array).all()}
    return Statistics(criterion=_CRITERIA.get(criterion, ""), **known)


def _recorded(node: Element) -> dict[str, str]:
    parts = [part for extension in node.findall("Extension") for part in extension.iter()]
    wanted = [part for part in parts if part.tag in ("X-NodeStats", "X-RegInfo")]
    return {name: text for part in wanted for name, text in part.attrib.items()}
