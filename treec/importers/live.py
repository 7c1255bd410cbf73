"""Live objects: telling the library by the class, without importing any of them."""

import importlib
from typing import Any

from treec.errors import UnsupportedError
from treec.importers.common import Options, refusing_damage
from treec.ir import Model

TAKE_OPTIONS = {"sklearn", "xgboost", "lightgbm"}
_LIBRARIES = {*TAKE_OPTIONS, "catboost", "onnx"}
_ANSWERING_METHODS = {"predict", "predict_proba", "decision_function", "score_samples", "transform"}


def convert(source: Any, options: Options) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, type):
        raise UnsupportedError(f"{source.__name__} is a class; give a fitted instance of it")
    model: Model
    if hasattr(source, "to_ir"):
        model = source.to_ir()
        return model
    library, name = library_class(source)
    if not library or (library == "onnx" and name != "ModelProto"):
        raise unsupported_model(source)
    importer = importlib.import_module(f"treec.importers.{library}")
    with refusing_damage(f"the {type(source).__name__}"):
        model = importer.convert(*([source, options] if library in TAKE_OPTIONS else [source]))
    return model


def library_class(source: Any) -> tuple[str, str]:
    """The library and the class whose answers an object gives; empty if it has its own."""
    for ancestor in type(source).__mro__:
        library = ancestor.__module__.partition(".")[0]
        if library in _LIBRARIES:
            return library, ancestor.__name__
        if _ANSWERING_METHODS & vars(ancestor).keys():
            break
    return "", ""


def unsupported_model(source: Any) -> UnsupportedError:
    return UnsupportedError(
        f"{type(source).__name__} is not a model that treec can reproduce; give a fitted tree, "
        "forest or booster, or a pipeline that ends in one (docs/models.md lists them)"
    )
