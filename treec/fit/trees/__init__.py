"""Learning from tables: arrays in, IR out."""
