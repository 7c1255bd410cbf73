"""Compact models: the most accurate that fits a budget of flash and instructions on a chip.

search       tries each shape of model on validation rows, and finishes the best
budget       the limits, and measuring a model's linked C against them
rule_shape   boosted rules: growth to a size, rounding, and the IR
rule_growth  one sweep over the rules, which adds, refits and removes them
rule_costs   what rules take on a chip
conditions   what rules may test
kernels      the inner loops
tree_shapes  one tree, boosted trees and voting trees, all grown by CART
"""
