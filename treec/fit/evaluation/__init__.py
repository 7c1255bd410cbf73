"""Scoring methods on rows that they have not seen."""
