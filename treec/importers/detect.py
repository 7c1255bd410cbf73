"""Model files: telling the format by the content, and handing it to its reader."""

import codecs
import gzip
import importlib
import io
import re
import zlib

from treec.errors import ModelError, UnsupportedError
from treec.files import PathLike, read_bytes
from treec.importers import lightgbm, live, stored, xgboost
from treec.importers.common import Options
from treec.ir import Model, file

MAX_INFLATED_BYTES = 2**30

# Tried in order, at the start of the file.
_SIGNATURES = {
    "lightgbm": rb"tree\r?\n",
    "pmml": rb"\s*<|\xff\xfe|\xfe\xff",
    "catboost": rb"CBM1",
    "xgboost": rb"\{[iUIlL#]",
    "json": rb"\s*\{",
    "xgboost dump": rb'\s*\[[\s"]*\{\s*\\?"nodeid|booster\[0\]|0:(\[|leaf=)',
    "skops": rb"PK\x03\x04",
    "pickle": rb'\x80[\x02-\x05]|BZh[1-9]|\xfd7zXZ|]\x00\x00|\x04"M\x18|ccopy_reg\n',
    "zlib": rb"x[\x01^\x9c\xda](?![ -~\s]{6})",  # as joblib compresses; text can start so too
    "xgboost binary": rb"binf|bs64|(?s:.{136,200})\x00{7}(gbtree|dart|gblinear)",
    "onnx": rb"\x08",
}
_JSON_KEYS = {
    "treec": rb'"treec"\s*:\s*\d',
    "xgboost": rb'"learner"\s*:',
    "catboost": rb'"(features_info|oblivious_trees|ctr_data)"\s*:',
    "lightgbm dump": rb'"tree_structure"\s*:',
}
_REFUSALS = {
    "xgboost dump": "is an XGBoost dump, which lacks the objective and the base score; "
    'save the model with save_model("model.json") instead',
    "xgboost binary": "is in XGBoost's old binary format; load it in XGBoost 3.0 or older "
    'and save it with save_model("model.json")',
    "lightgbm dump": "is a LightGBM dump, which does not keep every threshold; "
    'save the model with save_model("model.txt") instead',
}


def read(path: PathLike, options: Options, trust_pickle: bool) -> Model:
    kind, data = open_file(path)
    match kind:
        case "treec":
            return file.loads(data)
        case "xgboost":
            return xgboost.read(data, options)
        case "lightgbm":
            return lightgbm.read(data)
        case "skops" | "pickle":
            return live.convert(stored.restore(kind, data, trust_pickle), options)
    model: Model = importlib.import_module(f"treec.importers.{kind}").read(data)
    return model


def open_file(path: PathLike) -> tuple[str, bytes]:
    """A model file's format, and its content without compression or byte-order mark."""
    data = read_bytes(path)
    if data.startswith(b"\x1f\x8b"):
        data = _inflate(data, path)
    data = data.removeprefix(codecs.BOM_UTF8)
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)
    if kind == "json":
        kind = next((kind for kind, key in _JSON_KEYS.items() if re.search(key, data)), None)
    kind = "pickle" if kind == "zlib" else kind
    if kind in _REFUSALS:
        raise UnsupportedError(f"{path} {_REFUSALS[kind]}")
    if kind is None:
        raise ModelError(
            f"{path} is {'cut off or not a model' if data else 'empty'}; give a file saved by "
            "treec, XGBoost, LightGBM, CatBoost, skops or joblib, or one in PMML or ONNX"
        )
    return kind, data


def _inflate(data: bytes, path: PathLike) -> bytes:
    inflated = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while inflated.write(stream.read(2**22)):
                if inflated.tell() > MAX_INFLATED_BYTES:
                    raise ModelError(
                        f"{path} unpacks to more than {MAX_INFLATED_BYTES:,} bytes, "
                        "which is treec's limit; unpack it first"
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise ModelError(f"{path} is cut off or damaged ({error}); copy it again") from None
    return inflated.getvalue()
