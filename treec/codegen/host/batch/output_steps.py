"""The output steps for a group of rows: a loop for each step, which compilers vectorise."""

from dataclasses import dataclass
from itertools import count

from treec.codegen.common.output_steps import StepsPlan, median_statements
from treec.ir import Model
from treec.ir.output_steps import Bucket, Constant, Entry, Median, Operation, OutputSteps

GROUP_ROWS = 64


@dataclass(frozen=True)
class GroupSteps:
    """A *lane* is one value for every row of a group. The raw scores start in the first lanes."""

    statements: list[str]
    loops: frozenset[str]  # the names of the functions that the statements call
    lane_count: int
    answers: dict[str, list[int]]  # the lanes in which each kind of answer ends up

    @property
    def size(self) -> int:
        """In bytes."""
        return 8 * GROUP_ROWS * self.lane_count


def plan_group_steps(model: Model, plan: StepsPlan | None) -> GroupSteps | None:
    """Each value's lane is used again once no later step reads it."""
    after = model.output_steps
    if not (after and plan and (plan.decide or plan.link)):
        return None
    predictions = after.predictions if plan.decide or not model.is_classifier else ()
    probabilities = after.probabilities if plan.link else ()
    needed = after.with_sources([*predictions, *probabilities])
    last_reader = {
        x: value for value in needed if (step := after.step(value)) for x in step.sources
    }
    last_reader |= dict.fromkeys([*predictions, *probabilities], -1)
    lanes = {score: score for score in range(model.score_count)}
    free: list[int] = []
    fresh, statements, loops = count(model.score_count), [], set()
    for value in needed:
        if step := after.step(value):
            lanes[value] = free.pop() if free else next(fresh)
            loop, lines = _loop(after, plan, value, lanes)
            loops.add(loop)
            statements += lines
            free += [lanes[x] for x in sorted(set(step.sources)) if last_reader[x] == value]
    answers = {"predictions": predictions, "probabilities": probabilities}
    return GroupSteps(
        statements=statements,
        loops=frozenset(loops),
        lane_count=next(fresh),
        answers={kind: [lanes[value] for value in own] for kind, own in answers.items() if own},
    )


def _loop(
    after: OutputSteps, plan: StepsPlan, value: int, lanes: dict[int, int]
) -> tuple[str, list[str]]:
    """The name of a step's loop, and the lines that run it."""
    step, prefix, made = after.step(value), plan.arithmetic.floats.prefix, f"lanes[{lanes[value]}]"
    assert step
    arguments = [f"lanes[{lanes[source]}]" for source in step.sources]
    match step:
        case Constant():
            name, arguments = "fill", [plan.arithmetic.floats.literal(step.value)]
        case Operation():
            name = step.name
        case Bucket() if value in plan.searches:
            search = plan.searches[value]
            name, arguments = (
                "bucket",
                [*arguments, search.cuts.name, f"{search.reach}, {search.start}"],
            )
        case Bucket():
            name, arguments = "above", [*arguments, plan.arithmetic.floats.literal(step.cuts[0])]
        case Entry():
            name, arguments = "entry", [*arguments, plan.tables[value].name]
        case Median():
            sources = [f"{lane}[r]" for lane in arguments]
            *sorting, median = median_statements(plan.arithmetic, value, step, sources)
            body = (f"    {line}" for line in (*sorting, f"{made}[r] = {median};"))
            return "median", [f"for (size_t r = 0; r < {GROUP_ROWS}; r++) {{", *body, "}"]
    return name, [f"{prefix}__{name}_each({made}, {', '.join(arguments)});"]
