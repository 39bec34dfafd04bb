"""The one interface between strategies and sites: everything is a term of a sum."""
