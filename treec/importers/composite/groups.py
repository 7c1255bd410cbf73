"""Joining groups of trees, each of which adds up in its own way, under one `Combine`."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from treec.errors import UnsupportedError
from treec.importers.common import no_trees
from treec.importers.composite.values import Value
from treec.ir import Combine, Tree


@dataclass(frozen=True)
class Group:
    """Trees that add to the same few scores."""

    trees: Sequence[Tree]
    combine: Combine
    names: Sequence[str]
    sums: Sequence[Value]
    scores: Sequence[Value]  # the sums once they are divided, scaled and given a late base


def add_alike(combines: Iterable[Combine]) -> bool:
    return len({(c.score_type, c.divisor, c.scale, c.base_last) for c in combines}) == 1


def finished(combine: Combine, sums: Sequence[Value]) -> list[Value]:
    """Raw scores from sums, as `reference.scores.finish_sums` has them."""
    scores = [value / float(combine.divisor) * float(combine.scale) for value in sums]
    if combine.base_last:
        return [score + float(base) for score, base in zip(scores, combine.base, strict=True)]
    return scores


def join(
    groups: Sequence[Group], needed: Set[int]
) -> tuple[tuple[Tree, ...], Combine, dict[int, str]]:
    """The trees and scores among the needed values. Each score comes with its name.

    Where the groups do not finish their sums alike, output steps do that for each.
    """
    groups = [group for group in groups if any(value.number in needed for value in group.sums)]
    if not groups:
        raise no_trees()
    is_alike = add_alike(group.combine for group in groups)
    trees: list[Tree] = []
    names: dict[int, str] = {}
    base, narrow = [], []
    for group in groups:
        is_kept = np.array([value.number in needed for value in group.sums])
        is_kept |= len(groups) == len(group.trees) == 1  # a lone tree is shown whole
        trees += _keeping_scores(group, is_kept, first_score=len(names))
        scores = group.scores if is_alike else group.sums
        for index in np.flatnonzero(is_kept).tolist():
            start = 0.0 if group.combine.base_last and not is_alike else group.combine.base[index]
            if group.sums[index].is_float32:
                start = float(np.float32(start))
                narrow.append(len(names))
            base.append(start)
            names[scores[index].number] = group.names[index]
    if any(t.linear for t in trees) and any(t.blend_weights is not None for t in trees):
        raise UnsupportedError(
            "a tree that blends its branches, as C4.5 does, cannot go with a linear member; "
            "use another kind of tree, or leave the linear member out"
        )
    combine = groups[0].combine if is_alike else Combine(())
    if len(narrow) == len(names):
        combine, narrow = replace(combine, score_type="float32"), []
    return tuple(trees), replace(combine, base=tuple(base), float32_scores=tuple(narrow)), names


def _keeping_scores(group: Group, is_kept: np.ndarray, first_score: int) -> list[Tree]:
    """The group's trees, with only their values for these scores, rounded as they are added."""
    trees = []
    for tree in group.trees:
        if (own := is_kept[tree.first_score :][: tree.width]).any():
            kept = tree.values[:, own].astype(group.combine.score_type)
            first = first_score + int(is_kept[: tree.first_score].sum())
            trees.append(replace(tree, values=kept, first_score=first))
    return trees
