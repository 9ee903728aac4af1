"""The options that say where the true graph is, and how to read its files."""

from __future__ import annotations

import argparse
from pathlib import Path

from simulator.runs.source import DEFAULT_NODES

GRAPH_HELP = "a graph file, plain or gzipped, or one of facebook, lastfm, github, brightkite"


def add_reading(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether an edge list's first row names its columns (default: worked out)",
    )
    parser.add_argument(
        "--format", help="edges, adjlist, mtx, pajek, gml, graphml or gexf (default: worked out)"
    )


def add_source(parser: argparse.ArgumentParser, labels: bool = True) -> None:
    group = parser.add_argument_group("the true graph")
    add = group.add_argument
    add("graph", nargs="?", metavar="GRAPH", help=GRAPH_HELP)
    add("--nodes", type=int, metavar="N", help=f"or generate a graph (default: {DEFAULT_NODES})")
    add("--mean-degree", type=float, metavar="D", help="of the generated graph (default: up to 40)")
    add_reading(group)
    add(
        "--roster", type=Path, metavar="FILE", help="the members, one a line (needed for a release)"
    )
    if labels:
        add("--labels", type=Path, metavar="FILE", help="a node and its known class on each line")
        add("--label-set", metavar="A,B,C", help="all the labels that a member might have")
        add("--public-labels", type=Path, metavar="FILE", help="labels that everyone knows")
