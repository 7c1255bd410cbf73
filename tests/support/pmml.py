"""Small PMML documents, and a scorer that follows the standard's text one row at a time."""

import operator
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from treec.importers import pmml
from treec.inputs import encode
from treec.inputs.answers import shape_predictions
from treec.reference import answer

CLASSES = ("no", "yes", "maybe")
COLOURS = ("red", "green", "dark blue")
FIELDS = {
    "a": 'optype="continuous" dataType="double">',
    "b": 'optype="continuous" dataType="double">',
    "colour": 'optype="categorical" dataType="string">'
    + "".join(f'<Value value="{colour}"/>' for colour in COLOURS),
    "class": 'optype="categorical" dataType="string">'
    + "".join(f'<Value value="{label}"/>' for label in CLASSES),
}
STRATEGIES = ("none", "lastPrediction", "nullPrediction", "defaultChild")
BLENDING = ("weightedConfidence", "aggregateNodes")


def document(model, fields=None, transformations=""):
    listed = {**FIELDS, **(fields or {})}
    dictionary = "".join(f'<DataField name="{n}" {rest}</DataField>' for n, rest in listed.items())
    return (
        '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/>'
        f"<DataDictionary>{dictionary}</DataDictionary>"
        f"<TransformationDictionary>{transformations}</TransformationDictionary>{model}</PMML>"
    ).encode()


def model(tag, body, attributes="", *, classifies=False, uses=None):
    """`uses` has more attributes for each input's MiningField."""
    uses = {"a": "", "b": "", "colour": 'invalidValueTreatment="asIs"', **(uses or {})}
    schema = "".join(f'<MiningField name="{name}" {rest}/>' for name, rest in uses.items())
    schema += '<MiningField name="class" usageType="target"/>' * classifies
    function = "classification" if classifies else "regression"
    return (
        f'<{tag} functionName="{function}" {attributes}>'
        f"<MiningSchema>{schema}</MiningSchema>{body}</{tag}>"
    )


def segments(method, models, weights=None, attributes=""):
    listed = "".join(
        f'<Segment weight="{weight}"><True/>{inner}</Segment>'
        for inner, weight in zip(models, weights or [1] * len(models), strict=True)
    )
    return f'<Segmentation multipleModelMethod="{method}" {attributes}>{listed}</Segmentation>'


def node(predicate="<True/>", *children, score=0):
    return f'<Node score="{score}">{predicate}{"".join(children)}</Node>'


def simple(field, comparison, value=""):
    return f'<SimplePredicate field="{field}" operator="{comparison}" value="{value}"/>'


def compound(joiner, *parts):
    return f'<CompoundPredicate booleanOperator="{joiner}">{"".join(parts)}</CompoundPredicate>'


def stump(field, cut, low, high, extras="", **settings):
    """A tree that gives no prediction where the field is missing."""
    sides = [("lessOrEqual", low), ("greaterThan", high)]
    children = [node(simple(field, side, cut), score=score) for side, score in sides]
    return model("TreeModel", extras + node("<True/>", *children, score=low), **settings)


def table(**columns):
    """A frame of the usual inputs; those that are not given are missing."""
    count = len(next(iter(columns.values())))
    return pd.DataFrame({name: [None] * count for name in ("a", "b", "colour")} | columns)


def load(data):
    loaded = pmml.read(data)
    loaded.check()
    return loaded


def answers(data, frame):
    loaded = load(data)
    return answer(loaded, encode(loaded, frame), leaves=True)


def predict(data, **columns):
    """Labels or values, with None for no prediction."""
    predicted = shape_predictions(load(data), answers(data, table(**columns)).predictions)
    return [None if value != value else value for value in predicted.tolist()]


def random_tree(rng, strategy):
    """A classifier. One that blends has siblings on one field, as its producers write them."""
    ids = iter(range(1000))

    def grow(predicate, depth):
        own, counts = next(ids), rng.integers(1, 50, len(CLASSES))
        siblings = _partition(rng) if strategy in BLENDING else [_predicate(rng, 2) for _ in "abc"]
        children = [grow(p, depth - 1) for p in siblings if depth and rng.random() < 0.9]
        shares = "".join(
            f'<ScoreDistribution value="{label}" recordCount="{count}"/>'
            for label, count in zip(CLASSES, counts, strict=True)
        )
        return (
            f'<Node id="{own}" score="{rng.choice(CLASSES)}" recordCount="{counts.sum()}" '
            f'defaultChild="{own + 1}">{predicate}{shares}{"".join(children)}</Node>'
        )

    ending = rng.choice(["returnLastPrediction", "returnNullPrediction"])
    attributes = f'missingValueStrategy="{strategy}" noTrueChildStrategy="{ending}"'
    root = grow("<True/>" if rng.random() < 0.8 else _predicate(rng, 1), 3)
    return document(model("TreeModel", root, attributes, classifies=True))


def close_vote():
    """A vote of six stumps, and rows on which it often ties and some of the stumps abstain."""
    rng = np.random.default_rng(4)
    trees = [
        stump(field, cut, *rng.choice(CLASSES, 2, replace=False), classifies=True)
        for cut in (0, 1, 2)
        for field in "ab"
    ]
    data = document(model("MiningModel", segments("majorityVote", trees), classifies=True))
    cells = [0.0, 1.0, 2.0, 3.0, np.nan]
    return data, table(a=np.repeat(cells, 5), b=np.tile(cells, 5))


def every_row():
    numbers = [0.0, 1.0, 1.5, 2.0, 3.0, None]
    rows = [(a, b, c) for a in numbers for b in numbers for c in (*COLOURS, "pink", None)]
    return [dict(zip(("a", "b", "colour"), row, strict=True)) for row in rows]


def _partition(rng):
    field = rng.choice(["a", "b"])
    middle = compound("and", simple(field, "greaterThan", 1), simple(field, "lessThan", 2))
    return [simple(field, "lessOrEqual", 1), middle, simple(field, "greaterOrEqual", 2)]


def _predicate(rng, depth):
    kind = rng.integers(8 if depth else 5)
    if kind > 4:
        parts = [_predicate(rng, depth - 1) for _ in range(rng.integers(2, 5))]
        return compound(rng.choice(["and", "or", "xor", "surrogate"]), *parts)
    if kind == 4:
        absent = simple(rng.choice(["a", "colour"]), rng.choice(["isMissing", "isNotMissing"]))
        return rng.choice(["<True/>", "<False/>", absent, absent]).replace(' value=""', "")
    if kind == 3:
        test = rng.choice(["isIn", "isNotIn"])
        members = " ".join(f'"{colour}"' for colour in rng.choice(COLOURS, 2))
        return (
            f'<SimpleSetPredicate field="colour" booleanOperator="{test}">'
            f'<Array type="string">{members}</Array></SimpleSetPredicate>'
        )
    return simple(rng.choice(["a", "b"]), rng.choice(list(_COMPARISONS)), rng.integers(1, 3))


_COMPARISONS = {
    "equal": operator.eq,
    "notEqual": operator.ne,
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}


def score_by_the_book(data, rows):
    """For each row of `random_tree`: None, or its class (None if blended), shares and node id."""
    tree = ElementTree.fromstring(data.replace(b"xmlns", b"name")).find("TreeModel")
    root = tree.find("Node")
    return [_descend(tree, root, row) if _truth(root[0], row) else None for row in rows]


def _descend(tree, parent, row):
    strategy, children = tree.get("missingValueStrategy"), parent.findall("Node")
    counts = np.array([float(d.get("recordCount")) for d in parent.findall("ScoreDistribution")])
    shares = counts if strategy == "aggregateNodes" else counts / counts.sum()
    own = parent.get("score"), shares, int(parent.get("id"))
    for child in children:
        truth = _truth(child[0], row)
        if truth or (truth is None and strategy == "defaultChild"):
            return _descend(tree, child if truth else children[0], row)
        if truth is None and strategy in BLENDING:
            return _blend(tree, children, row, own)
        if truth is None and strategy != "none":
            return own if strategy == "lastPrediction" else None
    return (
        own if not children or tree.get("noTrueChildStrategy") == "returnLastPrediction" else None
    )


def _blend(tree, children, row, own):
    results = [_descend(tree, child, row) for child in children]
    if len(results) == 1 or any(result is None for result in results):
        return results[0] if len(results) == 1 else None
    weights = np.array([float(child.get("recordCount")) for child in children])
    is_plain = tree.get("missingValueStrategy") == "aggregateNodes"
    weights = np.ones(len(children)) if is_plain else weights / weights.sum()
    return None, weights @ np.array([shares for _, shares, _ in results]), own[2]


def _truth(predicate, row):
    """True, False, or None for unknown."""
    if predicate.tag in ("True", "False"):
        return predicate.tag == "True"
    if predicate.tag == "CompoundPredicate":
        return _joined(predicate.get("booleanOperator"), [_truth(part, row) for part in predicate])
    value, comparison = row[predicate.get("field")], predicate.get("operator")
    if comparison in ("isMissing", "isNotMissing"):
        return (value is None) == (comparison == "isMissing")
    if value is None:
        return None
    if comparison:
        return _COMPARISONS[comparison](value, float(predicate.get("value")))
    return (f'"{value}"' in predicate[0].text) == (predicate.get("booleanOperator") == "isIn")


def _joined(joiner, truths):
    if joiner == "surrogate":
        return next((truth for truth in truths if truth is not None), None)
    if joiner != "xor" and (joiner == "or") in truths:
        return joiner == "or"
    if None in truths:
        return None
    return sum(truths) % 2 == 1 if joiner == "xor" else joiner == "and"
