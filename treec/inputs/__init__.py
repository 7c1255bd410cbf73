"""The one path from users' tables and records to rows, and from answers back to their labels."""

from treec.inputs.rows import RowEncoder, encode

__all__ = ["RowEncoder", "encode"]
