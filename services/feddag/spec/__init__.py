"""The run spec: every key, default and description, once."""
