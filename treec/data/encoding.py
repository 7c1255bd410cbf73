"""Telling a text file's encoding."""

import re
from typing import IO

from treec.errors import option, warn

# Each further one-byte encoding on this list makes chardet misread some short cp1252 files.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 1 << 16
_WORD_BEYOND_ASCII = re.compile(r'\w{0,20}[^\x00-\x7f][^\s,;|"]{0,20}')


def detect_encoding(stream: IO[bytes], name: str) -> str:
    """Judged on the first stretch that is not ASCII, as ASCII is the same in UTF-8 and cp1252."""
    while (sample := stream.read(_SAMPLE_BYTES)).isascii() and sample and b"\0" not in sample:
        pass
    sample += stream.read(4)  # so that a character that starts in the stretch is whole
    stream.seek(0)
    if not sample:  # all ASCII
        return "utf-8"
    import chardet

    found = chardet.detect(
        sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )
    encoding = found["encoding"] or "utf-8"  # None is for bytes that are no text
    if encoding == "cp1252" and (word := _WORD_BEYOND_ASCII.search(sample.decode(encoding))):
        warn(
            f"{name} is not UTF-8, so it is read as cp1252 (Western European), which gives "
            f"{word[0]!r}; if that is wrong, save it as UTF-8 or name its encoding "
            f"with {option('encoding')}"
        )
    return encoding
