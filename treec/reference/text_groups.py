"""How free text is split into items, and items matched to groups. See ir.text.TextGroups."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from treec.ir import Array
from treec.ir.arrays import offsets
from treec.ir.text import (
    BREAK,
    DROPPED,
    GAP,
    IDENTICAL,
    ITEM_LENGTH,
    STEM_LENGTH,
    UNKNOWN,
    Contrasts,
    TextGroups,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PAIRS_AT_ONCE = 4_000_000


class _Translation(dict[int, int | None]):
    """A table for `str.translate`, filled as characters are met."""

    def __init__(self, folds: Sequence[tuple[int, int, int]]) -> None:
        super().__init__({code: code + 32 for code in range(ord("A"), ord("Z") + 1)})
        self._folds = folds

    def __missing__(self, code: int) -> int | None:
        targets = (target for first, last, target in self._folds if first <= code <= last)
        target = next(targets, code if code <= 0xFFFF else UNKNOWN)
        self[code] = None if target == DROPPED else target
        return self[code]


class ItemSplitter:
    """Cleans a cell, and splits it into the items that it lists."""

    def __init__(self, folds: Sequence[tuple[int, int, int]], expansions: Mapping[str, str]):
        self._translation, self._expansions = _Translation(folds), expansions

    def items(self, text: str) -> list[str]:
        gap, stop = chr(GAP), chr(BREAK)
        folded = text.partition("\0")[0].translate(self._translation)
        words = folded.replace(stop, gap + stop + gap).split(gap)
        expanded = gap.join([self._expansions.get(word, word) for word in words])
        items = (gap.join(filter(None, part.split(gap))) for part in expanded.split(stop))
        return [item[:ITEM_LENGTH].rstrip(gap) for item in items if item]


def trigrams(item: str) -> set[str]:
    padded = f" {item} "
    return {padded[start : start + 3] for start in range(len(item))}


def similarity_blocks(items: Sequence[str], others: Sequence[str]) -> Iterator[Array]:
    """The similarity of every item to every other, a block of items at a time."""
    other_sets = [trigrams(other) for other in others]
    vocabulary = {gram: number for number, gram in enumerate(set().union(*other_sets))}
    other_grams, other_sizes = _incidence(other_sets, vocabulary)
    other_grams = other_grams.T.tocsr()
    block = max(1, _PAIRS_AT_ONCE // max(100, len(others)))
    for start in range(0, len(items), block):
        grams, sizes = _incidence([trigrams(i) for i in items[start : start + block]], vocabulary)
        shared = (grams @ other_grams).toarray()
        yield IDENTICAL * shared // (sizes[:, None] + other_sizes - shared)


def _incidence(sets: list[set[str]], vocabulary: dict[str, int]) -> tuple["csr_array", Array]:
    from scipy.sparse import csr_array

    known = [[vocabulary[gram] for gram in grams if gram in vocabulary] for grams in sets]
    columns = np.array([number for numbers in known for number in numbers], np.int32)
    cells = (np.ones(len(columns), np.int32), columns, offsets([len(k) for k in known]))
    sizes = np.array([len(grams) for grams in sets], np.int32)
    return csr_array(cells, shape=(len(sets), len(vocabulary))), sizes


def are_contrasted(contrasts: Contrasts, item: str, leader: str) -> bool:
    one, other = f" {item} ", f" {leader} "
    return (
        re.findall("[0-9]", one) != re.findall("[0-9]", other)
        or any((marker in one) != (marker in other) for marker in contrasts.markers)
        or any(_side(pair, one) * _side(pair, other) < 0 for pair in contrasts.opposites)
        or _adds_prefix(contrasts.prefixes, one, other)
        or _adds_prefix(contrasts.prefixes, other, one)
    )


def _side(opposites: tuple[str, str], text: str) -> int:
    """1 if the text holds only the first, -1 if only the second, and else 0."""
    return (opposites[0] in text) - (opposites[1] in text)


def _adds_prefix(prefixes: Sequence[str], one: str, other: str) -> bool:
    for start in (gap.end() for gap in re.finditer(" ", one)):
        for prefix in prefixes:
            if one.startswith(prefix, start):
                stem = one[start + len(prefix) :][:STEM_LENGTH]
                is_bare = f" {stem}" in other and f" {prefix}{stem}" not in other
                if len(stem) == STEM_LENGTH and is_bare:
                    return True
    return False


def nearest_centres(
    items: Sequence[str], leaders: Sequence[str], threshold: int, contrasts: Contrasts | None
) -> Array:
    """The number of each item's most similar leader; -1 where none reaches the threshold."""
    found = np.full(len(items), -1)
    rows = (row for block in similarity_blocks(items, leaders) for row in block)
    for index, (item, row) in enumerate(zip(items, rows, strict=True)):
        while row[best := row.argmax()] >= threshold:
            if not (contrasts and are_contrasted(contrasts, item, leaders[best])):
                found[index] = best
                break
            row[best] = 0
    return found


def find_groups(encoder: TextGroups, items: Sequence[str]) -> list[int]:
    """Each item's group; -1 for none."""
    listed = dict(zip(encoder.spellings, encoder.groups, strict=True))
    leaders = encoder.spellings[: encoder.leader_count]
    nearest = nearest_centres(items, leaders, encoder.threshold, encoder.contrasts)
    similar = np.array([*encoder.groups, -1])[nearest].tolist()
    return [listed.get(item, group) for item, group in zip(items, similar, strict=True)]


def encode_groups(encoder: TextGroups, texts: Sequence[str]) -> Array:
    splitter = ItemSplitter(encoder.folds, encoder.expansions)
    listed = {text: splitter.items(text) for text in set(texts)}
    items = list(set().union(*listed.values()))
    group = dict(zip(items, find_groups(encoder, items), strict=True))
    slots = np.zeros((len(texts), len(encoder.names)))
    for row, text in zip(slots, texts, strict=True):
        for item in listed[text]:
            if group[item] >= 0:
                row[group[item]] = 1
    return slots
