"""A model as text, rules or a picture for people, or as a program or a table for other tools.

Each function's `source` is anything that `treec.load` takes: a fitted estimator or pipeline, a
model file's path, a Model or a Predictor. To load with options, such as `trust_pickle`, pass
the result of `treec.load`.
"""

from treec.explain.formats import (
    dot,
    gains,
    pmml,
    png,
    prolog,
    rules,
    spss,
    sql,
    svg,
    text,
    write_gains,
)

__all__ = [
    "dot",
    "gains",
    "pmml",
    "png",
    "prolog",
    "rules",
    "spss",
    "sql",
    "svg",
    "text",
    "write_gains",
]
