"""How light travels through tissue."""
