"""Rows built from a model, on which any fault in its C must show."""

from treec.witness.rows import Witnesses, find_witnesses

__all__ = ["Witnesses", "find_witnesses"]
