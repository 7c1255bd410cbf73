"""Rules and their conditions as fields of bits, and the C that reads each field."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.rules.nesting import Record
from treec.codegen.embedded.storage import store
from treec.ir.floats import order_keys
from treec.lowering.diagram import BinarySplit

_WORD_BITS = 32
_TABLE_CODE_BYTES = 12  # to look a condition up

Fields = Mapping[str, Sequence[int]]  # each field's value in every item


@dataclass(frozen=True)
class Cuts:
    """How the C compares a value's key with the key `(cut << shift) + base`."""

    shift: int
    base: int  # modulo the keys' width
    negates: bool  # whether a negative float's bits must be made into its key


@dataclass(frozen=True)
class Words:
    """Items of `bits` bits, end to end, with the first field in the lowest bits."""

    array: CArray
    bits: int
    fields: dict[str, tuple[int, int]]  # each one's offset and width

    @property
    def bytes_read(self) -> int:
        return math.ceil((self.bits + _largest_offset(self.bits)) / 8)


@dataclass(frozen=True)
class PackedRules:
    rules: Words
    conditions: Words | None  # None if they are in the rules, or too wide for a word
    arrays: list[CArray]
    read: dict[str, str]  # the C for each field; `rule` and `condition` are the words
    constant: dict[str, int]  # the fields that never vary
    cuts: Cuts
    count: int

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays)


def stored_bits(bits: int) -> int:
    """A rule's width, padded so that it never straddles more bytes than a word has."""
    while bits < _WORD_BITS < bits + _largest_offset(bits):
        bits += 1
    return bits


def _largest_offset(bits: int) -> int:
    """Of an item within its first byte."""
    return 8 - math.gcd(bits, 8)


def pack_rules(records: list[Record], keys: Keys) -> PackedRules | None:
    """The smaller packing: with each condition in its rules, or in a table. None if neither can."""
    splits = list(dict.fromkeys(record.split for record in records))
    if (found := _condition_fields(splits, keys)) is None:
        return None
    conditions, cuts = found
    numbers = {split: number for number, split in enumerate(splits)}
    indexes = [numbers[record.split] for record in records]
    votes, vote_indexes = np.unique([record.vote for record in records], return_inverse=True)
    own = {
        "depth": [record.depth for record in records],
        "goes_right": [int(record.goes_right) for record in records],
        "score": [record.score for record in records],
        "vote": vote_indexes.tolist(),
    }
    prefix, every = keys.prefix, {**own, **conditions}
    constant = {name: values[0] for name, values in every.items() if len(set(values)) == 1}
    vote_table = store(prefix, "votes", votes)

    def packed(fields: Fields, table: Fields) -> PackedRules | None:
        fields, table = ({n: v for n, v in f.items() if n not in constant} for f in (fields, table))
        if (rules := _words(prefix, "rules", fields, 1)) is None:
            return None
        read = {name: f"{value}u" for name, value in constant.items()} | {"index": "0u"}
        read |= _readers("rule", rules)
        arrays, words = [rules.array, vote_table], None
        if table and (words := _words(prefix, "conditions", table, 8)):
            arrays.append(words.array)
            read |= _readers("condition", words)
        elif table:  # the cuts have an array of their own, and the rest of a condition a word
            rest = {name: values for name, values in table.items() if name != "cut"}
            arrays.append(store(prefix, "cuts", np.array(table["cut"], np.uint64)))
            read["cut"] = arrays[-1].at(read["index"])
            if rest and (words := _words(prefix, "conditions", rest, 8)):
                arrays.append(words.array)
                read |= _readers("condition", words)
        read["vote"] = vote_table.at(read["vote"])
        return PackedRules(rules, words, arrays, read, constant, cuts, len(records))

    inline = {name: [values[index] for index in indexes] for name, values in conditions.items()}
    choices = (packed(own | inline, {}), packed(own | {"index": indexes}, conditions))
    return min(
        filter(None, choices),
        key=lambda choice: choice.size + _TABLE_CODE_BYTES * (len(choice.arrays) - 2),
        default=None,
    )


def _condition_fields(splits: list[BinarySplit], keys: Keys) -> tuple[Fields, Cuts] | None:
    """None unless each split tests for a value above a cut, or for one value."""
    top = np.inf if keys.is_float else np.iinfo(keys.dtype).max  # no value is above this
    edges = [_keys(split.edges or [top], keys) for split in splits]
    if any(own[-1] - own[0] > 1 for own in edges):
        return None
    cuts, is_match = [own[-1] for own in edges], [len(own) - 1 for own in edges]
    base = min(cuts)
    step = math.gcd(*(cut - base for cut in cuts)) or 1
    shift = (step & -step).bit_length() - 1
    if base > 0 and not base % (1 << shift):
        is_as_short = (max(cuts) >> shift).bit_length() == (max(cuts) - base >> shift).bit_length()
        base = 0 if is_as_short else base
    fields = {
        "position": [split.position for split in splits],
        "is_match": is_match,
        # As a rule a missing value is above every cut, and matches nothing.
        "is_unusual": [
            int(keys.takes_missing and split.missing_right == match)
            for split, match in zip(splits, is_match, strict=True)
        ],
        "cut": [cut - base >> shift for cut in cuts],
    }
    negates = keys.is_float and min(own[0] for own in edges) < 0
    return fields, Cuts(shift, base % (1 << max(keys.bits, _WORD_BITS)), negates)


def _keys(values: Sequence[float], keys: Keys) -> list[int]:
    stored = np.array(values, keys.row_dtype)
    return (order_keys(stored) if keys.is_float else stored).tolist()


def _words(prefix: str, stem: str, fields: Fields, multiple: int) -> Words | None:
    """None if an item needs more than a word. Its bits are padded to a `multiple`."""
    layout, used = {}, 0
    for name, values in fields.items():
        layout[name] = used, max(values).bit_length()
        used += layout[name][1]
    bits = stored_bits(-(-max(used, 1) // multiple) * multiple)
    if bits > _WORD_BITS:
        return None
    items = sum((np.array(fields[name]) << offset for name, (offset, _) in layout.items()), 0)
    items = np.atleast_1d(items)
    if multiple == 8 and bits != 24:  # one load can read it
        return Words(store(prefix, stem, items, f"u{bits // 8}"), bits, layout)
    stream = np.packbits((items[:, None] >> np.arange(bits) & 1).ravel(), bitorder="little")
    length = (len(items) - 1) * bits // 8 + math.ceil((bits + _largest_offset(bits)) / 8)
    return Words(store(prefix, stem, np.pad(stream, (0, length - len(stream)))), bits, layout)


def _readers(word: str, words: Words) -> dict[str, str]:
    """A word's highest bits may belong to the next item, unless the items are whole bytes."""
    found = {}
    for name, (offset, width) in words.fields.items():
        value = f"({word} >> {offset}u)" if offset else word
        is_last = name == list(words.fields)[-1] and words.bits % 8 == 0
        found[name] = value if is_last else f"({value} & {(1 << width) - 1:#x}u)"
    return found
