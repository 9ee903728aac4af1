"""The public name of the aggregator core."""

from ldp_server.engine.rounds import Engine

__all__ = ["Engine"]
