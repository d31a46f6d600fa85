"""The protocol schema, the built-in protocols and the runner."""
