"""A leaf's *record*: the few bytes at which a walk ends. There are three formats.

- Numbered: a number, which is the answer or an index in a table of values.
- Digits: one value in base 256. The first two bytes are the quantized leaf, and the rest make it
  exact, so the exact fallback needs no second copy.
- Counts: a class or, for a forest's mixed leaf, the index of a list of its class counts.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from treec.codegen.common.arrays import CArray, distinct_rows
from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import Quantization, finest_shift
from treec.codegen.embedded.storage import count_type, store
from treec.codegen.embedded.traversal import Declaration, Traversal
from treec.codegen.embedded.walker import TableWalker
from treec.codegen.embedded.walker.layout import BitField
from treec.ir import Array
from treec.reference.scores import first_sums

_FIRST_BYTES = 127  # the values that a record's first byte may take; nodes need the others
_MAX_DIGITS = 16  # values that differ more in size are better kept in a table
_MAX_TOTAL = 0xFFFF  # of a leaf's class counts


@dataclass(frozen=True)
class Numbered:
    number: BitField


@dataclass(frozen=True)
class Digits:
    least: int  # the quantized leaf that is stored as 0; a multiple of 256, which is quick to add
    shift: int
    most_digits: int  # after the quantized leaf

    def quantized(self, walker: TableWalker) -> str:
        """The C for the quantized leaf in the record at `at`."""
        offset, stored = walker.layout.limit * 256 - self.least, f"{walker.keys.prefix}__two_bytes"
        zero = f"{offset}" if offset >= 0 else f"({offset})"
        return f"(int32_t){stored}(at) - {zero} /* the bytes of a leaf of 0 */"


@dataclass(frozen=True)
class CountLists:
    """Each list is the index of its total, then entries of `class << count_bits | count`.

    The last entry has a count of 0, and stands for the rest of the total.
    """

    entries: CArray
    count_bits: int
    entry_type: str
    start: BitField  # of a record: where its list begins
    totals: CArray
    units: CArray  # for each total, the quantized value of one count
    fractions: CArray  # the bits below those, of `2 ** 32 // total`


@dataclass(frozen=True)
class Counts:
    class_count: int  # a record that begins with less is a pure leaf of that class
    one: int  # the quantized value of a pure leaf
    lists: CountLists | None

    @property
    def unit_shift(self) -> int:
        """How many bits of a total's reciprocal are in `fractions`."""
        return 33 - self.one.bit_length()


LeafFormat = Numbered | Digits | Counts


@dataclass(frozen=True)
class LeafRecords:
    """A model's leaves in one format."""

    codes: Array  # per leaf of the graph
    records: list[bytes]  # per code
    format: LeafFormat
    quantization: Quantization | None = None  # where the records fix it

    @property
    def lists(self) -> CountLists | None:
        return self.format.lists if isinstance(self.format, Counts) else None

    def traversal(self, walker: TableWalker) -> Traversal:
        """Declares `at`, and then `leaf` for numbered leaves or `pure`, a class, for counts."""
        walk = f"{walker.function}({walker.root}, {walker.input})"
        declarations = [Declaration(f"{walker.keys.prefix}__cursor", "at", walk)]
        if isinstance(self.format, Numbered):
            number = self.format.number
            declarations.append(Declaration(number.type, "leaf", walker.read_record(number)))
        elif isinstance(self.format, Counts):
            declarations.append(Declaration("unsigned", "pure", walker.read_record(BitField(0, 8))))
        return Traversal(walker.buffer, declarations)


def as_numbers(codes: Array, count: int) -> LeafRecords:
    """Each code below `count` is its own record."""
    field = number_field(count)
    records = [number.to_bytes(field.width // 8) for number in range(count)]
    return LeafRecords(codes, records, Numbered(field))


def as_values(values: Array) -> LeafRecords:
    """Each leaf's record is its value, a whole number that is not negative."""
    distinct, codes = np.unique(values, return_inverse=True)
    field = number_field(int(distinct[-1]) + 1)
    records = [number.to_bytes(field.width // 8) for number in distinct.tolist()]
    return LeafRecords(codes, records, Numbered(field))


def number_field(count: int, first_bytes: int = _FIRST_BYTES, least_size: int = 1) -> BitField:
    """The fewest whole bytes that tell `count` records apart."""
    size = least_size
    while count > first_bytes << 8 * (size - 1):
        size += 1
    return BitField(0, 8 * size)


def as_digits(context: Context, *, exact: bool = True) -> LeafRecords | None:
    """None unless each leaf has one value. Without `exact`, a record is only the quantized leaf."""
    values = context.graph.leaves.values
    if values.shape[1] > 1 or _needs_minus_zero(context):
        return None
    distinct, codes = np.unique(values[:, 0].astype(np.float64) + 0.0, return_inverse=True)
    # Take the finest shift at which all the quantized leaves fit two bytes.
    room = _FIRST_BYTES * 256
    half_span = max(distinct[-1] / 2 - distinct[0] / 2, np.abs(distinct).max() / 256)
    shift = math.frexp((room - 1) / 2)[1] - math.frexp(half_span)[1]
    while np.ptp((quantized := np.floor(np.ldexp(distinct, shift))) // 256) >= _FIRST_BYTES:
        shift -= 1
    if not exact:
        quantized, merged = np.unique(quantized, return_inverse=True)
        codes = merged[codes]
    precision, least = np.finfo(values.dtype).nmant, int(quantized[0]) // 256 * 256
    tails = _tails(distinct, shift, precision) if exact else [b""] * len(quantized)
    if tails is None:
        return None
    records = [(int(q) - least).to_bytes(2) + t for q, t in zip(quantized, tails, strict=True)]
    digits = Digits(least, shift, max(map(len, tails)))
    return LeafRecords(codes, records, digits, Quantization(quantized[codes, None], shift))


def _tails(values: Array, shift: int, precision: int) -> list[bytes] | None:
    """Each value's further digits, up to a full mantissa or as far as any value needs."""
    exact = [Fraction(value) * Fraction(2) ** shift for value in values.tolist()]
    most = max(math.ceil((value.denominator.bit_length() - 1) / 8) for value in exact)
    if most > _MAX_DIGITS:
        return None
    tails = []
    for value in exact:
        whole, count = (value.numerator << 8 * most) // value.denominator, 0
        while count < most and -(1 << precision) <= whole >> 8 * (most - count) < 1 << precision:
            count += 1
        tails.append((whole % (1 << 8 * most)).to_bytes(most)[:count])
    return tails


def as_counts(context: Context) -> LeafRecords | None:
    """None unless each leaf's values are the proportions of some class counts."""
    graph, class_count = context.graph, context.model.score_count
    if graph.widths.min() < class_count or not 1 < class_count <= _FIRST_BYTES // 2:
        return None
    rows, codes = distinct_rows(graph.leaves.values + 0.0)
    counts = _counts(rows)
    if counts is None or _needs_minus_zero(context):
        return None
    # Pure leaves get the first codes, which the assembler tracks.
    order = np.argsort(counts.sum(1) > 1, kind="stable")
    counts, codes = counts[order], np.argsort(order)[codes]
    totals, top = counts.sum(1), counts.argmax(1)
    records = [bytes([score]) for score in top[totals == 1].tolist()]
    if totals.max() == 1:
        all_pure = Counts(class_count, 1, None)
        return LeafRecords(codes, records, all_pure, Quantization(counts[codes], 0))
    # One count should be worth at least a byte's precision.
    shift = min(finest_shift(context), max(16, int(totals.max()).bit_length() + 8))
    if shift < 0:
        return None
    one = 1 << shift
    lists, starts = _lists(context.names.prefix, counts[totals > 1], one)
    first_record = class_count << lists.start.width - 8
    records += [(first_record + start).to_bytes(lists.start.width // 8) for start in starts]
    quantized = counts * (one // totals[:, None])
    quantized[np.arange(len(top)), top] += one - quantized.sum(1)
    mixed = Counts(class_count, one, lists)
    return LeafRecords(codes, records, mixed, Quantization(quantized[codes], shift))


def _counts(rows: Array) -> Array | None:
    """Whole numbers whose proportions of their total are these rows, bit for bit."""
    if rows.min() < 0 or rows.max() > 1:
        return None
    proportions, indexes = np.unique(rows, return_inverse=True)
    fractions = [Fraction(p).limit_denominator(_MAX_TOTAL) for p in proportions.tolist()]
    denominators = np.array([fraction.denominator for fraction in fractions])
    totals = np.lcm.reduce(denominators[indexes.reshape(rows.shape)], axis=1)[:, None]
    if totals.min() < 1 or totals.max() > _MAX_TOTAL:
        return None
    counts = np.rint(rows * totals).astype(np.int64)
    is_exact = np.array_equal(counts.astype(rows.dtype) / totals.astype(rows.dtype), rows)
    return counts if is_exact and np.array_equal(counts.sum(1), totals[:, 0]) else None


def _lists(prefix: str, counts: Array, one: int) -> tuple[CountLists, list[int]]:
    """The lists, with entries of whichever width makes them smallest, and where each starts."""
    totals, total_indexes = np.unique(counts.sum(1), return_inverse=True)
    choices = []
    for dtype in map(np.dtype, ("u2", "u4") if len(totals) > 256 else ("u1", "u2", "u4")):
        count_bits = min(16, 8 * dtype.itemsize - (counts.shape[1] - 1).bit_length())
        entries, starts = list[int](), []
        for row, total_index in zip(counts.tolist(), total_indexes.tolist(), strict=True):
            starts.append(len(entries))
            entries += [total_index, *_entries(row, count_bits)]
        describe = functools.partial(_describe_lists, counts, [*starts, len(entries)])
        lists = CountLists(
            entries=store(prefix, "count_lists", entries, dtype, describe),
            count_bits=count_bits,
            entry_type=count_type(np.iinfo(dtype).max),
            start=number_field(len(entries), _FIRST_BYTES // 4, least_size=2),
            totals=store(prefix, "count_totals", totals),
            units=store(prefix, "count_units", one // totals),
            fractions=store(prefix, "count_fractions", (1 << 32) // totals % ((1 << 32) // one)),
        )
        choices.append((lists, starts))
    return min(choices, key=lambda choice: choice[0].entries.size)


def _describe_lists(counts: Array, starts: list[int]) -> Iterator[tuple[int, str]]:
    for row, (start, end) in zip(counts.tolist(), itertools.pairwise(starts), strict=True):
        parts = ", ".join(f"{count} of class {k}" for k, count in enumerate(row) if count)
        yield end - start, f"{start}: {parts}"


def _entries(counts: list[int], count_bits: int) -> list[int]:
    """From the least count up. One that is too large for one entry takes several."""
    top, most, entries = counts.index(max(counts)), (1 << count_bits) - 1, []
    for count, score in sorted(zip(counts, range(len(counts)), strict=True)):
        while count and score != top:
            entries.append(score << count_bits | min(count, most))
            count -= min(count, most)
    return [*entries, top << count_bits]


def _needs_minus_zero(context: Context) -> bool:
    """Digits and counts cannot hold -0.0. Its sign shows in a median, or a sum of nothing else."""
    graph, starts = context.graph, first_sums(context.model.combine)
    is_minus_zero = (graph.leaves.values == 0) & np.signbit(graph.leaves.values)
    if context.model.combine.method == "median":
        return bool(is_minus_zero.any())
    may_keep = np.logical_or.reduceat(is_minus_zero.any(1), graph.first_leaf[:-1])
    kept = (starts == 0) & np.signbit(starts)
    if graph.leaves.values.shape[1] == 1:
        kept[graph.first_score[~may_keep]] = False
    return bool(kept.any())
