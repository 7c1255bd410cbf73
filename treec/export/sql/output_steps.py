"""Output steps as a query's stages. A value that is read more than once gets a column."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from treec.export.sql.syntax import case, double, exp, float32, literal, median
from treec.ir.output_steps import (
    Bucket,
    Constant,
    Entry,
    Median,
    Operation,
    OutputStep,
    OutputSteps,
)

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*"}
_DEEPEST = 12  # operations within each other; SQLite's parser takes about 100 brackets

# Adds a stage of new columns that also keeps some old ones, and returns the new columns.
AddStage = Callable[[str, Sequence[str], Sequence[str]], list[str]]


def write_steps(
    after: OutputSteps, scores: Sequence[str], wanted: Sequence[int], add: AddStage
) -> list[str]:
    """The wanted values, as literals or as columns of the last stage. `scores` are columns."""
    steps = {value: step for value in after.with_sources(wanted) if (step := after.step(value))}
    columns, stage_of = _plan_columns(steps, wanted)
    last_read = dict.fromkeys(wanted, math.inf)
    for value, step in reversed(steps.items()):
        stage = stage_of[value] if value in columns else last_read[value]
        last_read |= {x: max(stage, last_read.get(x, 0)) for x in step.sources}
    known = {score: scores[score] for score in last_read if score not in steps}

    def spell(value: int) -> str:
        if value in known:
            return known[value]
        return _expression(steps[value], [spell(source) for source in steps[value].sources])

    by_stage = defaultdict(list)
    for value in sorted(columns):
        by_stage[stage_of[value]].append(value)
    for stage, made in sorted(by_stage.items()):
        expressions = [spell(value) for value in made]
        known = {value: column for value, column in known.items() if last_read[value] > stage}
        known |= zip(made, add("value", expressions, list(known.values())), strict=True)
    return [spell(value) for value in wanted]


def _plan_columns(
    steps: dict[int, OutputStep], wanted: Sequence[int]
) -> tuple[set[int], dict[int, int]]:
    """The values that get columns, and the first stage in which each value can be computed."""
    reads = Counter([*wanted, *wanted])
    for step in steps.values():
        repeats = not isinstance(step, Operation) or step.name in ("float32", "exp", "log")
        reads.update(step.sources * (2 if repeats else 1))
    columns: set[int] = set()
    stage_of: dict[int, int] = {}
    depths: dict[int, int] = {}
    for value, step in steps.items():
        stage_of[value] = max(
            (stage_of.get(x, 0) + (x in columns) for x in step.sources), default=0
        )
        depths[value] = 1 + max((depths.get(x, 0) for x in step.sources), default=0)
        if not isinstance(step, Constant) and (reads[value] > 1 or depths[value] > _DEEPEST):
            columns.add(value)
            depths[value] = 0
    return columns, stage_of


def _expression(step: OutputStep, operands: list[str]) -> str:
    match step:
        case Constant():
            return double(literal(step.value))
        case Operation():
            return _operation(step.name, *operands)
        case Bucket():
            above = enumerate((f"{operands[0]} > {literal(cut)}" for cut in step.cuts.tolist()), 1)
            return case([(test, str(count)) for count, test in above][::-1], "0")
        case Entry():
            entries = ((str(index), literal(x)) for index, x in enumerate(step.table.tolist()))
            return double(case(entries, of=operands[0]))
        case Median():
            return median(operands, step.weights.tolist())


def _operation(name: str, x: str, *others: str) -> str:
    match name:
        case "choose":
            return case([(f"{x} > {others[0]}", others[1])], others[2])
        case "divide":
            return f"({x} / NULLIF({others[0]}, 0))"
        case "float32":
            return float32(x)
        case "exp":
            return exp(x)
        case "log":
            return case([(f"{x} > 0", f"LN({x})"), (f"{x} = 0", literal(-math.inf))])
    return f"({x} {_SIGNS[name]} {others[0]})"
