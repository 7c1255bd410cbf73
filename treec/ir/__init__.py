"""The intermediate representation: what every source becomes, and every back end starts from."""

from treec.ir.arrays import Array, FloatType
from treec.ir.binary import binary_tree, binary_trees
from treec.ir.build import StepList, tree_from_tests
from treec.ir.conventions import Conventions
from treec.ir.model import Combine, Input, Label, Link, Model, Output, Provenance, Slot
from treec.ir.tree import BLEND, DECLINE, NEXT, STOP, Linear, Statistics, Test, Tree

__all__ = [
    "BLEND",
    "DECLINE",
    "NEXT",
    "STOP",
    "Array",
    "Combine",
    "Conventions",
    "FloatType",
    "Input",
    "Label",
    "Linear",
    "Link",
    "Model",
    "Output",
    "Provenance",
    "Slot",
    "Statistics",
    "StepList",
    "Test",
    "Tree",
    "binary_tree",
    "binary_trees",
    "tree_from_tests",
]
