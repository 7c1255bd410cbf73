"""A DataField's displayName, and the displayValue of each of its values."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from treec.errors import ModelError
from treec.importers.pmml.values import parse_label
from treec.ir import Input, Label, Output

Column = TypeVar("Column", Input, Output)


def with_titles(column: Column, data_fields: Mapping[str, Element]) -> Column:
    """A title that only repeats its name or value is left out."""
    if (field := data_fields.get(column.name)) is None:
        return column
    title = field.get("displayName", "").strip()
    return replace(
        column, title="" if title == column.name else title, value_titles=_value_titles(field)
    )


def _value_titles(field: Element) -> tuple[tuple[Label, str], ...]:
    usual_type = "double" if field.get("optype", "continuous") == "continuous" else "string"
    data_type = field.get("dataType") or usual_type
    titles: dict[Label, str] = {}
    for value in field.findall("Value"):
        title = value.get("displayValue", "").strip()
        label = _label(value.get("value", ""), data_type)
        is_valid = value.get("property", "valid") == "valid"
        if title and is_valid and label is not None and label != _label(title, data_type):
            titles[label] = title
    return tuple(titles.items())


def _label(text: str, data_type: str) -> Label | None:
    with suppress(ValueError, KeyError, ModelError):
        return parse_label(text, data_type)
    return None
