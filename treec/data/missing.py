"""The texts that stand for a missing value."""

from collections.abc import Sequence

from treec.data.names import find_columns, match_columns
from treec.errors import DataError

# In any letter case.
MISSING_WORDS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")
# What pandas's `read_csv` makes NaN of, as they are spelled.
PANDAS_MISSING = frozenset(
    {
        *("", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"),
        *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
    }
)
# In a column of numbers, in any letter case.
MISSING_NUMBERS = tuple(sorted({*MISSING_WORDS, *map(str.lower, PANDAS_MISSING), ".", "\\n"}))


def is_missing_word(text: str) -> bool:
    """Whether a file's cell means a missing value, where it is not a category's name."""
    return text in PANDAS_MISSING or text.lower() in MISSING_WORDS


def missing_texts_by_column(given: Sequence[str], names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each column's own texts, from a user's list of `TEXT` and `COLUMN=TEXT`."""
    texts: list[list[str]] = [[] for _ in names]
    for entry in given:
        position, text = _column_and_text(entry, names)
        for column in texts if position is None else [texts[position]]:
            column.append(text.strip())
    return [tuple(dict.fromkeys(column)) for column in texts]


def _column_and_text(entry: str, names: Sequence[str]) -> tuple[int | None, str]:
    for end in (
        position for position, character in enumerate(entry) if character == "=" and position
    ):
        [position] = match_columns([entry[:end]], names)
        if position is not None:
            return position, entry[end + 1 :]
    name, equals, _ = entry.partition("=")
    if equals and any(map(str.isalnum, name)):
        try:
            find_columns([name], names)
        except DataError as error:
            raise DataError(
                f"in the missing text {entry!r}, {error} (=TEXT is for any column)"
            ) from None
    return None, entry.removeprefix("=")
