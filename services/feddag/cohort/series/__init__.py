"""Longitudinal data: what happens before a strategy sees the lagged table."""
