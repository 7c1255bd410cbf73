"""Lowering: from a model as its source meant it to forms that are easy to print."""

from treec.lowering.binary import binarize
from treec.lowering.folding import fold
from treec.lowering.graph import Graph, Leaves

__all__ = ["Graph", "Leaves", "binarize", "fold"]
