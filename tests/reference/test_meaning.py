"""The reference against answers worked out by hand."""

import numpy as np
import pytest

from treec.ir import BLEND, DECLINE, NEXT, STOP, Combine, Input, Model, Output, tree_from_tests
from treec.ir import Test as Split
from treec.reference import answer

NAN = np.nan
TWO_CLASSES = Output("y", ("a", "b"), 2)


def ask(trees, rows, output=TWO_CLASSES, **combine):
    combine = Combine(**{"base": (0.0,) * output.width, **combine})
    inputs = (Input("u"), Input("v"))
    model = Model(inputs=inputs, trees=tuple(trees), combine=combine, outputs=(output,))
    model.check()
    return answer(model, np.array(rows, float), leaves=True)


def fork(*tests, **fields):
    return tree_from_tests([-1, 0, 0], [tests, [], []], [[0.4, 0.6], [1, 0], [0, 1]], **fields)


def leaf(*values):
    return tree_from_tests([-1], [[]], [values])


def test_a_value_at_the_cut_takes_the_earlier_route():
    tree = fork(Split(0, [1, 2], [1, 2, 1], 2))
    found = ask([tree], [[1, 0], [1.5, 0], [2, 0], [2.5, 0], [NAN, 0]])
    assert found.leaves.ravel().tolist() == [1, 2, 2, 1, 2]


def test_a_match_test_sends_other_values_by_its_last_route():
    tree = fork(Split(0, [0, 2], [1, 1, 2], 2, match=True))
    found = ask([tree], [[-0.0, 0], [1, 0], [2, 0], [2.5, 0]])
    assert found.leaves.ravel().tolist() == [1, 2, 1, 2]


def test_a_surrogate_is_tried_and_then_the_node_answers():
    tree = fork(Split(0, [0], [1, 2], NEXT), Split(1, [0], [2, 1], STOP))
    found = ask([tree], [[-1, -1], [NAN, -1], [NAN, NAN]])
    assert found.leaves.ravel().tolist() == [1, 2, 0]
    assert found.scores[2].tolist() == [0.4, 0.6]


def test_blending_weighs_the_children():
    tree = fork(Split(0, [0], [1, 2], BLEND), blend_weights=[1, 0.75, 0.25], classes=[1, 1, 1])
    found = ask([tree], [[NAN, 0], [-1, 0]])
    assert found.scores.tolist() == [[0.75, 0.25], [1, 0]]
    assert found.predictions.ravel().tolist() == [0, 1]


def test_one_tree_that_declines_leaves_no_prediction():
    found = ask([leaf(1, 0), fork(Split(0, [0], [1, 2], DECLINE))], [[NAN, 0]])
    assert np.isnan(found.scores).all()
    assert (found.predictions.tolist(), found.leaves.tolist()) == ([[-1]], [[0, -1]])


def test_a_vote_counts_weights_and_a_tie_goes_to_the_first():
    trees = [leaf(0.1, 0.2), leaf(0.9, 0.1), leaf(0.0, 5.0)]
    found = ask(trees, [[0, 0]], method="vote", weights=(1.0, 3.0, 2.0))
    assert (found.scores.tolist(), found.predictions.tolist()) == ([[3, 3]], [[0]])


@pytest.mark.parametrize(("abstaining", "chosen"), [(2, 1), (3, -1)])
def test_abstentions_win_only_outright(abstaining, chosen):
    output = Output("y", ("a", "b"), 3, "normalize", abstains=True)
    found = ask([leaf(0, 2, abstaining)], [[0, 0]], output)
    assert (found.predictions.tolist(), found.probabilities.tolist()) == ([[chosen]], [[0, 1]])


def test_the_median_is_weighted():
    trees = [leaf(5), leaf(1), leaf(9)]
    found = ask(trees, [[0, 0]], Output(), method="median", weights=(1.0, 1.0, 3.0))
    assert found.scores.tolist() == [[9]]


@pytest.mark.parametrize(("base_last", "expected"), [(False, 2.0**24), (True, 2.0**24 + 2)])
def test_sums_round_in_order_in_the_score_type(base_last, expected):
    settings = {"base": (2.0**24,), "score_type": "float32", "base_last": base_last}
    assert ask([leaf(1), leaf(1)], [[0, 0]], Output(), **settings).scores.tolist() == [[expected]]
