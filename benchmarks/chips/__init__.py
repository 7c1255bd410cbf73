"""treec against emlearn, m2cgen, micromlgen and tl2cgen on emulated chips."""
