"""Synthetic social graphs under local differential privacy."""
