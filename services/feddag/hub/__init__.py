"""What the hub's operator does outside a run: secrets, certificates, site kits and the demo."""
