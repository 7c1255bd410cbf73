"""What a user can say about a table file, where its contents leave doubt."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from treec.errors import OptionError, option

_MARKS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}
_MOST_SKIPPED_ROWS = 1_000_000


@dataclass(frozen=True)
class TableOptions:
    """How to read a table file. None means that the file's contents decide."""

    separator: str | None = None  # a character, or "tab", "space", "comma" or "semicolon"
    decimal: str | None = None  # "point" or "comma", or the mark itself
    encoding: str | None = None
    skip_rows: int | None = None  # lines above the header
    header: bool | None = None  # whether the first row names the columns
    missing_texts: Sequence[str] = ()  # further missing cells: each TEXT, or COLUMN=TEXT
    sheet: str | None = None

    def __post_init__(self) -> None:
        separator = self.separator and _MARKS.get(self.separator, self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise _bad("separator", "one character, or tab, space, comma or semicolon")
        decimal = self.decimal and _MARKS.get(self.decimal, self.decimal)
        if decimal not in (None, ".", ","):
            raise _bad("decimal", "point or comma")
        if self.skip_rows is not None and self.skip_rows not in range(_MOST_SKIPPED_ROWS + 1):
            raise _bad("skip_rows", f"a whole number from 0 to {_MOST_SKIPPED_ROWS:,}")
        try:
            "".encode(self.encoding or "utf-8")  # unlike a look-up, it refuses codecs such as hex
        except LookupError:
            raise _bad("encoding", "a name such as utf-8, latin-1 or gb18030") from None
        texts = [self.missing_texts] if isinstance(self.missing_texts, str) else self.missing_texts
        vars(self).update(
            separator=separator,
            decimal=decimal,
            encoding=self.encoding and codecs.lookup(self.encoding).name,
            missing_texts=tuple(map(str, texts)),
        )


def _bad(keyword: str, wanted: str) -> OptionError:
    return OptionError(f"{option(keyword)} takes {wanted}")
