"""A model for people to read, and as programs in Prolog and SQL.

`subject` picks and folds the trees, `ways` gives each branch's condition, and `values` turns a
condition into labels and bounds. `outline` words all that for the listings and pictures, which may
round a threshold and only name a surrogate. The two programs leave nothing out.
"""

from treec.explain.listings import dot, rules, text
from treec.explain.pictures import png, svg
from treec.export.prolog import prolog
from treec.export.sql.query import sql

__all__ = ["dot", "png", "prolog", "rules", "sql", "svg", "text"]
