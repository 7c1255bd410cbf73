"""Having the library write its JSON, from a fitted object or a .cbm file."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from treec.errors import ModelError, UnsupportedError, import_optional
from treec.files import read_bytes

MAX_SECONDS = 300

_HAS_TEXT = 3  # the exit status for a model with text features
_EXPORT = f"""
import sys, catboost
model = catboost.CatBoost().load_model(blob=sys.stdin.buffer.read())
if model.get_text_feature_indices() or model.get_embedding_feature_indices():
    sys.exit({_HAS_TEXT})
model.save_model(sys.argv[1], format="json")
"""


def export_estimator(estimator: Any, kind: str) -> bytes:
    """The bytes of the model's "json" or "cbm" file."""
    if estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices():
        raise unsupported_text()
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "model")
        estimator.save_model(str(exported), format=kind)
        return read_bytes(exported)


def export_cbm(data: bytes) -> bytes:
    """The JSON of a .cbm file, made in another process as a damaged file can crash CatBoost."""
    if not importlib.util.find_spec("catboost"):
        import_optional("catboost", "catboost", "reading a .cbm file")
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "model.json")
        try:
            status = subprocess.run(
                [sys.executable, "-P", "-c", _EXPORT, exported],
                input=data,
                capture_output=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                timeout=MAX_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            status = 1
        if status == _HAS_TEXT:
            raise unsupported_text()
        if status:
            raise ModelError(
                "CatBoost cannot read the .cbm file, which is cut off, damaged or newer than it; "
                "save it again with save_model"
            )
        return read_bytes(exported)


def unsupported_text() -> UnsupportedError:
    return UnsupportedError(
        "CatBoost's text and embedding features are not supported; "
        "train with numbers and cat_features only"
    )
