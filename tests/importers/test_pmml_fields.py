import math

import numpy as np
import pytest

from tests.support import pmml
from tests.support.pmml import document, model, node, predict, simple, stump
from treec.errors import ModelError, UnsupportedError
from treec.inputs import encode
from treec.lowering import fold
from treec.reference.steps import Features

A, B, COLOUR = (f'<FieldRef field="{name}"/>' for name in ("a", "b", "colour"))
RANGE = 'optype="continuous" dataType="double"><Value value="-9" property="missing"/>'
RANGE += '<Interval closure="closedOpen" leftMargin="0" rightMargin="10"/>'


def apply(function, *arguments, attributes=""):
    parts = [a if str(a).startswith("<") else f"<Constant>{a}</Constant>" for a in arguments]
    return f'<Apply function="{function}" {attributes}>{"".join(parts)}</Apply>'


def derived(expression, data_type="double", name="d"):
    return f'<DerivedField name="{name}" dataType="{data_type}">{expression}</DerivedField>'


def value_tested(data, **columns):
    """What the root's last test sees."""
    loaded = pmml.load(data)
    values = Features(loaded, encode(loaded, pmml.table(**columns)))
    return values[int(loaded.trees[0].feature[-1])].tolist()


def bin_(value, closure, **margins):
    bounds = " ".join(f'{side}Margin="{number}"' for side, number in margins.items())
    interval = f'<Interval closure="{closure}" {bounds}/>'
    return f'<DiscretizeBin binValue="{value}">{interval}</DiscretizeBin>'


def mapping(rows, attributes=""):
    lines = "".join(f"<row><data:in>{k}</data:in><data:out>{v}</data:out></row>" for k, v in rows)
    return (
        f'<MapValues outputColumn="data:out" {attributes}><FieldColumnPair field="colour" '
        f'column="data:in"/><InlineTable>{lines}</InlineTable></MapValues>'
    )


def broken_line(attributes=""):
    points = "".join(f'<LinearNorm orig="{x}" norm="{y}"/>' for x, y in ((0, 0), (2, 1), (4, 9)))
    return f'<NormContinuous field="a" {attributes}>{points}</NormContinuous>'


COLUMNS = {"a": [-1, 2, 4.5, None], "b": [3, None, 2, 1], "colour": ["red", "green", "pink", None]}
NAN = math.nan
EXPRESSIONS = [
    (apply("/", apply("-", A, 1.0), 4.0), [-0.5, 0.25, 0.875, NAN]),
    (apply("-", 1, A), [2, -1, -3.5, NAN]),
    (apply("/", 9, A), [-9, 4.5, 2, NAN]),
    (apply("*", A, 0), [0, 0, 0, NAN]),
    (apply("*", A, B), [-3, NAN, 9, NAN]),
    (apply("+", A, apply("/", 7, 2)), [2, 5, 7.5, NAN]),
    (apply("sum", A, B, 1), [3, 3, 7.5, 2]),
    (apply("min", A, B), [-1, 2, 2, 1]),
    (apply("max", A, 3), [3, 3, 4.5, 3]),
    (apply("pow", A, 2), [1, 4, 20.25, NAN]),
    (apply("ln", A), [NAN, math.log(2), math.log(4.5), NAN]),
    (apply("round", A), [-1, 2, 5, NAN]),
    (apply("threshold", A, 2), [0, 0, 1, NAN]),
    (apply("abs", A, attributes='mapMissingTo="7"'), [1, 2, 4.5, 7]),
    (apply("sqrt", B, attributes='defaultValue="7"'), [3**0.5, 7, 2**0.5, 1]),
    (apply("if", apply("isMissing", A), 8, A), [-1, 2, 4.5, 8]),
    (apply("if", apply("lessThan", 2, A), B), [NAN, NAN, 2, NAN]),
    (
        apply("and", apply("isNotMissing", B), apply("not", apply("greaterThan", A, 0))),
        [1, 0, 0, NAN],
    ),
    (apply("greaterOrEqual", A, B), [0, NAN, 1, NAN]),
    (apply("isIn", COLOUR, "red", "pink"), [1, 0, 1, NAN]),
    (
        apply("equal", apply("if", apply("isMissing", COLOUR), "green", COLOUR), "green"),
        [0, 1, 0, 1],
    ),
    ('<FieldRef field="a" mapMissingTo="3"/>', [-1, 2, 4.5, 3]),
    ('<NormDiscrete field="colour" value="green" mapMissingTo="5"/>', [0, 1, 0, 5]),
    (broken_line(), [-0.5, 1, 11, NAN]),
    (broken_line('outliers="asExtremeValues" mapMissingTo="3"'), [0, 1, 9, 3]),
    (mapping([("red", 4), ("green", 6)], 'defaultValue="0"'), [4, 6, 0, NAN]),
    (
        '<Discretize field="a" defaultValue="9" mapMissingTo="8">'
        f"{bin_(2, 'openOpen', left=2)}{bin_(1, 'openClosed', right=-1)}</Discretize>",
        [1, 9, 2, 8],
    ),
    (apply("twice", apply("twice", A)), [-4, 8, 18, NAN]),
]


@pytest.mark.parametrize(("expression", "expected"), EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_expressions(expression, expected):
    body = apply("*", '<FieldRef field="x"/>', 2)
    twice = f'<DefineFunction name="twice"><ParameterField name="x"/>{body}</DefineFunction>'
    data = document(stump("d", 0, 1, 2), transformations=twice + derived(expression))
    np.testing.assert_allclose(value_tested(data, **COLUMNS), expected, rtol=1e-15)


def test_derived_text_is_compared_as_text():
    warmth = derived(mapping([("red", "warm"), ("green", "cool")]), "string")
    tree = model("TreeModel", node("<True/>", node(simple("d", "equal", "cool "), score=1), node()))
    assert predict(document(tree, transformations=warmth), colour=["red", "green"]) == [0, 1]


def test_a_float_field_is_rounded_before_it_is_compared():
    data = document(stump("a", 0.1, 1, 2), {"a": 'optype="continuous" dataType="float">'})
    assert predict(data, a=[0.1, float(np.float32(0.1)), 0.100000002, 0.10000001]) == [1, 1, 1, 2]


def test_a_function_of_one_field_folds_into_the_threshold():
    scaled = derived(apply("*", apply("ln", A), -2.0), "float")
    folded = fold(pmml.load(document(stump("d", -2, 1, 2), transformations=scaled)))
    (test,) = folded.trees[0].tests(0)
    assert (test.feature, test.cuts[-1]) == (0, pytest.approx(math.e))


def test_ordinal_text_is_compared_in_its_declared_order():
    ordinal = {"colour": pmml.FIELDS["colour"].replace("categorical", "ordinal")}
    data = document(stump("colour", "green", 1, 2, uses={"colour": ""}), ordinal)
    assert predict(data, colour=[*pmml.COLOURS, "pink"]) == [1, 1, 2, None]
    assert pmml.load(data).inputs[2].kind == "ordinal"


@pytest.mark.parametrize(
    ("treatments", "expected"),
    [
        ('invalidValueTreatment="asIs"', [NAN, -1, 0, 9, 10, NAN]),
        ('invalidValueTreatment="asMissing" missingValueReplacement="5"', [5, 5, 0, 9, 5, 5]),
        ('invalidValueTreatment="asValue" invalidValueReplacement="4"', [NAN, 4, 0, 9, 4, NAN]),
        (
            'invalidValueTreatment="asIs" outliers="asExtremeValues" lowValue="1" highValue="8"',
            [NAN, 1, 1, 8, 8, NAN],
        ),
        (
            'invalidValueTreatment="asIs" outliers="asMissingValues" lowValue="0" highValue="9"',
            [NAN, NAN, 0, 9, NAN, NAN],
        ),
    ],
)
def test_treatments(treatments, expected):
    data = document(stump("a", 0, 1, 2, uses={"a": treatments}), {"a": RANGE})
    np.testing.assert_array_equal(value_tested(data, a=[-9, -1, 0, 9, 10, None]), expected)


@pytest.mark.parametrize("field", ["b", "d"])
def test_an_invalid_value_gives_no_prediction_once_it_is_read(field):
    inner = node("<True/>", node(simple(field, "lessThan", 5), score=2), node(score=3))
    tree = model("TreeModel", node("<True/>", node(simple("a", "lessThan", 0), score=1), inner))
    data = document(tree, {"b": RANGE}, derived(B, "float"))
    assert predict(data, a=[-1, 1, 1, 1, 1], b=[10, 10, 0, 9, -9]) == [1, None, 2, 3, 3]


def test_fields_that_are_never_read_may_be_anything():
    dated = {"b": 'optype="continuous" dataType="dateTime">'}
    data = document(stump("a", 0, 1, 2), dated, derived(apply("soundex", COLOUR)))
    assert predict(data, a=[1], b=["2020-01-01"]) == [2]
    with pytest.raises(UnsupportedError, match="'dateTime'"):
        pmml.load(document(stump("b", 0, 1, 2), dated))


def doubling_functions(count):
    calls = [
        apply(f"f{n + 1}") if n < count else "<Constant>1</Constant>" for n in range(count + 1)
    ]
    return "".join(
        f'<DefineFunction name="f{n}">{apply("+", call, call)}'
        f"{'<Extension/>' * 99}</DefineFunction>"
        for n, call in enumerate(calls)
    )


@pytest.mark.parametrize(
    ("transformations", "error", "message"),
    [
        (derived(apply("sin", A)), UnsupportedError, "function 'sin'"),
        (derived(apply("lowercase", COLOUR)), UnsupportedError, "function 'lowercase' of text"),
        (derived('<Lag field="a"/>'), UnsupportedError, "<Lag>"),
        (derived('<FieldRef field="d"/>'), ModelError, "circular"),
        (doubling_functions(25) + derived(apply("f0")), ModelError, "limit"),
    ],
    ids=["function", "text", "element", "circle", "doubling"],
)
def test_refusals_name_their_cause(transformations, error, message):
    with pytest.raises(error, match=message):
        pmml.load(document(stump("d", 0, 1, 2), transformations=transformations))
