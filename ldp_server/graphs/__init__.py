"""Algorithms on edge arrays: triangles, communities, and wiring to given degrees."""
