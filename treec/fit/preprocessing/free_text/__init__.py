"""Free text as one column for each cluster of variants, such as the misspellings of a word.

`encoder` has the transformer. It normalises text (`characters`), then clusters the variants
(`clustering`, `contrasts`) or reads the user's own groups (`files`).
"""
