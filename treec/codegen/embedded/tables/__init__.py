"""The `tables` back end: trees as bytes, and a short loop that walks them.

    while (*at < LIMIT) {                 /* a node: feature, threshold, jump */
        at += 3 + (x[at[0]] > at[1] ? at[2] : 0);
    }                                     /* a leaf */

Each function has the tables that its own question needs, so the linker drops the rest.
docs/encodings.md describes the bytes.
"""

import numpy as np

from treec.codegen.common.context import Context, Plan
from treec.codegen.embedded.comparisons import plan_keys
from treec.codegen.embedded.single_tree import plan_lone_tree
from treec.codegen.embedded.tables.counting import plan_counting
from treec.codegen.embedded.tables.leaves import numbered
from treec.codegen.embedded.tables.parts import common_values, describe_rounding
from treec.codegen.embedded.tables.scoring import plan_scoring
from treec.codegen.embedded.tables.walker import Wishes, plan_walker


def plan(context: Context) -> Plan:
    options = context.options
    wishes = Wishes(plan_keys(context), options.optimize or "size", options.layout)
    scoring, coded, _ = plan_scoring(context, wishes)
    lone = plan_lone_tree(context)
    counting = None if lone else plan_counting(context, scoring, coded, wishes)
    walker = counting.walker if counting else scoring.walker
    classes = None
    if lone:
        classes = numbered(np.zeros(0), lone.code_count)
        walker = plan_walker("class", lone.diagram, classes.tokens, wishes)
    assert walker
    values = {
        "lone": lone,
        "class_walker": walker,
        "class_reader": classes and classes.reader,
        "counting": counting,
        **common_values(context, wishes, scoring, walker, counting),
    }
    return Plan(
        "c/embedded/tables/tables.c.j2",
        values,
        summary=f"tables of {walker.layout.size}-byte nodes, {walker.comparison.encoding} layout",
        freestanding=True,
        notes=describe_rounding(context, counting.estimate if counting else None),
    )
