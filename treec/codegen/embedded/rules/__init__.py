"""The `tables` back end for a model of rules, such as a compact one: one loop, and no fallback.

    for each rule:
        if (depth <= open) {              /* the rule that it extends has held */
            open = depth;
            if (x[position] > cut) { open++; sums[score] += vote; }
        }

Rules that begin alike are nested (`nesting`), so each stores one condition (`packing`). There are
no jumps and no leaves. Votes are whole numbers, so the sums are exact.
"""

import math
from dataclasses import dataclass, field

from treec.codegen.common.arrays import CArray
from treec.codegen.common.combiner import Combiner, plan_combiner
from treec.codegen.common.context import Context, Plan
from treec.codegen.embedded import HEADER_TEMPLATE
from treec.codegen.embedded.comparisons import Keys, plan_keys
from treec.codegen.embedded.math import MathRoutines, plan_math
from treec.codegen.embedded.node_ids import NodeIds, plan_node_ids
from treec.codegen.embedded.rules.nesting import is_rule_model, nest_rules
from treec.codegen.embedded.rules.packing import PackedRules, pack_rules
from treec.codegen.embedded.soft_float import soft_floats
from treec.codegen.embedded.storage import FirstUse, far_tables, store, tables_in
from treec.codegen.embedded.walker import WalkerOptions
from treec.wording import plural

_FLOAT_BIAS, _FLOAT_FRACTION = 127, 23
_ANSWERS = {"predictions", "scores", "probabilities", "leaves"}


@dataclass(frozen=True, kw_only=True)
class RulesPlan(Plan):
    packed: PackedRules
    starts: CArray
    sum_type: str
    top_exponent: int  # the biased exponent of a sum whose highest bit is a float's hidden one
    # These are as in `Embedded`.
    keys: Keys
    counter: str
    combiner: Combiner
    math: MathRoutines
    node_ids: NodeIds | None
    far_parts: dict[str, list[list[str]]]
    exact: None = None
    integer_answers: tuple[()] = ()
    first_use: FirstUse = field(default_factory=FirstUse)


def plan_rules(context: Context) -> RulesPlan | None:
    """None unless the model is one of rules, and each fits a word."""
    functions, keys = context.interface.functions, plan_keys(context)
    if not (functions.keys() <= _ANSWERS and is_rule_model(context.model)):
        return None
    rules = nest_rules(context, keys.takes_missing)
    if rules is None or (packed := pack_rules(rules.records, keys)) is None:
        return None
    floats, starts = soft_floats(context, keys), store(keys.prefix, "starts", rules.starts)
    combiner, walker = plan_combiner(context, floats, None), WalkerOptions(keys, "size", None)
    node_ids = plan_node_ids(context, walker, None) if "leaves" in functions else None
    return RulesPlan(
        packed=packed,
        starts=starts,
        sum_type="int" if rules.largest_sum < 1 << 15 else "int32_t",
        top_exponent=_FLOAT_BIAS + _FLOAT_FRACTION + round(math.log2(context.model.combine.scale)),
        keys=keys,
        counter=floats.counter,
        combiner=combiner,
        math=plan_math(context, floats, combiner.links),
        node_ids=node_ids,
        far_parts=far_tables(context.options.target, tables_in(*packed.arrays, node_ids)),
        template="c/embedded/rules/rules.c.j2",
        header_template=HEADER_TEMPLATE,
        summary=f"a table of {plural(packed.count, 'rule')} of {packed.rules.bits} bits",
        freestanding=True,
    )
