"""Reading a column of the user's table, whose SQL type is unknown when the query is written.

Every type can be cast to text, so a cell's text says what the cell is. A number becomes a double
and a category the text of its label; a missing value becomes NULL.
"""

from treec.export.labels import PADDING, label_codes
from treec.export.sql.syntax import INFINITY, IS_SQLITE, case, double, literal, one_of
from treec.ir import Input

# The database shows this error, to someone who may have used either the command or Python.
_REAL_COLUMN = "treec: the model rounds REAL columns; write this query again with --data or X=: "


def read_number(column: Input, cell: str, *, as_text: bool, refuse_real: bool) -> str:
    """A cell as a double. `as_text` allows booleans; `refuse_real` makes float32 an error."""
    text = f"TRIM(CAST({cell} AS TEXT))"
    # PostgreSQL casts a boolean to a double only through text, and SQLite's text has 15 digits.
    exact_text = case([(IS_SQLITE, f"FORMAT('%!.20e', {cell})")], text)
    # DuckDB and PostgreSQL refuse a word. SQLite would read 0, so it is made to overflow.
    error = f"{double(text)} + ABS(-9223372036854775807 - LENGTH(SUBSTR({text}, 1, 1)))"
    value = _number(text, double(exact_text if as_text else cell), error)
    cases = []
    if column.missing_texts:
        cases.append((one_of(text, column.missing_texts), "NULL"))
    if refuse_real:  # The CASE has the column's type, and 2 ** 24 + 1 does not fit in a REAL.
        is_real = f"{double(case([('1 = 0', cell)], '16777217'))} = 16777216"
        cases.append((is_real, double(f"{literal(_REAL_COLUMN)} || {text}")))
    return case(cases, value)


def read_label(column: Input, cell: str) -> str:
    """A cell as the text of the model's label for it. An unseen one keeps its own text."""
    text = f"CAST({cell} AS TEXT)"
    # Either way, SQLite forgets the column's collation, which may ignore case.
    text = f"TRIM({text}, {literal(PADDING)})" if column.trimmed else f"({text} || '')"
    texts, numbers, missing = label_codes(column)
    labels = [str(label) for label in column.categories]
    cases = [(one_of(text, missing), "NULL")] if missing else []
    for variant, code in texts.items():
        if variant != labels[code]:
            cases.append((f"{text} = {literal(variant)}", literal(labels[code])))
    if not numbers:
        return case(cases, text)
    if texts:
        cases.append((one_of(text, texts), text))
    if all(isinstance(label, str) for label in (*column.categories, *column.codes)):
        cases.append((f"{text} LIKE '0_%' AND {text} NOT LIKE '0.%'", text))  # "007" is not "7"
    cases.append((f"LOWER({text}) IN ('nan', '-nan')", "NULL"))
    by_number = [(literal(number), literal(labels[code])) for number, code in numbers.items()]
    return case(cases, case(by_number, text, of=_number(text, double(text), "NULL")))


def _number(text: str, value: str, otherwise: str) -> str:
    """`value` where the text is a numeral, and `otherwise` where it is no kind of number."""
    unsigned = f"NULLIF(LTRIM(LOWER({text}), '+-.'), '')"
    letters = f"COALESCE(LTRIM({unsigned}, '0123456789+-.e'), 'nan')"
    infinity = f"CASE WHEN {text} LIKE '-%' THEN -1 ELSE 1 END * {INFINITY}"
    results = {"": value, "nan": "NULL", "true": "1", "false": "0", "inf": infinity}
    cases = [(literal(word), result) for word, result in results.items()]
    return case(cases, otherwise, of=f"REPLACE({letters}, 'infinity', 'inf')")
