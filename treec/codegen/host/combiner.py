"""The combiner on a host, which looks up each tree's leaf by its number."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table, distinct_rows, table
from treec.codegen.common.combiner import Combiner, plan_combiner
from treec.codegen.common.context import Context
from treec.codegen.common.floats import Floats
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.common.output_steps import StepArithmetic, plan_output_steps
from treec.errors import UnsupportedError, option
from treec.ir import Array
from treec.lowering import Leaves
from treec.lowering.leaves import single_tree_predictions

_LEAST_SHARED_VALUES = 2048  # a smaller table fits the cache, and is not worth a second look-up


@dataclass(frozen=True)
class HostCombiner(Combiner):
    """The combiner, with the tables that a leaf's number indexes."""

    leaf_type: str
    width: int  # values per leaf
    values: CArray
    vectors: CArray | None  # per leaf: which row of `values` is its own, where leaves share rows
    ids: CArray
    classes: CArray | None  # per leaf, where a single tree decides one class
    spreads_nan: bool  # from the score of a tree that declines, to all others
    product_types: dict[int, str]  # by their bits: the types that it multiplies

    @property
    def finishes(self) -> bool:
        """Whether sums need more work to become raw scores."""
        return bool(self.divisor or self.scale or self.last_base or self.spreads_nan)


def plan_host_combiner(context: Context, leaves: Leaves | None = None) -> HostCombiner:
    """`leaves` are the graph's, in the order in which the back end numbers them."""
    model = context.model
    if model.blends:
        raise UnsupportedError(
            "this model blends branches where a value is missing, which only the tables "
            f"back end can do; use {option('backend', 'tables')} or auto"
        )
    leaves = context.graph.leaves if leaves is None else leaves
    floats = Floats(context.names.prefix, 8 * np.dtype(model.combine.score_type).itemsize)
    is_plain_classifier = model.is_classifier and len(model.outputs) == 1
    classes = single_tree_predictions(model, leaves) if is_plain_classifier else None
    values, vectors = _share_vectors(leaves.values)
    products = ((floats, model.combine.scale != 1), (floats.wide, leaves.linear))
    arithmetic = StepArithmetic(Floats(f"{floats.prefix}__step", 64), floats, floats.type)
    steps = plan_output_steps(context, arithmetic, decides=classes is None)
    return HostCombiner(
        **vars(plan_combiner(context, floats, leaves.linear, steps)),
        leaf_type=c_type(narrowest_type(0, len(leaves))),
        width=leaves.values.shape[1],
        values=bulk_table(values),
        vectors=None if vectors is None else bulk_table(vectors),
        ids=bulk_table(leaves.ids, context.interface.node_dtype),
        classes=None if classes is None else table(classes),
        spreads_nan=model.can_decline and model.score_count > 1,
        product_types={kind.bits: kind.type for kind, is_needed in products if is_needed},
    )


def _share_vectors(values: Array) -> tuple[Array, Array | None]:
    """The distinct rows and each leaf's index among them, if that at least halves a large table."""
    if values.shape[1] == 1 or values.size < _LEAST_SHARED_VALUES:
        return values, None
    rows, vectors = distinct_rows(values)
    return (rows, vectors) if 2 * len(rows) <= len(values) else (values, None)
