"""Scoring methods on rows that they have not seen."""

from treec.errors import TreecWarning


class LeakageWarning(TreecWarning):
    """One column alone predicts the target, as a column recorded after the outcome would."""
