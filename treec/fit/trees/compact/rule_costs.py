"""What a set of rules takes on a chip, kept up to date as rules come and go."""

import math

import numpy as np

from treec.codegen.embedded.rules.packing import stored_bits
from treec.fit.trees.compact.budget import ChipBudget, Cost
from treec.fit.trees.compact.conditions import Conditions
from treec.ir import Array

# A Cortex-M0's bytes of code and its instructions, erring high. A measurement replaces them.
_CODE_BYTES, _FLOAT_BYTES, _SCORES_BYTES, _REGRESSION_BYTES = 200, 60, 70, 90
_RULE_STEPS, _FLOAT_STEPS, _SCORE_STEPS, _FIXED_STEPS = 68, 20, 24, 110
_FEW_RULES = 600  # so few gain less from deeper nesting and finer votes than the bits would cost
# A feature that the C computes will serve many rules, so the first pays only this part of it.
_FIRST_USE = 0.25
_NEVER = 1e12  # the cost of a condition that there is no room for


class RuleCosts:
    """Costs are counted in rules: a rule that needs no new condition or feature costs 1."""

    def __init__(self, conditions: Conditions, budget: ChipBudget, width: int, classify: bool):
        self._conditions, self._budget, self._width = conditions, budget, width
        is_float = budget.dtype.kind == "f"
        code = _CODE_BYTES + _FLOAT_BYTES * is_float * budget.dtype.itemsize // 4
        code += _SCORES_BYTES * (width > 1) + _REGRESSION_BYTES * (not classify)
        self.code_bytes = code * budget.code_factor + 2 * width
        self.rule_steps = (_RULE_STEPS + _FLOAT_STEPS * is_float) * budget.time_factor
        self._fixed_steps = (_FIXED_STEPS + _SCORE_STEPS * width) * budget.time_factor
        self._entry_bytes = 0 if conditions.are_inline else conditions.bits / 8
        self.count = 0
        self._uses = np.zeros(len(conditions), int)
        self._features = Cost(0, 0)
        self.plan_for(1.0)

    def plan_for(self, share: float) -> None:
        """Set the widths of a rule's fields, to suit a model of this part of the budget."""
        flash = share * self._budget.flash
        rules = min(flash / 2.5, share * self._budget.instructions / self.rule_steps)
        self.depth_bits, self.vote_bits = (3, 3) if rules < _FEW_RULES else (4, 4)
        self.vote_bytes = 1
        # The best table holds about 100 conditions for 300 rules, and 300 for 7,000.
        self._index_bits = round(math.log2(max(96 * (max(rules, 1) / 400) ** 0.45, 8)))
        if rules * (2.5 + self._entry_bytes) < flash:  # flash is to spare
            self._index_bits = math.ceil(math.log2(rules + 2))
        self._feature_room = min(share, 1.0)
        self.reprice()

    @property
    def rule_bits(self) -> int:
        conditions = self._conditions
        condition = conditions.bits if conditions.are_inline else self._index_bits
        score = (self._width - 1).bit_length()
        return stored_bits(condition + 1 + self.depth_bits + self.vote_bits + score)

    def estimate(self, more: int = 0) -> Cost:
        """What the rules take, with some more that need nothing new."""
        count = self.count + more
        tables = count * self.rule_bits / 8 + self._distinct * self._entry_bytes
        tables += self.vote_bytes << self.vote_bits
        flash = self._features.flash + self.code_bytes + tables
        return Cost(
            flash, self._features.instructions + self._fixed_steps + count * self.rule_steps
        )

    def share(self, more: int = 0) -> float:
        return self._budget.share(self.estimate(more))

    def correct(self, measured: Cost) -> None:
        """Make the estimate agree with what the present rules were measured to take."""
        estimate = self.estimate()
        self.code_bytes += measured.flash - estimate.flash
        self._fixed_steps += measured.instructions - estimate.instructions

    def learn(self, measured: Cost) -> None:
        """Like `correct`, but for a first measurement, which also shows the time of each rule."""
        estimate = self.estimate()
        own = estimate.instructions - self._features.instructions
        factor = max((measured.instructions - self._features.instructions) / own, 0.4)
        self.rule_steps, self._fixed_steps = factor * self.rule_steps, factor * self._fixed_steps
        self.correct(measured)

    def copy_code(self, other: "RuleCosts") -> None:
        """Take over what another has learnt by measuring."""
        self.code_bytes, self.rule_steps = other.code_bytes, other.rule_steps
        self._fixed_steps = other._fixed_steps

    @property
    def byte_cost(self) -> float:
        return float(self._weights()[0])

    def change(self, condition: int, by: int) -> None:
        """Count one rule more, or one fewer."""
        self.count += by
        self._uses[condition] += by
        if self._uses[condition] == (by > 0):
            self.reprice()

    def saving(self, condition: int) -> float:
        """What removing a rule with this condition would save."""
        return float(self._last_use[condition]) if self._uses[condition] == 1 else 1.0

    def reprice(self) -> None:
        """Work out `first_use`, the cost of a new rule with each condition."""
        is_used, column = self._uses > 0, self._conditions.ranges.column
        self._distinct = int(np.count_nonzero(is_used))
        entry = self._entry_bytes and self._entry_bytes * self.byte_cost
        self._last_use = np.full(len(is_used), 1.0 + entry)
        is_full = self._entry_bytes and self._distinct >= 1 << self._index_bits
        new = np.full(len(is_used), _NEVER if is_full else 1.0 + entry)
        if self._budget.features:
            added, saved = self._column_costs(np.bincount(column, is_used, len(self._needs)))
            new += added[column]
            self._last_use += saved[column]
        self.first_use = np.where(is_used, 1, new).astype(np.float32)

    @property
    def _needs(self) -> Array:
        assert self._budget.features
        return self._budget.features.needs

    def _weights(self) -> Array:
        """The costs of a byte and of an instruction. The scarcer counts for more."""
        limits = np.array([self._budget.flash, self._budget.instructions])
        shares = np.array(self.estimate(more=_FEW_RULES // 20)) / limits
        weights = (shares / shares.max()) ** 4 / limits
        return weights / (weights @ (self.rule_bits / 8, self.rule_steps))

    def _column_costs(self, conditions: Array) -> tuple[Array, Array]:
        """Per column: the cost of the parts that using it would add, and that it alone needs."""
        features = self._budget.features
        assert features
        self._features = self._budget.feature_cost(np.flatnonzero(conditions))
        users, parts = (
            conditions @ features.needs,
            np.stack([features.flash, features.instructions]),
        )
        unpaid = (features.needs & (users == 0)) @ parts.T
        alone = (features.needs & (users == 1)) @ parts.T
        limits = np.array([self._budget.flash, self._budget.instructions])
        fits = (unpaid + self.estimate(more=1) <= self._feature_room * limits).all(1)
        weights = _FIRST_USE * self._weights()
        return np.where(fits | ~unpaid.any(1), unpaid @ weights, _NEVER), alone @ weights
