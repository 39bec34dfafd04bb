"""Learning a graph from a differentially private release."""
