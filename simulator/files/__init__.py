"""Graphs and labels in and out of files and networkx."""

from simulator.files.convert import from_networkx, to_networkx
from simulator.files.datasets import DATASETS
from simulator.files.formats import FORMATS, read_graph
from simulator.files.labels import read_labels
from simulator.files.reading import Reading
from simulator.files.writing import write_edges

__all__ = [
    "DATASETS",
    "FORMATS",
    "Reading",
    "from_networkx",
    "read_graph",
    "read_labels",
    "to_networkx",
    "write_edges",
]
