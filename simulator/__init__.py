"""The only package that holds a whole true graph."""
