"""Federated causal discovery."""
