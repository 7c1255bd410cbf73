"""The combiner: from the trees' values to raw scores, classes and probabilities.

It repeats the source library's operations in their order, so that every rounding is the same.
c/common/combiner.c.j2 and links.c.j2 print it for every back end.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.common.floats import Floats
from treec.codegen.common.literals import number, plus
from treec.codegen.common.output_steps import StepsPlan
from treec.ir import Linear, Output
from treec.ir.floats import round_down
from treec.reference.scores import first_sums


@dataclass(frozen=True)
class OutputPlan:
    """One target: where its scores lie, and how they become its answer."""

    first_score: int
    width: int  # without the score of abstentions
    abstains: bool
    is_margin: bool
    cutoff: str
    link: str
    ordered: bool
    first_linked: int  # the index of its first linked score among the probabilities or values
    linked_index: str  # this and `linked` are in terms of `k`, unless the width is 1
    linked: str  # the link of one score


@dataclass(frozen=True)
class LinearPlan:
    """The leaves' linear models. A leaf's terms end where the next leaf's begin."""

    constants: CArray
    first_terms: CArray
    features: CArray
    coefficients: CArray


@dataclass(frozen=True)
class Combiner:
    """The steps of the combiner. A step that would change nothing is None."""

    floats: Floats
    linear: LinearPlan | None
    first_sums: CArray | None  # None for a median
    first_scores: CArray | None  # per tree, unless all are 0
    widths: CArray | None  # per tree, unless all are alike
    median_weights: CArray | None
    tie_break: str | None
    can_decline: bool
    divisor: str | None
    scale: str | None
    last_base: CArray | None
    outputs: tuple[OutputPlan, ...]
    links: frozenset[str]  # those that `predict` or `predict_proba` applies
    steps: StepsPlan | None

    @property
    def tables(self) -> list[CArray]:
        own = [self.first_sums, self.first_scores, self.widths, self.median_weights, self.last_base]
        terms = vars(self.linear).values() if self.linear else ()
        return [array for array in (*own, *terms) if array]


def plan_combiner(
    context: Context, floats: Floats, linear: Linear | None, steps: StepsPlan | None
) -> Combiner:
    """`linear` has the leaves' linear models, in the order in which the back end numbers leaves."""
    model, graph, combine = context.model, context.graph, context.model.combine
    table, dtype, is_median = floats.table, floats.dtype, combine.method == "median"
    is_linked = context.interface.is_linked and not model.output_steps
    return Combiner(
        floats=floats,
        linear=_plan_linear(linear, floats) if linear else None,
        first_sums=None if is_median else table("first_sums", first_sums(combine)),
        first_scores=table("tree_scores", graph.first_score) if graph.first_score.any() else None,
        widths=table("tree_widths", graph.widths) if np.ptp(graph.widths) else None,
        median_weights=table("tree_weights", combine.weights, dtype) if is_median else None,
        tie_break=floats.literal(combine.tie_break) if combine.tie_break else None,
        can_decline=model.can_decline,
        divisor=None if combine.divisor == 1 else floats.literal(combine.divisor),
        scale=None if combine.scale == 1 else floats.literal(combine.scale),
        last_base=table("base_scores", combine.base, dtype) if combine.base_last else None,
        outputs=_plan_outputs(context, floats),
        links=frozenset(output.link for output in model.outputs if is_linked),
        steps=steps,
    )


def _plan_linear(linear: Linear, floats: Floats) -> LinearPlan:
    return LinearPlan(
        floats.table("leaf_constants", linear.constant),
        floats.table("first_terms", linear.first_term),
        floats.table("term_features", linear.feature),
        floats.table("term_weights", linear.coefficient),
    )


def _plan_outputs(context: Context, floats: Floats) -> tuple[OutputPlan, ...]:
    plans, first_score, first_answer = [], 0, 0
    for output in () if context.model.steps_decide else context.model.outputs:
        width = output.width - output.abstains
        # A margin's one score gives the probability of the second class.
        first_linked, k = first_answer + output.is_binary_margin, "k" if width > 1 else None
        score = f"scores[{plus(first_score, k)}]"
        plans.append(
            OutputPlan(
                first_score=first_score,
                width=width,
                abstains=output.abstains,
                is_margin=output.is_binary_margin,
                cutoff=floats.literal(float(round_down(output.cutoff, floats.dtype))),
                link=output.link,
                ordered=output.ordered,
                first_linked=first_linked,
                linked_index=plus(first_linked, k),
                linked=_linked(output, score, context.interface.score_dtype, floats.math_prefix),
            )
        )
        first_score += output.width
        first_answer += max(1, len(output.labels))
    return tuple(plans)


def _linked(output: Output, z: str, dtype: np.dtype, math: str) -> str:
    """The link of the score `z`. Softmax and normalize need all scores, so they come later."""
    if output.divisor != 1:
        z += f" / {number(output.divisor, dtype)}"
    if output.scale != 1:
        z += f" * {number(output.scale, dtype)}"
    f = "f" if dtype == np.float32 else ""
    return {
        "sigmoid": f"1.0{f} / (1.0{f} + {math}exp{f}(-{z}))",
        "exp": f"{math}exp{f}({z})",
        "softplus": f"{math}softplus({z})" if math else f"log1p{f}(exp{f}({z}))",
        "signed_square": f"{z} * {math}fabs{f}({z})",
        "step": f"{math}isnan({z}) ? {z} : (({z} > 0.0{f}) ? 1.0{f} : 0.0{f})",
    }.get(output.link, z)
