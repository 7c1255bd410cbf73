"""The learners, a module each: its scikit-learn classes, and the splitter that chooses its splits.

`base` has `fit` and `predict`, `parameters` checks and documents the constructors' keywords, and
`validation` checks X and y.
"""
