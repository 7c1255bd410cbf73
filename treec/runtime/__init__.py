"""Running the generated C: on this machine, or on an emulated chip."""
