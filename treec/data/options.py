"""What a user can say about a table, where its contents leave doubt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """None means that the file decides."""

    separator: str | None = None
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    skip_rows: int | None = None  # lines above the header
    header: bool | None = None
    missing_texts: tuple[str, ...] = ()  # further missing cells: each TEXT, or COLUMN=TEXT
    sheet: str | None = None
