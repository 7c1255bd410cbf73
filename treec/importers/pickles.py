"""Python objects in files: skops, and pickle or joblib."""

import importlib
import io
import zipfile
from typing import Any

from treec.errors import ModelError, TreecError, import_optional, option
from treec.importers.common import one_line

_MAX_UNPACKED_BYTES = 2**32

# skops does not vouch for these, but they hold only data, which the importers check.
_HARMLESS_NAMES = {
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
}
_HARMLESS_MODULES = (
    "lightgbm.sklearn",
    "sklearn._loss",
    "sklearn.ensemble",
    "sklearn.feature_selection",
    "sklearn.metrics",
    "sklearn.model_selection",
    "xgboost.sklearn",
)


def restore(kind: str, data: bytes, trust_pickle: bool) -> Any:
    """The object in a skops or pickle file."""
    try:
        return _from_skops(data, trust_pickle) if kind == "skops" else _unpickle(data, trust_pickle)
    except TreecError:
        raise
    except ImportError as error:
        raise ModelError(
            f"the {kind} file needs the module {error.name}; install what it was saved with"
        ) from error
    except Exception as error:  # restoring an object can raise anything
        if "xgboost" in f"{type(error)} {error}":
            raise ModelError(
                f"the installed XGBoost cannot restore the model in the {kind} file, as happens "
                'if another version saved it; call save_model("model.json") in that version'
            ) from error
        raise ModelError(
            f"the {kind} file is cut off, damaged or from other library versions "
            f"({one_line(error)}); save it again with the installed ones"
        ) from error


def _unpickle(data: bytes, trust_pickle: bool) -> Any:
    if not trust_pickle:
        raise _untrusted("the file is a pickle, and loading one can run any code")
    import joblib

    return joblib.load(io.BytesIO(data))


def _from_skops(data: bytes, trust_pickle: bool) -> Any:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "schema.json" not in archive.namelist():
            raise ModelError(
                "the file is a zip archive, but neither a skops model nor a saved predictor; "
                "unpack it, and give the model file inside"
            )
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise ModelError(f"the skops file unpacks to more than {_MAX_UNPACKED_BYTES:,} bytes")
    skops = import_optional("skops.io", "skops", "reading a skops file")
    types = skops.get_untrusted_types(data=data)
    strange = [name for name in types if not _is_harmless(name)]
    if strange and not trust_pickle:
        held = one_line(", ".join(strange))
        raise _untrusted(f"the skops file holds {held}, which could run code")
    return skops.loads(data, trusted=types)


def _untrusted(danger: str) -> ModelError:
    consent = option("trust_pickle", True)
    where = "" if consent.startswith("--") else " to treec.load"
    return ModelError(f"{danger}; if you trust its author, pass {consent}{where}")


def _is_harmless(name: str) -> bool:
    """A harmless module vouches only for what it defines, and not for what it imports."""
    module, _, member = name.rpartition(".")
    if name in _HARMLESS_NAMES or not module.startswith(_HARMLESS_MODULES) or ".tests" in module:
        return name in _HARMLESS_NAMES
    found = getattr(importlib.import_module(module), member, None)
    return getattr(found, "__module__", None) == module
