"""Simulators, benchmark networks and stored studies."""
