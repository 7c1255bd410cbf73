"""Which column of the user's table holds each input, and how the query may read it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count

import numpy as np

from treec.errors import OptionError, option
from treec.export.language import Language, check_columns
from treec.export.sql.columns import read_label, read_number
from treec.export.sql.sample import TableSample
from treec.export.sql.syntax import identifier, shortened
from treec.inputs.positions import find_inputs
from treec.ir import Array, Model
from treec.ir.arrays import run_indices
from treec.ir.flat import FlatTests, join
from treec.ir.floats import just_above, round_down
from treec.ir.steps import Calculate, Cast, Impute, Replace, rounds_by_type
from treec.lowering import fold
from treec.reference.walk import find_buckets

# The cuts that a learner puts on a column of 0 and 1. LightGBM has one just below 0, and XGBoost
# one just above 2, to set missing values apart.
_BOOLEAN_CUTS = (-1e-3, 2.1)
_FEW_CUTS = 3  # those two, and one between 0 and 1


def check_names(model: Model, table: str, columns: Mapping[str, str]) -> None:
    """Refuse a name that is not text, or a column for an input that the model lacks."""
    if not (table and isinstance(table, str)):
        raise OptionError(f"{option('table', table)} is not a name; give the table's name as text")
    check_columns(model, columns)


def column_names(
    model: Model, given: Mapping[str, str], sample: TableSample | None
) -> dict[str, str]:
    """For each input's name, the table's name for it.

    SQLite and DuckDB ignore case, so of two names that differ in nothing else, the second is
    numbered. So is a name that SQL cannot write.
    """
    inputs = [column.name for column in model.inputs]
    known = dict(given)
    if sample:
        present = [*sample.names, *(name for name in given if name not in sample.names)]
        indices = find_inputs(model, present)
        known = {name: present[index] for name, index in zip(inputs, indices, strict=True)} | known
    names, used = {}, {name.lower() for name in given.values()}
    reserved = {name.lower() for name in (*inputs, *known.values())}
    for name in inputs:
        chosen = known.get(name, name)
        if name not in given and (chosen.lower() in used or "\0" in chosen or not chosen):
            stem = chosen.replace("\0", "_")
            candidates = (f"{stem}_{number}" for number in count(2))
            chosen = next(x for x in candidates if x.lower() not in used | reserved)
        names[name] = chosen
        used.add(chosen.lower())
    return names


def clashing_names(names: Collection[str]) -> list[list[str]]:
    """Groups of identifiers that PostgreSQL would take for one."""
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[shortened(name)].append(identifier(name))
    return [group for group in groups.values() if len(group) > 1]


def read_columns(
    language: Language, names: Mapping[str, str], sample: TableSample | None
) -> list[str]:
    """For each slot that the model reads, an expression over the table `t`.

    A column that may hold booleans is read through its text. Without a sample, a column whose
    float type could change an answer is checked for being a REAL.
    """
    tests = join(language.model.trees)
    tested = tests.feature[run_indices(tests.first_cut)]
    computed = {source for definition in language.definitions for source in definition.sources}
    for tree in language.model.trees:
        computed.update(tree.linear.feature.tolist() if tree.linear else ())
    numbers = [slot for slot in language.read_slots if slot not in language.last_codes]
    cuts = {slot: np.unique(tests.cuts[tested == slot]) for slot in numbers}
    booleans = {slot for slot in numbers if slot not in computed and _suit_a_boolean(cuts[slot])}
    checked = set()
    if sample:
        booleans |= {x for x in numbers if names[language.slots[x].name] in sample.booleans}
    elif rounded := _rounded_slots(language, tests):
        # PostgreSQL cannot check a boolean for being a REAL. But one wider column widens its whole
        # group, so a column that looks like a boolean may leave the check to another.
        flags = {slot for slot in rounded & booleans if len(cuts[slot]) <= _FEW_CUTS}
        checked = rounded - flags
        checked |= {slot for slot in flags if not checked & _type_group(language.model, slot)}
    expressions = []
    for slot in language.read_slots:
        column = language.slots[slot].input
        cell = f"t.{identifier(names[column.name])}"
        if column.categories:
            expressions.append(read_label(column, cell))
        else:
            as_text, refuse_real = slot in booleans - checked, slot in checked
            expressions.append(read_number(column, cell, as_text=as_text, refuse_real=refuse_real))
    return expressions


def _type_group(model: Model, slot: int) -> set[int]:
    """The slots that the source puts in one array with this one, and so gives one type."""
    group = set(range(model.slot_count))
    for step in model.steps:
        if isinstance(step, Cast) and step.to is None and slot in step.features:
            group &= set(step.like)
    return group


def _suit_a_boolean(cuts: Array) -> bool:
    """Whether the cuts could be a boolean's, and no answer changes if a cell is read from its text.

    The text of a REAL is its shortest decimal, which may lie on the other side of a cut.
    """
    cuts = cuts[np.abs(cuts) < np.finfo(np.float32).max / 2]  # The rest only set NaN apart.
    if not ((_BOOLEAN_CUTS[0] <= cuts) & (cuts <= _BOOLEAN_CUTS[1])).all():
        return False
    below = round_down(cuts, np.float32).astype(np.float32)
    above = np.nextafter(below, np.float32(np.inf))
    low, high = (floats.astype(str).astype(np.float64) for floats in (below, above))
    return bool(((low <= cuts) & (cuts < high)).all())


def _rounded_slots(language: Language, wide: FlatTests) -> set[int]:
    """The slots in which a float32 may take another branch than the same number as a double.

    scikit-learn, for one, scales a float32 column in float32.
    """
    model = language.unfolded
    if not any(rounds_by_type(step) or isinstance(step, Impute | Replace) for step in model.steps):
        return set()
    narrow = join(fold(model, np.float32).trees)
    test = np.tile(np.append(run_indices(wide.first_cut), run_indices(narrow.first_cut)), 2)
    below = round_down(np.append(wide.cuts, narrow.cuts), np.float32)
    probes = np.append(below, just_above(below, np.float32))
    wide_routes, narrow_routes = (
        t.routes[t.first_route[test] + find_buckets(t.first_cut, t.cuts, t.match, test, probes)]
        for t in (wide, narrow)
    )
    differing = np.append(
        test[wide_routes != narrow_routes], np.flatnonzero(wide.missing != narrow.missing)
    )
    computed = [s.features for s in model.steps if isinstance(s, Calculate) and s.keep_type]
    sources = model.with_sources(np.concatenate([wide.feature[differing], *computed]))
    return set(sources).intersection(language.read_slots).difference(language.last_codes)
