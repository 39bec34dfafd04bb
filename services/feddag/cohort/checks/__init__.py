"""The check across sites, for columns that do not seem to mean the same everywhere."""
