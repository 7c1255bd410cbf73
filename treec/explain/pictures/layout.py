"""Laying out a tree's nodes side by side, as closely as their subtrees allow."""

from collections.abc import Mapping, Sequence

import numpy as np

from treec.ir import Array


def positions(children: Mapping[int, Sequence[int]]) -> dict[int, float]:
    """Each node's position along its level, from 0, with neighbours at least 1 apart.

    `children` lists parents before their children. A parent is centred over its children.
    """
    offsets: dict[int, float] = {}  # from the parent
    contours: dict[int, Array] = {}  # each level's leftmost and rightmost position, from the node
    for node in reversed(list(children)):
        below = [contours.pop(child) for child in children[node]]
        if not below:
            contours[node] = np.zeros((1, 2))
            continue
        # Packed from the left and from the right: the mean spreads small subtrees evenly.
        mirrored = _packed([-contour[:, ::-1] for contour in reversed(below)])
        xs = (_packed(below) - mirrored[::-1]) / 2
        xs -= (xs[0] + xs[-1]) / 2
        offsets.update(zip(children[node], xs.tolist(), strict=True))
        contour = np.full((1 + max(map(len, below)), 2), [np.inf, -np.inf])
        contour[0] = 0
        for x, part in zip(xs, below, strict=True):
            levels = contour[1 : 1 + len(part)]
            levels[:, 0] = np.minimum(levels[:, 0], part[:, 0] + x)
            levels[:, 1] = np.maximum(levels[:, 1], part[:, 1] + x)
        contours[node] = contour
    [(root, contour)] = contours.items()
    absolute = {root: -float(contour[:, 0].min())}
    for node, nodes in children.items():
        absolute |= {child: absolute[node] + offsets[child] for child in nodes}
    return absolute


def _packed(contours: Sequence[Array]) -> Array:
    """Where each subtree goes, if each is pushed up against those before it."""
    edge = np.full(max(map(len, contours)), -np.inf)
    xs: list[float] = []
    for contour in contours:
        depth = len(contour)
        xs.append(float((edge[:depth] - contour[:, 0]).max()) + 1 if xs else 0.0)
        edge[:depth] = contour[:, 1] + xs[-1]
    return np.array(xs)
