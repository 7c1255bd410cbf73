"""From a table to fitted pipelines, honest figures and a page that shows them.

`table` prepares the rows, with their `weighting` and `dependence`. `recipe` says what to fit and
`pipeline` fits it. `evaluation` does so inside each fold of `folds`, and scores the rest by
`metrics`. `summary` and `page` show the result.
"""
