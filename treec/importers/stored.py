"""Python objects in files: skops, and pickle or joblib."""

import io
import zipfile
from typing import Any

from treec.errors import ModelError, TreecError, require
from treec.importers.common import one_line

_MAX_UNPACKED_BYTES = 2**32

# skops does not vouch for these, but they only hold data, which the importers check.
_DATA_TYPES = (
    "builtins.object",
    "collections.OrderedDict",
    "collections.defaultdict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.",
    "numpy.dtype",
    "sklearn._loss.",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn.feature_selection._mutual_info.",
    "sklearn.feature_selection._univariate_selection.",
    "sklearn.metrics._",
    "sklearn.model_selection._split.",
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "xgboost.sklearn.",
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
        raise ModelError(
            f"the {kind} file is cut off, damaged or from other library versions "
            f"({one_line(error)}); save it again with the installed ones"
        ) from error


def _unpickle(data: bytes, trust_pickle: bool) -> Any:
    if not trust_pickle:
        raise ModelError(
            "the file is a pickle, and loading one can run any code; if you trust its author, "
            "pass --trust-pickle (in Python, trust_pickle=True)"
        )
    import joblib

    return joblib.load(io.BytesIO(data))


def _from_skops(data: bytes, trust_pickle: bool) -> Any:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "schema.json" not in archive.namelist():
            raise ModelError("the file is a zip archive but not a skops model; unpack it first")
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise ModelError(f"the skops file unpacks to more than {_MAX_UNPACKED_BYTES:,} bytes")
    skops = require("skops.io", "skops", "reading a skops file")
    types = skops.get_untrusted_types(data=data)
    strange = [name for name in types if not name.startswith(_DATA_TYPES)]
    if strange and not trust_pickle:
        raise ModelError(
            f"the skops file holds {one_line(', '.join(strange))}, which could run code; if you "
            "trust its author, pass --trust-pickle (in Python, trust_pickle=True)"
        )
    return skops.loads(data, trusted=types)
