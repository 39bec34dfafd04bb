"""Runs: submitting, following and fetching them."""
