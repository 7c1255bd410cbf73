"""Trees in the terms of their users: named columns, labels and thresholds."""
