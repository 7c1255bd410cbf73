import numpy as np
import pytest
from scipy.special import expit, softmax

import treec
from tests.support import pmml
from tests.support.pmml import document, model, predict, segments, stump
from treec.errors import UnsupportedError

TWO_CLASSES = {"class": 'optype="categorical" dataType="string">'}
ROWS = pmml.table(a=[0, 1], b=[1, 1])
FIRST, SECOND = np.array([1.0, -2.0]), np.array([0.5, 0.5])  # what `scoring` gives for them


def output(name, expression=""):
    feature = "transformedValue" if expression else "predictedValue"
    return f'<OutputField name="{name}" feature="{feature}">{expression}</OutputField>'


def scoring(name, *more_outputs):
    field, low, high = ("a", 1, -2) if name == "first" else ("b", 3, 0.5)
    return stump(field, 0, low, high, f"<Output>{output(name)}{''.join(more_outputs)}</Output>")


def table(category=None, intercept=0, **coefficients):
    terms = "".join(
        f'<NumericPredictor name="{n}" coefficient="{c}"/>' for n, c in coefficients.items()
    )
    named = f'targetCategory="{category}"' if category else ""
    return f'<RegressionTable intercept="{intercept}" {named}>{terms}</RegressionTable>'


def chain(scorers, method, *tables, fields=None):
    classifies = "targetCategory" in tables[0]
    normalization = f'normalizationMethod="{method}"'
    last = model("RegressionModel", "".join(tables), normalization, classifies=classifies)
    body = segments("modelChain", [*scorers, last])
    return document(model("MiningModel", body, classifies=classifies), fields)


def forest(method, trees, weights=None, attributes="", extras="", **settings):
    body = extras + segments(method, trees, weights, attributes)
    return document(model("MiningModel", body, **settings))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("sum", 31),
        ("weightedSum", 84),
        ("average", 31 / 3),
        ("weightedAverage", 84 / 9),
        ("median", 10),
        ("weightedMedian", 10),
        ("selectFirst", 1),
    ],
)
def test_regressions_combine(method, expected):
    trees = [stump("a", 0, value, 0) for value in (1, 20, 10)]
    assert predict(forest(method, trees, [4, 3, 2]), a=[0, None]) == [expected, None]


def test_targets_rescale_at_every_level():
    rescale = '<Targets><Target rescaleFactor="0.5" rescaleConstant="3"/></Targets>'
    inner = model("MiningModel", rescale + segments("sum", [stump("a", 0, 2, 4)] * 2))
    data = forest("average", [inner, stump("a", 0, 10, 20, rescale)], extras=rescale)
    assert predict(data, a=[0, 1]) == [(5 + 8) / 4 + 3, (7 + 13) / 4 + 3]


def test_a_tree_with_no_prediction_abstains_from_a_vote():
    trees = [stump(field, 0, "no", "yes", classifies=True) for field in ("a", "b", "b")]
    columns = {"a": [0, None, 0, None], "b": [1, 1, None, None]}
    data = forest("majorityVote", trees, classifies=True)
    assert predict(data, **columns) == ["yes", "yes", None, None]
    probabilities = pmml.answers(data, pmml.table(**columns)).probabilities
    assert probabilities[:2].tolist() == [[1 / 3, 2 / 3, 0], [0, 1, 0]]
    weighted = forest("weightedMajorityVote", trees, [2, 1, 1], classifies=True)
    assert predict(weighted, **columns) == ["no", "yes", "no", None]
    strict = forest(
        "majorityVote", trees, None, 'missingPredictionTreatment="returnMissing"', classifies=True
    )
    assert predict(strict, **columns) == ["yes", None, None, None]


def voter(label):
    """A tree that always votes for `label`, or that abstains for None."""
    return stump("a" if label else "b", 0, label or "no", label or "no", classifies=True)


# The winners here and in the next two tests are those of JPMML-Evaluator 1.7.7.
@pytest.mark.parametrize(
    ("labels", "weights", "winner"),
    [
        (["yes", "no"], None, "yes"),
        (["maybe", "yes", "no"], None, "maybe"),
        (["maybe", "yes", "no", "no", "yes"], None, "yes"),
        (["maybe", "no", "yes", "yes", "no"], None, "no"),
        ([None, "yes"], None, "yes"),
        ([None, None, "yes", "yes", "no"], None, "yes"),
        ([None, None, "yes", "no"], None, None),
        (["yes", "no", "no"], [2, 1, 1], "yes"),
        (["yes", "no", "yes"], [0, 1, 1], "yes"),
    ],
)
def test_a_tied_vote_goes_to_the_class_that_got_a_vote_first(labels, weights, winner):
    method = "weightedMajorityVote" if weights else "majorityVote"
    data = forest(method, list(map(voter, labels)), weights, classifies=True)
    assert predict(data, a=[0]) == [winner]


@pytest.mark.parametrize("listed", [("yes", "no"), ("no", "yes")])
def test_a_tied_average_goes_to_the_class_listed_first(listed):
    probabilities = "".join(
        f'<ScoreDistribution value="{label}" recordCount="1"/>' for label in listed
    )
    tree = model("TreeModel", pmml.node("<True/>", probabilities, score="no"), classifies=True)
    assert predict(forest("average", [tree] * 2, classifies=True), a=[0]) == [listed[0]]


@pytest.mark.parametrize("listed", [("yes", "no"), ("no", "yes"), ("maybe", "yes", "no")])
@pytest.mark.parametrize(("method", "even"), [("logit", 0), ("softmax", 0), ("none", 0.5)])
def test_a_tied_chain_goes_to_its_first_table(listed, method, even):
    scorer = stump("a", 0, even, even, f"<Output>{output('first')}</Output>")
    if len(listed) == 2:
        fields = {"class": TWO_CLASSES["class"] + '<Value value="no"/><Value value="yes"/>'}
        data = chain([scorer], method, table(listed[0], first=1), table(listed[1]), fields=fields)
    else:
        data = chain([scorer], "softmax", *(table(label, first=1) for label in listed))
    assert predict(data, a=[0]) == [listed[0]]


@pytest.mark.parametrize("backend", ["branches", "batch", "tables"])
def test_tied_votes_in_c(backend):
    data, rows = pmml.close_vote()
    expected = pmml.answers(data, rows)
    probabilities = expected.scores[:, :3].round(9)
    assert (expected.predictions[:, 0] > probabilities.argmax(1)).sum() == 5
    fast = treec.compile(pmml.load(data), backend)
    np.testing.assert_array_equal(fast.predict_raw(rows), expected.scores)
    assert fast.predict(rows).tolist() == predict(data, **rows)


def test_a_constant_model_needs_neither_fields_nor_trees():
    leaf = f'<TreeModel functionName="regression"><MiningSchema/>{pmml.node(score=3)}</TreeModel>'
    for rows in (ROWS, ROWS[["colour"]], np.ones((2, 5))):
        assert treec.compile(pmml.load(document(leaf))).predict(rows).tolist() == [3, 3]
    assert treec.compile(pmml.load(chain([], "none", table(None, 3)))).predict(ROWS).tolist() == [
        3,
        3,
    ]


def logistic_of(name):
    negated = f'<Apply function="*"><Constant>-1</Constant><FieldRef field="{name}"/></Apply>'
    below = (
        f'<Apply function="+"><Constant>1</Constant><Apply function="exp">{negated}</Apply></Apply>'
    )
    return f'<Apply function="/"><Constant>1</Constant>{below}</Apply>'


@pytest.mark.parametrize(
    ("method", "tables", "share_of_yes"),
    [
        ("logit", [table("yes", 1, first=2), table("no")], expit(2 * FIRST + 1)),
        ("logit", [table("no", first=1), table("yes")], expit(-FIRST)),
        ("softmax", [table("no", 1), table("yes", first=1)], expit(FIRST - 1)),
        ("softmax", [table("no", second=1), table("yes", first=1)], expit(FIRST - SECOND)),
        ("none", [table("yes", p=1), table("no", 1, p=-1)], expit(FIRST)),
        ("none", [table("no", 1, p=-1), table("yes", p=1)], expit(FIRST)),
        ("none", [table("no", 0.2, second=0.2), table("yes")], 0.8 - 0.2 * SECOND),
    ],
)
def test_two_classes(method, tables, share_of_yes):
    scorers = [scoring("first", output("p", logistic_of("first"))), scoring("second")]
    fields = {"class": TWO_CLASSES["class"] + '<Value value="no"/><Value value="yes"/>'}
    ours = pmml.answers(chain(scorers, method, *tables, fields=fields), ROWS)
    np.testing.assert_allclose(ours.probabilities, np.c_[1 - share_of_yes, share_of_yes])
    assert ours.predictions[:, 0].tolist() == (share_of_yes > 0.5).tolist()


def test_several_classes_take_the_order_of_their_tables():
    total = '<Apply function="+"><FieldRef field="first"/><FieldRef field="second"/></Apply>'
    scorers = [scoring("first"), scoring("second", output("total", total))]
    tables = [table("maybe", total=1), table("no", 0.25), table("yes", second=3)]
    ours = pmml.answers(chain(scorers, "softmax", *tables), ROWS)
    expected = softmax(np.c_[FIRST + SECOND, [0.25, 0.25], 3 * SECOND], axis=1)
    np.testing.assert_allclose(ours.probabilities, expected)


def test_a_regression_has_its_link():
    data = chain([scoring("first")], "exp", table(intercept=1, first=0.5))
    assert predict(data, a=[0, 1]) == pytest.approx(np.exp(1 + FIRST / 2))


def test_a_model_in_float_sums_in_float():
    trees = [stump("a", 0, value, 0) for value in (2**24, 1, 1)]
    data = forest("sum", trees).replace(b"<MiningModel", b'<MiningModel x-mathContext="float"')
    assert predict(data, a=[0]) == [2**24]


def test_several_targets():
    trees = [
        stump("a", 0, n, 0, uses={name: 'usageType="target"'}) for n, name in enumerate("pq", 1)
    ]
    data = forest("multiModelChain", trees)
    assert [output.name for output in pmml.load(data).outputs] == ["p", "q"]
    assert predict(data, a=[0]) == [[1, 2]]


def test_an_isolation_forest_gives_its_anomaly_score():
    inner = model("MiningModel", segments("average", [stump("a", 0, 2, 4), stump("a", 0, 4, 6)]))
    outer = model("AnomalyDetectionModel", inner, 'algorithmType="iforest" sampleDataSize="256"')
    assert predict(document(outer), a=[0, 1]) == pytest.approx(2 ** (-np.array([3, 5]) / 10.244771))


TREES = [stump("a", 0, 1, 2)] * 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (forest("max", TREES), "multipleModelMethod 'max'"),
        (forest("median", TREES), "even number"),
        (
            forest("sum", TREES).replace(b"<True/><Tree", b"<False/><Tree"),
            "Segment with a predicate",
        ),
        (forest("sum", TREES, None, 'missingPredictionTreatment="skipSegment"'), "skipSegment"),
        (forest("sum", TREES, extras='<Targets><Target min="0"/></Targets>'), "Target with min"),
        (forest("modelChain", [scoring("first"), stump("first", 0, 1, 2)]), "stacking"),
        (chain([scoring("first")], "probit", table(first=1)), "'probit'"),
        (chain([scoring("first")], "none", table(first=1, b=2)), "not by trees alone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, message):
    with pytest.raises(UnsupportedError, match=message):
        pmml.load(data)
