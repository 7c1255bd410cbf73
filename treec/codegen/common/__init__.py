"""What every back end shares: the header, names, literals, the combiner and text encoders."""
