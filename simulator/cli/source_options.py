"""The options that say where the true graph is, and how to read its files."""

import argparse
from pathlib import Path

from simulator.runs.source import DEFAULT_NODES

GRAPH_HELP = "a graph file, or one of facebook, lastfm, github, brightkite"


def add_table(parser: argparse._ActionsContainer) -> None:
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--columns", metavar="A,B", help="the ends, by heading or number (default: worked out)")
    add("--header", action=switch, help="whether the first row is one (default: worked out)")
    add("--encoding", metavar="NAME", help="of text files, such as cp1252 (default: UTF-8)")


def add_reading(parser: argparse._ActionsContainer) -> None:
    add_table(parser)
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    formats = "edges, adjlist, sif, matrix, mtx, npz, pajek, gml, graphml, gexf or json"
    add("--format", help=f"{formats} (default: worked out)")
    add("--two-mode", action=switch, help="whether the two ends are members and items")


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
        add("--label-column", metavar="C", help="its heading or number (default: worked out)")
        add(
            "--items",
            type=Path,
            metavar="FILE",
            help="the side of a two-mode graph with no devices",
        )
        add("--public-labels", type=Path, metavar="FILE", help="labels that everyone knows")
        add("--directed", action="store_true", default=None, help="keep direction; protect an arc")
