"""Grouping the spellings in a column of free text.

Spellings are taken commonest first, and one that is like no earlier leader becomes a leader. Each
then joins its most similar leader. So a member is like its leader itself, never by way of a chain
of other members.

A spelling that is common enough for a column leads a group of its own unless it could be a slip for
its leader: "photo etching" is not "etching". However rare, a spelling never joins one that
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

_CANDIDATES_PER_GROUP = 5  # leaders tried for each group that may be kept; bounds the work
_BLOCK = 1000
_COMMON_ROWS = 4
_FREQUENT_ROWS = 10


@dataclass(frozen=True)
class Vocabulary:
    """A column's cleaning rules, and in how many rows each spelling stands, commonest first."""

    folds: tuple[tuple[int, int, int], ...]
    expansions: dict[str, str]
    rows: dict[str, int]

    @property
    def splitter(self) -> ItemSplitter:
        return ItemSplitter(self.folds, self.expansions)


def read_vocabulary(
    texts: Sequence[str],
    separators: str,
    conjunctions: Sequence[str],
    abbreviations: Mapping[str, str],
    listed: Sequence[str] = (),
) -> Vocabulary:
    """`listed` is further text whose characters must be known: a user's own spellings."""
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


def find_leaders(
    spellings: Sequence[str], threshold: int, most: int, common: Mapping[str, int]
) -> list[str]:
    """A spelling whose rows are in `common` follows only a leader for which it could be a slip."""
    leaders: list[str] = []
    for start in range(0, len(spellings), _BLOCK):
        block = spellings[start : start + _BLOCK]
        rivals = [*leaders, *block]
        leads = np.arange(len(rivals)) < len(leaders)
        scores = (row for rows in similarity_blocks(block, rivals) for row in rows)
        for place, (spelling, row) in enumerate(zip(block, scores, strict=True)):
            alike = np.flatnonzero(leads & (row >= threshold))
            follows = any(_may_follow(spelling, rivals[i], common) for i in alike)
            leads[len(leaders) + place] = not follows
        leaders = list(itertools.compress(rivals, leads))
        if len(leaders) >= most:
            break
    return leaders[:most]


def _may_follow(spelling: str, leader: str, common: Mapping[str, int]) -> bool:
    if are_contrasted(CONTRASTS, spelling, leader):
        return False
    if spelling not in common:
        return True
    if common[spelling] < _FREQUENT_ROWS:
        return _could_be_slip(spelling, leader)
    if len({text.replace(" ", "").removesuffix("s") for text in (spelling, leader)}) == 1:
        return True  # they differ only in spaces, or as a plural does
    is_much_rarer = 2 * common[spelling] < common[leader]
    return is_much_rarer and _could_be_slip(spelling, leader) and _is_one_edit(spelling, leader)


def _is_one_edit(one: str, other: str) -> bool:
    """Whether a character is added, lost or changed, or two have changed places."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    return max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])


def _could_be_slip(spelling: str, leader: str) -> bool:
    """About as long, and with the same very short words, in which one letter is the meaning."""
    short = [{word for word in text.split() if len(word) <= 2} for text in (spelling, leader)]
    return abs(len(spelling) - len(leader)) <= 2 and short[0] == short[1]


def learn_groups(vocabulary: Vocabulary, threshold: int, least_rows: int, most: int) -> TextGroups:
    """The largest groups, each named after its leader. The very largest is always kept."""
    spellings = list(vocabulary.rows)
    common = {s: n for s, n in vocabulary.rows.items() if n >= max(least_rows, _COMMON_ROWS)}
    leaders = find_leaders(spellings, threshold, _CANDIDATES_PER_GROUP * most, common)
    nearest = nearest_centres(spellings, leaders, threshold, CONTRASTS)
    sizes = np.bincount(nearest + 1, list(vocabulary.rows.values()), len(leaders) + 1)[1:]
    count = np.clip((sizes >= least_rows).sum(), 1, most)
    names = tuple(leaders[place] for place in np.sort(np.argsort(-sizes, kind="stable")[:count]))
    return TextGroups(
        names, names, tuple(range(count)), len(names), threshold, vocabulary.folds,
        vocabulary.expansions, CONTRASTS,
    )  # fmt: skip


def given_groups(
    vocabulary: Vocabulary, threshold: int, pairs: Sequence[tuple[str, str]]
) -> TextGroups:
    """Groups as a user listed them: spellings, each with its group's name or "" for none.

    A group has as many leaders as it takes for every member to be like one. The encoder lists only
    those, and the spellings that similarity alone would put elsewhere.
    """
    given = _cleaned(vocabulary, pairs)
    members: dict[str, list[str]] = {}
    for spelling, name in given.items():
        members.setdefault(name, []).append(spelling)
    members.pop("", None)
    number = {name: place for place, name in enumerate(members)} | {"": -1}
    leaders = [
        s for group in members.values() for s in find_leaders(group, threshold, len(group), {})
    ]
    groups = tuple(number[given[leader]] for leader in leaders)
    encoder = TextGroups(
        tuple(members), tuple(leaders), groups, len(leaders), threshold, vocabulary.folds,
        vocabulary.expansions, CONTRASTS,
    )  # fmt: skip
    found = zip(given, find_groups(encoder, list(given)), strict=True)
    moved = {s: number[given[s]] for s, group in found if group != number[given[s]]}
    return msgspec.structs.replace(
        encoder, spellings=(*leaders, *moved), groups=(*groups, *moved.values())
    )


def _cleaned(vocabulary: Vocabulary, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    splitter, given = vocabulary.splitter, dict[str, str]()
    for spelling, name in pairs:
        # Cleaning twice could change a spelling: an expansion may hold an abbreviation.
        for item in [spelling] if spelling in vocabulary.rows else splitter.items(spelling):
            if given.setdefault(item, name) != name:
                raise OptionError(
                    f"the groups put {item!r} in both {given[item]!r} and {name!r}; keep one line"
                )
    if not any(given.values()):
        raise OptionError("no spelling has a group; name at least one in the groups file")
    return given
