"""MLflow's model folders, whose file MLmodel names the library and its own model file."""

from pathlib import Path

from treec.errors import ModelError, UnsupportedError, import_optional
from treec.files import PathLike, read_bytes
from treec.importers.common import ImportOptions, one_line, refusing_damage

_MANIFEST = "MLmodel"
# For each of MLflow's *flavors* that treec reads, the setting that names the model file.
_FILE_SETTINGS = {
    "sklearn": "pickled_model",
    **dict.fromkeys(("xgboost", "lightgbm", "catboost", "onnx"), "data"),
}


def locate(path: PathLike, options: ImportOptions) -> tuple[PathLike, ImportOptions]:
    """The model file in an MLflow folder, and the options under which it answers as in MLflow.

    Any other path comes back as it is. Nothing in the folder is run.
    """
    manifest = Path(path) if Path(path).name == _MANIFEST else Path(path, _MANIFEST)
    if not manifest.is_file():
        return path, options
    yaml = import_optional("yaml", "mlflow", "reading an MLflow folder")
    with refusing_damage(str(manifest)):
        try:  # this loader makes nothing but text, lists and dicts
            flavors = yaml.load(read_bytes(manifest), yaml.BaseLoader)["flavors"]
        except yaml.YAMLError as error:
            raise ValueError(error) from None
        flavor = next((name for name in _FILE_SETTINGS if name in flavors), None)
        if flavor is None:
            raise UnsupportedError(
                f"{manifest} has MLflow's flavor {one_line(', '.join(flavors))}, which is not "
                "supported; log the fitted model itself with mlflow.sklearn, xgboost, lightgbm, "
                "catboost or onnx"
            )
        settings = flavors[flavor]
        name, kind = Path(settings[_FILE_SETTINGS[flavor]]), settings.get("model_class", "")
    if name.anchor or ".." in name.parts or not (manifest.parent / name).is_file():
        raise ModelError(
            f"{manifest} names {one_line(name)}, which is not a file in its folder; "
            "copy the whole folder again"
        )
    if flavor == "xgboost" and "sklearn" not in kind:
        options = options._replace(all_rounds=True)  # as a Booster's own predict does
    return manifest.parent / name, options
