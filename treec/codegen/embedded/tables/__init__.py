"""The `tables` back end: every function walks trees stored as bytes, for the least flash."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.context import Context, Plan
from treec.codegen.embedded import HEADER_TEMPLATE, Embedded, plan_embedded
from treec.codegen.embedded.comparisons import plan_keys
from treec.codegen.embedded.fixed_point import plan_fixed_point
from treec.codegen.embedded.integer_answers import plan_integer_answers
from treec.codegen.embedded.leaves import as_numbers
from treec.codegen.embedded.legend import class_meanings
from treec.codegen.embedded.scores import plan_scoring
from treec.codegen.embedded.single_tree import ClassTree, plan_class_tree
from treec.codegen.embedded.tables.sums import TableSums, plan_own_sums, plan_table_sums
from treec.codegen.embedded.traversal import Traversal
from treec.codegen.embedded.walker import TableWalker, WalkerOptions, plan_walker
from treec.codegen.embedded.wide_replay import plan_wide_replay


@dataclass(frozen=True, kw_only=True)
class TablesPlan(Plan, Embedded):
    class_tree: ClassTree | None
    class_walker: TableWalker | None  # of the `class_tree`
    class_traversal: Traversal | None
    sums: TableSums | None  # of `predict`
    integer_sums: list[TableSums]  # for each of the integer answers


def plan(context: Context) -> Plan:
    keys = plan_keys(context)
    options = WalkerOptions(keys, context.options.optimize or "size", context.options.layout)
    scoring, class_tree = plan_scoring(context, options), plan_class_tree(context, keys)
    quantization = scoring.leaves.quantization
    fixed_point = None if class_tree else plan_fixed_point(context, quantization)
    class_walker, class_traversal, sums = None, None, None
    if "predictions" in context.interface.functions:
        if class_tree:
            classes = as_numbers(np.zeros(0), class_tree.code_count)
            class_walker = plan_walker(
                context,
                "class",
                class_tree.diagram,
                classes.records,
                options,
                class_meanings(context),
            )
            class_traversal = classes.traversal(class_walker)
        elif fixed_point:
            exits = context.options.early_exit
            sums = plan_table_sums(context, fixed_point, scoring, options, exits)
    answers = plan_integer_answers(context, quantization)
    integer_sums = [
        plan_own_sums(context, answer.kind, answer.fixed_point, options)
        if answer.has_own_leaves
        else plan_table_sums(context, answer.fixed_point, scoring, options, exits=False)
        for answer in answers
    ]
    walker = class_walker or (sums or next(iter(integer_sums), scoring)).walker
    assert walker
    wide_replay = plan_wide_replay(context, scoring, fixed_point)
    own_plans = (class_walker, sums, integer_sums)
    shared = plan_embedded(
        context, options, scoring, class_tree, fixed_point, wide_replay, answers, own_plans
    )
    return TablesPlan(
        class_tree=class_tree,
        class_walker=class_walker,
        class_traversal=class_traversal,
        sums=sums,
        integer_sums=integer_sums,
        **vars(shared),
        template="c/embedded/tables/tables.c.j2",
        header_template=HEADER_TEMPLATE,
        summary=f"tables of {walker.layout.size}-byte nodes, {walker.thresholds.encoding} layout",
        freestanding=True,
        notes=fixed_point.cautions if fixed_point else (),
        scales={answer.kind: answer.scale for answer in answers},
    )
