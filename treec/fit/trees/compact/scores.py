"""The scores that a compact model adds up: what they are fitted to, and their IR."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from treec import __version__, ir
from treec.errors import DataError
from treec.fit.trees.to_ir import value_type
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array

_LARGEST_TARGET, _LEAST_SPREAD = 1e25, 1e-20  # scores are 32-bit floats
_SHARPNESSES = (0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1.0, 1.125, 1.25, 1.5, 2.0)


class Judgement(NamedTuple):
    """How some scores did on validation rows."""

    errors: Array  # see `Scores.errors`
    loss: float
    sharpness: float  # the factor of the scores that gives the best probabilities


@dataclass(frozen=True)
class Scores:
    """A quantity has one score, two classes have their log-odds, and more have one each."""

    data: TrainingSet

    @property
    def classifies(self) -> bool:
        return self.data.target.classes is not None

    @property
    def width(self) -> int:
        return count if (count := self.data.target.class_count) > 2 else 1

    @cached_property
    def spread(self) -> float:
        """A power of two near a quantity's standard deviation. It is fitted in these units."""
        values = self.data.target.values
        if self.classifies:
            return 1.0
        if np.abs(values).max() > _LARGEST_TARGET:
            raise DataError("the target is too large for a chip's 32-bit floats; scale it down")
        deviation = values.std() or abs(values[0]) or 1.0
        return 2.0 ** round(math.log2(max(deviation, _LEAST_SPREAD)))

    @cached_property
    def target(self) -> Array:
        return self.data.target.values / self.spread

    def errors(self, scores: Array, rows: Array) -> Array:
        """For each of these rows, 1 if its scores give a wrong class, or else its squared error."""
        if not self.classifies:
            return ((scores[:, 0] - self.target[rows]) * self.spread) ** 2
        classes = scores.argmax(1) if scores.shape[1] > 1 else scores[:, 0] > 0
        return (classes != self.target[rows]).astype(float)

    def judge(self, scores: Array, rows: Array) -> Judgement:
        """Classes are judged by Brier's score, after the scaling that makes it least."""
        errors, weight = self.errors(scores, rows), self.data.weight[rows]
        if not self.classifies:
            return Judgement(errors, float(np.average(errors, weights=weight)), 1.0)
        if scores.shape[1] == 1:
            scores = np.column_stack([np.zeros(len(rows)), scores])
        truth = self.target[rows, None] == np.arange(scores.shape[1])
        loss, sharpness = min(
            (
                np.average(((softmax(factor * scores, 1) - truth) ** 2).sum(1), weights=weight),
                factor,
            )
            for factor in _SHARPNESSES
        )
        return Judgement(errors, float(loss), sharpness)

    def summing_model(
        self,
        shape: str,
        trees: Sequence[ir.Tree],
        bases: Sequence[float],
        unit: float,
        sharpness: float = 1.0,
    ) -> ir.Model:
        """A model whose trees' leaves are whole numbers of `unit`, a power of two."""
        link: ir.Link = "identity"
        if self.classifies:
            link = "softmax" if len(bases) > 1 else "sigmoid"
        whole = tuple(float(round(base / unit)) for base in bases)
        combine = ir.Combine(whole, "float32", scale=unit * self.spread)
        return self._model(shape, trees, combine, link, sharpness)

    def voting_model(self, shape: str, trees: Sequence[ir.Tree]) -> ir.Model:
        """A model whose trees' leaves count for each class."""
        combine = ir.Combine((0.0,) * trees[0].width, "float32")
        return self._model(shape, trees, combine, "normalize", 1.0)

    def _model(
        self, shape: str, trees: Sequence[ir.Tree], combine: ir.Combine, link: ir.Link, scale: float
    ) -> ir.Model:
        target = self.data.target
        return ir.Model(
            inputs=self.data.inputs,
            trees=tuple(trees),
            combine=combine,
            outputs=(ir.Output(target.name, target.labels, len(combine.base), link, scale=scale),),
            value_type=value_type(self.data, trees),
            provenance=ir.Provenance("treec", __version__, f"Compact {shape}"),
        )
