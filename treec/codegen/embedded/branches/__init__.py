"""The `branches` back end for a microcontroller: `predict` as code, for the fewest instructions.

    if (PUMP_ABOVE(x[PUMP_VIBRATION], 7.1f)) {     /* compares bits, as integers */
        sum += 412;
        goto after_3;
    }

A classifier's other functions, and its replay, are seldom in a hurry: they walk tables.
"""

from dataclasses import dataclass

from treec.codegen.common.context import Context, Plan
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.embedded.branches.code import Line, write_tree
from treec.codegen.embedded.branches.conditions import Conditions, Reading
from treec.codegen.embedded.branches.sums import plan_sums
from treec.codegen.embedded.comparisons import Keys, plan_keys
from treec.codegen.embedded.fixed_point import can_estimate, estimate, round_leaves
from treec.codegen.embedded.single_tree import LoneTree, plan_lone_tree
from treec.codegen.embedded.tables.parts import common_values, describe_rounding
from treec.codegen.embedded.tables.scoring import plan_scoring
from treec.codegen.embedded.tables.walker import Wishes
from treec.errors import UnsupportedError
from treec.lowering.diagram import Diagram

MAX_UNROLLED_CLASSES = 16  # sums that only constants index can stay in registers


@dataclass(frozen=True)
class Code:
    reading: Reading
    lines: list[Line]


def plan(context: Context) -> Plan:
    if context.model.blends:
        raise UnsupportedError(
            "branches cannot blend a split's ways where a value is missing; use --backend tables"
        )
    keys, lone = plan_keys(context), plan_lone_tree(context)
    bound = estimate(context, round_leaves(context)) if not lone and can_estimate(context) else None
    wishes = Wishes(keys, "size", None)
    scoring, coded, diagram = plan_scoring(context, wishes, own_walker=not (lone or bound))
    sums = bound and plan_sums(context, keys, bound)
    code = sums or (_classes(context, keys, lone) if lone else _leaves(context, keys, diagram))
    values = {
        "lone": lone,
        "sums": sums,
        "code": code,
        "leaf_type": c_type(narrowest_type(0, len(coded.tokens))),
        "unrolls": context.model.score_count <= MAX_UNROLLED_CLASSES,
        **common_values(context, wishes, scoring, code.reading.ranking),
    }
    return Plan(
        "c/embedded/branches/branches.c.j2",
        values,
        summary=f"if/else on {'ranks' if code.reading.ranking else 'integers'}",
        freestanding=True,
        notes=describe_rounding(context, bound),
    )


def _classes(context: Context, keys: Keys, lone: LoneTree) -> Code:
    names = [member.identifier for member in context.interface.classes[0].members]
    names.append(f"{context.names.prefix.upper()}_NONE")
    conditions = Conditions(context, keys, lone.diagram)
    lines = write_tree(
        conditions.diagram, 0, conditions, lambda code: [Line("return", names[code])], returns=True
    )
    return Code(conditions.reading, lines)


def _leaves(context: Context, keys: Keys, diagram: Diagram) -> Code:
    conditions, lines = Conditions(context, keys, diagram), []
    for tree in range(len(diagram.roots)):

        def at_leaf(code: int, tree: int = tree) -> list[Line]:
            return [Line("set", f"leaves[{tree}]", code)]

        lines += write_tree(conditions.diagram, tree, conditions, at_leaf)
    return Code(conditions.reading, lines)
