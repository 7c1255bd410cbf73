"""What an IR means, in numpy. Every back end is verified against this."""

from treec.reference.answers import Answers, answer

__all__ = ["Answers", "answer"]
