"""Simulated devices, which share one world and one clock."""
