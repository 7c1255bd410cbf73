"""The exact scores: the combiner in soft float. A classifier's close calls fall back on them."""

from dataclasses import dataclass, replace

from treec.codegen.common.combiner import Combiner
from treec.codegen.common.context import Context
from treec.codegen.embedded.blend import Blend, plan_blend
from treec.codegen.embedded.leaves import Counts, Digits
from treec.codegen.embedded.scores import Scoring
from treec.codegen.embedded.soft_float import SoftFloatRoutines, SoftFloats, plan_routines
from treec.codegen.embedded.traversal import Addend, plan_addend


@dataclass(frozen=True)
class ExactFallback:
    """NAME__score_exactly, and NAME__replay, which decides a class from it."""

    routines: SoftFloatRoutines
    combiner: Combiner  # without the tables that this code has no use for
    digits: Digits | None  # where NAME__leaf_value reads the leaves
    blend: Blend | None
    declined: str | None  # the condition that a tree gave no prediction
    addend: Addend


def plan_exact_fallback(
    context: Context, scoring: Scoring, combiner: Combiner, floats: SoftFloats
) -> ExactFallback:
    model, table, leaf_format = context.model, scoring.table, scoring.leaves.format
    routines = plan_routines(
        context,
        floats,
        divides_counts=scoring.leaves.lists is not None,
        adds_vectors=table is not None and table.width > 1,
    )
    if combiner.first_sums and not combiner.first_sums.values.any():
        combiner = replace(combiner, first_sums=None)
    combiner = replace(combiner, first_scores=None, widths=None)  # the addend has its own
    blend = plan_blend(context, scoring, floats) if model.blends else None
    declined = None
    if table and model.can_decline:
        declined = floats.wide.is_nan("values[0]") if blend else floats.is_nan(table.value(0))
    if isinstance(leaf_format, Counts):
        addend = Addend("pure", floats.literal(1))
    else:
        addend = plan_addend(context, _exact_value(context, scoring, floats, blend))
    return ExactFallback(
        routines=routines,
        combiner=combiner,
        digits=leaf_format if isinstance(leaf_format, Digits) else None,
        blend=blend,
        declined=declined,
        addend=addend,
    )


def _exact_value(
    context: Context, scoring: Scoring, floats: SoftFloats, blend: Blend | None
) -> str:
    if blend and blend.vote_weights:
        return f"(k == best) ? {blend.vote_weights.at('tree')} : 0u"
    if blend:
        return floats.narrow("values[k]")
    if context.graph.leaves.linear:
        return f"{floats.prefix}__linear_value(leaf, {floats.keys.row})"
    return scoring.table.value("k") if scoring.table else f"{floats.prefix}__leaf_value(at)"
