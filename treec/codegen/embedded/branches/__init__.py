"""The `branches` back end for a microcontroller: `predict` as code, for the fewest instructions.

    if (PUMP__ABOVE(x[PUMP_VIBRATION], 7.1f)) {     /* compares bits, as integers */
        sum += 412;
        goto after_3;
    }

A classifier's other functions are seldom in a hurry, so they walk tables.
In any other model, the code finds the leaves for the exact scores.
"""

from dataclasses import dataclass

from treec.codegen.common.context import Context, Plan
from treec.codegen.common.statements import Statement
from treec.codegen.embedded import HEADER_TEMPLATE, Embedded, plan_embedded
from treec.codegen.embedded.branches.code import write_tree
from treec.codegen.embedded.branches.conditions import Conditions
from treec.codegen.embedded.branches.sums import CodeSums, plan_code_sums, plan_whole_sums
from treec.codegen.embedded.comparisons import plan_keys
from treec.codegen.embedded.fixed_point import plan_fixed_point
from treec.codegen.embedded.integer_answers import plan_integer_answers
from treec.codegen.embedded.legend import class_meanings
from treec.codegen.embedded.scores import plan_scoring
from treec.codegen.embedded.single_tree import plan_class_tree
from treec.codegen.embedded.walker import WalkerOptions
from treec.codegen.embedded.wide_replay import plan_wide_replay
from treec.errors import UnsupportedError, option


@dataclass(frozen=True, kw_only=True)
class BranchesPlan(Plan, Embedded):
    conditions: Conditions
    statements: list[Statement]  # of `predict`, or of NAME__find_leaves
    sums: CodeSums | None  # of `predict`
    integer_sums: list[CodeSums]  # for each of the integer answers


def plan(context: Context) -> Plan:
    if context.model.blends:
        raise UnsupportedError(
            "the branches back end cannot blend a split's children where a value is missing; "
            f"use {option('backend', 'tables')}"
        )
    keys = plan_keys(context)
    options, class_tree = WalkerOptions(keys, "size", None), plan_class_tree(context, keys)
    fixed_point = None if class_tree else plan_fixed_point(context)
    scoring = plan_scoring(context, options, as_code=not (class_tree or fixed_point))
    wide_replay = plan_wide_replay(context, scoring, fixed_point)
    notes = wide_replay.notes if wide_replay else None
    sums = plan_code_sums(context, keys, fixed_point, notes) if fixed_point else None
    if sums:
        conditions, statements = sums.conditions, sums.statements
    else:
        meanings = class_meanings(context) if class_tree else ()
        conditions = Conditions(context, keys, (class_tree or scoring).diagram, "code", meanings)
        statements = _return_class(context, conditions) if class_tree else _note_leaves(conditions)
    answers = plan_integer_answers(context)
    integer_sums = [plan_whole_sums(context, keys, answer, notes) for answer in answers]
    rankings = [conditions.ranking, *(each.conditions.ranking for each in integer_sums)]
    shared = plan_embedded(
        context, options, scoring, class_tree, fixed_point, wide_replay, answers, rankings
    )
    return BranchesPlan(
        conditions=conditions,
        statements=statements,
        sums=sums,
        integer_sums=integer_sums,
        **vars(shared),
        header_template=HEADER_TEMPLATE,
        scales={answer.kind: answer.scale for answer in answers},
        template="c/embedded/branches/branches.c.j2",
        summary=f"if/else on {'ranks' if conditions.ranking else 'integers'}",
        freestanding=True,
        notes=fixed_point.cautions if fixed_point else (),
    )


def _return_class(context: Context, conditions: Conditions) -> list[Statement]:
    classes = [member.identifier for member in context.interface.classes[0].members]
    classes.append(f"{context.names.prefix.upper()}_NONE")
    return write_tree(
        conditions, 0, lambda code: [Statement("simple", f"return {classes[code]}")], returns=True
    )


def _note_leaves(conditions: Conditions) -> list[Statement]:
    statements = []
    for tree in range(len(conditions.diagram.roots)):

        def at_leaf(code: int, tree: int = tree) -> list[Statement]:
            return [Statement("simple", f"leaves[{tree}] = {code}u")]

        statements += write_tree(conditions, tree, at_leaf)
    return statements
