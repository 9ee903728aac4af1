"""Every method in one table, and the one way from a name, a file or a function to a method."""

import inspect
from dataclasses import replace
from typing import Any

from ldp_common.errors import InputError, LdpError
from ldp_common.plugins import Plugin, PluginSpec, installed, is_file, load_plugin
from ldp_server.engine.contract import ENTRY_POINTS, Lazy, Protocol
from ldp_server.protocols import PROTOCOLS
from simulator.central import CENTRAL_METHODS
from simulator.central.contract import CentralMethod

type Method = Protocol | CentralMethod
type MethodSpec = Method | PluginSpec

METHODS: dict[str, Method] = {**PROTOCOLS, **CENTRAL_METHODS}
_FUNCTIONS = Protocol.FUNCTION, CentralMethod.FUNCTION


def find_method(spec: MethodSpec) -> Method:
    """From a built-in's or an entry point's name, a .py file, a module, a function or a method."""
    if isinstance(spec, str) and spec in METHODS:
        method = METHODS[spec]
    elif isinstance(spec, Protocol | CentralMethod):
        method = spec if isinstance(spec.function, Lazy | Plugin) else _with_plugin(spec)
    elif isinstance(spec, str) and not is_file(spec) and spec not in installed(ENTRY_POINTS):
        choices = ", ".join([*METHODS, *installed(ENTRY_POINTS)])
        raise InputError(f"no method is called {spec!r}; choose from {choices}, or give a .py file")
    else:
        plugin = load_plugin(spec, _FUNCTIONS, ENTRY_POINTS)
        method = (CentralMethod if _is_central(plugin) else Protocol).of(plugin)
    if method.plugin and method.name in METHODS:
        raise method.plugin.error(f"has the name of the built-in method {method.name}; rename it")
    if not method.available:
        raise InputError(
            f"{method.name} needs PyTorch (the extra `learn`): run `pip install torch`"
        )
    return method


def list_methods() -> list[dict[str, Any]]:
    """The built-in methods and the installed ones. One that cannot be loaded says why."""
    listed = list(map(_describe, METHODS.values()))
    for name in installed(ENTRY_POINTS):
        try:
            listed += [] if name in METHODS else [_describe(find_method(name))]
        except LdpError as error:
            listed.append(_describe(Protocol(name, str(error))) | {"available": False})
    return listed


def _with_plugin(method: Method) -> Method:
    return replace(method, function=load_plugin(method.function, method.FUNCTION, ENTRY_POINTS))


def _is_central(plugin: Plugin) -> bool:
    """A bare function is central if it takes `edges`, which a protocol never sees."""
    if callable(plugin.target):
        with plugin.blamed():
            return "edges" in inspect.signature(plugin.target).parameters
    return plugin.function_name == CentralMethod.FUNCTION


def _describe(method: Method) -> dict[str, Any]:
    return {
        "name": method.name,
        "trust": method.trust,
        "protects": method.neighbours.value,
        "available": method.available,
        "max_rounds": method.max_rounds if isinstance(method, Protocol) else 0,
        "summary": method.summary,
        "departures": method.departures,
    }
