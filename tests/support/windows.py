"""Windows of readings, and small models of their features."""

import functools

import numpy as np
from msgspec.structs import replace
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import treec
from treec.ir import Input
from treec.ir.build import renumber_tree


@functools.cache
def labelled_windows():
    """150 windows of 20 readings on three axes. Their class is how strongly they shake."""
    random = np.random.default_rng(0)
    y = np.arange(150) % 3
    return random.normal(size=(150, 20, 3)) * (1 + 0.3 * y[:, None, None]), y


@functools.cache
def small_pipeline():
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    return make_pipeline(treec.WindowFeatures(), forest).fit(*labelled_windows())


def model_of_features(length, channels, names=None):
    """A stump whose C computes the features named, or else every feature."""
    window = treec.WindowFeatures(channels=channels).window_for(np.ones((1, len(channels))), length)
    features = dict(zip(window.feature_names, window.features, strict=True))
    window = replace(window, features=tuple(features[name] for name in names or features))
    stump = treec.load(DecisionTreeClassifier().fit([[0], [1]], [0, 1])).to_ir()
    trees = (renumber_tree(stump.trees[0], np.zeros(2, int)),)
    inputs = tuple(map(Input, window.feature_names))
    return replace(stump, window=window, inputs=inputs, steps=(), trees=trees)
