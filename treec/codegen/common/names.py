"""Users' text in C: identifiers, comments and string literals. All escaping happens here.

An identifier made from a user's text has single underscores only, as in `pump_oil_temp`. So the
templates keep their private names apart by two after the prefix, as in `pump__walk`.
"""

import re

from anyascii import anyascii

from treec.codegen.answer_kinds import ANSWER_KINDS
from treec.errors import UnsupportedError

MAX_STEM = 48  # characters of one word of the user's in an identifier
MAX_STRING_BYTES = 4095  # the longest literal that C99 promises
MAX_COMMENT = 200  # characters of the user's text in a comment

_SYMBOLS = {"<=": "le", ">=": "ge", "!=": "ne", "<": "lt", ">": "gt", "=": "eq"}
_SYMBOLS |= {"+": "plus", "%": "pct", "&": "and", "#": "no"}
_SYMBOL = re.compile("|".join(map(re.escape, _SYMBOLS)))
# What a header may declare after the prefix, whatever the model's columns are called.
PUBLIC_NAMES = (
    *(kind.function for kind in ANSWER_KINDS.values()),
    *("value", "score", "node", "class", "self_test"),
    *("answers", "predict_batch", "predict_columns"),
    *("column_name", "category_name", "class_name"),
    *("H", "MODEL_DIGEST", "NONE", "SECTION", "SECTION_PREFIX", "WORKSPACE_SIZE"),
    *("CONFIDENCE_SCALE", "CONFIDENCE_MAX_ERROR"),
    *("FIXED_SCALE", "FIXED_MAX_ERROR", "FIXED_THRESHOLD"),
    *("FEATURE_COUNT", "OUTPUT_COUNT", "CLASS_COUNT", "SCORE_COUNT", "TREE_COUNT"),
)
# As a prefix or a file name, these would clash with the standard library's own.
_STANDARD = re.compile(
    r"m|fp|flt|l?dbl|u?int\d*|u?int(ptr|max|_least\d*|_fast\d*)|size|ptrdiff|sig|sig_atomic|wchar"
    r"|wint|huge|exit|rand|seek|math|float|limits|string|features|time|std(int|def|lib|io|bool)",
    re.IGNORECASE,
)


def stem(text: object) -> str:
    """The readable ASCII core of an identifier; empty if the text has none."""
    if isinstance(text, float) and text.is_integer() and abs(text) < 1e15:
        text = int(text)
    words = _SYMBOL.sub(lambda found: f" {_SYMBOLS[found[0]]} ", anyascii(str(text)))
    words = re.sub(r"^\s*-(?=[\d.])", "minus ", words)
    return re.sub(r"[^A-Za-z0-9]+", "_", words).strip("_")[:MAX_STEM].rstrip("_")


def model_prefix(name: str) -> str:
    """The prefix of every identifier, and the name of the files."""
    prefix = stem(name) or "model"
    if prefix[0].isdigit():
        return f"model_{prefix}"
    return f"{prefix}_model" if _STANDARD.fullmatch(prefix) else prefix


class Names:
    """Hands out distinct identifiers for one model."""

    def __init__(self, name: str) -> None:
        self.prefix = model_prefix(name)
        self._taken = set(PUBLIC_NAMES)
        self._next_suffix: dict[str, int] = {}

    def constant(self, *words: object) -> str:
        """A new upper-case name, as in PUMP_OIL_TEMP."""
        return f"{self.prefix.upper()}_{self._claim(_join(words).upper())}"

    def symbol(self, *words: object) -> str:
        """A new lower-case name, as in pump_encode_mode."""
        return f"{self.prefix}_{self._claim(_join(words).lower())}"

    def _claim(self, wanted: str) -> str:
        claimed = wanted
        while claimed in self._taken:
            self._next_suffix[wanted] = suffix = self._next_suffix.get(wanted, 1) + 1
            claimed = f"{wanted}_{suffix}"
        self._taken.add(claimed)
        return claimed


def _join(words: tuple[object, ...]) -> str:
    return "_".join(stem(word) or "x" for word in words)


def comment(text: object) -> str:
    """Text that can stand on one line of a block comment."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)[:MAX_COMMENT])
    if len(str(text)) > MAX_COMMENT:
        shown += "..."
    # A space breaks up each */, /* and trigraph, and follows a final slash or backslash.
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)|(?<=[\\/])$", " ", shown)


def quoted(text: object) -> str:
    """A user's name or label, for a comment."""
    return comment(f'"{text}"' if isinstance(text, str) else text)


def string_literal(text: str) -> str:
    """A literal that holds the text's UTF-8 bytes, written in ASCII."""
    data = text.encode(errors="replace")
    if len(data) > MAX_STRING_BYTES:
        raise UnsupportedError(
            f"the label {text[:30]!r}... is over {MAX_STRING_BYTES:,} bytes long; shorten it"
        )
    plain = (chr(b) if 32 <= b < 127 else f"\\{b:03o}" for b in data)
    return '"' + "".join("\\" + c if c in ('"', "\\", "?") else c for c in plain) + '"'
