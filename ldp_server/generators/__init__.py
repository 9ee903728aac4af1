"""Random graph models: a plain model in, a graph out."""
