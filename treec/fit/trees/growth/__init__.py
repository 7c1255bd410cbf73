"""The tree builder that all three learners share. It grows a whole level at a time.

For each level (`builder`), the rows at its nodes (`frontier`) are cross-tabulated against the
target, a block of columns at a time (`blocks`). The learner's splitter searches those tables, and
its best candidates become the nodes' tests (`splits`, `cuts`). The result is a `tree.TrainingTree`.
"""
