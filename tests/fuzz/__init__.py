"""Fuzzing of the parsers: `python -m tests.fuzz --help`."""
