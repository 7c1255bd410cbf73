"""What a user should hear about a table, gathered over one call or over a whole file."""

from collections import defaultdict
from typing import Any, NamedTuple

from treec.errors import DataError, option, warn
from treec.wording import plural, quoted_list

WHOLE_COLUMN_ROWS = 10  # fewer rows may all have new labels by chance


class Finding(NamedTuple):
    """What one chunk of a table held in one column."""

    known_labels: tuple[Any, ...]
    unseen_rows: int
    examples: list[Any]
    is_fatal: bool  # whether it had no known label, in a table where that is an error


class TableNotes:
    """Several threads may add to it."""

    def __init__(self) -> None:
        self._findings: list[tuple[str, Finding]] = []
        self._float32_columns: list[str] = []

    def add(self, column_name: str, finding: Finding) -> None:
        self._findings.append((column_name, finding))

    def note_float32(self, column_names: list[str]) -> None:
        self._float32_columns = column_names

    @property
    def has_unseen(self) -> bool:
        return any(finding.unseen_rows for _, finding in self._findings)

    def report(self) -> None:
        """Warn of each column's unseen labels, or refuse a column that has nothing else."""
        if self._float32_columns:
            warn(float32_note(self._float32_columns))
        by_column = defaultdict(list)
        for name, finding in self._findings:
            by_column[name].append(finding)
        for name, findings in by_column.items():
            if not (rows := sum(finding.unseen_rows for finding in findings)):
                continue
            examples = list(dict.fromkeys(cell for f in findings for cell in f.examples))[:3]
            if all(finding.is_fatal for finding in findings) and rows >= WHOLE_COLUMN_ROWS:
                raise DataError(
                    f"the model has seen no label of column {name!r}: it holds "
                    f"{quoted_list(examples)}, and the model knows "
                    f"{quoted_list(findings[0].known_labels, 3)}; give those labels, "
                    f"or pass {option('strict', False)}"
                )
            warn(
                f"column {name!r} has a category that the model has not seen in "
                f"{plural(rows, 'row')}, such as {quoted_list(examples)}"
            )


def float32_note(column_names: list[str]) -> str:
    return (
        f"records and text files give their numbers no type, so {quoted_list(column_names)} count "
        "as float32, which the model shows that it was fitted on"
    )
