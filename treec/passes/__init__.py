"""Lowering: from a model as its source meant it to forms that are easy to print."""

from treec.passes.binary import binarize
from treec.passes.folding import fold
from treec.passes.graph import Graph, Leaves

__all__ = ["Graph", "Leaves", "binarize", "fold"]
