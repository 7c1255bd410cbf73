"""What both freestanding back ends hand to their templates, apart from the way to a class."""

import functools
from dataclasses import dataclass
from typing import Any

from treec.codegen.common.combiner import OutputPlan, applied_links, plan_outputs
from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import Estimate
from treec.codegen.embedded.soft_float import plan_series
from treec.codegen.embedded.storage import count_type, needs_far_addresses, tables_in
from treec.codegen.embedded.tables.scoring import Scoring, plan_locating
from treec.codegen.embedded.tables.walker import Wishes


@dataclass(frozen=True)
class Linking:
    """What c/common/links.c.j2 asks of a combiner."""

    outputs: tuple[OutputPlan, ...]
    links: frozenset[str]
    suffix: str


def common_values(
    context: Context, wishes: Wishes, scoring: Scoring, *others: Any
) -> dict[str, Any]:
    """`others` are the back end's further plans that hold tables."""
    model, dtype = context.model, context.interface.score_dtype
    links = applied_links(model)
    locating = plan_locating(context, wishes)
    return {
        "symbol": functools.cache(context.names.symbol),
        "keys": wishes.keys,
        "scoring": scoring,
        "locating": locating,
        "combiner": Linking(plan_outputs(model, dtype), links, "f" * (dtype == "float32")),
        "series": plan_series(context),
        "is_far": needs_far_addresses(
            context.options.target, tables_in(scoring, locating, *others)
        ),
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
