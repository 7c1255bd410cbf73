"""On the user's own table, the SQL gives the source library's answers in every engine."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import treec


def test_one_tree(database):
    X, y = load_iris(return_X_y=True, as_frame=True)
    source = DecisionTreeClassifier(random_state=0).fit(X, y)
    found = database.predict(treec.load(source).to_ir(), X)
    np.testing.assert_array_equal(found, source.predict(X))
