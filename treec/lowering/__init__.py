"""Lowering: from a model as its source meant it to a graph that is easy to print as C.

The passes run in this order, each from its own file. Every pass keeps every answer.

1. `folding` moves scalers, imputers and encoders into the cuts that read them. It also folds in the
   `conversion` from the C's input type. `preimage` carries the cuts back through one step.
2. `row` lists the features that the trees still read: the slots, and those that C must compute.
3. `binary` makes every test two-way, and gives a `graph`. `splits` halves one multiway test, and
   `leaves` gathers the values at which walks end.
4. `diagram` merges the graph's equal subtrees, for the embedded back ends.

These passes work on the tests of all trees at once, as `ir.flat` joins them. Explanations and SQL
stop after folding, and read a node's tests through `conditions`. `analysis` is no pass: it finds
which conversion imitates the training table.
"""

from treec.lowering.binary import binarize
from treec.lowering.folding import fold
from treec.lowering.graph import Graph, Leaves

__all__ = ["Graph", "Leaves", "binarize", "fold"]
