"""From every source of a model to the IR. A library's quirks end in its importer.

`detect` tells a file's format, and `estimators` tells a fitted object's library. Each then imports
that library's package here, whose `read` takes a file's bytes and whose `convert` takes an object.
"""

import os
from typing import Any

from treec.errors import OptionError, option
from treec.importers import detect
from treec.importers.common import ImportOptions
from treec.importers.estimators import convert
from treec.ir import Model

__all__ = ["is_path", "load"]


def load(
    source: Any,
    *,
    trust_pickle: bool = False,
    all_rounds: bool = False,
    missing: float | None = None,
) -> Model:
    """The checked IR of a fitted object, a model file or a Model.

    `all_rounds` keeps the trees after an early-stopped model's best round. `missing` is the number
    that an XGBoost model takes as missing, which its files do not record.
    """
    options = ImportOptions(all_rounds, missing)
    if is_path(source):
        model = detect.read(source, options, trust_pickle)
    else:
        model = convert(source, options)
    if missing is not None and "missing" not in model.provenance.settings:
        given = option("missing", missing, flag="missing-value")
        raise OptionError(f"{given} is for XGBoost models only; leave it out")
    model.check()
    return model


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)
