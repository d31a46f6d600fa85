"""A station's calibrations: their files, the set in force, and the routines that measure them."""
