"""The `tables` back end: every function walks trees stored as bytes, for the least flash."""

import numpy as np

from treec.codegen.common.context import Context, Plan
from treec.codegen.embedded import plan_embedded
from treec.codegen.embedded.comparisons import plan_keys
from treec.codegen.embedded.leaves import as_numbers
from treec.codegen.embedded.scores import plan_scoring
from treec.codegen.embedded.single_tree import plan_class_tree
from treec.codegen.embedded.tables.sums import plan_table_sums
from treec.codegen.embedded.walker import WalkerOptions, plan_walker


def plan(context: Context) -> Plan:
    keys = plan_keys(context)
    options = WalkerOptions(keys, context.options.optimize or "size", context.options.layout)
    scoring, class_tree = plan_scoring(context, options), plan_class_tree(context, keys)
    walker, traversal, sums = scoring.walker, None, None
    if class_tree:
        classes = as_numbers(np.zeros(0), class_tree.code_count)
        walker = plan_walker("class", class_tree.diagram, classes.records, options)
        traversal = classes.traversal(walker)
    elif sums := plan_table_sums(context, scoring, options):
        walker, traversal = sums.walker, sums.traversal
    assert walker and scoring.walker
    class_tables = sums.arrays if sums else []
    values = {
        **vars(plan_embedded(context, options, scoring, walker, *class_tables)),
        "class_walker": None if walker.function == scoring.walker.function else walker,
        "class_traversal": traversal,
        "class_tree": class_tree,
        "sums": sums,
    }
    return Plan(
        "c/embedded/tables/tables.c.j2",
        values,
        summary=f"tables of {walker.layout.size}-byte nodes, {walker.thresholds.encoding} layout",
        freestanding=True,
        notes=sums.fixed_point.cautions if sums else (),
    )
