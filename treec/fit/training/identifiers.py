"""Finding identifiers: columns that name rows, or the people behind them, and describe none."""

import math
import re

import numpy as np
import pandas as pd

from treec.ir import Array

# These limits are rules of thumb. The user overrules them with `keep`, `group_by` or `independent`.
FEWEST_GROUPS = 5  # a column with fewer values is a category
_FEWEST_ROWS = 20  # in fewer, any column may be distinct by chance
_MOSTLY_DISTINCT = 0.8  # distinct values for each row
_NEARLY_ALL = 0.9
_FULL_PANEL = 0.7  # of all the pairs of an individual and an occasion
_ALIKE = 0.4  # the distance within a group, as a part of that between neighbouring groups
_MANY_GROUPS = 20
_SMALL_GROUP = 20  # rows, on average
_MOST_COMPARED_COLUMNS, _MOST_COMPARED_ROWS = 30, 5000  # to bound the time on large tables

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(u?u?id|key|mrn|index|rownames|unnamed)($|[\W_])|(^|[\W_])(no|nr|number|code)\W*$)"
    r"|[a-z](Id|ID)$"
)
# The patterns below match a name after `_words` has made it small words with spaces between.
_SUFFIX = r"(u?u?id|guid|no|nr|num|number|code|key|name|ref)"
_INDIVIDUAL = re.compile(
    r"(.* )?(patient|pat|pt|person|participant|respondent|subject|subj|individual|volunteer|"
    r"customer|client|user|member|student|employee|child|animal|donor|speaker|household|hh|family|"
    rf"account|device|recording|session|encounter|admission|stay|case|record|sample) ?{_SUFFIX}"
    r"|u?u?id|guid|pid|mrn|usubjid|eid|patient|person|participant|respondent|individual|"
    r"volunteer|paciente|speaker|recording"
)
# These may also head a category, such as a school subject, so their cells must look like codes.
_PERHAPS_INDIVIDUAL = re.compile(r"subject|subj|user|customer|client|student|animal|session")
_OCCASION = re.compile(r"\b(time|visit|wave|period|occasion|year|month|week|days?)\b")
_CATEGORY = re.compile(
    r"\b(ward|unit|department|dept|country|nation|state|region|province|county|district|city|town|"
    r"zip|zipcode|postcode|postal|area|type|class|category|status|level|grade|group|source|"
    r"diagnosis|diag|icd\d*|drg|procedure|drug|product|item|brand|model|occupation|job|industry|"
    r"store|shop|site|hospital|clinic|centre|center|school|"
    r"language|year|month|week|day|hour|age)(id|code)?\b"
)


def identifies_rows(column: pd.Series, column_count: int) -> bool:
    """Whether a column seems to name single rows, as a name or a serial number does."""
    known = column.dropna()
    if len(known) < _FEWEST_ROWS or column.dtype.kind == "b":
        return False
    distinct = known.nunique()
    if column.dtype.kind not in "iuf":
        # Hundreds of labels with two or three rows each let a tree learn the rows by heart.
        return distinct > min(max(15, len(known) / 2), max(100, len(known) / 3))
    if (known.to_numpy() % 1 != 0).any() or distinct < _MOSTLY_DISTINCT * len(known):
        return False
    counts_rows = distinct == len(column) == known.max() - known.min() + 1 and column_count > 1
    return bool(counts_rows or _IDENTIFIER.search(str(column.name)))


def repeated_identifiers(frame: pd.DataFrame) -> list[str]:
    """The columns that name someone or something with several rows, such as a patient."""
    step = math.ceil(frame.shape[1] / _MOST_COMPARED_COLUMNS)
    compared = frame.iloc[:, ::step]
    ranks = pd.DataFrame({name: _ranks(column) for name, column in compared.items()})
    occasions = [column for name, column in frame.items() if _OCCASION.search(_words(name))]
    return [name for name in frame if _is_repeated_identifier(frame[name], ranks, occasions[:3])]


def _is_repeated_identifier(
    column: pd.Series, ranks: pd.DataFrame, occasions: list[pd.Series]
) -> bool:
    """Judged by the column's name where that is clear, and otherwise by its cells."""
    is_numeric = column.dtype.kind in "iuf"
    if is_numeric and (np.nan_to_num(column.to_numpy(np.float64)) % 1 != 0).any():
        return False
    values, rows, name = pd.Series(column.dropna().unique()), column.count(), _words(column.name)
    if not FEWEST_GROUPS <= len(values) < rows:
        return False
    if _INDIVIDUAL.fullmatch(name):
        return True
    if _PERHAPS_INDIVIDUAL.fullmatch(name) and (
        is_numeric or values.astype(str).str.contains(r"\d").all()
    ):
        return True
    if _CATEGORY.search(name) or len(values) > _NEARLY_ALL * rows or 2 * rows < len(column):
        return False
    are_codes = not is_numeric and _are_serial_codes(values)
    has_small_groups = len(values) >= max(_MANY_GROUPS, rows / _SMALL_GROUP)
    if has_small_groups and (are_codes or re.search(r"\b(u?u?id|guid|key)\b", name)):
        return True
    # A measurement that is made once for each patient is as constant as the patient's number, but
    # its values are scattered.
    if is_numeric and len(values) < _NEARLY_ALL * (float(values.max()) - float(values.min())):
        return False
    if len(values) < 2 * FEWEST_GROUPS:
        return False
    if any(_makes_panel(column, occasion) for occasion in occasions):
        return True
    return _marks_near_copies(column, ranks.drop(columns=column.name, errors="ignore").to_numpy())


def _makes_panel(column: pd.Series, occasion: pd.Series) -> bool:
    """Whether each value has one row on most occasions, as a patient has at each visit."""
    if _OCCASION.search(_words(column.name)):
        return False
    is_full = len(column) >= _FULL_PANEL * column.nunique() * occasion.nunique()
    return is_full and not pd.concat([column, occasion], axis=1).duplicated().any()


def _words(name: object) -> str:
    """A name such as "PatientID" or "patient_id" as "patient id"."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))).lower().strip()


def _are_serial_codes(values: pd.Series) -> bool:
    """Whether these are numbers after one prefix, as P001 is, or long hexadecimal keys."""
    texts = values.astype(str)
    prefixes = texts.str.extract(r"^(\D*)\d+$")[0]
    is_serial = prefixes.notna().all() and prefixes.nunique() == 1
    return bool(is_serial or texts.str.fullmatch(r"(?i)[\da-f]{8}[\da-f-]*").all())


def _ranks(column: pd.Series) -> Array:
    cells = column if column.dtype.kind in "iuf" else column.astype(str)
    return pd.factorize(cells, sort=True)[0]


def _marks_near_copies(column: pd.Series, others: Array) -> bool:
    """Whether rows with one value are far more alike than rows with neighbouring values.

    Neighbours on a scale such as age are alike too, but patients 17 and 18 are not.
    """
    codes = _ranks(column)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(column.notna()))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    is_same = np.diff(codes[order]) == 0

    def distances(pairs: Array) -> Array:
        first = np.flatnonzero(pairs)[:: 1 + pairs.sum() // _MOST_COMPARED_ROWS]
        return np.abs(others[order[first]] - others[order[first + 1]]).mean(0)

    alike = distances(is_same) < _ALIKE * distances(~is_same)
    # A fine category decides coarser ones, as a job does its department. That marks no copies.
    is_fine = 2 * others.max(0) >= codes.max()
    return bool(alike.sum() >= max(3, len(alike) / 2) and (alike & is_fine).sum() >= 2)
