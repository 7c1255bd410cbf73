import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support import dataset
from tests.support.texts import ABBREVIATIONS, CONTRASTED, ILLNESSES, ward
from treec import DirtyCategoryEncoder, TreecError
from treec.reference.text_groups import ItemSplitter, similarity_blocks


def notes(*cells):
    return pd.DataFrame({"notes": list(cells)})


def named(encoder, text):
    row = encoder.transform(pd.DataFrame({encoder.feature_names_in_[0]: [text]}))[0]
    return {name for name, marked in zip(encoder.encoders_[0].names, row, strict=True) if marked}


@pytest.fixture(scope="module")
def encoder():
    return DirtyCategoryEncoder(abbreviations=ABBREVIATIONS).fit(ward()[["history"]])


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("CARDIOPATÍA.Epilepsia", ["cardiopatia", "epilepsia"]),
        ("  heart--failure AND dm;;", ["heart failure", "diabetes"]),
        ("Crohn\N{RIGHT SINGLE QUOTATION MARK}s (type 2)+dms", ["crohns", "type 2", "dms"]),
        ("cafe\N{COMBINING ACUTE ACCENT}/sand", ["cafe", "sand"]),
        ("seen\0unseen", ["seen"]),
        ("x" * 47 + " cut here", ["x" * 47]),
    ],
)
def test_a_cell_is_cleaned_expanded_and_split(encoder, text, items):
    [groups] = encoder.encoders_
    assert ItemSplitter(groups.folds, groups.expansions).items(text) == items


def test_similarity_is_the_share_of_runs_in_common():
    [scores] = similarity_blocks(["diabetis", "aaaaaa"], ["diabetes", "aaa"])
    assert scores.tolist() == [[1000 * 5 // 11, 0], [0, 1000]]


def test_each_illness_gets_one_column_which_new_spellings_find(encoder):
    assert set(encoder.get_feature_names_out()) == {f"history {name}" for name in ILLNESSES}
    assert named(encoder, "HEART FAILURES & hypertensión") == {"heart failure", "hypertension"}
    assert named(encoder, "gout") == named(encoder, None) == named(encoder, 12.0) == set()
    assert named(pickle.loads(pickle.dumps(encoder)), "DM " + "," * 10**4) == {"diabetes"}


def test_groups_do_not_chain():
    chain = ["abcdefghijkl", "abcdefghijklmnopqr", "ghijklmnopqr"]
    groups = DirtyCategoryEncoder().fit(notes(*np.repeat(chain, [3, 2, 1]))).groups_
    [scores] = similarity_blocks(chain, chain)
    assert min(scores[0, 1], scores[1, 2]) >= 440 > scores[0, 2]
    assert groups.set_index("spelling").group[chain].tolist() == [chain[0], chain[0], chain[2]]


def test_a_common_spelling_that_is_no_slip_is_a_thing_of_its_own():
    counts = {"etching": 9, "etchings": 5, "photo etching": 4, "etching plate": 1}
    counts |= {"type 1 diabetes": 4, "type 2 diabetes": 4}
    groups = (
        DirtyCategoryEncoder().fit(notes(*np.repeat(list(counts), list(counts.values())))).groups_
    )
    assert set(groups.group) == set(counts) - {"etchings", "etching plate"}


@pytest.mark.parametrize(("one", "other"), [*CONTRASTED, *(pair[::-1] for pair in CONTRASTED)])
def test_a_spelling_never_joins_its_opposite(one, other):
    assert next(similarity_blocks([one], [other]))[0, 0] >= 300
    for rows in (30, 1, 0):
        encoder = DirtyCategoryEncoder(0.3).fit(notes(*[one] * 50, *[other] * rows))
        assert named(encoder, other) == ({other} if rows else set())
        assert named(encoder, one) == {one}


def test_a_slip_joins_the_right_one_of_two_opposites():
    encoder = DirtyCategoryEncoder().fit(notes(*np.ravel(CONTRASTED)))
    slips = "hypotenson, no diabetis, unstable angna, rihgt hip fracture, type 2 diabetis"
    assert named(encoder, slips) == {
        "hypotension",
        "no diabetes",
        "unstable angina",
        "type 2 diabetes",
    }


def test_a_frequent_spelling_is_no_slip():
    counts = {"dysphagia": 50, "dysphasia": 30, "prednisolone": 90, "prednisone": 12}
    slips = {"headache": 40, "headaches": 35, "prednisolon": 12}
    cells = notes(*np.repeat([*counts, *slips], [*counts.values(), *slips.values()]))
    assert set(DirtyCategoryEncoder().fit(cells).groups_.group) == {*counts, "headache"}


def test_a_groups_file_may_join_opposites():
    groups = pd.DataFrame({"spelling": ["hypertension", "hypotension"], "group": "pressure"})
    encoder = DirtyCategoryEncoder(groups=groups).fit(notes("hypertension"))
    assert named(encoder, "hypotension") == named(encoder, "hypotenson") == {"pressure"}


def test_the_order_of_rows_does_not_matter(encoder):
    backwards = clone(encoder).fit(ward()[["history"]][::-1])
    pd.testing.assert_frame_equal(backwards.groups_, encoder.groups_)


def test_rare_groups_get_no_column():
    cells = notes(*["asthma"] * 5, *["gout"] * 3, "measles")
    assert DirtyCategoryEncoder(min_frequency=2).fit_transform(cells).sum(0).tolist() == [5, 3]
    assert DirtyCategoryEncoder(max_groups=1).fit_transform(cells).shape == (9, 1)


@pytest.mark.parametrize(("name", "index"), [("tate", 2), ("midwest_survey", 0)])
def test_real_text_takes_a_fifth_of_the_columns_and_its_file_reads_back(name, index, tmp_path):
    cells = dataset(name)[0].iloc[:, [index]]
    encoder = DirtyCategoryEncoder().fit(cells)
    assert 5 * len(encoder.get_feature_names_out()) <= cells.iloc[:, 0].nunique()
    encoder.save_groups(tmp_path / "groups.csv")
    again = DirtyCategoryEncoder(groups=tmp_path / "groups.csv").fit(cells)
    np.testing.assert_array_equal(again.transform(cells), encoder.transform(cells))


@pytest.mark.parametrize(("name", "index"), [("tate", 2), ("midwest_survey", 0)])
def test_a_forest_on_the_groups_does_as_well_as_on_one_hot_columns(name, index):
    X, y = dataset(name)
    X, y = X.iloc[:, [index]], y >= 2000 if name == "tate" else y
    forest, folds = (
        RandomForestClassifier(10, random_state=0),
        KFold(4, shuffle=True, random_state=0),
    )
    groups, one_hot = (
        cross_val_score(make_pipeline(encoder, forest), X, y, cv=folds).mean()
        for encoder in (DirtyCategoryEncoder(), OneHotEncoder(handle_unknown="ignore"))
    )
    assert groups >= one_hot


def test_corrections_split_merge_and_drop_spellings(tmp_path):
    cells = notes("hypertension", "hypertension", "hypotension", "stroke", "ictus", "na", "007")
    path = tmp_path / "groups.csv"
    DirtyCategoryEncoder().fit(cells).save_groups(path)
    text = path.read_text().replace("hypotension,hypotension", "Low pressure,hypotension")
    text = text.replace("ictus,ictus", "stroke,ictus").replace("na,na", ",na")
    path.write_text(text.replace(",", ";") + "notes;;Strokes;0\n")
    encoder = DirtyCategoryEncoder(groups=path).fit(cells)
    assert named(encoder, "hypotenson, ICTUSS, 007") == {"Low pressure", "stroke", "007"}
    assert named(encoder, "na, strokes") == set()


def test_abbreviations_come_from_a_file_with_or_without_a_header(tmp_path):
    for header in ("", "Abbreviation,meaning\n"):
        (tmp_path / "words.csv").write_text(f"{header}DM,diabetes\nna,\n")
        encoder = DirtyCategoryEncoder(abbreviations=tmp_path / "words.csv")
        assert encoder.fit(notes("dm, NA")).groups_.spelling.tolist() == ["diabetes"]


def test_neighbours_and_the_heat_map_show_what_is_alike(encoder):
    near = encoder.neighbours("Diabete", count=2)
    assert near.neighbour.tolist() == ["diabetes", "diabetis"]
    assert set(encoder.neighbours().spelling) >= {"diabetes", "hypertenson"}
    assert encoder.similarities().loc["diabetes", "diabetis"] == 0.454
    pytest.importorskip("matplotlib")
    labels = [label.get_text() for label in encoder.heat_map().axes[0].get_yticklabels()]
    assert labels == encoder.similarities().index.tolist()


def test_several_columns_are_encoded_side_by_side():
    encoder = DirtyCategoryEncoder().fit([["gout", "aspirin"], ["asthma", "aspirin"]])
    assert encoder.get_feature_names_out().tolist() == ["x0 gout", "x0 asthma", "x1 aspirin"]
    assert encoder.transform([["asthma", "asprin, gout"]]).tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(
    ("options", "cells", "cause"),
    [
        ({}, notes("", None, " ,;"), "holds no words"),
        ({}, ["a", "b"], "give a table"),
        ({"threshold": 45}, notes("a"), "from 0.001 to 1"),
        ({"abbreviations": {"c.o.p.d": "x"}}, notes("a"), "not one word"),
        ({"groups": pd.DataFrame({"spelling": ["A", "a"], "group": [1, 2]})}, notes("a"), "both"),
        ({"groups": pd.DataFrame({"spelling": ["a"]})}, notes("a"), "no column 'group'"),
    ],
)
def test_bad_input_says_why(options, cells, cause):
    with pytest.raises(TreecError, match=cause):
        DirtyCategoryEncoder(**options).fit(cells)
