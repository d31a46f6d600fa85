"""Holding a reconstruction against another volume of the same animal that shows where the source is."""
