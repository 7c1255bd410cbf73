"""Linear discriminant analysis as a classifier: one linear leaf for each score."""

from typing import Any

import numpy as np

from treec.importers.common import as_labels
from treec.importers.sklearn.fitted import plain_model
from treec.ir import Combine, Linear, Link, Model, Output, tree_from_tests


def convert_discriminant(lda: Any) -> Model:
    count, width = lda.n_features_in_, len(lda.coef_)
    trees = []
    for score, (weights, intercept) in enumerate(zip(lda.coef_, lda.intercept_, strict=True)):
        leaf = Linear(np.array([intercept]), np.array([0, count]), np.arange(count), weights)
        trees.append(tree_from_tests([-1], [[]], [intercept], first_score=score, linear=leaf))
    link: Link = "sigmoid" if len(lda.classes_) == 2 else "softmax"
    output = Output("", as_labels(lda.classes_), width, link)
    return plain_model(lda, trees, Combine((0.0,) * width), [output])
