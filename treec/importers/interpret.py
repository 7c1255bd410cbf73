"""interpret's explainable boosting machines.

Such a model adds up *terms*. A term is a table of scores with an axis for each of its columns,
and becomes a tree with a level for each axis. Along an axis, bin 0 is for missing values, and the
last bin is for unseen labels.
"""

from collections import deque
from importlib.metadata import version
from typing import Any

import numpy as np

from treec.data.text import number_in
from treec.errors import UnsupportedError
from treec.importers.common import as_labels, input_names, unfitted
from treec.importers.estimators import library_class, unsupported_model
from treec.ir import (
    Array,
    Combine,
    Conventions,
    Input,
    Link,
    Model,
    Output,
    Provenance,
    Statistics,
    Test,
    Tree,
    tree_from_tests,
)
from treec.ir.floats import just_below
from treec.reference.text import cell_text

_LINKS: dict[str, Link] = {
    "identity": "identity",
    "log": "exp",
    "logit": "sigmoid",
    "mlogit": "softmax",
    "vlogit": "sigmoid",
}

Bins = Array | dict[str, int]  # a column's cuts, or each label's bin


def convert(ebm: Any) -> Model:
    """The IR of an ExplainableBoostingClassifier or ExplainableBoostingRegressor."""
    method = library_class(ebm)[1]
    if "ExplainableBoosting" not in method:
        raise unsupported_model(ebm)
    if not hasattr(ebm, "term_scores_"):
        raise unfitted(ebm)
    if ebm.link_ not in _LINKS:
        raise UnsupportedError(
            f"interpret's link {ebm.link_} is not supported; fit two classes or more, "
            "with a built-in objective"
        )
    names = input_names(ebm.feature_names_in_, len(ebm.bins_))
    named = names != [f"feature_{index:04}" for index in range(len(names))]
    inputs = tuple(map(_input, names, ebm.bins_))
    base = tuple(np.ravel(ebm.intercept_).tolist())
    trees = [_term_tree(ebm, term, inputs) for term in range(len(ebm.term_scores_))]
    labels = as_labels(getattr(ebm, "classes_", ()))
    return Model(
        inputs=inputs,
        trees=tuple(trees or [tree_from_tests([-1], [[]], np.zeros(len(base)))]),
        combine=Combine(base),
        outputs=(Output("", labels, len(base), _LINKS[ebm.link_]),),
        named_inputs=named,
        conventions=Conventions(records_ranges=False),
        provenance=Provenance("interpret", version("interpret-core"), method),
    )


def _input(name: str, levels: list[Bins]) -> Input:
    """interpret keeps every label as text. Those that it wrote for numbers become numbers again."""
    labels = [label for bins in levels if isinstance(bins, dict) for label in bins]
    if not labels:
        return Input(name)
    texts = tuple(map(str, dict.fromkeys(labels)))
    numbers = [number_in(text) for text in texts]
    known = [float(number) for number in numbers if number is not None]
    if tuple(map(cell_text, known)) == texts and not np.isnan(known).any():
        return Input(name, "nominal", known_numbers=tuple(sorted(known)))
    return Input(name, "nominal", texts)


def _term_tree(ebm: Any, term: int, inputs: tuple[Input, ...]) -> Tree:
    """Bins with the same scores share a node, which keeps the trees of pairs small."""
    features, weights = ebm.term_features_[term], ebm.bin_weights_[term]
    parents: list[int] = []
    tests, values, rows = [], [], []
    pending = deque([(-1, ebm.term_scores_[term].reshape(*weights.shape, -1), weights)])
    while pending:
        parent, scores, weights = pending.popleft()
        node, cells = len(parents), scores.reshape(weights.size, -1)
        is_leaf = (cells == cells[0]).all()
        parents.append(parent)
        rows.append(weights.sum())
        tests.append(own := list[Test]())
        values.append(cells[0] if is_leaf else weights.ravel() @ cells / (rows[-1] or 1))
        if is_leaf:
            continue
        feature = features[len(features) - weights.ndim]
        levels = ebm.bins_[feature]  # a term of more columns has coarser bins
        bins = levels[min(len(levels), len(features)) - 1]
        if not isinstance(bins, dict):
            scores, weights = scores[:-1], weights[:-1]  # no number is unseen
        numbered: dict[bytes, int] = {}
        child = np.array([numbered.setdefault(part.tobytes(), len(numbered)) for part in scores])
        own.append(_test(feature, inputs[feature], bins, child + node + 1 + len(pending)))
        for members in child == np.arange(len(numbered))[:, None]:
            pending.append((node, scores[members.argmax()], weights[members].sum(axis=0)))
    return tree_from_tests(parents, tests, values, statistics=Statistics(rows=np.array(rows)))


def _test(feature: int, column: Input, bins: Bins, targets: Array) -> Test:
    """The test that sends each bin to its target."""
    if not isinstance(bins, dict):  # a value equal to a cut is in the upper bin
        changes = targets[1:-1] != targets[2:]
        routes = np.append(targets[1:-1][changes], targets[-1])
        return Test(feature, just_below(bins[changes]), routes, targets[0])
    labels = column.categories or column.known_numbers
    keys = np.array(column.known_numbers or range(len(labels)), np.float64)
    routes = targets[[*(bins.get(cell_text(label), -1) for label in labels), -1]]
    return Test(feature, keys, routes, targets[0], match=True)
