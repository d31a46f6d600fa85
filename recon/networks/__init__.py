"""Trained networks that find sources: their inputs, architectures, files and use."""
