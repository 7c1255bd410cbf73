"""GradientBoosting, AdaBoost and IsolationForest: float32 trees with values of their own."""

import math
from typing import Any

import numpy as np
from sklearn.ensemble._iforest import _average_path_length

from treec.errors import UnsupportedError
from treec.importers.common import as_labels, fill_inner_values
from treec.importers.sklearn.trees import Member, ensemble_model, tree_members
from treec.ir import Array, Combine, Link, Model, Output
from treec.ir.floats import just_below, last_where

# For each of scikit-learn's link classes, the IR's link and the factor ahead of it.
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("sigmoid", 1.0),
    "HalfLogitLink": ("sigmoid", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def convert_gradient_boosting(booster: Any) -> Model:
    base = booster._raw_predict_init(np.zeros((1, booster.n_features_in_), np.float32))[0]
    members = [
        Member(tree, booster.learning_rate * tree.tree_.value[:, 0], first_score=score)
        for stage in booster.estimators_
        for score, tree in enumerate(stage)
    ]
    output = loss_output(booster, cutoff=float(just_below(0.0)))  # zero is the second class
    model = ensemble_model(booster, members, Combine(tuple(base.tolist())), [output])
    fill_inner_values(model.trees)
    return model


def loss_output(booster: Any, cutoff: float) -> Output:
    """The output of either kind of gradient boosting."""
    link_name = type(booster._loss.link).__name__
    if link_name not in _LINKS:
        raise UnsupportedError(
            f"the loss {type(booster._loss).__name__} is not supported; use a built-in loss"
        )
    link, scale = _LINKS[link_name]
    labels = as_labels(getattr(booster, "classes_", ()))
    if len(labels) == 1:
        labels *= 2  # a model that saw one class still gives two probabilities
    width = booster.n_trees_per_iteration_
    return Output("", labels, width, link, scale=scale, cutoff=cutoff if labels else 0.0)


def convert_adaboost_classifier(booster: Any) -> Model:
    labels = as_labels(booster.classes_)
    others = len(labels) - 1
    members = []
    for tree, weight in zip(tree_members(booster), booster.estimator_weights_, strict=False):
        probabilities = tree.tree_.value[:, 0]
        chosen = np.searchsorted(booster.classes_, tree.classes_)[probabilities.argmax(axis=1)]
        is_chosen = chosen[:, None] == np.arange(len(labels))
        votes = np.where(is_chosen, weight, -1 / others * weight) if others else 0.0 * probabilities
        members.append(Member(tree, votes[:, 1:] if others == 1 else votes))
    total = float(booster.estimator_weights_.sum())
    if others == 1:  # the two classes' sums are opposite, and the score is their difference
        combine = Combine((0.0,), divisor=total, scale=2.0)
        output = Output("", labels, 1, "sigmoid")
    else:
        combine = Combine((0.0,) * len(labels), divisor=total)
        output = Output("", labels, len(labels), "softmax", divisor=max(others, 1))
    return ensemble_model(booster, members, combine, [output])


def convert_adaboost_regressor(booster: Any) -> Model:
    members = [Member(tree, tree.tree_.value[:, 0]) for tree in tree_members(booster)]
    weights = tuple(booster.estimator_weights_[: len(members)].tolist())
    combine = Combine((0.0,), method="median", weights=weights)
    return ensemble_model(booster, members, combine, [Output()])


def convert_isolation_forest(forest: Any) -> Model:
    """The raw score is log2 of the anomaly score, which is the probability of class -1."""
    subsampled = forest._max_features != forest.n_features_in_
    members = []
    for index, tree in enumerate(forest.estimators_):
        depths = forest._decision_path_lengths[index]
        lengths = depths + forest._average_path_length_per_tree[index] - 1.0
        columns = forest.estimators_features_[index] if subsampled else None
        members.append(Member(tree, lengths, columns))
    usual = len(members) * float(_average_path_length([forest._max_samples])[0])
    # Trees of one row have no depth, and scikit-learn then takes the ratio as one.
    combine = Combine((0.0 if usual else 1.0,), divisor=usual or 1.0, scale=-1.0)

    def is_inlier(raw: Array) -> Array:
        return np.asarray(-(2**raw) - forest.offset_ >= 0)

    cutoff = float(last_where(is_inlier, 1, np.float64)[0])
    titles = ((1, "inlier"), (-1, "anomaly"))
    output = Output("", (1, -1), 1, "exp", scale=math.log(2), cutoff=cutoff, value_titles=titles)
    model = ensemble_model(forest, members, combine, [output])
    fill_inner_values(model.trees)
    return model
