"""A tree or a forest as SPSS syntax."""
