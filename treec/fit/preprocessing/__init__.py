"""scikit-learn transformers that treec can compile with the trees that follow them.

`cleaning` has TableCleaner, `selectors` the two column selectors (with their mathematics in
`components`), and `free_text` DirtyCategoryEncoder. Each is a dataclass of its parameters.
"""
