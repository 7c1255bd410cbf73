"""Every source of a model, to the IR. A library's quirks end in its importer."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from treec.errors import OptionError
from treec.importers import detect
from treec.importers.common import SCALES_GROUPS, Options
from treec.importers.live import convert
from treec.ir import Model

__all__ = ["SCALES_GROUPS", "is_path", "load", "mixed_dtypes"]


def load(
    source: Any,
    *,
    trust_pickle: bool = False,
    all_rounds: bool = False,
    missing: float | None = None,
    dtypes: Mapping[str, Any] | None = None,
) -> Model:
    """The checked IR of a fitted object, a model file or a Model.

    `all_rounds` keeps the trees after an early-stopped model's best round. `missing` is the number
    that an XGBoost model takes as missing, which its files do not record. `dtypes` are those of
    a pipeline's frame, where its columns differ in type: see `mixed_dtypes`.
    """
    options = Options(all_rounds, missing, dtypes)
    if is_path(source):
        model = detect.read(source, options, trust_pickle)
    else:
        model = convert(source, options)
    if missing is not None and "missing" not in model.provenance.settings:
        raise OptionError("the option missing is for XGBoost models only; leave it out")
    model.check()
    return model


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def mixed_dtypes(model: Model, X: Any) -> dict[str, Any] | None:
    """The `dtypes` to load a pipeline with for this table; None if one row type serves it.

    scikit-learn computes each group of columns in the group's own type. So a scaler rounds to
    float32 for float32 columns, even in a frame whose other columns make the rows float64.
    """
    if SCALES_GROUPS not in model.provenance.settings or not hasattr(X, "iloc") or X.ndim != 2:
        return None
    names = {column.name for column in model.inputs if not (column.categories or column.encoder)}
    dtypes = {name: dtype for name, dtype in X.dtypes.items() if name in names}
    is_single = [getattr(dtype, "numpy_dtype", dtype) == np.float32 for dtype in dtypes.values()]
    return dtypes if any(is_single) and not all(is_single) else None
