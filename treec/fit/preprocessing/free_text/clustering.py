"""Clustering the variants in a column of free text, by Hartigan's leader algorithm.

A variant is one item of a cell, once normalised; users' files and `TextGroups` call it a spelling.
Variants are taken commonest first, and one that is like no earlier centre becomes a centre. Each
then joins its most similar centre, so members are never linked by a chain of other members.

A variant that is common enough for a column starts its own cluster, unless it could be a typo for
its centre: "photo etching" is not "etching". However rare, a variant never joins a centre that
`contrasts` sets it apart from: "no diabetes" is not "diabetes".
"""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from treec.errors import OptionError
from treec.fit.preprocessing.free_text.characters import character_folds
from treec.fit.preprocessing.free_text.contrasts import CONTRASTS
from treec.ir.text import BREAK, GAP, ITEM_LENGTH, TextGroups
from treec.reference.text_groups import (
    ItemSplitter,
    are_contrasted,
    find_groups,
    nearest_centres,
    similarity_blocks,
)

_CANDIDATES_PER_GROUP = 5  # centres tried for each group that may be kept; bounds the work
_BLOCK = 1000  # variants compared at once; bounds the memory
_COMMON_ROWS = 4  # a variant in this many rows joins a centre only if it could be a typo
_FREQUENT_ROWS = 10  # and in this many, only if it is also much rarer and one edit away


@dataclass(frozen=True)
class Vocabulary:
    """A column's cleaning rules, and in how many rows each variant occurs, commonest first."""

    folds: tuple[tuple[int, int, int], ...]
    expansions: dict[str, str]
    rows: dict[str, int]

    def encoder(self, centres: dict[str, int], names: list[str], threshold: int) -> TextGroups:
        """The encoder with these centres, each with the index of its group in `names`."""
        listed = (tuple(names), tuple(centres), tuple(centres.values()), len(centres))
        return TextGroups(*listed, threshold, self.folds, self.expansions, CONTRASTS)


def read_vocabulary(
    texts: Sequence[str],
    separators: str,
    conjunctions: Sequence[str],
    abbreviations: Mapping[str, str],
    listed: Sequence[str] = (),
) -> Vocabulary:
    """Split the cells into variants. `listed` is the user's own, whose characters count too."""
    cells = Counter(texts)
    words = [*conjunctions, *abbreviations, *abbreviations.values(), *listed]
    folds = character_folds([*cells, *words], separators)
    plain = ItemSplitter(folds, {})
    expansions = {_one_word(plain, word): chr(BREAK) for word in conjunctions}
    splitter = ItemSplitter(folds, dict(expansions))
    for short, long in abbreviations.items():
        expansions[_one_word(plain, short)] = chr(BREAK).join(splitter.items(long))
    splitter, rows = ItemSplitter(folds, expansions), Counter[str]()
    for text, count in cells.items():
        for item in set(splitter.items(text)):
            rows[item] += count
    ranked = sorted(rows, key=lambda item: (-rows[item], len(item), item))
    return Vocabulary(folds, expansions, {item: rows[item] for item in ranked})


def _one_word(plain: ItemSplitter, text: str) -> str:
    items = plain.items(text)
    if len(items) != 1 or chr(GAP) in items[0] or len(items[0]) >= ITEM_LENGTH:
        raise OptionError(
            f"the abbreviation or conjunction {text!r} is not one word; "
            "put a longer spelling in its group by the groups file"
        )
    return items[0]


def find_centres(
    variants: Sequence[str], threshold: int, most: int, common: Mapping[str, int]
) -> list[str]:
    """Up to `most` centres. `common` has the rows of the variants that join only as typos."""
    centres: list[str] = []
    for start in range(0, len(variants), _BLOCK):
        block = variants[start : start + _BLOCK]
        rivals = [*centres, *block]
        is_centre = np.arange(len(rivals)) < len(centres)
        scores = (row for rows in similarity_blocks(block, rivals) for row in rows)
        for index, (variant, row) in enumerate(zip(block, scores, strict=True)):
            alike = np.flatnonzero(is_centre & (row >= threshold))
            joins = any(_may_join(variant, rivals[i], common) for i in alike)
            is_centre[len(centres) + index] = not joins
        centres = list(itertools.compress(rivals, is_centre))
        if len(centres) >= most:
            break
    return centres[:most]


def _may_join(variant: str, centre: str, common: Mapping[str, int]) -> bool:
    if are_contrasted(CONTRASTS, variant, centre):
        return False
    if variant not in common:
        return True
    if common[variant] < _FREQUENT_ROWS:
        return _could_be_typo(variant, centre)
    if len({text.replace(" ", "").removesuffix("s") for text in (variant, centre)}) == 1:
        return True  # they differ only in spaces, or as a plural does
    is_much_rarer = 2 * common[variant] < common[centre]
    return is_much_rarer and _could_be_typo(variant, centre) and _is_one_edit(variant, centre)


def _is_one_edit(one: str, other: str) -> bool:
    """Whether a character is added, lost or changed, or two have changed places."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])


def _could_be_typo(variant: str, centre: str) -> bool:
    """About as long, and with the same very short words, in which one letter is the meaning."""
    short = [{word for word in text.split() if len(word) <= 2} for text in (variant, centre)]
    return abs(len(variant) - len(centre)) <= 2 and short[0] == short[1]


def learn_groups(vocabulary: Vocabulary, threshold: int, least_rows: int, most: int) -> TextGroups:
    """The largest groups, each named after its centre. The very largest is always kept."""
    variants = list(vocabulary.rows)
    common = {s: n for s, n in vocabulary.rows.items() if n >= max(least_rows, _COMMON_ROWS)}
    centres = find_centres(variants, threshold, _CANDIDATES_PER_GROUP * most, common)
    nearest = nearest_centres(variants, centres, threshold, CONTRASTS)
    sizes = np.bincount(nearest + 1, list(vocabulary.rows.values()), len(centres) + 1)[1:]
    count = np.clip((sizes >= least_rows).sum(), 1, most)
    names = [centres[index] for index in np.sort(np.argsort(-sizes, kind="stable")[:count])]
    return vocabulary.encoder({name: index for index, name in enumerate(names)}, names, threshold)


def given_groups(
    vocabulary: Vocabulary, threshold: int, pairs: Sequence[tuple[str, str]]
) -> TextGroups:
    """Groups as a user listed them: variants, each with its group's name or "" for none.

    A group has as many centres as it takes for every member to be like one. The encoder lists only
    those, and the variants that similarity alone would put elsewhere.
    """
    given = _cleaned(vocabulary, pairs)
    members: dict[str, list[str]] = {}
    for variant, name in given.items():
        members.setdefault(name, []).append(variant)
    members.pop("", None)
    number = {name: index for index, name in enumerate(members)} | {"": -1}
    centres = {
        centre: number[name]
        for name, group in members.items()
        for centre in find_centres(group, threshold, len(group), {})
    }
    encoder = vocabulary.encoder(centres, list(members), threshold)
    found = zip(given, find_groups(encoder, list(given)), strict=True)
    moved = {s: number[given[s]] for s, group in found if group != number[given[s]]}
    variants, groups = (*centres, *moved), (*centres.values(), *moved.values())
    return msgspec.structs.replace(encoder, spellings=variants, groups=groups)


def _cleaned(vocabulary: Vocabulary, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    splitter, given = ItemSplitter(vocabulary.folds, vocabulary.expansions), dict[str, str]()
    for variant, name in pairs:
        # Cleaning twice could change a variant: an expansion may hold an abbreviation.
        for item in [variant] if variant in vocabulary.rows else splitter.items(variant):
            if given.setdefault(item, name) != name:
                raise OptionError(
                    f"the groups put {item!r} in both {given[item]!r} and {name!r}; keep one line"
                )
    if not any(given.values()):
        raise OptionError("no spelling has a group; name at least one in the groups file")
    return given
