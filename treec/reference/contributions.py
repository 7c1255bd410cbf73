"""What contributions mean: each column's Shapley value for a row's raw scores.

A column is either known, or unknown and averaged over. There are two ways to average:

- *Path-dependent*, as in XGBoost and LightGBM: at a split on an unknown column, the branches are
  weighed by their training rows. A split belongs to the first column that it tests, and if that is
  known, the row goes its own way, by a surrogate if need be.
- *Interventional*: the unknown columns take the values of each background row in turn.

A feature that is computed from several columns is known or unknown as a whole, and those columns
share its value equally. The *players* of the game are therefore sets of columns.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator
from math import comb

import numpy as np
from msgspec.structs import replace

from treec.errors import UnsupportedError, option
from treec.ir import BLEND, DECLINE, NEXT, Array, Model, Output, Test, Tree
from treec.ir.steps import Affine, HashLookup
from treec.reference.answers import answer
from treec.reference.scores import votes
from treec.reference.steps import Features
from treec.wording import printable

Player = frozenset[int]  # the indices of some of the model's inputs

LEAST_COVER = 1e-100  # of a leaf, so that a branch that training never took still has a ratio
_PAIRS_AT_ONCE = 1 << 18  # of a row and a background row, or a point, to bound the memory


def require_explainable(model: Model, has_background: bool) -> None:
    """Refuse a model that has no exact contributions."""
    if model.combine.method == "median" or any(tree.linear for tree in model.trees):
        kind = "a median of trees" if model.combine.method == "median" else "linear leaves"
        raise UnsupportedError(
            f"contributions are exact for sums of constant leaves, and not for {kind}; "
            "explain a forest or a plain booster"
        )
    if model.feedback and model.stages()[model.tree_features()].any():
        raise UnsupportedError(
            "the later trees of a stack or a chain read other members' answers, and have no "
            "contributions; get those of the other members from treec.compile or treec predict"
        )
    if model.combine.method == "vote" and model.blends:
        raise UnsupportedError(
            "a vote among trees that blend their branches, as in boosted C4.5, has contributions "
            "for some rows only; get those from treec.compile or treec predict"
        )
    origins = model.origins()
    for feature, player in find_players(model).items():
        if len(player) > 1 and (origin := origins[feature]) and isinstance(origin[0], Affine):
            raise UnsupportedError(
                "the trees read a projection, such as PCA's or LDA's, so no column has a "
                "contribution of its own; explain the final model on the projected columns"
            )
    if not (has_background or has_node_sizes(model)):
        raise UnsupportedError(
            "this model does not record how many training rows reached each node, so its "
            f"contributions need typical rows; pass some with {option('background')}"
        )


def explained_part(model: Model) -> Model:
    """The model without what has no contributions: output steps, and some members and votes."""
    if not model.output_steps:
        return _without_blended_votes(model)
    left_out = unexplained_scores(model)
    trees = tuple(tree for tree in model.trees if not left_out[tree.first_score])
    combine, outputs = replace(model.combine, float32_scores=()), (Output(),) * model.score_count
    return replace(
        model, trees=trees or model.trees, combine=combine, outputs=outputs, output_steps=None
    )


def unexplained_scores(model: Model) -> Array:
    """Which scores are those of linear members, or of members that read other members' answers."""
    stages, found = model.stages(), np.zeros(model.score_count, bool)
    for tree in model.trees:
        if tree.linear or stages[tree.feature].any():
            found[tree.first_score : tree.first_score + tree.width] = True
    return found


def what_follows(model: Model) -> list[str]:
    """The note that a user needs, if the contributions stop short of the answers."""
    if not (after := model.output_steps):
        return []
    note = f"contributions add up to the trees' raw scores, before {printable(after.description)}"
    if unexplained_scores(model).any():
        note += "; they are NaN for a linear member, and for one that reads other members' answers"
    return [note]


def _without_blended_votes(model: Model) -> Model:
    """A vote on a blend is no sum of leaves, so a tree here declines the rows that it blends."""
    if model.combine.method != "vote" or not model.blends:
        return model
    trees = (
        replace(
            tree,
            routes=np.where(tree.routes == BLEND, DECLINE, tree.routes),
            missing=np.where(tree.missing == BLEND, DECLINE, tree.missing),
            blend_weights=None,
        )
        for tree in model.trees
    )
    return replace(model, trees=tuple(trees))


def find_players(model: Model) -> dict[int, Player]:
    """The columns behind each feature that the trees depend on."""
    inputs = [index for index, column in enumerate(model.inputs) for _ in range(column.slot_count)]
    origins, players = model.origins(), dict[int, Player]()
    for feature in model.with_sources(model.tree_features()):
        if origin := origins[feature]:
            step, sources = origin[0], origin[0].sources(origin[1])
            if isinstance(step, HashLookup) and step.text_count:  # as CatBoost credits a statistic
                sources = sources[: 2 * step.text_count]
            players[feature] = Player().union(*(players[source] for source in sources))
        else:
            players[feature] = Player([inputs[feature]])
    return players


def has_node_sizes(model: Model) -> bool:
    return all(tree.node_count == 1 or leaf_covers(tree) is not None for tree in model.trees)


def leaf_covers(tree: Tree) -> Array | None:
    """Each leaf's weight in training, and 0 at other nodes. None if the tree does not record it."""
    known = tree.statistics
    for recorded in (known.cover, known.rows) if known else ():
        if recorded is not None:
            covers = np.where(tree.is_leaf, recorded, 0.0)
            if np.isfinite(covers).all() and covers.min() >= 0 and covers.any():
                return covers
    return None


def node_covers(tree: Tree) -> Array:
    """Each node's weight: the sum of its leaves'."""
    known = leaf_covers(tree)
    covers: Array = LEAST_COVER * tree.is_leaf + (0 if known is None else known)
    for node in range(tree.node_count - 1, 0, -1):
        covers[tree.parent[node]] += covers[node]
    return covers


def node_values(model: Model, index: int) -> Array:
    """Nodes x width: what a tree adds to the sums for a row that ends at each node."""
    values = model.trees[index].values
    return votes(values, model.combine.weights[index]) if model.combine.method == "vote" else values


def finish(model: Model) -> tuple[float, Array]:
    """The factor that turns a sum of the trees' values into a raw score, and what is then added."""
    combine = model.combine
    factor = combine.scale / combine.divisor
    return factor, np.array(combine.base) * (1 if combine.base_last else factor)


@functools.cache
def gauss_rule(count: int) -> tuple[Array, Array]:
    """Points and weights that integrate, from 0 to 1, any polynomial of degree below 2 * count."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


def contributions(model: Model, rows: Array, background: Array | None = None) -> Array:
    """Rows x (inputs + 1) x scores, with the base value last. The rows are encoded ones.

    A row is all NaN if it has no prediction, or if any mixture of it and a background row has none.
    """
    require_explainable(model, background is not None)
    found = np.zeros((len(rows), len(model.inputs) + 1, model.score_count))
    players, (factor, start) = find_players(model), finish(model)
    others = None if background is None else Features(model, background)
    step = max(1, _PAIRS_AT_ONCE // (64 if others is None else len(others)))
    for first in range(0, len(rows), step):
        features, sums = Features(model, rows[first : first + step]), found[first : first + step]
        for index, tree in enumerate(model.trees):
            scores = slice(tree.first_score, tree.first_score + tree.width)
            values = node_values(model, index)
            if others is None:
                leaves = _by_path(tree, values, players, features)
            else:
                leaves = _by_background(tree, values, players, features, others)
            for value, reach, shares in leaves:
                sums[:, -1, scores] += reach * value
                for player, share in shares.items():
                    for column in player:
                        sums[:, column, scores] += np.outer(share, value / len(player))
    found *= factor
    found[:, -1] += start
    if model.can_decline:
        found[np.isnan(np.asarray(answer(model, rows).scores)).any(1)] = np.nan
        found[np.isnan(found).any((1, 2))] = np.nan
    return found


# A leaf's values; how often it is reached if no column is known; and for each player on its path,
# that player's Shapley value, for each row, in the game whose prize of 1 is to reach the leaf.
_Leaves = Iterator[tuple[Array, float, dict[Player, Array]]]


def _by_path(tree: Tree, values: Array, players: dict[int, Player], rows: Features) -> _Leaves:
    """Let z be the fraction of training rows that pass a player's splits, and o that of this row.

    The player earns `o - z` times the integral, over t from 0 to 1, of the product of
    `z + (o - z) * t` for all other players.
    """
    covers, children = node_covers(tree), tree.children()
    pending: list[tuple[int, bool, dict[Player, tuple[float, Array]]]] = [(0, False, {})]
    while pending:
        node, has_ended, path = pending.pop()
        if children[node] and not has_ended:
            player = players[int(tree.feature[tree.first_test[node]])]
            z, o = path.get(player, (1.0, np.ones(len(rows))))
            flows = _flows(tree, node, children[node], rows)
            for target in {*children[node], *flows}:
                ratio = covers[target] / covers[node] if target >= 0 else 0.0
                onward = path | {player: (z * ratio, o * flows.get(target, 0.0))}
                pending.append((target, False, onward) if target >= 0 else (node, True, onward))
        elif not path:
            yield values[node], 1.0, {}
        else:
            zeros, ones = map(np.array, zip(*path.values(), strict=True))
            points, weights = gauss_rule((len(path) + 1) // 2)
            gains = ones - zeros[:, None]
            factors = zeros[:, None, None] + gains[..., None] * points
            others = factors.prod(0) / np.maximum(factors, np.finfo(float).tiny)
            shares = dict(zip(path, gains * (others @ weights), strict=True))
            yield values[node], zeros.prod(), shares


def _flows(tree: Tree, node: int, children: list[int], rows: Features) -> dict[int, Array]:
    """The fraction of each row that goes to each of a node's targets."""
    flows: dict[int, Array] = defaultdict(lambda: np.zeros(len(rows)))
    arriving = {0: np.ones(len(rows))}  # by test
    for index, test in enumerate(tree.tests(node)):
        taken, flow = _targets(test, rows), arriving.get(index, 0.0)
        for target in {*test.routes, test.missing}:
            part = flow * (taken == target)
            if target <= NEXT:
                later = index + 1 + NEXT - target
                arriving[later] = arriving.get(later, 0.0) + part
            else:
                for end, weight in _spread(tree, target, children):
                    flows[end] += weight * part
    return flows


def _by_background(
    tree: Tree, values: Array, players: dict[int, Player], rows: Features, others: Features
) -> _Leaves:
    """A mixture of a row and a background row reaches a leaf only if no player fails in both.

    If u players fail in the background row and w in the row, each of the u earns
    `(u - 1)! w! / (u + w)!`, and each of the w loses `(w - 1)! u! / (u + w)!`.
    """
    children, all_pairs = tree.children(), np.ones((len(rows), len(others)), bool)
    # A node, one of its tests or else a target that ends the walk, a weight, the pairs that can
    # come so far, and for each player whether each row, and each background row, has failed.
    pending = [(0, 0, 1.0, all_pairs, dict[Player, tuple[Array, Array]]())]
    while pending:
        node, index, weight, pairs, path = pending.pop()
        if index < 0 or not children[node]:
            reach, shares = _background_shares(pairs, path)
            if index == DECLINE:
                lost = np.where(pairs.any(1), np.nan, 0.0)
                yield values[node], 0.0, dict.fromkeys(path, lost)
            else:
                yield weight * values[node], reach, shares
            continue
        test = tree.test(tree.first_test[node] + index)
        player, own, theirs = players[test.feature], _targets(test, rows), _targets(test, others)
        failed, others_failed = path.get(player, (False, False))
        for target in {*test.routes, test.missing}:
            fails, others_fail = failed | (own != target), others_failed | (theirs != target)
            if (left := pairs & ~np.outer(fails, others_fail)).any():
                onward = path | {player: (fails, others_fail)}
                for end, part in _spread(tree, target, children[node]):
                    later = index + 1 + NEXT - end if end <= NEXT else end
                    state = (end, 0) if end >= 0 else (node, later)
                    pending.append((*state, weight * part, left, onward))


def _background_shares(
    pairs: Array, path: dict[Player, tuple[Array, Array]]
) -> tuple[float, dict[Player, Array]]:
    if not path:
        return 1.0, {}
    fails, others_fail = map(np.array, zip(*path.values(), strict=True))
    w, u, weights = fails.sum(0)[:, None], others_fail.sum(0), _shapley_weights(len(path))
    gains = (pairs * weights[u, w]) @ others_fail.T
    losses = fails * (pairs * weights[w, u]).sum(1)
    return (u == 0).mean(), dict(zip(path, (gains.T - losses) / len(u), strict=True))


@functools.cache
def _shapley_weights(most: int) -> Array:
    """`(u - 1)! w! / (u + w)!` by u and w."""
    counts = range(most + 1)
    return np.array([[1 / (u * comb(u + w, u)) if u else 0.0 for w in counts] for u in counts])


def _targets(test: Test, rows: Features) -> Array:
    x, cuts = rows[test.feature].astype(np.float64), np.asarray(test.cuts)
    buckets = np.searchsorted(cuts, x)
    if test.match:
        buckets[~np.isin(x, cuts)] = len(cuts)
    return np.where(np.isnan(x), test.missing, np.asarray(test.routes)[buckets])


def _spread(tree: Tree, target: int, children: list[int]) -> list[tuple[int, float]]:
    """The target with a weight of 1 or, if it is BLEND, the children with theirs."""
    if target != BLEND or tree.blend_weights is None:
        return [(target, 1.0)]
    return [(child, weight) for child in children if (weight := tree.blend_weights[child]) > 0]
