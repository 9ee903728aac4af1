"""The original beside synthetic graphs: degrees, block densities and, on request, a drawing."""

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import adjacency, degrees_of
from simulator.report.charts import INK, Chart, Figure, Styles, chart_of, logarithmic, panel
from simulator.runs.graph_summary import GraphSummary

BLOCK_SIDE, BAR_WIDTH = 1.35, 0.8  # inches
TITLE_HEIGHT, GAP = 0.3, 0.1  # inches
MOST_DRAWN_EDGES = 40_000
MOST_DRAWN_NODES = 20_000
SMOOTHING_STEPS = 3


def degree_chart(graphs: Mapping[str, GraphSummary], styles: Styles) -> Chart:
    axes = panel("degree", "nodes with at least this degree")
    for name, each in graphs.items():
        axes.plot(each["degrees"], each["nodes_at_or_above"], markevery=6, **styles[name])
    logarithmic(axes, "x")
    logarithmic(axes, "y")
    return chart_of(axes, "degree-distribution", "Degree distribution")


def block_chart(graphs: Mapping[str, GraphSummary]) -> Chart | None:
    blocks = {name: np.array(each["block_densities"]) for name, each in graphs.items()}
    if len(blocks["original"]) < 2:
        return None
    blocks = {name: densities for name, densities in blocks.items() if densities.size}
    top = max(densities.max() for densities in blocks.values())
    norm = LogNorm(top / 1000, top, clip=True)
    columns = 2 if len(blocks) <= 6 else 4
    rows, side = -(-len(blocks) // columns), BLOCK_SIDE
    # In inches. A layout engine would take longer than all the rest of a run's report.
    width, height = columns * side + BAR_WIDTH, (side + TITLE_HEIGHT) * rows
    figure = Figure(figsize=(width, height))

    def axes_at(x: float, y: float, across: float, up: float) -> Axes:
        return figure.add_axes((x / width, y / height, across / width, up / height))

    for place, (name, densities) in enumerate(blocks.items()):
        row, column = divmod(place, columns)
        bottom = (rows - 1 - row) * (side + TITLE_HEIGHT) + GAP
        axes = axes_at(column * side, bottom, side - GAP, side - GAP)
        mesh = axes.pcolormesh(np.maximum(densities, top / 1000)[::-1], norm=norm, cmap="Blues")
        axes.set_title(name.replace(" per ", "\nper "), y=1, size=8, pad=2)
        axes.axis("off")
    bar = axes_at(columns * side, GAP, 0.12, height - TITLE_HEIGHT - GAP)
    figure.colorbar(mesh, cax=bar, format="%g").minorticks_off()
    caption = (
        "The share of pairs linked within (diagonal) and between the original's "
        f"{len(blocks['original'])} largest communities, over the same nodes in each graph."
    )
    return Chart("block-densities", "Block densities", caption, figure, wide=columns > 2)


def drawing(graphs: Mapping[str, Ints], communities: Ints) -> Chart:
    """Every graph with its nodes where the first one puts them."""
    rng = np.random.default_rng(0)
    places = _places(next(iter(graphs.values())), communities, rng)
    shown = rng.permutation(len(places))[:MOST_DRAWN_NODES]
    colours = colormaps["viridis"](communities[shown] * 0.618 % 1)
    # One share for all, so that a denser graph looks denser.
    share = min(1, MOST_DRAWN_EDGES / max(map(len, graphs.values())))
    figure = Figure(figsize=(7.2, 3.8), layout="constrained")
    for place, (name, edges) in enumerate(graphs.items(), 1):
        axes = figure.add_subplot(1, len(graphs), place, aspect=1, title=name)
        lines = places[edges[rng.random(len(edges)) < share]]
        alpha = float(np.clip(1500 / max(len(lines), 1), 0.05, 0.5))
        axes.add_collection(
            LineCollection(list(lines), colors=INK, linewidths=0.3, alpha=alpha, rasterized=True)
        )
        dot = float(np.clip(5000 / len(shown), 0.5, 20))
        x, y = places[shown].T
        axes.scatter(x, y, s=dot, c=colours, linewidths=0, rasterized=True, zorder=3)
        axes.axis("off")
    sample = "" if share == 1 else f" A random {share:.1%} of the edges is drawn."
    caption = f"True edges, drawn on request. Colours are the original's communities.{sample}"
    return Chart("drawing", "The graph itself", caption, figure, wide=True)


def _places(edges: Ints, communities: Ints, rng: np.random.Generator) -> Floats:
    """Communities on a sunflower's spiral; then each node drifts toward its neighbours."""
    nodes, sizes = len(communities), np.bincount(communities)
    turns = np.arange(len(sizes)) * np.pi * (3 - np.sqrt(5))
    centres = 2 * np.sqrt(np.cumsum(sizes) - sizes / 2) * np.exp(1j * turns)
    scatter = np.sqrt(sizes[communities] * rng.random(nodes)) * np.exp(
        2j * np.pi * rng.random(nodes)
    )
    matrix, degrees = adjacency(edges, nodes), degrees_of(edges, nodes)
    places = centres[communities]
    for _ in range(SMOOTHING_STEPS):
        places = (centres[communities] + (matrix @ places + places) / (degrees + 1)) / 2
    places = places + scatter * 0.7
    return np.column_stack([places.real, places.imag])
