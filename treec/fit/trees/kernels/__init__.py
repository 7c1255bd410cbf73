"""The inner loops, compiled by numba on first use and cached on disk (see `jit`).

`crosstabs` counts rows, and `routing` moves them down a tree. `cart`, `c45` and `chaid` hold the
split criteria and searches; `significance` has CHAID's tests, and `error_pruning` C4.5's pruning.
They are plain loops on purpose: each array expression adds to the time that compiling takes.
"""
