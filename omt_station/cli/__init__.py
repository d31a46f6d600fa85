"""The `omt` command."""
