"""The quick form of NAME__replay, which decides a close call from sums in wide integers.

It serves wherever the leaves' range fits `wide_sums`, and the steps after the sum are simple.
`exact_fallback` serves the rest. It gets a leaf's exact value in one of three ways:

- from the record's digits;
- by dividing the record's class counts;
- from a list of *terms*, each a score and a value that is not zero.

Where it is cheap, `predict` notes each tree's leaf in `leaves`, and no tree is walked twice.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray, distinct_rows
from treec.codegen.common.context import Context
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.embedded.fixed_point import FixedPoint, largest_sum
from treec.codegen.embedded.leaves import Counts, Digits
from treec.codegen.embedded.scores import Scoring
from treec.codegen.embedded.storage import count_type, store, tables_in
from treec.codegen.embedded.traversal import Addend, is_round_robin, plan_addend
from treec.codegen.embedded.wide_sums import (
    Division,
    WideFormat,
    WideTable,
    fraction_bits,
    is_plain_divisor,
    plan_division,
)
from treec.ir import Array
from treec.ir.floats import last_where
from treec.reference.scores import finish_sums, first_sums

_MOST_NOTE_BYTES = {16: 256, 32: 1024}  # of stack, by the bits of an `int`
_SOFT_FLOAT_BYTES = 512  # of code, roughly, which terms make needless
_ROUNDING_ROOM = 1.01  # rounding cannot take a sum this far beyond the true one


@dataclass(frozen=True)
class DigitBytes:
    """Where a record's parts go in a wide integer."""

    format: Digits
    quantized_shift: int  # in `bits`
    words: dict[int, list[tuple[int, int]]]  # from the lowest word: each byte's place and shift


@dataclass(frozen=True)
class Quotients:
    """Class counts are divided in steps of `step_bits`, which give `guard_bits` too many."""

    format: Counts
    steps: int = 0
    step_bits: int = 0
    guard_bits: int = 0


@dataclass(frozen=True)
class Terms:
    """An entry is twice a term's score, counted from the tree's first, plus 1 for a leaf's last."""

    entries: CArray
    values: WideTable
    indexes: CArray | None  # of each term's value, where terms share them
    firsts: CArray  # per leaf number or, with notes, per tree
    index_type: str
    longest: CArray | None = None  # with notes: the most terms in any leaf of each tree


@dataclass(frozen=True)
class Notes:
    """`leaves[tree]` is the offset of a leaf's record, or of its terms among those of its tree."""

    type: str
    per_leaf: Array | None  # of the graph, for the terms


@dataclass(frozen=True)
class WideReplay:
    format: WideFormat
    addend: Addend  # says which score a tree adds to
    starts: WideTable | None  # None if all are 0
    last_bases: WideTable | None
    division: Division | None
    cut: str | None  # a margin is past its cutoff where its sum is above this
    is_reversed: bool
    is_by_class: bool  # it adds up one class at a time, and only those that are still tied
    digits: DigitBytes | None
    quotients: Quotients | None
    terms: Terms | None
    notes: Notes | None


def plan_wide_replay(
    context: Context, scoring: Scoring, fixed_point: FixedPoint | None
) -> WideReplay | None:
    """None if nothing falls back, or if that takes soft float."""
    if not (fixed_point and fixed_point.falls_back and _is_simply_finished(context)):
        return None
    combine, prefix, leaves = context.model.combine, context.names.prefix, scoring.leaves.format
    is_margin, starts = context.model.score_count == 1, first_sums(combine)
    bases = np.array(combine.base, starts.dtype) * (combine.base_last and not is_margin)
    wide = _least_format(context, np.append(starts, bases))
    digits = quotients = terms = notes = cut = None
    if isinstance(leaves, Digits):
        (wide, digits), notes = _plan_digits(wide, leaves), _record_notes(context, scoring)
    elif isinstance(leaves, Counts):
        wide, quotients = _plan_quotients(context, wide, leaves)
    division = None if is_margin else plan_division(combine.divisor, wide.precision)
    divides = division or scoring.leaves.lists  # both take the sums as unsigned
    is_misplaced = digits and not 0 <= digits.quantized_shift < 64  # a base dwarfs the leaves
    if not wide.fits or (divides and wide.is_signed) or is_misplaced:
        return None
    if not (digits or quotients):
        terms, notes = _plan_terms(context, scoring, wide)
        if context.options.backend == "tables" and _is_larger(terms, scoring):
            return None
    if is_margin:
        cut = wide.literal(prefix, _cut(context, wide, fixed_point.is_reversed))
    return WideReplay(
        format=wide,
        addend=plan_addend(context, ""),
        starts=wide.table(prefix, "exact_starts", starts.tolist()) if starts.any() else None,
        last_bases=wide.table(prefix, "exact_bases", bases.tolist()) if bases.any() else None,
        division=division,
        cut=cut,
        is_reversed=fixed_point.is_reversed,
        # The sums of two classes may have been merged into a margin, and then both are tied.
        is_by_class=is_round_robin(context) and context.model.score_count > 2,
        digits=digits,
        quotients=quotients,
        terms=terms,
        notes=notes,
    )


def _is_simply_finished(context: Context) -> bool:
    """A margin's last steps fold into its cut. Several sums may be divided, or get a base."""
    combine = context.model.combine
    if combine.tie_break:
        return False
    if context.model.score_count == 1:
        return True
    if combine.base_last and any(combine.base):
        return combine.divisor == combine.scale == 1
    return math.frexp(combine.scale)[0] == 0.5 and is_plain_divisor(combine.divisor)


def _least_format(context: Context, bases: Array) -> WideFormat:
    values = np.append(context.graph.leaves.values, bases)
    shift = fraction_bits(values) if values.any() else 0
    largest = largest_sum(context, with_cutoff=False) * _ROUNDING_ROOM
    precision = np.finfo(context.model.combine.score_type).nmant + 1
    is_signed = context.model.score_count == 1 or bool((values < 0).any())  # a cut may be negative
    return WideFormat(precision, shift, shift + math.frexp(largest)[1], is_signed)


def _finer(wide: WideFormat, shift: int, least_length: int = 0) -> WideFormat:
    return replace(wide, shift=shift, length=max(least_length, wide.length + shift - wide.shift))


def _plan_digits(wide: WideFormat, digits: Digits) -> tuple[WideFormat, DigitBytes]:
    """The quantized leaf starts a word if there is room, as that saves shifts."""
    place = 8 * max(digits.most_digits, math.ceil((wide.shift - digits.shift) / 8))
    least, aligned = (_finer(wide, digits.shift + p) for p in (place, 32 * math.ceil(place / 32)))
    is_free = aligned.fits and aligned.has_tail == least.has_tail
    wide = aligned if is_free else least
    place, words = wide.shift - digits.shift, dict[int, list[tuple[int, int]]]()
    for digit in range(digits.most_digits):
        word, shift = divmod(place - 8 * digit - 8, 32)
        words.setdefault(word, []).append((2 + digit, shift))
    return wide, DigitBytes(digits, place - wide.tail_bits, words)


def _plan_quotients(
    context: Context, wide: WideFormat, counts: Counts
) -> tuple[WideFormat, Quotients]:
    """A quotient needs two bits beyond its mantissa: one to round by, and one for the remainder."""
    if not counts.lists:
        return wide, Quotients(counts)
    values = context.graph.leaves.values
    finest = wide.precision - math.frexp(values[values > 0].min())[1]
    needed = max(finest + 2, wide.shift)
    # A step's estimate is at most 1 too low if its bits and the total's fit a word together.
    widest = 32 - int(counts.lists.totals.values.max()).bit_length()
    steps = math.ceil(needed / widest)
    step_bits = math.ceil(needed / steps)
    if context.options.target.int_bits == 16:  # such a chip shifts only whole bytes quickly
        steps, step_bits = math.ceil(needed / 16), 16
    bits = steps * step_bits
    choices = [_finer(wide, shift, bits) for shift in (bits, max(finest, wide.shift))]
    wide = min(choices, key=lambda choice: (not choice.fits, choice.has_tail))
    return wide, Quotients(counts, steps, step_bits, bits - wide.shift)


def _record_notes(context: Context, scoring: Scoring) -> Notes | None:
    """The small cores are short of RAM, and of registers with which to take notes cheaply."""
    assert scoring.walker
    if context.options.backend != "tables" or not context.options.target.has_fpu:
        return None
    return _notes(context, scoring.walker.nodes.size, None)


def _notes(context: Context, most: int, per_leaf: Array | None) -> Notes | None:
    dtype = narrowest_type(0, most)
    room = _MOST_NOTE_BYTES[context.options.target.int_bits]
    fits = dtype.itemsize * context.graph.tree_count <= room
    return Notes(c_type(dtype), per_leaf) if fits else None


def _plan_terms(context: Context, scoring: Scoring, wide: WideFormat) -> tuple[Terms, Notes | None]:
    """A note adds two instructions to each tree of code, which is much for a typical row.

    So code takes notes only without the early exit, where the slowest row is what matters.
    """
    graph, values = context.graph, context.graph.leaves.values + 0.0
    if context.options.backend == "branches" and not context.options.early_exit:
        rows, offsets, ends, longest = [], [], [], []
        for own in np.split(values, graph.first_leaf[1:-1]):
            distinct, codes = distinct_rows(own)
            counts = _term_counts(distinct)
            offsets.append((np.cumsum(counts) - counts)[codes])
            rows.append(distinct)
            ends.append(counts.sum())
            longest.append(counts.max())
        per_leaf = np.concatenate(offsets)
        if notes := _notes(context, int(per_leaf.max()), per_leaf):
            terms = _terms(context, wide, np.vstack(rows), np.cumsum(ends) - ends, may_share=False)
            return replace(terms, longest=store(context.names.prefix, "most_terms", longest)), notes
    numbered = values[np.unique(scoring.leaves.codes, return_index=True)[1]]
    counts = _term_counts(numbered)
    return _terms(context, wide, numbered, np.cumsum(counts) - counts, may_share=True), None


def _is_term(rows: Array) -> Array:
    """A leaf of zeros gets one term, to end on."""
    is_term = rows != 0
    is_term[~is_term.any(1), 0] = True
    return np.asarray(is_term)


def _term_counts(rows: Array) -> Array:
    return np.asarray(_is_term(rows).sum(1))


def _terms(
    context: Context, wide: WideFormat, rows: Array, firsts: Array, may_share: bool
) -> Terms:
    prefix, (leaf, score) = context.names.prefix, np.nonzero(_is_term(rows))
    is_last = np.append(leaf[1:] != leaf[:-1], True)
    values = rows[leaf, score]
    distinct, indexes = np.unique(values, return_inverse=True)
    shares = may_share and 4 * len(distinct) < 3 * len(values)  # an index has a quarter the bytes
    return Terms(
        entries=store(prefix, "term_entries", 2 * score + is_last),
        values=wide.table(prefix, "term_values", (distinct if shares else values).tolist()),
        indexes=store(prefix, "term_indexes", indexes) if shares else None,
        firsts=store(prefix, "leaf_terms", firsts),
        index_type=count_type(len(leaf)),
    )


def _is_larger(terms: Terms, scoring: Scoring) -> bool:
    """Whether they would take more flash than the floats and the code that they replace."""
    assert scoring.table
    return sum(t.size for t in tables_in(terms)) > scoring.table.values.size + _SOFT_FLOAT_BYTES


def _cut(context: Context, wide: WideFormat, is_reversed: bool) -> int:
    """The last sum before the class changes. The steps after the sum keep or reverse its order."""
    combine, cutoff = context.model.combine, np.float64(context.model.outputs[0].cutoff)

    def is_before(sums: Array) -> Array:
        return np.asarray((finish_sums(combine, sums[:, None])[:, 0] > cutoff) == is_reversed)

    limit = math.ldexp(1, wide.length - wide.shift)
    last = float(np.clip(last_where(is_before, 1, combine.score_type)[0], -limit, limit))
    return min(wide.whole(last), (1 << wide.length) - 1)
