"""A tree or a forest as PMML 4.4."""
