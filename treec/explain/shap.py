"""SHAP values: how much each feature moves each row's raw score from the average.

This is path-dependent TreeSHAP, as in XGBoost, LightGBM and the shap package. That package takes
binary threshold splits only, so the values are computed here, for every kind of split.

On the path to a leaf, let z be the fraction of training rows that a feature's tests let through,
and o the fraction of this row. The feature earns `value * (o - z)` times the integral, over t
from 0 to 1, of the product of `z + (o - z) * t` for every other feature. That is a polynomial,
which Gauss's rule integrates exactly, and its products and sums are shared along the tree.
"""

from typing import NamedTuple

import numpy as np

from treec.errors import UnsupportedError
from treec.ir import BLEND, STOP, Array, Model, Tree
from treec.reference import answer
from treec.reference.scores import votes
from treec.reference.steps import Features
from treec.reference.walk import Stepper

_CELLS_AT_ONCE = 2_000_000  # in a working array, to bound the memory
_TINY = 1e-100  # stands for a fraction of zero, which could not be divided out again


class Shap(NamedTuple):
    """For each row and score, `base` plus the sum of the values is the raw score."""

    values: Array  # rows x features x scores; NaN for a row that gets no prediction
    base: Array  # per score
    features: list[int]  # the slots, then any feature that is made from several


class _Edges(NamedTuple):
    """Each node with the edge into it. A row that stops at a split goes to an added leaf."""

    parent: Array
    source: Array  # the tree's own node: for an added leaf, the split at which the row stopped
    column: Array  # of the values, for the feature that the parent tests first
    previous: Array  # the nearest edge above with that column; 0, the root, for none
    zero: Array  # z, of this edge and all those previous
    levels: list[Array]
    is_leaf: Array
    reach: Array  # the fraction of training rows that reach the node


def shap_values(model: Model, rows: Array) -> Shap:
    """Explain encoded rows. Where a tree has no training counts, these rows stand in for them."""
    combine = model.combine
    if combine.method == "median" or any(tree.linear for tree in model.trees):
        raise UnsupportedError("SHAP values need a sum of constant leaves, which this model is not")
    owner, computed = _owners(model), Features(model, rows)
    table = np.stack([computed[feature] for feature in range(len(owner))], 1, dtype=np.float64)
    features = sorted({*range(model.slot_count), *owner})
    values = np.zeros((len(features), len(rows), model.score_count))
    base = np.zeros(model.score_count)
    for index, tree in enumerate(model.trees):
        leaf_values = tree.values
        if combine.method == "vote":
            leaf_values = votes(tree.values, combine.weights[index])
        edges = _edges(tree, np.searchsorted(features, owner), table)
        leaf_values = leaf_values[edges.source] * edges.is_leaf[:, None]
        scores = slice(tree.first_score, tree.first_score + tree.width)
        base[scores] += edges.reach @ leaf_values
        block = max(1, _CELLS_AT_ONCE // (leaf_values.size * (len(edges.levels) // 2 + 1)))
        for start in range(0, len(rows), block):
            ones = _passing(tree, edges, table[start : start + block])
            if combine.method == "vote" and (ones % 1).any():
                raise UnsupportedError("SHAP values cannot explain a vote on blended answers")
            _credit(edges, ones, leaf_values, values[:, start : start + block, scores])
    if model.can_decline:
        values[:, np.isnan(np.asarray(answer(model, rows).scores)[:, 0])] = np.nan
    factor = combine.scale / combine.divisor
    start_scores = np.array(combine.base) * (1 if combine.base_last else factor)
    return Shap(values.transpose(1, 0, 2) * factor, base * factor + start_scores, features)


def _owners(model: Model) -> list[int]:
    """For each feature, the slot that it comes from; itself if it comes from several."""
    owners: list[int] = []
    for feature, origin in enumerate(model.origins()):
        sources = {owners[source] for source in origin[0].sources(origin[1])} if origin else set()
        owners.append(sources.pop() if len(sources) == 1 else feature)
    return owners


def _edges(tree: Tree, columns: Array, table: Array) -> _Edges:
    stops = np.flatnonzero(~tree.is_leaf) if tree.uses(STOP) else np.zeros(0, int)
    parent = np.concatenate([[0], tree.parent[1:], stops])
    source = np.concatenate([np.arange(tree.node_count), stops])
    depth = np.concatenate([tree.depths(), tree.depths()[stops] + 1])
    tested = np.full(len(parent), -1)
    tested[1:] = columns[tree.feature[tree.first_test[parent[1:]]]]
    previous = parent.copy()
    while (searching := (previous > 0) & (tested[previous] != tested)).any():
        previous[searching] = parent[previous[searching]]
    edges = _Edges(
        parent, source, tested, previous, np.ones(len(parent)),
        [np.flatnonzero(depth == level) for level in range(1, depth.max() + 1)],
        np.concatenate([tree.is_leaf, np.ones(len(stops), bool)]), np.ones(len(parent)),
    )  # fmt: skip
    cover = _cover(tree, edges, table) + _TINY
    fraction = cover / np.bincount(parent[1:], cover[1:], len(parent)).clip(_TINY)[parent]
    for level in edges.levels:
        edges.zero[level] = (edges.zero[previous[level]] * fraction[level]).clip(_TINY)
        edges.reach[level] = edges.reach[parent[level]] * fraction[level]
    return edges


def _cover(tree: Tree, edges: _Edges, table: Array) -> Array:
    """Each node's weight in training or, if the tree does not record it, in this table."""
    seen = tree.statistics
    for cover in (seen.cover, seen.rows) if seen else ():
        if cover is not None and np.isfinite(cover).all():
            return np.pad(cover, (0, len(edges.parent) - tree.node_count))
    reached = _passing(tree, edges, table)
    for level in edges.levels:
        reached[level] *= reached[edges.parent[level]]
    return reached.sum(1)


def _passing(tree: Tree, edges: _Edges, table: Array) -> Array:
    """Edges x rows: the fraction of a row that would take each edge, if it came to its parent."""
    splits, count = np.flatnonzero(~tree.is_leaf), len(table)
    targets = np.zeros((tree.node_count, count), np.int32)
    pairs = np.repeat(splits, count), np.tile(np.arange(count), len(splits))
    targets[splits] = (
        Stepper(tree, table, np.arange(table.shape[1]), None).leave(*pairs).reshape(-1, count)
    )
    added = np.arange(len(edges.parent)) >= tree.node_count
    ones = (targets[edges.parent] == np.where(added, STOP, edges.source)[:, None]).astype(float)
    if tree.blend_weights is not None:
        weights = tree.blend_weights[edges.source] * ~added
        ones += (targets[edges.parent] == BLEND) * weights[:, None]
    ones[0] = 1
    return ones


def _credit(edges: _Edges, ones: Array, leaf_values: Array, values: Array) -> None:
    """Add one tree's part to `values`, features x rows x scores."""
    degree = min(len(edges.levels), len(np.unique(edges.column)))
    points, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)
    for level in edges.levels:
        ones[level] *= ones[edges.previous[level]]
    gains = (ones - edges.zero[:, None])[..., None]
    factors = edges.zero[:, None, None] + gains * ((points + 1) / 2)
    products = factors / factors[edges.previous]
    for level in edges.levels:
        products[level] *= products[edges.parent[level]]
    below = products[..., None] * leaf_values[:, None, None, :]
    for level in reversed(edges.levels):
        _add_rows(below, edges.parent[level], below[level])
    # A later test of a feature replaces, for the leaves below it, what the earlier one earned.
    rates = gains / factors
    earned = np.einsum("nrq,nrqs->nrs", (rates - rates[edges.previous]) * (weights / 2), below)
    _add_rows(values, edges.column[1:], earned[1:])


def _add_rows(totals: Array, indices: Array, parts: Array) -> None:
    """Does what np.add.at does, many times faster where each part is a whole array."""
    from scipy.sparse import csr_array

    distinct, which = np.unique(indices, return_inverse=True)
    if len(distinct):
        gather = csr_array((np.ones(len(indices)), (which, np.arange(len(indices)))))
        sums = gather @ parts.reshape(len(indices), -1)
        totals[distinct] += sums.reshape(len(distinct), *parts.shape[1:])
