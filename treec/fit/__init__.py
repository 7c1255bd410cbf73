"""Everything that fits trees. Each part imports only from those that are listed after it.

`report` shows an experiment as text, JSON or HTML. `evaluation` runs the experiment: it fits each
method inside every fold, and scores the held-out rows. `training` reads a table and fits one
pipeline of `preprocessing` steps and a method, such as one of treec's own `trees`. `folds` divides
rows, both for scoring and for pruning.
"""
