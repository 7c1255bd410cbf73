"""A model of rules, such as a compact one. It needs no leaves, no jumps and no fallback.

Rules that begin alike are nested (`nesting`), so each adds one condition. `branches` writes them as
nested `if`s (`code`), and `tables` packs them into bits (`packing`) for this loop:

    for each rule:
        if (depth <= open) {              /* the rule that it extends has held */
            open = depth;
            if (x[position] > cut) { open++; sums[score] += vote; }
        }

Votes are whole numbers, so the sums are exact.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.combiner import Combiner, plan_combiner
from treec.codegen.common.context import Context, Plan
from treec.codegen.embedded import HEADER_TEMPLATE
from treec.codegen.embedded.comparisons import Keys, plan_keys
from treec.codegen.embedded.fixed_point import FixedPoint, Quantization
from treec.codegen.embedded.integer_answers import (
    IntegerAnswer,
    fitted_threshold,
    plan_integer_answers,
)
from treec.codegen.embedded.legend import Legend
from treec.codegen.embedded.math import MathRoutines, plan_math
from treec.codegen.embedded.node_ids import NodeIds, plan_node_ids
from treec.codegen.embedded.rules.code import RuleCode, write_rules
from treec.codegen.embedded.rules.nesting import RuleList, is_rule_model, nest_rules
from treec.codegen.embedded.rules.packing import PackedRules, pack_rules
from treec.codegen.embedded.soft_float import soft_floats
from treec.codegen.embedded.storage import FirstUse, far_tables, store, tables_in
from treec.codegen.embedded.walker import WalkerOptions
from treec.wording import plural

_FLOAT_BIAS, _FLOAT_FRACTION = 127, 23


@dataclass(frozen=True)
class IntegerSums:
    """An integer answer adds `factor` times each sum of votes, plus `offset`."""

    fixed_point: FixedPoint
    factor: int
    offset: int
    starts: None = None  # as the template of integer answers asks of any back end


@dataclass(frozen=True, kw_only=True)
class RulesPlan(Plan):
    packed: PackedRules | None
    legend: list[str]  # a line of comment for each packed rule
    code: RuleCode | None
    starts: CArray
    sum_type: str
    top_exponent: int  # the biased exponent of a sum whose highest bit is a float's hidden one
    integer_sums: list[IntegerSums]
    # These are as in `Embedded`.
    keys: Keys
    counter: str
    combiner: Combiner
    math: MathRoutines
    node_ids: NodeIds | None
    far_parts: dict[str, list[list[str]]]
    integer_answers: list[IntegerAnswer]
    fitted_threshold: int | None
    exact: None = None
    first_use: FirstUse = field(default_factory=FirstUse)


def plan_rules(context: Context) -> RulesPlan | None:
    """None if the user chose a layout, or unless the model is one of rules that this can write."""
    if context.options.layout or not is_rule_model(context.model):
        return None
    functions, keys = context.interface.functions, plan_keys(context)
    if (rules := nest_rules(context, keys.takes_missing)) is None:
        return None
    as_table = context.options.backend == "tables"
    packed = pack_rules(rules.records, keys) if as_table else None
    code = None if as_table else write_rules(context, keys, rules)
    answers = plan_integer_answers(context, Quantization(context.graph.leaves.values, 0))
    integer_sums = [sums for a in answers if (sums := _integer_sums(context, rules, a))]
    if not (packed or code) or len(integer_sums) < len(answers):
        return None
    floats, starts = soft_floats(context, keys), store(keys.prefix, "starts", rules.starts)
    combiner, walker = plan_combiner(context, floats, None, None), WalkerOptions(keys, "size", None)
    node_ids = plan_node_ids(context, walker, None) if "leaves" in functions else None
    tables = tables_in(starts, node_ids, *answers, *(packed.arrays if packed else ()))
    count = plural(len(rules.records), "rule")
    return RulesPlan(
        packed=packed,
        legend=_legend(context, keys, rules) if packed else [],
        code=code,
        starts=starts,
        sum_type="int" if rules.largest_sum < 1 << 15 else "int32_t",
        top_exponent=_FLOAT_BIAS + _FLOAT_FRACTION + round(math.log2(context.model.combine.scale)),
        integer_sums=integer_sums,
        keys=keys,
        counter=floats.counter,
        combiner=combiner,
        math=plan_math(context, floats, combiner.links),
        node_ids=node_ids,
        far_parts=far_tables(context.options.target, tables),
        integer_answers=answers,
        fitted_threshold=fitted_threshold(context.model) if "fixed" in functions else None,
        template="c/embedded/rules/rules.c.j2",
        header_template=HEADER_TEMPLATE,
        summary=f"a table of {count} of {packed.rules.bits} bits" if packed else f"{count} as code",
        freestanding=True,
        scales={answer.kind: answer.scale for answer in answers},
    )


def _legend(context: Context, keys: Keys, rules: RuleList) -> list[str]:
    legend, lines = Legend(context, keys, rules.diagram), []
    for depth, split, goes_right, score, vote in rules.records:
        condition = f"{'if' if goes_right else 'unless'} {legend.condition(split)}"
        to = f" to score {score}" if context.model.score_count > 1 else ""
        lines.append("  " * depth + condition + (f": {vote:+}{to}" if vote else ""))
    return lines


def _integer_sums(context: Context, rules: RuleList, answer: IntegerAnswer) -> IntegerSums | None:
    """None unless the answer's own sums follow exactly from those of the votes."""
    votes, fixed_point = context.graph.leaves.values.astype(np.int64), answer.fixed_point
    factor = int(np.abs(fixed_point.leaves).max() // np.abs(votes).max())
    offsets = fixed_point.starts - factor * np.array(context.model.combine.base, np.int64)
    is_exact = np.array_equal(fixed_point.leaves, factor * votes) and not np.ptp(offsets)
    if not is_exact or answer.falls_back or factor * rules.largest_sum >= 1 << 31:
        return None
    return IntegerSums(fixed_point, factor, int(offsets[0]))
