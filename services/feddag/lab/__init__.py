"""Simulators, benchmark networks, experiments and tuning."""
