"""Rules as nested `if`s: several times the flash of a table, and a fraction of its time."""

from dataclasses import dataclass, replace

from treec.codegen.common.context import Context
from treec.codegen.common.statements import Statement
from treec.codegen.embedded.branches.conditions import Conditions
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.rules.nesting import Record, RuleList

_DEEPEST = 100  # C99 promises 127 levels of blocks


@dataclass(frozen=True)
class RuleCode:
    conditions: Conditions
    statements: list[Statement]


def write_rules(context: Context, keys: Keys, rules: RuleList) -> RuleCode | None:
    """None if they are nested too deeply."""
    if max(record.depth for record in rules.records) > _DEEPEST:
        return None
    on_values = replace(context, options=replace(context.options, layout="code"))
    conditions = Conditions(on_values, keys, rules.diagram, "code")
    classes = context.interface.classes[0].members if len(rules.starts) > 1 else None
    statements, opened = list[Statement](), 0
    for record in rules.records:
        statements += [Statement("end", depth=depth) for depth in range(opened, record.depth, -1)]
        if not record.depth:
            statements += [s for s in conditions.begin_tree(0) if s.kind != "comment"]
        opened = record.depth + 1
        statements.append(Statement("if", _condition(conditions, record), opened))
        if record.vote:
            score = classes[record.score].identifier if classes else 0
            adding = f"sums[{score}] {'+' if record.vote > 0 else '-'}= {abs(record.vote)}"
            statements.append(Statement("simple", adding, opened + 1))
    statements += [Statement("end", depth=depth) for depth in range(opened, 0, -1)]
    return RuleCode(conditions, statements)


def _condition(conditions: Conditions, record: Record) -> str:
    split, right = record.split, record.goes_right
    if len(split.edges) < 2:
        return conditions.text(split, right)
    above = split._replace(edges=split.edges[:1])
    beyond = split._replace(edges=split.edges[1:], missing_right=False)
    parts = conditions.text(above, right), conditions.text(beyond, not right)
    return (" && " if right else " || ").join(f"({part})" for part in parts)
