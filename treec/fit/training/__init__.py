"""From a table file to a fitted pipeline."""
