"""How free text is split into items, and items matched to groups. See ir.text.TextGroups."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from treec.ir import Array
from treec.ir import text as rules
from treec.ir.text import IDENTICAL, STEM_LENGTH, Contrasts, TextGroups

_PAIRS_AT_ONCE = 4_000_000  # bounds the memory of one table of similarities


class _Translation(dict[int, int | None]):
    """A table for `str.translate`, filled as characters are met."""

    def __init__(self, folds: Sequence[tuple[int, int, int]]) -> None:
        super().__init__({code: code + 32 for code in range(ord("A"), ord("Z") + 1)})
        self._folds = folds

    def __missing__(self, code: int) -> int | None:
        targets = (target for first, last, target in self._folds if first <= code <= last)
        target = next(targets, code if code <= 0xFFFF else rules.UNKNOWN)
        self[code] = None if target == rules.DROPPED else target
        return self[code]


class ItemSplitter:
    """Cleans a cell, and splits it into the items that it lists."""

    def __init__(self, folds: Sequence[tuple[int, int, int]], expansions: Mapping[str, str]):
        self._translation, self._expansions = _Translation(folds), expansions

    def items(self, text: str) -> list[str]:
        gap, stop = chr(rules.GAP), chr(rules.BREAK)
        folded = text.partition("\0")[0].translate(self._translation)
        words = folded.replace(stop, gap + stop + gap).split(gap)
        expanded = gap.join([self._expansions.get(word, word) for word in words])
        items = (gap.join(filter(None, part.split(gap))) for part in expanded.split(stop))
        return [item[: rules.ITEM_LENGTH].rstrip(gap) for item in items if item]


def trigrams(item: str) -> set[str]:
    padded = f" {item} "
    return {padded[start : start + 3] for start in range(len(item))}


def similarity_blocks(items: Sequence[str], others: Sequence[str]) -> Iterator[Array]:
    """The similarity of every item to every other, in tables of some items x all the others."""
    holders: dict[str, list[int]] = defaultdict(list)  # by trigram: the others that have it
    other_sizes = np.zeros(len(others), np.int32)
    for index, grams in enumerate(map(trigrams, others)):
        other_sizes[index] = len(grams)
        for gram in grams:
            holders[gram].append(index)
    postings = {gram: np.array(indices) for gram, indices in holders.items()}
    block_size = max(1, _PAIRS_AT_ONCE // max(100, len(others)))
    for start in range(0, len(items), block_size):
        block = [trigrams(item) for item in items[start : start + block_size]]
        shared = np.zeros((len(block), len(others)), np.int32)
        for row, grams in zip(shared, block, strict=True):
            if found := [postings[gram] for gram in grams if gram in postings]:
                row[:] = np.bincount(np.concatenate(found), minlength=len(others))
        sizes = np.array([len(grams) for grams in block], np.int32)
        yield IDENTICAL * shared // (sizes[:, None] + other_sizes - shared)


def are_contrasted(contrasts: Contrasts, item: str, centre: str) -> bool:
    """Whether a rule of `Contrasts` sets the two apart."""
    one, other = f" {item} ", f" {centre} "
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
    items: Sequence[str], centres: Sequence[str], threshold: int, contrasts: Contrasts | None
) -> Array:
    """The number of each item's most similar centre; -1 where none reaches the threshold."""
    found = np.full(len(items), -1)
    rows = (row for block in similarity_blocks(items, centres) for row in block)
    for index, (item, row) in enumerate(zip(items, rows, strict=True)):
        while row[best := row.argmax()] >= threshold:
            if not (contrasts and are_contrasted(contrasts, item, centres[best])):
                found[index] = best
                break
            row[best] = 0
    return found


def find_groups(encoder: TextGroups, items: Sequence[str]) -> list[int]:
    """Each item's group; -1 for none."""
    listed = dict(zip(encoder.spellings, encoder.groups, strict=True))
    centres = encoder.spellings[: encoder.leader_count]
    nearest = nearest_centres(items, centres, encoder.threshold, encoder.contrasts)
    similar = np.array([*encoder.groups, -1])[nearest].tolist()
    return [listed.get(item, group) for item, group in zip(items, similar, strict=True)]


def encode_groups(encoder: TextGroups, texts: Sequence[str]) -> Array:
    """Texts x groups: 1 where the text names the group."""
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
