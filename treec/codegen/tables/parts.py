"""What both freestanding back ends hand to their templates, apart from the way to a class."""

import re
from dataclasses import dataclass
from typing import Any

from treec.codegen.combiner import OutputPlan, plan_outputs
from treec.codegen.context import Context
from treec.codegen.derive import plan_derivation
from treec.codegen.freestanding.estimate import Estimate
from treec.codegen.freestanding.reals import plan_series
from treec.codegen.freestanding.storage import count_type, needs_far_addresses, tables_in
from treec.codegen.tables.scoring import Scoring, plan_locating
from treec.codegen.tables.walker import Wishes
from treec.errors import UnsupportedError
from treec.ir.steps import UnaryStep
from treec.passes.row import with_sources


@dataclass(frozen=True)
class Linking:
    """What c/links.c.j2 asks of a combiner."""

    outputs: tuple[OutputPlan, ...]
    links: frozenset[str]
    suffix: str


def common_values(
    context: Context, wishes: Wishes, scoring: Scoring, *others: Any
) -> dict[str, Any]:
    """`others` are the back end's further plans that hold tables."""
    _demand_doubles(context)
    model, dtype = context.model, context.interface.score_dtype
    is_linked = model.has_probabilities or not model.is_classifier
    links = frozenset(output.link for output in model.outputs if is_linked)
    locating = plan_locating(context, wishes)
    return {
        "keys": wishes.keys,
        "scoring": scoring,
        "locating": locating,
        "combiner": Linking(plan_outputs(model, dtype), links, "f" * (dtype == "float32")),
        "series": plan_series(context),
        "is_far": needs_far_addresses(context.options.cpu, tables_in(scoring, locating, *others)),
        "counter": count_type(len(model.trees) + 2 * model.score_count),
        "replays": context.options.replay,
    }


def describe_rounding(context: Context, bound: Estimate | None) -> tuple[str, ...]:
    if context.options.replay or bound is None or bound.is_exact:
        return ()
    return (
        "without the replay, the class can be wrong where the raw scores that decide it lie "
        f"within {bound.uncertainty:.2g} of each other or of the cutoff",
    )


def _demand_doubles(context: Context) -> None:
    if not context.options.cpu.startswith("atmega"):
        return
    derivation = plan_derivation(context)
    texts = [derivation.row_type, *(f"{v.type} {v.expression}" for v in derivation.locals)]
    if any(re.search(r"\bdouble\b|_double_", text) for text in texts):
        origins = context.model.origins()
        made = [origins[feature] for feature in with_sources(context.model, context.row.computed)]
        steps = [origin[0] for origin in made if origin]
        step = next((step for step in steps if not isinstance(step, UnaryStep)), steps[-1])
        raise UnsupportedError(
            f"the model's {type(step).__name__.lower()} step computes in 64-bit double, which an "
            "ATmega lacks; use a 32-bit chip, or a model without that step"
        )
