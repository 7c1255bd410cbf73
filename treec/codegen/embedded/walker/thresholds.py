"""The three encodings of a split's threshold: in the node, in a shared table, or as a rank."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.embedded.comparisons import Keys, Ranking, plan_ranking
from treec.codegen.embedded.storage import each_as, store
from treec.codegen.embedded.traversal import Declaration
from treec.codegen.embedded.walker.layout import NodeLayout
from treec.lowering.diagram import BinarySplit

NodeFields = dict[BinarySplit, tuple[int, int]]  # each split's feature and operand


@dataclass(frozen=True)
class Thresholds:
    """How a walker gets from a node's operand to a threshold."""

    encoding: str
    missing_right: bool | None = False  # None where each node has a bit for it
    flips: bool = False
    shift: int = 0  # inline: the key is `(operand << shift) + base`, modulo the key's width
    base: int = 0
    cuts: CArray | None = None
    ranking: Ranking | None = None

    def goes_right(self, keys: Keys, layout: NodeLayout) -> str:
        """The C condition, on a node's `feature` and `operand` and on the feature's `bits`."""
        if self.ranking and self.ranking.masks:
            columns = self.ranking.buffer.length
            in_mask = self.ranking.in_mask("operand", f"(unsigned)x[feature - {columns}u]")
            return f"(feature < {columns}u) ? (bool)(x[feature] > operand) : (bool)({in_mask})"
        if self.ranking:
            return "x[feature] > operand"
        is_above = f"{keys.key_of('bits', self.flips)} > {self._threshold(keys)}"
        if not keys.takes_missing:
            return is_above
        is_missing = keys.is_missing("bits")
        if self.missing_right is None:
            flag = f"{layout.missing_right.read(keys.prefix, 'first')} != 0u"
            return f"{is_missing} ? (bool)({flag}) : (bool)({is_above})"
        return (
            f"{is_missing} || ({is_above})"
            if self.missing_right
            else f"!{is_missing} && ({is_above})"
        )

    def unpacked(self, keys: Keys) -> Declaration | None:
        """Declares `cut`, where the operand is only a part of it."""
        if not (self.shift or self.base):
            return None
        unsigned = f"uint{max(keys.bits, 32)}_t"
        return Declaration(
            unsigned, "cut", f"(({unsigned})operand << {self.shift}u) + {self.base:#x}u"
        )

    def cost(self, keys: Keys) -> int:
        """Roughly how many instructions `goes_right` takes beyond one comparison."""
        if self.ranking:
            return 2 if self.ranking.masks else 0
        extras = ((3, keys.takes_missing), (3, self.flips), (1, self.base), (2, self.cuts))
        return sum(cost for cost, is_needed in extras if is_needed)

    def _threshold(self, keys: Keys) -> str:
        if self.cuts:
            return self.cuts.at("operand")
        if self.unpacked(keys):
            return f"({keys.type})cut"
        return "operand" if keys.dtype == np.uint8 else f"({keys.type})operand"


def encode(
    encoding: str, stem: str, splits: list[BinarySplit], keys: Keys
) -> Iterator[tuple[Thresholds, NodeFields]]:
    """An encoding's variants, the quickest first. Only "ranks" takes splits with several edges."""
    if encoding == "ranks":
        yield _as_ranks(stem, splits, keys)
        return
    # A split without an edge tests only for a missing value: no key is above infinity's.
    edges = [split.edges[0] if split.edges else np.inf for split in splits]
    cuts = keys.of(edges)
    sides = {split.missing_right for split in splits}
    plain = Thresholds(encoding, None if len(sides) > 1 else any(sides), keys.must_flip(cuts))
    if encoding == "shared":
        distinct, firsts, indexes = np.unique(cuts, return_index=True, return_inverse=True)
        shown = each_as(keys.shown, [edges[i] for i in firsts.tolist()])
        table = store(keys.prefix, f"{stem}_cuts", distinct, keys.dtype, shown)
        yield replace(plain, cuts=table), _fields(splits, indexes.tolist())
        return
    whole = [key % (1 << keys.bits) for key in cuts.tolist()]
    yield plain, _fields(splits, whole)
    # Operands are shorter without the least key, and without the low bits that all have in common.
    base = min(cuts.tolist(), default=0)
    above = [key - base for key in cuts.tolist()]
    varying = functools.reduce(operator.or_, above, 0)
    shift = max(0, (varying & -varying).bit_length() - 1)
    if (varying >> shift).bit_length() < max(whole, default=0).bit_length():
        narrow = replace(plain, shift=shift, base=base % (1 << keys.bits))
        yield narrow, _fields(splits, [key >> shift for key in above])


def _fields(splits: list[BinarySplit], operands: list[int]) -> NodeFields:
    pairs = zip(splits, operands, strict=True)
    return {split: (split.position, operand) for split, operand in pairs}


def _as_ranks(stem: str, splits: list[BinarySplit], keys: Keys) -> tuple[Thresholds, NodeFields]:
    """The features after the last column stand for the same columns, tested against a mask."""
    ranking, ranked = plan_ranking(stem, splits, keys)
    fields = {
        split: (column + ranking.buffer.length if is_set else column, operand)
        for split, (column, operand, is_set) in ranked.items()
    }
    return Thresholds("ranks", ranking=ranking), fields
