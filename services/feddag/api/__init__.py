"""The control plane: a REST service that queues runs and keeps their results."""
