"""What a model's C costs on a chip, and choosing the encoding that meets a budget."""
