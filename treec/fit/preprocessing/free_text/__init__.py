"""Free text as one column for each group of spellings."""
