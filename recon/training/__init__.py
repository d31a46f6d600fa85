"""Simulated data, and the training and scoring of networks on it."""
