"""Running the SQL and Prolog that treec writes, and small models with awkward names."""

import json
import math
import subprocess

import numpy as np
import pandas as pd
from msgspec.structs import replace

from tests.support import tool
from treec import explain
from treec.ir import NEXT, Combine, Input, Model, Output, Statistics, Test, steps, tree_from_tests
from treec.reference import answer

HOSTILE = [
    'it\'s "so" */ ??/ \\ \\N',
    "<script>alert(1)</script> &amp; {{ 7*7 }}",
    "line\nbreak -- % ). :- halt.",
    "'); DROP TABLE data; --",
    "$x^2$ 年龄 ñ\x07",
    "dynamic",
    "-",
]


def small_model(names=("age", "ward"), wards=("north", "south", "east"), labels=("well", "ill")):
    """Age splits three ways, with the ward as its surrogate; the middle then splits by ward."""
    counts = np.array([[60, 40], [28, 2], [24, 16], [8, 22], [20, 5], [4, 11]], float)
    tests = [
        [Test(0, [30, 62.5], [1, 2, 3], NEXT), Test(1, [0], [1, 3], 2, match=True)],
        [],
        [Test(1, [1], [5, 4], 4, match=True)],
        *[[]] * 3,
    ]
    inner = np.array([1, np.nan, 1, np.nan, np.nan, np.nan])
    statistics = Statistics(
        rows=counts.sum(1),
        class_counts=counts,
        criterion="Chi-square",
        statistic=inner * [27.8, 0, 11.1, 0, 0, 0],
        freedom=inner * [2, 0, 1, 0, 0, 0],
        log_p=inner * [-2000, 0, math.log(0.004), 0, 0, 0],
    )
    shares = counts / counts.sum(1, keepdims=True)
    model = Model(
        inputs=(Input(names[0]), Input(names[1], "nominal", tuple(wards))),
        trees=(tree_from_tests([-1, 0, 0, 0, 2, 2], tests, shares, statistics=statistics),),
        combine=Combine((0.0, 0.0)),
        outputs=(Output("state", tuple(labels), 2),),
    )
    model.check()
    return model


def model_with_missing_codes():
    """The small model, where an age of -999 is missing and a missing ward is the south."""
    model = small_model()
    made = (steps.Replace([0], [-999], [-999], [np.nan]), steps.Impute([1], [1]))
    [tree] = model.trees
    return replace(model, steps=made, trees=(replace(tree, feature=tree.feature + 2),))


def cells(model, rows):
    """Encoded rows as users have them: labels for codes, and None for NaN."""

    def cell(column, x):
        if math.isnan(x):
            return None
        return (*column.categories, "never seen")[int(x)] if column.categories else x

    return [[*map(cell, model.inputs, row)] for row in rows.tolist()]


def with_whole_codes(model, rows):
    rows = np.array(rows, np.float64)
    for place, column in enumerate(model.inputs):
        if column.categories:
            rows[:, place] = np.clip(np.floor(rows[:, place]), 0, len(column.categories))
    return rows


def run_sql(model, rows, database, names=None):
    """Each row's predictions and probabilities."""
    names = names or [column.name for column in model.inputs]
    frame = pd.DataFrame(cells(model, rows), columns=names, dtype=object)
    found = database.answers(model, frame, probabilities=model.has_probabilities)
    outputs = len(model.outputs)
    return [(row[:outputs], row[outputs:]) for row in found.astype(object).to_numpy().tolist()]


# Texts travel as lists of character codes, so that the test does not rely on treec's own quoting.
_DRIVER = """
cell([Name, X], Atom = Value) :-
    atom_codes(Atom, Name), ( is_list(X) -> atom_codes(Value, X) ; Value = X ).
plain(_ = X, X) :- !.
plain(X, Codes) :- atom(X), !, atom_codes(X, Codes).
plain(X, X).
ask(Goal, Row, Found) :-
    current_predicate(Goal/2), call(Goal, Row, Answer)
    -> flatten([Answer], Flat), maplist(plain, Flat, Found) ; Found = [].
run :-
    read(Rows),
    forall(member(Cells, Rows),
           ( maplist(cell, Cells, Row), ask(predict, Row, A), ask(probabilities, Row, B),
             write([A, B]), nl )).
"""


def run_prolog(model, rows, folder):
    """Each row's predictions and probabilities; both empty where the query fails."""

    def term(x):
        if isinstance(x, str | bool):
            return str([*map(ord, x if isinstance(x, str) else str(x).lower())])
        return f"{x:.17e}".replace("inf", "1.0Inf")

    def value(x):
        return "".join(map(chr, x)) if isinstance(x, list) else x

    (folder / "model.pl").write_text(explain.prolog(model), encoding="utf-8")
    (folder / "driver.pl").write_text(_DRIVER)
    names = [term(column.name) for column in model.inputs]
    given = [
        ",".join(f"[{n}, {term(x)}]" for n, x in zip(names, row, strict=True) if x is not None)
        for row in cells(model, rows)
    ]
    done = subprocess.run(
        [tool("swipl"), "-q", "-g", "consult([model, driver]), run", "-t", "halt"],
        input=f"[[{'], ['.join(given)}]].\n",
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    found = [json.loads(line) for line in done.stdout.splitlines()]
    return [([*map(value, predictions)], shares) for predictions, shares in found]


def assert_model_answers(model, rows, found, *, whole_rows=False):
    """With `whole_rows`, one output that gives no prediction leaves the others without one."""
    expected = answer(model, rows)
    rounded = model.combine.score_type == "float32"
    tolerance = {"rtol": 2e-6, "atol": 2e-7} if rounded else {"rtol": 1e-11, "atol": 1e-13}
    assert len(found) == len(rows) > 0
    for place, (predictions, shares) in enumerate(found):
        wanted = expected.predictions[place].tolist()
        if model.is_classifier:
            wanted = [(*o.labels, None)[x] for o, x in zip(model.outputs, wanted, strict=True)]
            if whole_rows and None in wanted:
                wanted = []
            assert predictions == wanted, rows[place]
        else:
            values = np.array(predictions or [None] * len(wanted), float)
            np.testing.assert_allclose(values, wanted, **tolerance, err_msg=str(rows[place]))
        if model.has_probabilities and wanted:
            np.testing.assert_allclose(
                np.array(shares, float), expected.probabilities[place], **tolerance
            )
