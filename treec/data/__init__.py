"""Users' tables: one reader for every format."""
