"""Encoders that turn one text input into several slots of a row."""

from typing import ClassVar

from treec.ir.arrays import Record
from treec.ir.guards import require

ITEM_LENGTH = 48  # characters of an item that count; few enough for C to keep on its stack
IDENTICAL = 1000  # similarities are whole thousandths
DROPPED, GAP, BREAK = 0, ord(" "), ord(",")  # what `TextGroups.folds` can map a character to
UNKNOWN = 0xFFFD  # stands for every character beyond 16 bits
STEM_LENGTH = 3  # characters after a prefix that must match


class TextHash(Record, frozen=True, tag_field="encoder", tag="hash"):
    """CatBoost's 32-bit hash of the text, as its high and low halves, which a float can hold."""

    # Imputed texts, in turn: the hash of the first becomes that of the second. None is a gap.
    swaps: tuple[tuple[str | None, str], ...] = ()
    slot_names: ClassVar = ("hash high", "hash low")
    largest_value: ClassVar = 0xFFFF  # of any slot

    def check(self) -> None:
        """Refuse fields that do not fit each other."""


class Contrasts(Record, frozen=True):
    """What sets two items apart, however alike they are. With a GAP before and after each:

    - their digits differ, taken in order;
    - only one holds a marker;
    - each holds one of a pair of opposites, and not the other; or
    - a word in one begins with a prefix and STEM_LENGTH more characters, and the other has a word
      that begins with those characters, but none that begins with both.
    """

    markers: tuple[str, ...]
    opposites: tuple[tuple[str, str], ...]
    prefixes: tuple[str, ...]

    @property
    def texts(self) -> list[str]:
        return [*self.markers, *(text for pair in self.opposites for text in pair), *self.prefixes]


class TextGroups(Record, frozen=True, tag_field="encoder", tag="groups"):
    """Free text that lists things. Each group has a slot: 1 if the text names it, else 0.

    1. The text ends at its first NUL. A to Z become small, a character in a range of `folds`
       becomes that range's target, and any other beyond 16 bits becomes UNKNOWN.
    2. GAP ends a word, and BREAK ends an item too. A word in `expansions` gives way to its
       replacement, which may hold both. An item is its words with one GAP between them, cut
       to ITEM_LENGTH characters, less a last GAP.
    3. An item that is one of `spellings` has that spelling's group. Any other has the group of
       the first most similar cluster centre, if that similarity reaches `threshold`. Centres that
       `contrasts` set apart from the item do not count.

    Similarity is the Jaccard index of the two items' trigrams, `IDENTICAL * shared // either`,
    with a GAP put before and after each item.
    """

    names: tuple[str, ...]
    spellings: tuple[str, ...]
    groups: tuple[int, ...]  # for each spelling; -1 for none
    leader_count: int  # this many of the first spellings are cluster centres
    threshold: int
    folds: tuple[tuple[int, int, int], ...]  # first, last and target, in order
    expansions: dict[str, str]
    contrasts: Contrasts | None = None
    largest_value: ClassVar = 1  # of any slot

    @property
    def slot_names(self) -> tuple[str, ...]:
        return self.names

    def check(self) -> None:
        """Refuse fields that do not fit each other."""
        require(len(self.names) > 0, "a text input has no groups")
        require(len(self.groups) == len(set(self.spellings)), "spellings and groups differ")
        require(0 < self.leader_count <= len(self.spellings) == len(self.groups), "no centres")
        require([-1 <= group < len(self.names) for group in self.groups], "a group is unknown")
        require(0 < self.threshold <= IDENTICAL, "a similarity is out of range")
        contrasts = self.contrasts.texts if self.contrasts else []
        words = [*self.spellings, *self.expansions, *contrasts]
        require([0 < len(word) <= ITEM_LENGTH for word in words], "a spelling is too long")
        letters = "".join([*words, *self.expansions.values()])
        require(min(letters) > "\0" and max(letters) <= "\uffff", "a spelling is not cleaned")
        require(len(self.folds) > 0, "a text input has no separators")
        previous = 0
        for first, last, target in self.folds:
            require(previous < first <= last <= 0x10FFFF, "characters are out of order")
            require(0 <= target <= 0xFFFF, "a character is out of range")
            previous = last


TextEncoder = TextHash | TextGroups
