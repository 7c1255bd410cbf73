"""Fitted estimators: telling the library from the class, without importing any library."""

import importlib
from collections.abc import Collection

from treec.errors import UnsupportedError
from treec.importers.common import ImportOptions, refusing_damage
from treec.ir import Model

TAKE_OPTIONS = {"sklearn", "xgboost", "lightgbm"}
_LIBRARIES = {*TAKE_OPTIONS, "catboost", "interpret", "onnx"}
_ANSWERING_METHODS = {"predict", "predict_proba", "decision_function", "score_samples", "transform"}
_PACKAGE_NAMES = {
    "__main__": "your program",
    "builtins": "Python",
    "feature_engine": "feature-engine",
    "imblearn": "imbalanced-learn",
    "sklearn": "scikit-learn",
}
_USUAL_REMEDY = (
    "give a fitted tree, forest or booster, or a scikit-learn Pipeline that ends in one "
    "(docs/models.md lists them)"
)
_REMEDIES = {
    "mlflow": "give its folder, or the model inside it, from get_raw_model()",
}


def convert(source: object, options: ImportOptions) -> Model:
    """The IR of a fitted object of any library that treec supports."""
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
        arguments = (source, options) if library in TAKE_OPTIONS else (source,)
        model = importer.convert(*arguments)
    return model


def library_class(source: object, libraries: Collection[str] = _LIBRARIES) -> tuple[str, str]:
    """The library and class that an object inherits its predictions from.

    Both are empty if it is from none of the `libraries`, or overrides a prediction method.
    """
    if _ANSWERING_METHODS & getattr(source, "__dict__", {}).keys():
        return "", ""
    for ancestor in type(source).__mro__:
        library = _package(ancestor)
        if (library, ancestor.__name__) == ("imblearn", "Pipeline"):
            continue  # it predicts as scikit-learn's does, once its samplers are left out
        if library in libraries:
            return library, ancestor.__name__
        if _ANSWERING_METHODS & vars(ancestor).keys():
            break
    return "", ""


def unsupported_model(source: object) -> UnsupportedError:
    named, remedy = describe_class(source), _REMEDIES.get(_package(type(source)), _USUAL_REMEDY)
    if hasattr(source, "predict") and not library_class(source)[0]:
        named += ", which has prediction methods of its own,"
    return UnsupportedError(f"{named} is not a model that treec can reproduce; {remedy}")


def describe_class(source: object) -> str:
    """An object's class and package, since several packages have a class such as Pipeline."""
    package = _package(type(source))
    return f"{type(source).__name__} (from {_PACKAGE_NAMES.get(package, package)})"


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]
