"""The combiner: from the leaf that each tree reached to scores, classes and probabilities."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.bulk import bulk_table
from treec.codegen.common.context import Context
from treec.codegen.common.literals import CArray, c_type, narrowest_type, number, table
from treec.errors import UnsupportedError
from treec.ir import Array, Linear, Model
from treec.ir.floats import round_down
from treec.lowering import Leaves
from treec.lowering.leaves import single_tree_predictions
from treec.reference.scores import first_sums

_LEAST_SHARED_VALUES = 2048


@dataclass(frozen=True)
class OutputPlan:
    first_score: int
    width: int  # without the score of abstentions
    abstains: bool
    first_linked: int  # where its linked scores go, among the probabilities or values
    is_margin: bool
    cutoff: str
    link: str
    ordered: bool
    divisor: str | None
    scale: str | None


@dataclass(frozen=True)
class LinearPlan:
    constants: CArray
    first_terms: CArray
    features: CArray
    coefficients: CArray


@dataclass(frozen=True)
class Combiner:
    leaf_type: str
    width: int  # values per leaf
    values: CArray
    vectors: CArray | None  # per leaf: which line of `values` is its own, where leaves share them
    ids: CArray
    classes: CArray | None  # per leaf, where one tree alone decides one class
    linear: LinearPlan | None
    first_scores: CArray | None  # per tree, unless all are 0
    widths: CArray | None  # per tree, unless all are `width`
    median_weights: CArray | None
    tie_break: str | None
    first_sums: CArray
    divisor: str | None
    scale: str | None
    last_base: CArray | None
    spreads_nan: bool  # from the score of a tree that declines, to all others
    outputs: tuple[OutputPlan, ...]
    links: frozenset[str]
    suffix: str  # of the C library's functions on scores

    @property
    def finishes(self) -> bool:
        """Whether sums need more work to become raw scores."""
        return bool(self.divisor or self.scale or self.last_base or self.spreads_nan)


def plan_combiner(context: Context, leaves: Leaves | None = None) -> Combiner:
    """`leaves` are the graph's, in the order in which the walker numbers them."""
    model, graph = context.model, context.graph
    if model.blends:
        raise UnsupportedError(
            "this model blends branches where a value is missing, which only the tables "
            "back end can do; use --backend tables or auto"
        )
    leaves = graph.leaves if leaves is None else leaves
    combine, dtype = model.combine, np.dtype(model.combine.score_type)
    is_plain_classifier = model.is_classifier and len(model.outputs) == 1
    lone = single_tree_predictions(model, leaves) if is_plain_classifier else None
    values, vectors = _share_vectors(leaves.values)
    return Combiner(
        leaf_type=c_type(narrowest_type(0, len(leaves))),
        width=leaves.values.shape[1],
        values=bulk_table(values),
        vectors=None if vectors is None else bulk_table(vectors),
        ids=bulk_table(leaves.ids, context.interface.node_dtype),
        classes=None if lone is None else table(lone),
        linear=_plan_linear(leaves.linear) if leaves.linear else None,
        first_scores=table(graph.first_score) if graph.first_score.any() else None,
        widths=table(graph.widths) if len(set(graph.widths.tolist())) > 1 else None,
        median_weights=table(combine.weights, dtype) if combine.method == "median" else None,
        tie_break=number(combine.tie_break, dtype) if combine.tie_break else None,
        first_sums=table(first_sums(combine)),
        divisor=_factor(combine.divisor, dtype),
        scale=_factor(combine.scale, dtype),
        last_base=table(combine.base, dtype) if combine.base_last else None,
        spreads_nan=model.can_decline and model.score_count > 1,
        outputs=plan_outputs(model, dtype),
        links=applied_links(model),
        suffix="f" if dtype == np.float32 else "",
    )


def applied_links(model: Model) -> frozenset[str]:
    """The links that `predict` or `predict_proba` applies."""
    is_linked = model.has_probabilities or not model.is_classifier
    return frozenset(output.link for output in model.outputs if is_linked)


def plan_outputs(model: Model, dtype: np.dtype) -> tuple[OutputPlan, ...]:
    plans, first_score, first_linked = [], 0, 0
    for output in model.outputs:
        plans.append(
            OutputPlan(
                first_score=first_score,
                width=output.width - output.abstains,
                abstains=output.abstains,
                first_linked=first_linked + output.is_binary_margin,
                is_margin=output.is_binary_margin,
                cutoff=number(round_down(output.cutoff, dtype), dtype),
                link=output.link,
                ordered=output.ordered,
                divisor=_factor(output.divisor, dtype),
                scale=_factor(output.scale, dtype),
            )
        )
        first_score += output.width
        first_linked += max(1, len(output.labels))
    return tuple(plans)


def _share_vectors(values: Array) -> tuple[Array, Array | None]:
    """The distinct lines and each leaf's, where that at least halves the table of a big forest."""
    if values.shape[1] == 1 or values.size < _LEAST_SHARED_VALUES:
        return values, None
    lines = np.ascontiguousarray(values).view(f"V{values[0].nbytes}").ravel()
    _, first, vectors = np.unique(lines, return_index=True, return_inverse=True)
    return (values[first], vectors) if 2 * len(first) <= len(values) else (values, None)


def _factor(value: float, dtype: np.dtype) -> str | None:
    return None if value == 1 else number(value, dtype)


def _plan_linear(linear: Linear) -> LinearPlan:
    arrays = (linear.constant, linear.first_term, linear.feature, linear.coefficient)
    return LinearPlan(*map(table, arrays))
