"""Learning a causal graph: `search`, and the FedDAG strategies."""
