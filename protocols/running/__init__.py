"""Taking a plan's frames, and leaving the rig safe however that ends."""
