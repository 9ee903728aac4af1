"""Synthetic social graphs under local differential privacy, for networkx graphs.

>>> import networkx as nx, ldpgraph
>>> club = nx.karate_club_graph()
>>> synthetic = ldpgraph.synthesise(club, epsilon=4, roster=range(34))
>>> set(synthetic) == set(club)
True
"""

from ldp_common.errors import BudgetError, InputError, LdpError
from ldpgraph.experiments import ExperimentResult, compare, sweep
from ldpgraph.graphs import read_graph, social_graph
from ldpgraph.queries import Analyst
from ldpgraph.studies import Simulation, evaluate, methods, simulate, synthesise
from ldpgraph.windows import synthesise_windows

__all__ = [
    "Analyst",
    "BudgetError",
    "ExperimentResult",
    "InputError",
    "LdpError",
    "Simulation",
    "compare",
    "evaluate",
    "methods",
    "read_graph",
    "simulate",
    "social_graph",
    "sweep",
    "synthesise",
    "synthesise_windows",
]
