"""LightGBM's text format, as sections of keys and values."""

import json
import re
from typing import NamedTuple

from treec.errors import UnsupportedError
from treec.importers.common import one_line
from treec.ir.guards import require

Section = dict[str, str]

_VERSIONS = ("v2", "v3", "v4")


class ModelText(NamedTuple):
    """The parts of a model file, with their values still as text."""

    header: Section
    trees: list[Section]
    declared_categorical: str  # the parameter categorical_feature
    category_lists: list[list[object]]  # of the data frame's categorical columns, in order


def parse(text: str) -> ModelText:
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    header, *trees = map(_section, body.split("\nTree="))
    if header["version"] not in _VERSIONS:
        raise UnsupportedError(
            f"the LightGBM model has format {one_line(header['version'])}, and treec reads "
            f"{', '.join(_VERSIONS)}; upgrade treec"
        )
    if not end:  # LightGBM 2.0 and 2.1 mark the end of the trees only by what follows
        _, end, tail = body.partition("\nfeature importances:")
    require(bool(end) and _is_whole(tail, header["version"]), "the LightGBM file is cut off")
    if "tree_sizes" in header:
        require(len(header["tree_sizes"].split()) == len(trees), "its tree count is false")
    declared = re.search(r"^\[categorical_feature: (.*)\]$", tail, re.MULTILINE)
    _, found, lists = tail.rpartition("\npandas_categorical:")
    categories = json.loads(lists) if found else None
    return ModelText(header, trees, declared[1] if declared else "", categories or [])


def _section(text: str) -> Section:
    lines = text.partition("\n\n")[0].split("\n")[1:]
    return {key: value for key, _, value in (line.partition("=") for line in lines) if key}


def _is_whole(tail: str, version: str) -> bool:
    """The categories come last, so a file cut off after its trees would quietly lose them."""
    if "\npandas_categorical:" in tail or not tail.strip():
        return True
    if version == "v2" and "\nparameters:" not in tail:  # the oldest files end without a mark
        return True
    return tail.rstrip().endswith(("end of parameters", "end of parser"))
