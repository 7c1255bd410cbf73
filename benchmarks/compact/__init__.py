"""Held-out accuracy against linked flash: compact models, and the best of other models."""
