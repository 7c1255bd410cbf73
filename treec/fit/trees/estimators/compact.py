"""Compact models: the most accurate within a budget of flash and instructions on a chip."""

import math
from numbers import Integral
from typing import Annotated, Any

import numpy as np
from msgspec.structs import replace
from sklearn.base import RegressorMixin

from treec.codegen.input_type import check_columns
from treec.codegen.options import INPUT_TYPES
from treec.errors import OptionError, option
from treec.fit.folds import Fold, Splitting, dealt_folds
from treec.fit.trees.columns import TableLike
from treec.fit.trees.compact.budget import ChipBudget
from treec.fit.trees.compact.search import fit_to_budget
from treec.fit.trees.estimators.base import ModelEstimator, TreeClassifier
from treec.fit.trees.feature_costs import feature_costs
from treec.fit.trees.growth.builder import Progress
from treec.fit.trees.parameters import Count, Folds, estimator, one_of
from treec.fit.trees.pruning import draw_seed, given_folds
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Model
from treec.targets import CHIPS

_ENOUGH_ROWS = 12_000  # a smaller table is validated on several folds, as one would be noisy


@estimator
class _Compact(ModelEstimator):
    max_flash: Count | None = 2048
    max_instructions: Count | None = None
    cpu: Annotated[str, one_of(CHIPS)] = "cortex-m0"
    input_type: Annotated[str, one_of(INPUT_TYPES)] = "float"
    larger_budgets: bool = True
    cv: Folds = 5
    random_state: int | np.random.RandomState | None = 0

    def _fit_model(self, data: TrainingSet, X: TableLike, progress: Progress) -> Model:
        if self.max_flash is None and self.max_instructions is None:
            limits = f"{option('max_flash')} or {option('max_instructions')}"
            raise OptionError(f"a compact model needs a budget; give {limits}")
        features, seed = feature_costs(X, self.cpu), draw_seed(self.random_state)
        input_type = "int32" if features else self.input_type
        budget = ChipBudget(
            CHIPS[self.cpu], input_type, self.max_flash, self.max_instructions, features
        )
        check_columns(data.inputs, budget.dtype)
        folds = self._folds(data, seed)
        (model, cost), self.curve_ = fit_to_budget(
            data, budget, folds, seed, self.larger_budgets, progress
        )
        self.budget_, self.cost_ = budget, cost
        self.flash_ = math.ceil(cost.flash)
        self.instructions_ = math.ceil(cost.instructions) if self.max_instructions else None
        self.is_measured_ = budget.missing_tool is None
        notes = data.notes
        if budget.missing_tool:
            notes += (
                "the budget was met by an estimate that errs high, so a larger model may fit; "
                f"it was not measured, as {budget.missing_tool}",
            )
        return replace(model, provenance=replace(model.provenance, notes=notes))

    def _folds(self, data: TrainingSet, seed: int) -> list[Fold]:
        count = len(data.weight)
        if not isinstance(self.cv, Integral):
            folds = given_folds(data, self.cv)
        elif count > 1:
            classes: Any = data.target.values if data.target.class_count else np.zeros(count)
            folds = dealt_folds(classes, Splitting(int(self.cv), seed=seed))
        else:
            return []
        return folds[-max(_ENOUGH_ROWS // count, 1) :]  # in time order, the last learn most


@estimator
class CompactClassifier(_Compact, TreeClassifier):
    """The most accurate classifier whose C fits a budget on a microcontroller.

    It tries boosted rules and trees on validation rows, fits the best on all the rows, and trims
    that until its linked `predict` fits. Leaves are small whole numbers, so the C is exact.

    `flash_` and `instructions_` are what the model takes, which `is_measured_` says were measured
    or estimated. `curve_` is a frame of the validation accuracy under other budgets.
    """


@estimator
class CompactRegressor(RegressorMixin, _Compact):
    """As `CompactClassifier`, for a continuous target. Its `curve_` has the RMSE."""
