"""CSV, TSV and their kin, a block at a time.

Arrow splits a regular block into cells. Any other goes to Python's csv module, which is slower but
forgives padding and can name the line at fault.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from treec.data.formulas import first_change, unescaped
from treec.data.header import ends_in_totals, find_header, may_be_totals
from treec.data.options import TableOptions
from treec.data.table import Batch, OpenTable, text_columns
from treec.data.text import is_number
from treec.errors import DataError, option, warn

BLOCK = 4 << 20  # characters
MAX_LINE = 16 << 20
_SAMPLE_LINES = 200
_SEPARATORS = "\t;|,"  # the comma is last, as it also turns up inside the others' cells


def open_delimited(text: IO[str], options: TableOptions, done: Callable[[], float]) -> OpenTable:
    skipped = options.skip_rows or 0
    lines = _lines(text)
    sample = list(islice(lines, skipped, skipped + _SAMPLE_LINES))
    if sample:
        sample[0] = sample[0].removeprefix("\ufeff")
    if any("\0" in line for line in sample):
        raise DataError(
            "it holds NUL bytes, so it is no table; give CSV, TSV, Excel, Parquet or SPSS .sav"
        )
    separator = options.separator or _separator(sample)
    rows, ends = _sample_rows(sample, separator)
    header = find_header(rows, options)
    start = ends[header.end]

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        splitter, has_warned = _Splitter(separator, len(header.names), positions), False
        block, line = "".join(sample[start:]), skipped + start
        while block := block + text.read(BLOCK) + (line_end := next(lines, "")):
            if not line_end:
                block = _without_totals(block, separator)
            stored, line_count = splitter.split(block, lines, line)
            columns = [unescaped(cells) for cells in stored] if "'" in block else stored
            changes = filter(None, map(first_change, stored, columns))
            if not has_warned and (change := next(changes, None)):
                has_warned = True
                warn(
                    f"text such as {change[0]!r} is read as {change[1]!r}, "
                    "without the apostrophe that keeps a spreadsheet from running it"
                )
            yield Batch(columns, done())
            block, line = "", line + line_count

    names = unescaped(pa.array(header.names, pa.string())).to_pylist()
    return OpenTable(
        names,
        read,
        points_may_group=separator == ";",
        has_one_mark=True,
        is_all_text=True,
        header_is_doubtful=header.is_doubtful,
    )


def _without_totals(block: str, separator: str) -> str:
    above, newline, last = block.rstrip(f"\n {separator}").rpartition("\n")
    if not any(map(may_be_totals, _sample_rows([last], separator)[0])):
        return block
    rows = _sample_rows(list(io.StringIO(block)), separator)[0]
    return above + newline if ends_in_totals(rows) else block


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise DataError(f"a line is past the limit of {MAX_LINE:,} characters; is it a table?")
        yield line


def _sample_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each starts; then the end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):  # reading the block will name the line
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    return rows, ends


def _separator(lines: list[str]) -> str:
    """The one that gives most rows the same number of cells."""
    lines = [line for line in lines if line.strip()]
    votes = {}
    for separator in _SEPARATORS:
        rows = _sample_rows(lines, separator)[0]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        votes[separator] = max(widths.values(), default=0) / max(1, len(rows))
    best = max(votes, key=votes.__getitem__)
    if (
        best == ","
        and "," not in lines[0]
        and all(is_number(x.strip('"\n') or "0") for x in lines[1:])
    ):
        return "\t"  # one column, with decimal commas
    if votes[best] >= 0.5:
        return best
    words = _sample_rows([line.strip() for line in lines], " ")[0]
    aligned = len(words) > 1 and len({len(row) for row in words}) == 1 and len(words[0]) > 1
    if aligned and any(map(is_number, words[1])):
        return " "
    return best if votes[best] else "\t"


class _Splitter:
    def __init__(self, separator: str, width: int, positions: Sequence[int]) -> None:
        self._separator, self._width, self._positions = separator, width, positions
        mark = re.escape(separator)
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\n]*)'
        self._well_quoted = rf"\A{cell}(?:[{mark}\n]{cell})*\z"
        self._padded_quote = re.compile(rf'" +(?=[{mark}\n])' if separator != " " else r"(?!)")

    def split(self, block: str, more: Iterator[str], line: int) -> tuple[list[pa.Array], int]:
        """The columns, and the count of lines used: a quoted cell may run on into `more`."""
        line_count = block.count("\n") + (not block.endswith("\n"))
        if self._is_regular(block):
            with suppress(pa.ArrowInvalid):
                return self._split_fast(block), line_count
        return self._split_carefully(chain(io.StringIO(block), more), line_count, line)

    def _is_regular(self, block: str) -> bool:
        if self._separator == " " or not self._separator.isascii():
            return False
        return '"' not in block or pc.match_substring_regex(block, self._well_quoted).as_py()

    def _split_fast(self, block: str) -> list[pa.Array]:
        data = block.encode()
        wanted = {str(position): pa.string() for position in self._positions}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(self._width)],
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=wanted,
                include_columns=list(wanted),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return [table[str(position)].combine_chunks() for position in self._positions]

    def _split_carefully(
        self, lines: Iterable[str], line_count: int, first_line: int
    ) -> tuple[list[pa.Array], int]:
        unpadded = (self._padded_quote.sub('"', line) for line in lines)
        reader = csv.reader(unpadded, delimiter=self._separator, skipinitialspace=True, strict=True)
        rows, width = [], self._width
        while reader.line_num < line_count:
            line = first_line + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error as error:
                raise DataError(
                    f"line {line:,} has a stray quote or an endless cell ({error}); "
                    'close the quote, and write a quote inside a cell as ""'
                ) from error
            if len(row) == width or (len(row) > width and not "".join(row[width:]).strip()):
                rows.append(row)
            elif len(row) > 1 or "".join(row).strip():
                raise DataError(
                    f"the header has {width:,} cells, but line {line:,} has {len(row):,}; "
                    f"mend that line, or set {option('separator')} or {option('skip_rows')}"
                )
        return text_columns(rows, self._positions), reader.line_num
