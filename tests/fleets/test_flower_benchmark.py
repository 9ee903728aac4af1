"""The benchmark must never load Flower where it could reach a network."""

import runpy
import socket
import sys
from pathlib import Path

import pytest

APP = Path(__file__).parents[2] / "benchmarks" / "peers" / "flower_app.py"


def test_the_flower_app_refuses_any_interface_but_loopback(monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setitem(sys.modules, "flwr", None)  # so that importing it fails
    with pytest.raises(SystemExit, match="nothing but loopback"):
        runpy.run_path(str(APP))
