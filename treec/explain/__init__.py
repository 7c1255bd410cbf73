"""A model as text, rules or a picture for people, or as a program in Prolog or SQL.

Each function's `source` is anything that `treec.load` takes: a fitted estimator or pipeline, a
model file's path, a Model or a Predictor. To load with options, such as `trust_pickle`, pass
the result of `treec.load`.
"""

from treec.explain.formats import dot, png, prolog, rules, sql, svg, text

__all__ = ["dot", "png", "prolog", "rules", "sql", "svg", "text"]
