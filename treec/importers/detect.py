"""Model files: telling the format by the content, and handing it to its reader."""

import codecs
import gzip
import importlib
import io
import json
import os
import re
import sys
import zipfile
import zlib
from typing import IO

from treec.errors import ModelError, UnsupportedError
from treec.files import PathLike, read_bytes
from treec.importers import estimators, mlflow, pickles
from treec.importers.common import ImportOptions, one_line
from treec.ir import Model, file

MAX_INFLATED_BYTES = 2**30

# How a file of each format starts. The first that matches wins.
_SIGNATURES = {
    "lightgbm": rb"tree\r?\n",
    "pmml": rb"\s*<",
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
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_PREDICTOR_MODEL = "model.json"  # in the zip archive of a saved predictor

# A pipe can be read only once, and `verify` opens a model's file again after it was loaded.
_piped: dict[str, bytes] = {}


def read(path: PathLike, options: ImportOptions, trust_pickle: bool) -> Model:
    """The model in a file of any format that treec reads."""
    path, options = mlflow.locate(path, options)
    _piped.pop(os.fspath(path), None)
    kind, data = open_file(path)
    if kind == "treec":
        return file.loads(data)
    if kind in ("skops", "pickle"):
        return estimators.convert(pickles.restore(kind, data, trust_pickle), options)
    importer = importlib.import_module(f"treec.importers.{kind}")
    model: Model = importer.read(data, options) if kind == "xgboost" else importer.read(data)
    return model


def open_file(path: PathLike) -> tuple[str, bytes]:
    """A model file's format, and its content: unpacked and, if it is text, in plain UTF-8."""
    data = _content(path)
    path = "standard input" if path == "-" else path
    try:
        data = _as_utf8(_unpacked(data, path))
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ModelError(
            f"{path} is cut off or damaged ({one_line(error)}); copy it again"
        ) from None
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)
    if kind == "json":
        kind = next((kind for kind, key in _JSON_KEYS.items() if re.search(key, data)), None)
    kind = "pickle" if kind == "zlib" else kind
    if kind in _REFUSALS:
        raise UnsupportedError(f"{path} {_REFUSALS[kind]}")
    if kind is None:
        fault = "cut off, or not a model in a format that treec reads" if data else "empty"
        raise ModelError(
            f"{path} is {fault}; give a file saved by "
            "treec, XGBoost, LightGBM, CatBoost, skops or joblib, or one in PMML or ONNX"
        )
    return kind, data


def _content(path: PathLike) -> bytes:
    name = os.fspath(path)
    if path != "-" and os.path.isfile(path):
        return read_bytes(path)
    if path == "-" and sys.stdin is None:
        return b""
    if name not in _piped:
        _piped[name] = sys.stdin.buffer.read() if path == "-" else read_bytes(path)
    return _piped[name]


def _unpacked(data: bytes, path: PathLike) -> bytes:
    """The content of a gzip file, or the model inside a saved predictor; otherwise the data."""
    if data.startswith(b"\x1f\x8b"):
        data = _inflate(gzip.GzipFile(fileobj=io.BytesIO(data)), path)
    if re.match(_SIGNATURES["skops"], data):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if _PREDICTOR_MODEL in archive.namelist():
                return _inflate(archive.open(_PREDICTOR_MODEL), path)
    return data


def _inflate(stream: IO[bytes] | gzip.GzipFile, path: PathLike) -> bytes:
    inflated = io.BytesIO()
    with stream:
        while inflated.write(stream.read(2**22)):
            if inflated.tell() > MAX_INFLATED_BYTES:
                raise ModelError(
                    f"{path} unpacks to more than {MAX_INFLATED_BYTES:,} bytes, "
                    "which is treec's limit; unpack it first"
                )
    return inflated.getvalue()


def _as_utf8(data: bytes) -> bytes:
    """Text without its byte-order mark. XML loses its declaration too, which names an encoding."""
    if not data.startswith(_WIDE_MARKS):
        return data.removeprefix(codecs.BOM_UTF8)
    text = data.decode(json.detect_encoding(data))
    return re.sub(r"\A\s*<\?xml\s[^>]*>", "", text).encode()
