"""An open table, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from treec.errors import DataError, option


class Batch(NamedTuple):
    columns: list[pa.Array]  # text, or the type that the format stores
    done: float  # the fraction of the file read so far


class Variable(NamedTuple):
    """What SPSS records about a column."""

    measure: str  # "nominal", "ordinal", "scale" or "unknown"
    labels: dict[Any, str]
    # The user-missing values. Cells that hold them arrive as null.
    missing_ranges: tuple[tuple[float, float], ...] = ()  # inclusive; a code is a range of one
    missing_texts: tuple[str, ...] = ()  # for a string variable
    title: str = ""  # the variable label
    # For writing it back.
    format: str = ""  # such as F8.2, A12 or DATE11
    width: int = 0  # of its column on the screen
    stated_labels: dict[Any, str] | None = None  # `labels`, before equal ones were told apart


@dataclass(frozen=True)
class OpenTable:
    names: list[str]  # "" where the header gives none
    read: Callable[[Sequence[int]], Iterator[Batch]]  # the columns at these positions; call it once
    points_may_group: bool = False  # whether 1.234 is in doubt even with no comma in sight
    has_one_mark: bool = False  # whether one column's decimal mark speaks for the others
    is_all_text: bool = False  # whether the format stores no types, as CSV
    header_is_doubtful: bool = False
    variables: dict[int, Variable] = field(default_factory=dict)
    # In a format that comes as one batch: a column in its stored type, user-missing values and all.
    stored: Callable[[int], pa.Array] | None = None

    def in_one_batch(self) -> "OpenTable":
        def read(positions: Sequence[int]) -> Iterator[Batch]:
            if batches := [batch.columns for batch in self.read(positions)]:
                yield Batch([pa.concat_arrays(parts) for parts in zip(*batches, strict=True)], 1.0)

        return replace(self, read=read)

    def require_header(self) -> None:
        if self.header_is_doubtful:
            raise DataError(
                f"the first row ({', '.join(map(repr, self.names[:4]))}...) looks like data; "
                f"pass {option('header', False)} if it is, or {option('header', True)} "
                "if it names the columns"
            )


def text_columns(rows: Sequence[Sequence[str]], positions: Sequence[int]) -> list[pa.Array]:
    return [
        pa.array([row[position] or None for row in rows], pa.string()) for position in positions
    ]
