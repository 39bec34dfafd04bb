"""Accuracy, speed and memory, measured beside the peers."""
