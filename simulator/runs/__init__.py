"""One method on one graph: settings and a subject go in, a release and a result come out."""
