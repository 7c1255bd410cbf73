"""The apostrophe that keeps a spreadsheet from running a cell of CSV as a formula.

`unescaped` exactly undoes `escaped`. So text that already looks escaped, such as '=1, gains another
apostrophe, while 'tis is left alone. Some programs put every cell in single quotes, as in '-1'.
That is not an escape either, so a formula that ends with an apostrophe is given two.
"""

import pyarrow as pa
import pyarrow.compute as pc

from treec.data.text import NUMERAL

_FORMULA = r"(?s)^'*(\s*(=|[+@-].)|[\t\r\n])"
_NUMBER = f"^'*{NUMERAL}$"
_SINGLE_QUOTED = r"(?s)^'[^'].*'$"
_QUOTED_IF_ESCAPED = r"(?s)^([^'].*')$"
_ESCAPED_TWICE = r"(?s)^''([^'].*')$"


def escaped(texts: pa.Array) -> pa.Array:
    formulas = _formulas(texts)
    if not pc.any(formulas).as_py():
        return texts
    padded = pc.replace_substring_regex(texts, _QUOTED_IF_ESCAPED, r"'\1")
    return pc.if_else(formulas, pc.binary_join_element_wise("'", padded, ""), texts)


def unescaped(texts: pa.Array) -> pa.Array:
    marked = pc.starts_with(texts, "'")
    if not pc.any(marked).as_py():
        return texts
    formulas = _formulas(texts)
    if pc.any(pc.and_not(formulas, marked)).as_py():
        return texts  # a bare formula shows that the column was never escaped
    unpadded = pc.replace_substring_regex(texts, _ESCAPED_TWICE, r"'\1")
    return pc.if_else(formulas, pc.utf8_slice_codeunits(unpadded, 1), texts)


def first_change(before: pa.Array, after: pa.Array) -> tuple[str, str] | None:
    """The first cell that differs, as it was and as it is."""
    index = -1 if before is after else pc.index(pc.not_equal(before, after), True).as_py()
    return None if index < 0 else (before[index].as_py()[:40], after[index].as_py()[:40])


def _formulas(texts: pa.Array) -> pa.Array:
    """Flags the cells that a spreadsheet would run, were it not for any apostrophes in front."""
    is_formula = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(is_formula).as_py():
        return is_formula
    return pc.and_not(is_formula, pc.match_substring_regex(texts, f"{_NUMBER}|{_SINGLE_QUOTED}"))
