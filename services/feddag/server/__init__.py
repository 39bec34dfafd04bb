"""The hub's side of a run on Flower."""

# First of all, since it turns Flower's telemetry off before anything here imports Flower.
import feddag.flower  # noqa: F401
