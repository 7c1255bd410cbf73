"""Offsets: a number for each row and raw score, from which a booster was trained to go on.

XGBoost calls them `base_margin`, LightGBM `init_score` and CatBoost `baseline`. An offset becomes
one more input, which a tree of one linear leaf adds to its score.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.errors import OptionError, option
from treec.ir import Input, Model, tree_from_tests
from treec.ir.build import linear_trees, renumber_step, renumber_tree
from treec.ir.steps import Cast
from treec.wording import plural


class OffsetRule(NamedTuple):
    replaces_base: bool  # if not, it is added to the finished score
    is_float32: bool


def offset_rule(model: Model) -> OffsetRule:
    """How the model's library takes an offset. It refuses a model that takes none."""
    combine, source = model.combine, f"{model.provenance.library} {model.provenance.method}"
    is_sum = combine.method == "sum" and combine.divisor == combine.scale == 1
    is_averaged = any(output.divisor != 1 for output in model.outputs)
    if not is_sum or is_averaged or model.output_steps or model.window or model.names_classes:
        raise OptionError(
            f"{option('offset')} is for a plain booster, whose trees add up to its scores; "
            "leave it out"
        )
    if any(column.is_offset for column in model.inputs):
        raise OptionError("this model already reads its offset from a column; give it there")
    return OffsetRule("XGBoost" in source, "XGBoost" in source or "CatBoost" in source)


def with_offsets(model: Model, names: Sequence[str]) -> Model:
    """The model with a further input of each name, which is the offset of one score."""
    rule, count, first = offset_rule(model), model.score_count, model.slot_count
    if len(set(names)) != len(names) or len(names) != count:
        wanted = plural(count, "column")
        raise OptionError(f"{option('offset')} must name {wanted}: one for each raw score")
    if taken := [column.name for column in model.inputs if column.name in names]:
        raise OptionError(f"{taken[0]!r} is an input of the model; give the offset its own column")
    numbers = np.arange(len(model.origins()))
    numbers[first:] += count
    steps = [renumber_step(step, numbers) for step in model.steps]
    trees = [renumber_tree(tree, numbers) for tree in model.trees]
    features = first + np.arange(count)
    if rule.is_float32 and model.combine.score_type != "float32":
        steps.append(Cast(features, "float32"))
        features = len(numbers) + count + np.arange(count)
    adding = [
        replace(tree, first_score=score)
        for score in range(count)
        for tree in linear_trees(np.ones((1, 1)), np.zeros(1), features[score : score + 1])
    ]
    combine, zeros = model.combine, (0.0,) * count
    if rule.replaces_base:
        trees = trees + adding if combine.base_last else adding + trees
        combine = replace(combine, base=zeros)
    elif combine.base_last and any(combine.base):
        trees += [tree_from_tests([-1], [[]], [combine.base]), *adding]
        combine = replace(combine, base=zeros)
    else:
        trees += adding
    offsets = (Input(name, refuses_missing=True, is_offset=True) for name in names)
    inputs = (*model.inputs, *offsets)
    return replace(model, inputs=inputs, steps=tuple(steps), trees=tuple(trees), combine=combine)
