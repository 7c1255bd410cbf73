"""What the `tables` back end and the chip form of `branches` share: C that needs no library."""
