"""What a model's C costs on a chip, and choosing the encoding that meets a budget."""

from treec.costs.budget import Budget, generate_within

__all__ = ["Budget", "generate_within"]
