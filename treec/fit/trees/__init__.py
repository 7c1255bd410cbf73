"""CHAID, CART and C4.5: from a table to an IR model.

`fit` goes through these modules in turn:

    estimators/    the scikit-learn classes, each beside its learner's splitter
    parameters     what their parameters mean, and the values that they may take
    training_set   the table as ranks, with its target and weights (helped by columns and weights)
    growth/        the one tree builder, which asks a splitter for each level's splits
    kernels/       the inner loops, compiled by numba
    learner        an estimator's parts, set up for one table, with which a tree is also edited
    pruning        cost-complexity pruning, by the risks that loss defines
    to_ir          the finished trees as a model, through which the estimators predict

Everything is held in flat arrays. As in the IR, an array named `first` or `first_x` holds offsets:
item i owns the run from `first[i]` to `first[i + 1]` in some other arrays.
"""
