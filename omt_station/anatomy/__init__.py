"""Segmenting a CT and comparing a result with a reference volume, from files to files."""
