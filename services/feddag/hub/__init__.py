"""What the hub's operator does outside a run: secrets, certificates and the demo."""
