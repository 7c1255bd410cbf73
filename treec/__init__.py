"""treec turns decision trees into standalone C that gives the same answers as Python."""

import importlib
from typing import Any

from treec.errors import TreecError, TreecWarning, naming_missing_extras

__version__ = "0.2.0"

# Imported on first use, so that the command line starts quickly.
_EXPORTS = {
    "load": "treec.api.loading",
    "emit": "treec.api.emitting",
    "compile": "treec.api.compiling",
    "verify": "treec.api.verifying",
    "read_table": "treec.api.reading",
    "predict_file": "treec.api.predicting",
    "TableOptions": "treec.data",
    "cost": "treec.api.costing",
    "train": "treec.api.fitting",
    "evaluate": "treec.api.fitting",
    "edit": "treec.api.editing",
    "competing_splits": "treec.api.editing",
    "CompetingSplits": "treec.fit.editing.competing",
    "FitOptions": "treec.fit.training.options",
    "Training": "treec.fit.report.results",
    "Evaluation": "treec.fit.report.results",
    "Model": "treec.runtime.model",
    "Predictor": "treec.runtime.predictor",
    "CHAIDClassifier": "treec.fit.trees.estimators.chaid",
    "CHAIDRegressor": "treec.fit.trees.estimators.chaid",
    "CARTClassifier": "treec.fit.trees.estimators.cart",
    "CARTRegressor": "treec.fit.trees.estimators.cart",
    "C45Classifier": "treec.fit.trees.estimators.c45",
    "CompactClassifier": "treec.fit.trees.estimators.compact",
    "CompactRegressor": "treec.fit.trees.estimators.compact",
    "PCAImportanceSelector": "treec.fit.preprocessing.selectors",
    "VarimaxSelector": "treec.fit.preprocessing.selectors",
    "TableCleaner": "treec.fit.preprocessing.cleaning",
    "WindowFeatures": "treec.fit.preprocessing.windows",
    "DirtyCategoryEncoder": "treec.fit.preprocessing.free_text.encoder",
}
__all__ = ["TreecError", "TreecWarning", "explain", *_EXPORTS]


def __getattr__(name: str) -> Any:
    if name == "explain":
        return importlib.import_module("treec.explain")
    if name not in _EXPORTS:
        raise AttributeError(f"module 'treec' has no attribute {name!r}")
    with naming_missing_extras():
        return getattr(importlib.import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
