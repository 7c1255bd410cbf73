"""What the tree estimators share. They predict through their IR model, as the C does."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

import treec
from treec.errors import DataError, ModelError, OptionError, warn
from treec.fit.trees.columns import Columns, Ordinals, TableLike
from treec.fit.trees.estimators import validation
from treec.fit.trees.growth.builder import Progress, SizeLimits
from treec.fit.trees.learner import Learner
from treec.fit.trees.parameters import COLUMN_LIST, Count, Several, check_parameters, estimator
from treec.fit.trees.to_ir import FittedTrees, feature_importances, make_model
from treec.fit.trees.training_set import TrainingSet, make_training_set
from treec.fit.trees.weights import WeightType
from treec.inputs.labels import as_label
from treec.ir import Array, Label, Model
from treec.reference import Answers
from treec.runtime import model as runtime


class NotFittedError(ModelError, exceptions.NotFittedError):
    """Both treec's error and scikit-learn's."""


@estimator
class ModelEstimator(BaseEstimator):
    """The base of the estimators. A subclass adds its parameters, and `_fit_model`."""

    nominal: Annotated[Columns, COLUMN_LIST] = None
    ordinal: Annotated[Ordinals, COLUMN_LIST] = None
    weight_type: WeightType | None = None

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        progress: Progress | None = None,
        source_rows: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. `progress` is called now and then with the fraction of the work done.

        Frequency weights count as that many rows, and sampling weights are scaled to average 1.
        Where counts were written out as copies of rows, `source_rows` gives each row's original, so
        that the nodes' unweighted counts take it once.
        """
        check_parameters(self)
        table = validation.check_table(X)
        frame, is_array = validation.to_frame(table), isinstance(table, np.ndarray)
        data = make_training_set(
            frame,
            validation.check_target(y, len(frame)),
            validation.check_row_numbers(sample_weight, len(frame), "sample_weight"),
            classify=isinstance(self, ClassifierMixin),
            nominal=self.nominal,
            ordinal=self.ordinal,
            weight_type=self.weight_type,
            source_rows=validation.check_row_numbers(source_rows, len(frame), "source_rows"),
        )
        # A model reads an array of numbers as it stands, so it could not recode them as labels.
        if is_array and table.dtype.kind in "fiu" and any(c.categories for c in data.inputs):
            raise OptionError("numbers in an array cannot be reordered by ordinal; pass a frame")
        model = self._fit_model(data, X, progress or (lambda done: None))
        named = not is_array and all(isinstance(name, str) for name in frame.columns)
        settings = _recorded(self.get_params()) | model.provenance.settings
        provenance = replace(model.provenance, settings=settings)
        self.model_ = replace(model, named_inputs=named, provenance=provenance)
        self.model_.check()
        if data.target.classes is not None:
            self.classes_ = data.target.classes
        for note in self.model_.provenance.notes:
            warn(note)
        return self

    def _fit_model(self, data: TrainingSet, X: TableLike, progress: Progress) -> Model:
        raise NotImplementedError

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
        return feature_importances(self.to_ir())

    def apply(self, X: TableLike) -> Array:
        """Each row's leaf, or the node that blended it. Boosting gives a column for each tree."""
        leaves = self._answers(X, leaves=True).leaves
        assert leaves is not None
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves

    def get_depth(self) -> int:
        return max(int(tree.depths().max()) for tree in self.to_ir().trees)

    def get_n_leaves(self) -> int:
        return sum(int(tree.is_leaf.sum()) for tree in self.to_ir().trees)

    def _answers(self, X: TableLike, leaves: bool = False) -> Answers:
        model, table = self.to_ir(), validation.check_table(X)
        by_position = isinstance(table, np.ndarray) or not model.named_inputs
        if by_position and hasattr(table, "shape") and table.shape[1] != len(model.inputs):
            raise DataError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(model.inputs)} features as input; pass the columns that it was fitted on"
            )
        return runtime.Model(model).answers(table, leaves)

    def predict(self, X: TableLike) -> Array:
        """Each row's class, from a classifier, or its value, from a regressor."""
        predictions = self._answers(X).predictions
        assert predictions is not None
        if isinstance(self, ClassifierMixin):
            return self.classes_.take(predictions[:, 0])
        return predictions[:, 0]

    def _repr_svg_(self) -> str | None:
        return treec.explain.svg(self.model_) if hasattr(self, "model_") else None

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Notebooks prefer HTML, so the SVG is offered as HTML too, over scikit-learn's diagram."""
        if (picture := self._repr_svg_()) is None:
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": picture, "image/svg+xml": picture}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@estimator
class TreeEstimator(ModelEstimator):
    """A learner of the tree builder. A subclass adds `_learner` and `_fit_trees`."""

    max_depth: Count | None = None
    min_samples_split: Several = 20
    min_samples_leaf: Count = 7

    def _fit_model(self, data: TrainingSet, X: TableLike, progress: Progress) -> Model:
        return make_model(data, self._fit_trees(data, progress))

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        raise NotImplementedError

    def _learner(self, data: TrainingSet) -> Learner:
        raise NotImplementedError

    def _limits(self) -> SizeLimits:
        return SizeLimits(self.max_depth, self.min_samples_split, self.min_samples_leaf)


class TreeClassifier(ClassifierMixin, ModelEstimator):
    """A model whose target is a class."""

    def predict_proba(self, X: TableLike) -> Array:
        """Each row's probabilities, with a column for each of `classes_`."""
        probabilities = self._answers(X).probabilities
        assert probabilities is not None
        return probabilities


def _recorded(parameters: Mapping[str, object]) -> dict[str, Label]:
    """The parameters that are set, for the model file. A splitter or a generator is only named."""
    recorded = {name: as_label(value) for name, value in parameters.items() if value is not None}
    for name in ("cv", "random_state"):
        if isinstance(recorded.get(name), str):
            recorded[name] = type(parameters[name]).__name__
    for name in ("costs", "priors"):
        if name in recorded:
            recorded[name] = str(_literal(parameters[name]))
    return recorded


def _literal(value: Any) -> object:
    """The value in Python's own types, whose text can be read back to edit the tree."""
    if isinstance(value, Mapping):
        return {_literal(key): _literal(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_literal, value))
    return np.asarray(value, np.float64).tolist() if np.ndim(value) else as_label(value)
