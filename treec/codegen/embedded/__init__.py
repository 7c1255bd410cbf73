"""C that needs no library, no heap and no FPU: all of `tables`, and `branches` for a chip.

Each public function has tables of its own, so that the linker drops what a program does not call.

- A classifier's `predict` must be quick. A single tree ends at its class (`single_tree`), and an
  ensemble adds integers (`fixed_point`). Only this function differs much between the two back
  ends: `tables` walks bytes (`walker`), and `branches` runs if/else.
- `predict_raw` must be exact. It finds the leaves (`scores`, `leaves`) and repeats the source
  library's arithmetic (`exact_fallback`) on the bits of floats (`soft_float`).
- When its sums are too close to call, `predict` falls back on NAME__replay. That rounds as the
  library does in wide integers (`wide_replay`) or, where those cannot, runs the soft float.
- `predict_confidence` and `predict_fixed` add integers too (`integer_answers`).
- Output steps start from the exact scores, in soft float of their own (`output_steps`).
- `predict_leaf` has a walker of its own (`node_ids`).

All of them compare integers only (`comparisons`), and keep their tables in flash (`storage`).
docs/encodings.md describes the bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from treec.codegen.common.combiner import Combiner, plan_combiner
from treec.codegen.common.context import Context
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.exact_fallback import ExactFallback, plan_exact_fallback
from treec.codegen.embedded.fixed_point import FixedPoint
from treec.codegen.embedded.integer_answers import IntegerAnswer, fitted_threshold
from treec.codegen.embedded.math import MathRoutines, plan_math
from treec.codegen.embedded.node_ids import NodeIds, plan_node_ids
from treec.codegen.embedded.output_steps import StepRoutines, plan_soft_steps, plan_step_routines
from treec.codegen.embedded.scores import Scoring
from treec.codegen.embedded.single_tree import ClassTree
from treec.codegen.embedded.soft_float import soft_floats
from treec.codegen.embedded.storage import FirstUse, far_tables, tables_in
from treec.codegen.embedded.walker import WalkerOptions
from treec.codegen.embedded.wide_replay import WideReplay

HEADER_TEMPLATE = "c/embedded/embedded.h.j2"


@dataclass(frozen=True)
class Embedded:
    """What both back ends print. Each field is a variable of c/embedded/embedded.c.j2."""

    keys: Keys
    counter: str  # the type that counts trees and scores
    combiner: Combiner
    math: MathRoutines
    scoring: Scoring
    exact: ExactFallback | None  # None for a single tree whose leaves hold finished scores
    score_bits: str  # raw score `k`, as the bits of the C's score type
    node_ids: NodeIds | None  # None without `predict_leaf`
    far_parts: dict[str, list[list[str]]]  # see `far_tables`
    # NAME__replay, if some function calls it: in wide integers, or else (`replays`) in soft float.
    wide_replay: WideReplay | None = None
    replays: bool = False
    integer_answers: Sequence[IntegerAnswer] = ()
    fitted_threshold: int | None = None
    step_routines: StepRoutines | None = None  # for a model with output steps
    first_use: FirstUse = field(default_factory=FirstUse)


def plan_embedded(
    context: Context,
    options: WalkerOptions,
    scoring: Scoring,
    class_tree: ClassTree | None,
    fixed_point: FixedPoint | None,
    wide_replay: WideReplay | None,
    answers: Sequence[IntegerAnswer],
    own_plans: Sequence[object],
) -> Embedded:
    """`predict` uses the `class_tree` or `fixed_point`. `own_plans` hold further tables."""
    functions = context.interface.functions
    floats = soft_floats(context, options.keys)
    steps = plan_soft_steps(context, floats, not class_tree or class_tree.blended is not None)
    combiner = plan_combiner(context, floats, context.graph.leaves.linear, steps)
    math = plan_math(context, floats, combiner.links)
    if scoring.is_finished and scoring.table:
        exact, score_bits = None, scoring.table.value("k")
    else:
        exact = plan_exact_fallback(context, scoring, combiner, floats)
        score_bits = "sums[k]" if floats.bits == math.floats.bits else math.floats.narrow("sums[k]")
    blend = exact.blend if exact else None
    node_ids = plan_node_ids(context, options, blend) if "leaves" in functions else None
    tables = tables_in(scoring, exact, node_ids, wide_replay, *answers, *own_plans)
    tables += steps.arrays if steps else []
    if class_tree:
        falls_back = class_tree.blended is not None
    else:
        falls_back = fixed_point.falls_back if fixed_point else context.model.is_classifier
    replays = (falls_back and "predictions" in functions) or any(a.falls_back for a in answers)
    return Embedded(
        keys=options.keys,
        counter=floats.counter,
        combiner=combiner,
        math=math,
        scoring=scoring,
        exact=exact,
        score_bits=score_bits,
        node_ids=node_ids,
        far_parts=far_tables(context.options.target, tables),
        wide_replay=wide_replay if replays else None,
        replays=replays and not wide_replay,
        integer_answers=answers,
        step_routines=plan_step_routines(steps, floats) if steps else None,
        fitted_threshold=fitted_threshold(context.model) if "fixed" in functions else None,
    )
