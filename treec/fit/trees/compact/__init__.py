"""Compact models: the most accurate that fits a budget of flash and instructions on a chip.

`estimators/compact.py` has the classes. A fit goes through these modules:

    search       tries each shape of model on validation rows, and finishes the best
    budget       the limits, and measuring a model's linked C against them
    scores       what the trees of any shape add up, and how that is judged
    rule_shape   boosted rules and stumps: their size and ridge
    rule_growth  adding, refitting and removing rules (helped by kernels)
    rule_costs   what rules take on a chip
    rule_export  rounding their votes, and writing them as trees
    conditions   what rules may test
    tree_shapes  one tree, boosted trees and voting trees, all grown by CART

docs/compact.md describes the method.
"""
