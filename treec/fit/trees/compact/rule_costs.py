"""What a set of rules takes on a chip, kept up to date as rules come and go."""

import math
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.embedded.rules.packing import stored_bits
from treec.fit.trees.compact.budget import ChipBudget, Cost
from treec.fit.trees.compact.conditions import Conditions
from treec.fit.trees.compact.scores import Scores
from treec.ir import Array

_TABLE_RULE_BYTES = 2.5  # roughly
_FEW_RULES = 600  # so few gain less from deeper nesting and finer votes than the bits would cost
# A feature that the C computes will serve many rules, so the first pays only this part of it.
_FIRST_USE = 0.12
_FEATURE_ROOM = 0.9  # features may take this part of a limit, and rules then get the rest
_NEVER = 1e12  # the cost of a condition that there is no room for


@dataclass(frozen=True)
class Encoding:
    """What rules take in one back end, apart from any tables."""

    backend: str
    fixed: Cost
    rule: Cost

    @classmethod
    def estimate(cls, backend: str, budget: ChipBudget, scores: Scores) -> "Encoding":
        """It errs high. The figures are a Cortex-M0's, with floats costing by their words."""
        words = budget.dtype.itemsize / 4 if budget.dtype.kind == "f" else 0
        flash = 90 * (scores.width > 1) + 2 * scores.width + 100 * (not scores.classifies)
        instructions = 40 + 24 * scores.width + 70 * (not scores.classifies)
        if backend == "tables":
            fixed, rule = Cost(flash + 200 + 60 * words, instructions), Cost(0, 62 + 22 * words)
        else:
            fixed, rule = Cost(flash + 60, instructions), Cost(24 + 22 * words, 13 + 11 * words)
        return cls(backend, budget.on_this_chip(fixed), budget.on_this_chip(rule))

    @property
    def is_table(self) -> bool:
        return self.backend == "tables"

    def most_rules(self, room: Cost) -> float:
        flash = (room.flash - self.fixed.flash) / (self.rule.flash or _TABLE_RULE_BYTES)
        return min(flash, (room.instructions - self.fixed.instructions) / self.rule.instructions)


class RuleCosts:
    """Costs are counted in rules: a rule that needs no new condition or feature costs 1."""

    def __init__(
        self,
        conditions: Conditions,
        budget: ChipBudget,
        width: int,
        encoding: Encoding,
        is_nested: bool,
    ) -> None:
        self._conditions, self._budget, self._width = conditions, budget, width
        self.encoding, self.is_nested = encoding, is_nested
        has_entries = encoding.is_table and not conditions.are_inline
        self._entry_bytes = conditions.bits / 8 if has_entries else 0
        self._limits = np.array([budget.flash, budget.instructions])
        self.count = self._distinct = 0
        self._uses = np.zeros(len(conditions), int)
        self._features = Cost(0, 0)
        self.plan_for(1.0)

    def plan_for(self, share: float, most_rules: float = math.inf) -> None:
        """Suit a rule's fields to a model that will fill this share, or have so many rules."""
        self._planned_share, self._most_rules = share, most_rules
        flash, instructions = share * self._limits
        rules = max(min(self.encoding.most_rules(Cost(flash, instructions)), most_rules), 1)
        self.depth_bits, self.vote_bits = (3, 3) if rules < _FEW_RULES else (4, 4)
        self.depth_bits, self.vote_bytes = self.depth_bits if self.is_nested else 0, 1
        # The best table of 4-byte conditions has about 100 for 400 rules, and 350 for 7,000.
        entries = 96 * (rules / 400) ** 0.45 * math.sqrt(4 / (self._entry_bytes or 4))
        self._index_bits = round(math.log2(max(entries, 8)))
        if rules * (_TABLE_RULE_BYTES + self._entry_bytes) < flash / 2:  # flash is to spare
            self._index_bits = math.ceil(math.log2(rules + 2))
        self.reprice()

    @property
    def _rule_bytes(self) -> float:
        if not self.encoding.is_table:
            return self.encoding.rule.flash
        condition = self._index_bits if self._entry_bytes else self._conditions.bits
        score = (self._width - 1).bit_length()
        return stored_bits(condition + 1 + self.depth_bits + self.vote_bits + score) / 8

    def estimate(self, more: int = 0) -> Cost:
        """What the rules take, with some more that need nothing new."""
        count, encoding = self.count + more, self.encoding
        flash = count * self._rule_bytes + self._distinct * self._entry_bytes
        flash += self.vote_bytes << self.vote_bits if encoding.is_table else 0
        instructions = count * encoding.rule.instructions
        return Cost(
            self._features.flash + encoding.fixed.flash + flash,
            self._features.instructions + encoding.fixed.instructions + instructions,
        )

    def share(self, more: int = 0) -> float:
        """Of the budget. Having the most rules that were planned counts as the planned share."""
        by_count = self._planned_share * (self.count + more) / self._most_rules
        return max(self._budget.share(self.estimate(more)), by_count)

    def learn(self, measured: Cost) -> None:
        """Scale the estimates of code to a measurement of the present rules."""
        ratios = np.divide(measured, self.estimate())
        if self.encoding.is_table:  # its rules' bytes are known
            ratios[0] = 1
        fixed, rule = (Cost(*ratios * c) for c in (self.encoding.fixed, self.encoding.rule))
        self.encoding = replace(self.encoding, fixed=fixed, rule=rule)
        self.correct(measured)

    def correct(self, measured: Cost) -> None:
        """Shift the estimate, so that it agrees with a measurement of the present rules."""
        fixed = np.add(self.encoding.fixed, measured) - self.estimate()
        self.encoding = replace(self.encoding, fixed=Cost(*fixed))

    def change(self, condition: int, by: int) -> None:
        """Count one rule more, or one fewer."""
        self.count += by
        self._uses[condition] += by
        if self._uses[condition] == (by > 0) and (self._entry_bytes or self._budget.features):
            self.reprice()

    def saving(self, condition: int) -> float:
        """What removing a rule with this condition would save."""
        return float(self._last_use[condition]) if self._uses[condition] == 1 else 1.0

    def reprice(self) -> None:
        """Work out what `adding` a rule costs, by condition, and which `columns` can have one."""
        is_used, column = self._uses > 0, self._conditions.ranges.column
        self._distinct = int(np.count_nonzero(is_used))
        self._last_use = np.full(len(is_used), 1.0 + self._entry_bytes * self.byte_cost)
        is_full = self._entry_bytes and self._distinct >= 1 << self._index_bits
        first_use = self._last_use + (2 * _NEVER if is_full else 0)
        if self._budget.features:
            added, saved = self._column_costs(column[is_used])
            first_use += added[column]
            self._last_use += saved[column]
        self.adding = np.where(is_used, 1, first_use).astype(np.float32)
        self.columns = np.flatnonzero(np.bincount(column, self.adding < _NEVER)).astype(np.uint32)

    @property
    def byte_cost(self) -> float:
        return float(self._weights()[0])

    def _weights(self) -> Array:
        """The costs of a byte and of an instruction. The scarcer counts for more."""
        shares = self.estimate(more=30) / self._limits
        weights = (shares / shares.max()) ** 4 / self._limits
        return weights / (weights @ (self._rule_bytes, self.encoding.rule.instructions))

    def _column_costs(self, tested: Array) -> tuple[Array, Array]:
        """Per column: the cost of the parts that using it would add, and that it alone needs.

        `tested` has the column of each condition that is in use.
        """
        features = self._budget.features
        assert features
        self._features = self._budget.feature_cost(tested)
        users = features.needs[tested].sum(0)
        parts = np.column_stack([features.flash, features.instructions])
        unpaid, alone = ((features.needs & (users == count)) @ parts for count in (0, 1))
        room = self._planned_share * self._limits
        fits = unpaid + self._features <= _FEATURE_ROOM * room
        fits &= unpaid + self.estimate(more=1) <= room
        weights = _FIRST_USE * self._weights()
        return np.where(fits.all(1) | ~unpaid.any(1), unpaid @ weights, 2 * _NEVER), alone @ weights
