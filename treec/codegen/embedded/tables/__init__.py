"""The `tables` back end: every function walks trees stored as bytes, for the least flash."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.context import Context, Plan
from treec.codegen.embedded import Embedded, plan_embedded
from treec.codegen.embedded.comparisons import plan_keys
from treec.codegen.embedded.leaves import as_numbers
from treec.codegen.embedded.scores import plan_scoring
from treec.codegen.embedded.single_tree import ClassTree, plan_class_tree
from treec.codegen.embedded.tables.sums import TableSums, plan_table_sums
from treec.codegen.embedded.traversal import Traversal
from treec.codegen.embedded.walker import TableWalker, WalkerOptions, plan_walker


@dataclass(frozen=True, kw_only=True)
class TablesPlan(Plan, Embedded):
    class_walker: TableWalker | None  # for `predict`, unless the walker of the scores serves
    class_traversal: Traversal | None
    class_tree: ClassTree | None
    sums: TableSums | None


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
    return TablesPlan(
        class_walker=None if walker.function == scoring.walker.function else walker,
        class_traversal=traversal,
        class_tree=class_tree,
        sums=sums,
        **vars(plan_embedded(context, options, scoring, walker, *class_tables)),
        template="c/embedded/tables/tables.c.j2",
        summary=f"tables of {walker.layout.size}-byte nodes, {walker.thresholds.encoding} layout",
        freestanding=True,
        notes=sums.fixed_point.cautions if sums else (),
    )
