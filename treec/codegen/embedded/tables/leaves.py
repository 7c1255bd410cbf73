"""What a walk ends at: a few bytes, the leaf's *token*, in one of three forms.

- numbered: a number, which is the answer or a place in a table of values.
- digits: one value in base 256. The first two bytes are its amount in the integer sums, and the
  rest make it exact, so the replay needs no second copy.
- shares: a class, or a place in a list of the class counts that give a forest's mixed leaf.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import Rounding, finest_shift
from treec.codegen.embedded.storage import Stored, count_type, store
from treec.codegen.embedded.tables.layout import Field
from treec.ir import Array
from treec.reference.scores import first_sums

MAX_HEADS = 127  # first bytes that tokens may take
MAX_DIGITS = 16
MAX_TOTAL = 0xFFFF


@dataclass(frozen=True)
class Numbered:
    number: Field
    count: int
    form: str = "numbered"


@dataclass(frozen=True)
class Digits:
    amount: Field
    least: int  # what an amount of 0 stands for
    shift: int
    most_digits: int  # after the amount
    form: str = "digits"


@dataclass(frozen=True)
class Lists:
    """A mixed leaf's list is the place of its total, then entries of `class << count_bits | count`.

    The last entry has a count of 0, and takes the rest.
    """

    entries: Stored
    count_bits: int
    type: str  # holds an entry
    place: Field  # in a token
    totals: Stored
    units: Stored  # the amount of one count, for each total


@dataclass(frozen=True)
class Shares:
    class_count: int  # a token below this is a class, and any other the place of a list
    one: int  # the amount of a pure leaf
    lists: Lists | None
    form: str = "shares"


Reader = Numbered | Digits | Shares


class Coded(NamedTuple):
    codes: Array  # per leaf of the graph
    tokens: list[bytes]  # per code
    reader: Reader
    rounding: Rounding | None = None  # where the tokens fix it


def numbered(codes: Array, count: int) -> Coded:
    field = _number_field(count)
    tokens = [number.to_bytes(field.width // 8) for number in range(count)]
    return Coded(codes, tokens, Numbered(field, count))


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """The distinct rows, bit for bit, and each row's place among them."""
    whole = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").ravel()
    _, first, places = np.unique(whole, return_index=True, return_inverse=True)
    return values[first], places


def as_digits(context: Context, *, exact: bool = True) -> Coded | None:
    """Without `exact`, tokens end after the amount."""
    values = context.graph.leaves.values
    if values.shape[1] > 1 or _needs_minus_zero(context):
        return None
    distinct, codes = np.unique(values[:, 0].astype(np.float64) + 0.0, return_inverse=True)
    half_span = max(distinct[-1] / 2 - distinct[0] / 2, np.abs(distinct).max() / 2**8)
    shift = math.frexp((MAX_HEADS * 256 - 1) / 2)[1] - math.frexp(half_span)[1]
    while np.ptp(amounts := np.floor(np.ldexp(distinct, shift))) >= MAX_HEADS * 256:
        shift -= 1
    if not exact:
        codes, amounts = np.unique(amounts, return_inverse=True)[1][codes], np.unique(amounts)
    precision, least = np.finfo(values.dtype).nmant, int(amounts[0])
    tails = _tails(distinct, shift, precision) if exact else [b""] * len(amounts)
    if tails is None:
        return None
    tokens = [(int(a) - least).to_bytes(2) + tail for a, tail in zip(amounts, tails, strict=True)]
    reader = Digits(Field(0, 16), least, shift, max(map(len, tails)))
    return Coded(codes, tokens, reader, Rounding(amounts[codes, None], shift))


def _tails(values: Array, shift: int, precision: int) -> list[bytes] | None:
    """Digits go on until they make a full mantissa, or as far as any value needs."""
    exact = [Fraction(value) * Fraction(2) ** shift for value in values.tolist()]
    most = max(-(-(value.denominator.bit_length() - 1) // 8) for value in exact)
    if most > MAX_DIGITS:
        return None
    tails = []
    for value in exact:
        whole, count = (value.numerator << 8 * most) // value.denominator, 0
        while count < most and -(1 << precision) <= whole >> 8 * (most - count) < 1 << precision:
            count += 1
        tails.append((whole % (1 << 8 * most)).to_bytes(most)[:count])
    return tails


def as_shares(context: Context) -> Coded | None:
    graph = context.graph
    class_count = context.model.score_count
    if graph.widths.min() < class_count or not 1 < class_count <= MAX_HEADS // 2:
        return None
    rows, codes = distinct_rows(graph.leaves.values + 0.0)
    counts = _counts(rows)
    if counts is None or _needs_minus_zero(context):
        return None
    # Pure leaves get the first codes, which the assembler looks out for.
    order = np.argsort(counts.sum(1) > 1, kind="stable")
    counts, codes = counts[order], np.argsort(order)[codes]
    totals, top = counts.sum(1), counts.argmax(1)
    tokens = [bytes([score]) for score in top[totals == 1].tolist()]
    if totals.max() == 1:
        return Coded(codes, tokens, Shares(class_count, 1, None), Rounding(counts[codes], 0))
    shift = min(finest_shift(context), max(16, int(totals.max()).bit_length() + 8))
    if shift < 0:
        return None
    lists, starts = _lists(counts[totals > 1], 1 << shift)
    first_token = class_count << lists.place.width - 8
    tokens += [(first_token + start).to_bytes(lists.place.width // 8) for start in starts]
    amounts = counts * ((1 << shift) // totals[:, None])
    amounts[np.arange(len(top)), top] += (1 << shift) - amounts.sum(1)
    reader = Shares(class_count, 1 << shift, lists)
    return Coded(codes, tokens, reader, Rounding(amounts[codes], shift))


def _counts(rows: Array) -> Array | None:
    """Whole numbers whose shares of their total are these rows, bit for bit."""
    if rows.min() < 0 or rows.max() > 1:
        return None
    shares, places = np.unique(rows, return_inverse=True)
    fractions = [Fraction(share).limit_denominator(MAX_TOTAL) for share in shares.tolist()]
    denominators = np.array([fraction.denominator for fraction in fractions])
    totals = np.lcm.reduce(denominators[places.reshape(rows.shape)], axis=1)[:, None]
    if totals.min() < 1 or totals.max() > MAX_TOTAL:
        return None
    counts = np.rint(rows * totals).astype(np.int64)
    is_exact = np.array_equal(counts.astype(rows.dtype) / totals.astype(rows.dtype), rows)
    return counts if is_exact and np.array_equal(counts.sum(1), totals[:, 0]) else None


def _lists(counts: Array, one: int) -> tuple[Lists, list[int]]:
    """The lists, with entries of whichever width is smallest, and where each starts."""
    totals, total_places = np.unique(counts.sum(1), return_inverse=True)
    choices = []
    for dtype in map(np.dtype, ("u1", "u2", "u4")[len(totals) > 256 :]):
        count_bits = min(16, 8 * dtype.itemsize - (counts.shape[1] - 1).bit_length())
        entries, starts = list[int](), []
        for row, total_place in zip(counts.tolist(), total_places.tolist(), strict=True):
            starts.append(len(entries))
            entries += [total_place, *_entries(row, count_bits)]
        lists = Lists(
            entries=store("share_lists", entries, dtype),
            count_bits=count_bits,
            type=count_type(np.iinfo(dtype).max),
            place=_number_field(len(entries), MAX_HEADS // 4, least_size=2),
            totals=store("share_totals", totals),
            units=store("share_units", one // totals),
        )
        choices.append((lists, starts))
    return min(choices, key=lambda choice: choice[0].entries.size)


def _entries(counts: list[int], count_bits: int) -> list[int]:
    """A count that is too large for one entry takes several."""
    top, most, entries = counts.index(max(counts)), (1 << count_bits) - 1, []
    for score, count in enumerate(counts):
        while count and score != top:
            entries.append(score << count_bits | min(count, most))
            count -= min(count, most)
    return [*entries, top << count_bits]


def _number_field(count: int, heads: int = MAX_HEADS, least_size: int = 1) -> Field:
    size = least_size
    while count > heads << 8 * (size - 1):
        size += 1
    return Field(0, 8 * size)


def _needs_minus_zero(context: Context) -> bool:
    """Neither digits nor shares have -0.0, whose sign a median keeps, or a sum of nothing else."""
    graph, starts = context.graph, first_sums(context.model.combine)
    is_minus_zero = (graph.leaves.values == 0) & np.signbit(graph.leaves.values)
    if context.model.combine.method == "median":
        return bool(is_minus_zero.any())
    may_keep = np.logical_or.reduceat(is_minus_zero.any(1), graph.first_leaf[:-1])
    kept = (starts == 0) & np.signbit(starts)
    if graph.leaves.values.shape[1] == 1:
        kept[graph.first_score[~may_keep]] = False
    return bool(kept.any())
