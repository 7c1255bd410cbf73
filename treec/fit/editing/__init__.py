"""Shaping one of treec's own trees by hand, with the learner that grew it.

estimator    the estimator that a model's settings describe
table        the user's table as that estimator's training set
stored_tree  the model's tree as the growth engine holds it
own_splits   a test from the analyst's cuts or groups
editor       pruning, splitting and growing, and the model that results
competing    each column's best split at a node
"""
