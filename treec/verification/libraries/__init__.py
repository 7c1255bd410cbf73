"""The libraries that models come from, each behind an adapter that verification can ask."""

import importlib
import importlib.util
from collections.abc import Mapping
from typing import Any

from treec import importers
from treec.importers import detect, mlflow, pickles
from treec.importers.common import ImportOptions
from treec.importers.estimators import library_class
from treec.ir import Model
from treec.runtime.model import LoadOptions
from treec.verification.libraries.adjusted import OffsetAdapter, ThresholdAdapter
from treec.verification.libraries.base import LibraryAdapter

__all__ = ["LibraryAdapter", "open_library"]

# For each kind of source but scikit-learn's, the package that answers for it. The module of the
# kind's name has `open_estimator` and, if the library has a file format, `open_file`.
_PACKAGES = {kind: kind for kind in ("catboost", "interpret", "lightgbm", "xgboost")}
_PACKAGES["onnx"] = "onnxruntime"
_DEFAULTS = LoadOptions()


def open_library(source: Any, model: Model, told: LoadOptions = _DEFAULTS) -> LibraryAdapter | None:
    """The library behind what `importers.load` made `model` from, with the options `told`.

    None if there is none, if it is not installed, or if its version would misread the file.
    """
    if told.offset or told.threshold is not None:
        return _open_adjusted(source, model, told)
    options = ImportOptions(told.all_rounds, told.missing)
    if importers.is_path(source):
        source, options = mlflow.locate(source, options)
        kind, data = detect.open_file(source)
        if kind not in ("skops", "pickle"):
            return _open(kind, "open_file", data, model, options)
        source = pickles.restore(kind, data, told.trust_pickle)
    return open_estimator(source, model, options, told.dtypes)


def _open_adjusted(source: Any, model: Model, told: LoadOptions) -> LibraryAdapter | None:
    if source is None:
        return None
    bare = importers.load(
        source, trust_pickle=told.trust_pickle, all_rounds=told.all_rounds, missing=told.missing
    )
    library = open_library(source, bare, told._replace(offset=(), threshold=None))
    if library and told.offset:
        return OffsetAdapter(library, model) if library.takes_offsets else None
    return library and ThresholdAdapter(library, model, told.threshold or 0.0)


def open_estimator(
    source: Any, model: Model, options: ImportOptions, dtypes: Mapping[str, Any] | None = None
) -> LibraryAdapter | None:
    """The adapter for a fitted object. `dtypes` are those of the frames that a pipeline gets."""
    kind = "" if hasattr(source, "to_ir") else library_class(source)[0]
    if kind == "sklearn":
        from treec.verification.libraries import sklearn

        return sklearn.open_estimator(source, model, options, dtypes or {})
    return _open(kind, "open_estimator", source, model, options)


def _open(
    kind: str, opener: str, source: Any, model: Model, options: ImportOptions
) -> LibraryAdapter | None:
    if kind not in _PACKAGES or not importlib.util.find_spec(_PACKAGES[kind]):
        return None
    module = importlib.import_module(f"{__name__}.{kind}")
    adapter: LibraryAdapter | None = getattr(module, opener)(source, model, options)
    return adapter
