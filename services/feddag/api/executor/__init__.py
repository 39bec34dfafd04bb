"""What a ServerApp reports about its own run."""
