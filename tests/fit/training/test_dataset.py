import numpy as np
import pandas as pd
import pytest

from tests.support import dataset
from tests.support.texts import ward
from treec import TreecError
from treec.fit.evaluation.leakage import leakage_warnings
from treec.fit.training.config import Roles
from treec.fit.training.dataset import prepare


def test_hundreds_of_rare_labels_count_as_an_identifier():
    X, y = dataset("titanic")
    kept = prepare(X.assign(survived=y), Roles("survived")).inputs
    assert list(kept) == ["pclass", "sex", "age", "sibsp", "parch", "fare", "embarked"]


def test_identifiers_dates_and_empty_columns_are_left_out_with_a_note():
    frame = ward(60).drop(columns="history")
    spread = np.random.default_rng(0).permutation(10**5)[:60]
    odd = {
        "patient": np.arange(1001, 1061),
        "PatientID": spread,
        "name": [f"n{number}" for number in spread],
        "seen": pd.Timestamp("2020-01-01"),
        "blank": np.nan,
    }
    frame = frame.assign(**odd, income=spread, lipid=spread)
    table = prepare(frame, Roles("outcome"))
    assert set(frame) - set(table.inputs) == {*odd, "outcome"}
    assert [note.split("'")[1] for note in table.notes] == list(odd)
    assert {"name", "patient"} < set(
        prepare(frame, Roles("outcome", keep=["name", "patient"])).inputs
    )


@pytest.mark.parametrize(
    ("cells", "positive"),
    [
        ([1, 2, 2], 2),
        ([0.0, 1.0, 1.0, None], 1),
        ([False, True, True], True),
        (["No", "Yes", "Yes"], "Yes"),
        (["ill", "well", "well"], "ill"),
    ],
)
def test_the_positive_class_is_the_larger_number_or_yes_or_the_rarer(cells, positive):
    target = prepare(pd.DataFrame({"x": range(len(cells)), "y": cells}), Roles("y")).target
    assert repr(target.labels[target.positive]) == repr(positive)


def test_a_target_of_many_numbers_is_a_quantity_unless_declared():
    frame = pd.DataFrame({"x": range(11), "y": range(11)})
    assert prepare(frame, Roles("y")).target.labels == ()
    assert len(prepare(frame, Roles("y", task="classify")).target.labels) == 11
    assert prepare(frame, Roles("y", ordinal={"y": []})).target.ordered


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        (Roles("outcom"), "did you mean 'outcome'"),
        (Roles("outcome", ordinal={"pain": []}), "order is unknown"),
        (Roles("outcome", ordinal={"pain": ["mild", "severe"]}), "also holds 'moderate'"),
        (Roles("outcome", nominal=["pain"], text=["pain"]), "two roles"),
        (Roles("outcome", weight="pain"), "must be finite numbers"),
        (Roles("outcome", positive="ill"), "choose from 'relapse', 'well'"),
        (Roles("outcome", task="regress"), "finite numbers for a regression"),
        (Roles("flat"), "nothing to learn"),
    ],
)
def test_roles_that_do_not_fit_say_why(roles, cause):
    with pytest.raises(TreecError, match=cause):
        prepare(ward(30).assign(flat="a"), roles)


def test_only_a_column_that_gives_the_target_away_is_warned_of():
    X, y = dataset("titanic")
    random = np.random.default_rng(0)
    boat = pd.Series(random.choice(list("ABCDEFGHIJ"), len(y))).where(
        y == (random.random(len(y)) < 0.98)
    )
    table = prepare(X.assign(boat=boat, survived=y), Roles("survived", keep=["name"]))
    [warning] = leakage_warnings(table)
    assert warning.startswith("'boat' alone gives 'survived' away")
    frame = ward().assign(months=lambda frame: frame.age * 12)
    assert [text[:8] for text in leakage_warnings(prepare(frame, Roles("age")))] == ["'months'"]
