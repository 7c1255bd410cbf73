"""What the tree estimators share. They predict through their IR, as the C does."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state

import treec
from treec.errors import DataError, ModelError, OptionError, warn
from treec.fit.trees.estimators.parameters import RULES, Constraint, as_settings, check_parameters
from treec.fit.trees.estimators.validation import (
    as_frame,
    as_table,
    as_target,
    as_weights,
    is_named_table,
)
from treec.fit.trees.growth.builder import Progress
from treec.fit.trees.pruning import PruningSettings
from treec.fit.trees.to_ir import importances, make_model
from treec.fit.trees.training_set import TrainingSet, make_training_set
from treec.ir import Array, Model, Provenance, Tree
from treec.reference import Answers
from treec.runtime import model as runtime

Record = TypeVar("Record")


class NotFittedError(ModelError, exceptions.NotFittedError):
    """Both treec's error and scikit-learn's."""


class FittedTrees(NamedTuple):
    method: str
    trees: list[Tree]
    votes: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()


class TreeEstimator(BaseEstimator):
    _rules: ClassVar[Mapping[str, Constraint]] = RULES

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        progress: Progress | None = None,
        source_rows: Any = None,
    ) -> Self:
        """Grow the tree. `progress` is called now and then with the share of the work done.

        Frequency weights count as that many rows, and sampling weights are scaled to average 1.
        Where counts were written out as copies of rows, `source_rows` gives each row's original, so
        that the nodes' unweighted counts take it once.
        """
        options = self.get_params()
        check_parameters(options, self._rules)
        table = as_table(X)
        frame = as_frame(table)
        data = make_training_set(
            frame,
            as_target(y, len(frame)),
            as_weights(sample_weight, len(frame)),
            classify=isinstance(self, ClassifierMixin),
            nominal=options["nominal"],
            ordinal=options["ordinal"],
            weight_type=options["weight_type"],
            source_rows=None if source_rows is None else as_weights(source_rows, len(frame)),
        )
        holds_slots = table is not frame and table.dtype.kind in "fiu"
        if holds_slots and any(column.categories for column in data.inputs):
            raise OptionError("numbers in an array cannot be reordered by ordinal; pass a frame")
        fitted = self._fit_trees(data, progress or (lambda done: None))
        settings, notes = as_settings(options), data.notes + fitted.notes
        provenance = Provenance("treec", treec.__version__, fitted.method, settings, notes)
        named = table is frame and all(isinstance(name, str) for name in frame.columns)
        self.model_ = make_model(data, fitted.trees, fitted.votes, provenance, named)
        if data.target.classes is not None:
            self.classes_ = data.target.classes
        for note in notes:
            warn(note)
        return self

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        raise NotImplementedError

    def _options(self, record: type[Record], **given: Any) -> Record:
        """A learner's record of options: those given, and the rest from this estimator's own."""
        names = [field.name for field in fields(record) if field.name not in given]  # type: ignore[arg-type]
        return record(**{name: getattr(self, name) for name in names}, **given)

    def _pruning(self) -> PruningSettings:
        try:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise OptionError(f"random_state: {error}; use a whole number from 0 up") from error
        return self._options(PruningSettings, seed=seed)

    def to_ir(self) -> Model:
        """The fitted model, which `treec.emit`, `treec.verify` and `treec.load` take."""
        if not hasattr(self, "model_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    @property
    def n_features_in_(self) -> int:
        return len(self.to_ir().inputs)

    @property
    def feature_names_in_(self) -> Array:
        if not self.to_ir().named_inputs:
            raise AttributeError("the columns that it was fitted on had no names")
        return np.array([column.name for column in self.model_.inputs], object)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the Gini impurity, or squared error, that the splits remove."""
        return importances(self.to_ir())

    def apply(self, X: Any) -> Array:
        """Each row's leaf, or the node that blended it. Boosting gives a column for each tree."""
        leaves = self._answer(X, leaves=True).leaves
        assert leaves is not None
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves

    def get_depth(self) -> int:
        return max(int(tree.depths().max()) for tree in self.to_ir().trees)

    def get_n_leaves(self) -> int:
        return sum(int(tree.is_leaf.sum()) for tree in self.to_ir().trees)

    def _answer(self, X: Any, leaves: bool = False) -> Answers:
        model, table = self.to_ir(), X if is_named_table(X) else as_table(X)
        by_position = isinstance(table, np.ndarray) or not model.named_inputs
        if by_position and hasattr(table, "shape") and table.shape[1] != len(model.inputs):
            raise DataError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(model.inputs)} features as input; pass the columns that it was fitted on"
            )
        return runtime.Model(model).answers(table, leaves)

    def _predictions(self, X: Any) -> Array:
        predictions = self._answer(X).predictions
        assert predictions is not None
        return predictions[:, 0]

    def _repr_svg_(self) -> str | None:
        from treec import explain

        return explain.svg(self.model_) if hasattr(self, "model_") else None

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Notebooks prefer HTML, so the picture is also that, in place of scikit-learn's."""
        if (picture := self._repr_svg_()) is None:
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": picture, "image/svg+xml": picture}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class TreeClassifier(ClassifierMixin, TreeEstimator):
    def predict(self, X: Any) -> Array:
        numbers = self._predictions(X)
        return self.classes_.take(numbers)

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        probabilities = self._answer(X).probabilities
        assert probabilities is not None
        return probabilities


class TreeRegressor(RegressorMixin, TreeEstimator):
    def predict(self, X: Any) -> Array:
        return self._predictions(X)
