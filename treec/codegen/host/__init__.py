"""The back ends for machines that have a C library and floating-point hardware."""
