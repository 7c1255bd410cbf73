"""Showing that source library, reference and compiled C agree."""
