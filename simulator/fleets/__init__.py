"""Fleets of simulated clients, one kind for each transport."""
