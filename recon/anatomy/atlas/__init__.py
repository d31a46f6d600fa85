"""Placing the organs that CT cannot see, by fitting a labelled mouse to those that it can."""
