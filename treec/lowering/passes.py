"""The lowering passes, in the order in which they run."""

from dataclasses import dataclass

from treec.ir import Model
from treec.lowering.binary import binarize
from treec.lowering.conversion import Conversion
from treec.lowering.folding import fold
from treec.lowering.graph import Graph
from treec.lowering.row import Row, lay_out_row


@dataclass(frozen=True)
class Lowered:
    """A model made ready for one input type."""

    model: Model  # with its steps folded into its thresholds, where they can be
    row: Row
    graph: Graph

    def features_read(self) -> set[int]:
        """The features that some answer depends on."""
        positions = [column.position for column in self.graph.columns]
        if linear := self.graph.leaves.linear:
            positions += linear.feature.tolist()
        return set(self.model.with_sources(self.row.features[positions]))


def lower(model: Model, conversion: Conversion, *, missing: bool = True) -> Lowered:
    """Fold the steps, lay out the row, and make every split binary."""
    folded = fold(model, conversion, missing=missing)
    row = lay_out_row(folded, conversion.stored, conversion.arithmetic)
    return Lowered(folded, row, binarize(folded, row))
