"""The unfitted steps of a pipeline, before and after the selection of columns."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from treec.data.names import unique_name
from treec.errors import OptionError
from treec.fit.preprocessing.cleaning import TableCleaner
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.training.config import PipelineConfig
from treec.fit.training.dataset import Dataset
from treec.fit.training.methods import METHOD_TABLE, make_estimator
from treec.fit.training.options import OWN_METHODS
from treec.fit.training.target import TargetColumn
from treec.inputs.kinds import column_kind

MOST_ONE_HOT = 100  # columns for one nominal column; its rarest categories share the last
_PCA_VARIANCE = 0.95  # the customary part of the variance for components to hold

Steps = list[tuple[str, BaseEstimator]]


def preparation(table: Dataset, config: PipelineConfig) -> Iterator[tuple[str, BaseEstimator]]:
    """The steps before selection: cleaning, and grouping the spellings of free text."""
    texts = [name for name, kind in table.kinds.items() if kind == "text"]
    if config.cleaning:
        plain = {"impute": False, "max_missing": 1.0}
        yield "clean", TableCleaner(**{**plain, **config.cleaning}, untouched=texts)
    if texts:
        others = set(table.inputs) - set(texts)
        spelling = {"threshold" if k == "similarity" else k: v for k, v in config.spelling.items()}
        step = ColumnTransformer(
            [("groups", DirtyCategoryEncoder(**spelling), texts)],
            remainder="passthrough",
            verbose_feature_names_out=lambda by, name: (
                unique_name(name, others) if by == "groups" else name
            ),
        )
        yield "text", step.set_output(transform="pandas")


def method_steps(
    inputs: pd.DataFrame, method: str, target: TargetColumn, config: PipelineConfig
) -> Steps:
    """The steps after selection. They take any subset of these columns."""
    steps: Steps = []
    if config.project or method not in OWN_METHODS:
        steps.append(("encode", _category_encoder(inputs)))
    if config.project or not METHOD_TABLE[method].takes_missing:
        steps.append(("impute", SimpleImputer(keep_empty_features=True)))
    if config.project == "lda":
        if not target.labels:
            raise OptionError("an LDA projection needs classes, and the target is a quantity")
        steps.append(("project", LinearDiscriminantAnalysis()))
    elif config.project or method == "knn":
        steps.append(("scale", StandardScaler()))
    if config.project == "pca":
        variance = _PCA_VARIANCE if config.select or not config.variance else config.variance
        steps.append(("project", PCA(variance if variance < 1 else None, svd_solver="full")))
    return [*steps, ("model", make_estimator(method, bool(target.labels), config))]


def _category_encoder(inputs: pd.DataFrame) -> ColumnTransformer:
    """For methods that take only numbers: ordinal columns as ranks, nominal ones one-hot."""
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MOST_ONE_HOT, sparse_output=False
    )
    parts = [("nominal", one_hot, _nominal_columns)]
    for name, column in inputs.items():
        if column_kind(column) == "ordinal":
            ranks = OrdinalEncoder(
                categories=[column.cat.categories.tolist()],
                handle_unknown="use_encoded_value",
                unknown_value=np.nan,
            )
            if_present = make_column_selector(rf"^{re.escape(name)}\Z")
            parts.append((f"ordinal {len(parts)}", ranks, if_present))
    return ColumnTransformer(parts, remainder="passthrough")


def _nominal_columns(inputs: pd.DataFrame) -> list[str]:
    return [name for name, column in inputs.items() if column_kind(column) == "nominal"]
