"""The public functions. `treec/__init__.py` imports each on first use."""
