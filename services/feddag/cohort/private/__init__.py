"""Differential privacy: noisy moments, and the strategies that run on them."""
