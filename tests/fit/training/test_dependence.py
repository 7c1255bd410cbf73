import numpy as np
import pandas as pd
import pytest

from tests.support import dataset
from treec.fit.folds import Groups, Splitting, Times, make_folds
from treec.fit.training.config import Roles
from treec.fit.training.dataset import prepare

SPLITTINGS = [Splitting(4), Splitting(holdout=0.3)]


def table_with(name, form, count, alike=False, rows=600):
    random = np.random.default_rng(0)
    which = random.integers(0, count, rows)
    cells = random.normal(size=(rows, 4)) + alike * 20 * random.normal(size=(count, 4))[which]
    frame = pd.DataFrame(cells, columns=list("abcd")).assign(y=random.integers(0, 2, rows))
    frame[name] = [form.format(number) for number in which] if form else which
    return prepare(frame, Roles("y"))


@pytest.mark.parametrize(
    "column",
    [
        ("PatientID", "", 120),
        ("person", "", 10),
        ("subject", "S{:02}", 8),
        ("household_no", "", 200),
        ("tag", "P{:03}", 120),
        ("dossier_id", "", 120),
        ("nummer", "", 120, True),
    ],
)
def test_a_repeated_identifier_is_known_by_its_name_or_its_cells(column):
    table = table_with(*column)
    assert table.groups.columns == column[:1] and list(table.inputs) == list("abcd")


@pytest.mark.parametrize(
    "column",
    [
        ("ward", "W{}", 40),
        ("ward_id", "", 40),
        ("country", "{}land", 60, True),
        ("store_id", "", 8),
        ("course", "{} studies", 12),
        ("patient_age", "", 60),
        ("household", "", 7),
        ("score", "", 100),
    ],
)
def test_an_ordinary_category_or_measurement_is_no_identifier(column):
    table = table_with(*column)
    assert table.groups is None and column[0] in table.inputs


@pytest.mark.parametrize("name", ["wbcd", "satellite", "lung", "real titanic"])
def test_real_tables_of_separate_cases_have_no_groups(name):
    X, y = dataset(name)
    assert prepare(X.assign(y=y)[:1300], Roles("y")).groups is None


def test_a_column_with_one_row_at_each_visit_is_an_identifier():
    rows = np.arange(120)
    frame = pd.DataFrame({"chick": rows // 6, "visit": rows % 6, "x": rows % 7, "y": rows % 2})
    assert prepare(frame, Roles("y")).groups.columns == ("chick",)


def test_nested_identifiers_group_by_the_outer_one():
    rows = np.arange(240)
    frame = pd.DataFrame({"stay_id": rows // 2, "patient": rows // 6, "x": rows % 7, "y": rows % 2})
    assert len(set(prepare(frame, Roles("y")).groups.numbers)) == 40


@pytest.mark.parametrize("splitting", SPLITTINGS)
@pytest.mark.parametrize("ordered", [False, True])
def test_no_group_or_time_is_on_both_sides_of_a_fold(splitting, ordered):
    who, when, classes = np.random.default_rng(0).integers(0, [[30], [20], [2]], (3, 400))
    groups, times = Groups(who, ("who",)), Times(when, "when") if ordered else None
    folds = make_folds(classes, splitting, groups, times)
    assert len(folds) == (splitting.folds or 1)
    for train, test in folds:
        assert not set(who[train]) & set(who[test])
        assert (when[train].max() < when[test].min()) == ordered
