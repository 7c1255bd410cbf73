"""scikit-learn's estimators as references."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from treec.importers.common import ImportOptions
from treec.importers.estimators import library_class
from treec.importers.sklearn.fitted import unwrap
from treec.importers.sklearn.linear import is_linear
from treec.importers.sklearn.meta import wrapper_of
from treec.importers.sklearn.trees import tree_members
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter
from treec.verification.libraries.meta import MetaAdapter
from treec.verification.libraries.pipelines import PipelineAdapter
from treec.verification.libraries.windows import WindowAdapter
from treec.verification.libraries.wrappers import (
    SKLEARN,
    PerTargetAdapter,
    dense,
    original_categories,
    predicting,
)


def open_estimator(
    estimator: Any, model: Model, options: ImportOptions, dtypes: Mapping[str, Any]
) -> LibraryAdapter | None:
    """None for a pipeline that takes data frames, if pandas is not installed."""
    if model.window:
        return WindowAdapter(estimator, model, options)
    final = unwrap(estimator)[1]
    if final is estimator and not wrapper_of(final):
        return EstimatorAdapter(estimator, model)
    is_per_target = library_class(final)[1].startswith("MultiOutput") and _are_alone(final, model)
    if is_per_target and final is estimator:
        return PerTargetAdapter(estimator, model, options)
    if (model.named_inputs or dtypes) and not shapes.has_pandas():
        return None
    if not wrapper_of(final):
        return PipelineAdapter(estimator, model, options, dtypes)
    can_be_asked = not options.all_rounds and options.missing is None
    return MetaAdapter(estimator, model, dtypes) if can_be_asked else None


def _are_alone(wrapper: Any, model: Model) -> bool:
    """Whether each member could be loaded by itself, and then shows its scores and leaves."""
    finals = (unwrap(member)[1] for member in wrapper.estimators_)
    return not (model.output_steps or any(wrapper_of(x) or is_linear(x) for x in finals))


class EstimatorAdapter(LibraryAdapter):
    name = SKLEARN

    def __init__(self, estimator: Any, model: Model) -> None:
        self._estimator, self.model = estimator, model
        self.originals = original_categories([estimator])
        self._kind = library_class(estimator)[1]
        self.exact = self._kind != "LinearDiscriminantAnalysis"

    def accepts(self, rows: Array) -> Array:
        model, rows = self.model, shapes.as_floats(self.model, rows)
        with np.errstate(over="ignore"):
            infinite = np.isinf(rows.astype(model.value_type))
        if self._kind.startswith("Hist"):
            infinite &= [column.kind == "nominal" for column in model.inputs]
        refused = infinite & (self._kind != "IsolationForest")
        if not get_tags(self._estimator).input_tags.allow_nan:
            refused |= np.isnan(rows)
        return np.asarray(~refused.any(axis=1) & shapes.decodable(self.model, rows, self.originals))

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        table = dense(table)  # a pipeline's encoder may give a sparse matrix
        with predicting():
            predictions = shapes.as_table(self._estimator.predict(table))
            probabilities = self._probabilities(table) if self.model.is_classifier else None
            scores = self._scores(table, predictions if probabilities is None else probabilities)
            nodes = self._leaves(table) if leaves else None
        if self.model.is_classifier:
            predictions = shapes.class_numbers(self.model, predictions)
        return Answers(predictions, scores, probabilities, nodes)

    def _probabilities(self, table: Any) -> Array:
        if self._kind == "IsolationForest":
            return shapes.with_complements(shapes.as_table(-self._estimator.score_samples(table)))
        return shapes.side_by_side(self._estimator.predict_proba(table))

    def _scores(self, table: Any, linked: Array) -> Array | None:
        if self._kind == "IsolationForest":
            return None  # it shows its score only after the power
        if self.model.outputs[0].link == "identity":
            return linked
        raw = getattr(self._estimator, "decision_function", None) or self._estimator._raw_predict
        return shapes.as_table(raw(table))

    def _leaves(self, table: Any) -> Array | None:
        estimator = self._estimator
        if hasattr(estimator, "apply"):
            return shapes.as_table(estimator.apply(table)).astype(np.int32)
        if not hasattr(estimator, "estimators_"):
            return None
        cells = np.asarray(table, np.float32)
        leaves = []
        for index, member in enumerate(tree_members(estimator)):
            is_subset = self._kind.startswith("Bagging") or member.n_features_in_ < cells.shape[1]
            columns = estimator.estimators_features_[index] if is_subset else slice(None)
            leaves.append(member.apply(np.ascontiguousarray(cells[:, columns]), check_input=False))
        return np.stack(leaves, axis=1)
