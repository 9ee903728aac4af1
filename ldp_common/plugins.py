"""A user's own function, from a file, a callable or an installed package's entry point."""

import functools
import hashlib
import inspect
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.util import spec_from_file_location
from numbers import Number
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType
from typing import Any
lazy from importlib.metadata import EntryPoints, entry_points

lazy import cloudpickle  # a device's package does not install it

from ldp_common.errors import InputError, LdpError

type PluginSpec = str | PathLike[str] | Callable[..., Any] | ModuleType


@dataclass(frozen=True)
class Plugin:
    """Calls the user's function. It can be pickled for a process that lacks the user's code."""

    name: str
    origin: str  # how messages refer to it
    functions: tuple[str, ...]  # it must define one of these
    # A file's source, or a callable or module. One of the two is given.
    source: bytes | None = field(default=None, repr=False, compare=False)
    target: Any = field(default=None, repr=False, compare=False)
    # Changes when the user edits the code. It is worked out where the code was first loaded.
    digest: str = ""

    @property
    def function_name(self) -> str:
        """The first of `functions` that it defines. A bare callable counts as the first."""
        if callable(self._loaded):
            return self.functions[0]
        for name in self.functions:
            if callable(self.get(name)):
                return name
        raise self.error(f"must define a function called {' or '.join(self.functions)}")

    def get(self, attribute: str, default: Any = None) -> Any:
        """A top-level name of the file, or an attribute of the callable."""
        return getattr(self._loaded, attribute, default)

    def __call__(self, *arguments: Any) -> Any:
        function = self._loaded if callable(self._loaded) else self.get(self.function_name)
        with self.blamed():
            return function(*arguments)

    def error(self, complaint: str) -> InputError:
        return InputError(f"{self.origin} {complaint}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn a failure into an error that names the plug-in, the line and the cause."""
        try:
            with self.named_in(LdpError):
                yield
        except LdpError:
            raise
        except (Exception, SystemExit) as error:
            code = getattr(self.target, "__code__", None)
            file = code.co_filename if code else getattr(self.target, "__file__", self.origin)
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == file]
            place = f" at line {lines[-1]}" if lines else ""
            raise self.error(f"raised {type(error).__name__}{place}: {error}") from error

    @contextmanager
    def named_in(self, *kinds: type[LdpError]) -> Iterator[None]:
        """Start the message of these errors with the plug-in's origin."""
        try:
            yield
        except kinds as error:
            if str(error).startswith(self.origin):
                raise
            raise type(error)(f"{self.origin}: {error}") from error

    @property
    def _loaded(self) -> Any:
        if self.source is None:
            return self.target
        with self.blamed():
            return _run_file(self.origin, self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        with self.blamed():
            target = _dumps(self.target)  # by value, if it is a lambda or from a notebook
        return _unpickled, (
            self.name,
            self.origin,
            self.functions,
            self.source,
            target,
            self.digest,
        )


def load_plugin(spec: PluginSpec, functions: str | Sequence[str], group: str) -> Plugin:
    """`spec` is a path that ends in .py, a callable, or the name of an entry point in `group`."""
    if isinstance(spec, Plugin):
        return spec
    wanted = (functions,) if isinstance(functions, str) else tuple(functions)
    if isinstance(spec, ModuleType):
        plugin = Plugin(spec.__name__, f"the module {spec.__name__}", wanted, target=spec)
    elif callable(spec):
        function = spec.func if isinstance(spec, functools.partial) else spec
        name = getattr(function, "__name__", type(spec).__name__).strip("<>")
        plugin = Plugin(name, f"the function {name}", wanted, target=spec)
    elif not isinstance(spec, str | PathLike):
        raise InputError(f"a plug-in is a file, a function or a name, not {spec!r}")
    elif is_file(spec):
        try:
            plugin = Plugin(Path(spec).stem, fspath(spec), wanted, source=Path(spec).read_bytes())
        except OSError as error:
            raise InputError(f"{spec}: {error.strerror}") from None
    else:
        plugin = _installed_plugin(fspath(spec), wanted, group)
    plugin.function_name  # noqa: B018 (a file that cannot run is refused now, not in mid-study)
    return replace(
        plugin, digest=hashlib.sha256(plugin.source or _code_of(plugin.target)).hexdigest()
    )


def is_file(spec: PluginSpec) -> bool:
    return isinstance(spec, PathLike) or (isinstance(spec, str) and spec.endswith(".py"))


def installed(group: str) -> list[str]:
    """The names of the entry points in `group`. None of them is loaded."""
    return sorted(_entry_points(group).names)


def _entry_points(group: str) -> EntryPoints:
    return entry_points(group=group)


def _installed_plugin(name: str, functions: tuple[str, ...], group: str) -> Plugin:
    for point in _entry_points(group).select(name=name):
        origin = f"{name} ({point.value})"
        with Plugin(name, origin, functions).blamed():
            return Plugin(name, origin, functions, target=point.load())
    raise InputError(f"{name!r} is neither a .py file nor an installed entry point of {group}")


@functools.cache
def _run_file(path: str, source: bytes) -> ModuleType:
    # A name of its own, so that a file called random.py hides no library.
    module = ModuleType(f"_ldp_plugin_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__, module.__spec__ = path, spec_from_file_location(module.__name__, path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if (folder := str(Path(path).absolute().parent)) not in sys.path:
        sys.path.append(folder)  # as for a script, but last, so that it hides no library either
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _code_of(target: Any) -> bytes:
    if not getattr(target, "__closure__", None):  # or its source is not all that it is
        with suppress(OSError, TypeError):  # typed at a prompt, or not a plain function
            return f"{inspect.getsource(target)}{_constants_of(target)}".encode()
    try:
        return _dumps(target)
    except TypeError, pickle.PicklingError:  # it can still run in this process
        return repr(target).encode()


def _constants_of(target: Any) -> list[object]:
    """A function's defaults, and the numbers and strings that it reads from its module."""
    if not inspect.isfunction(target):
        return []
    read = [value for _, value in sorted(inspect.getclosurevars(target).globals.items())]
    values = [*(target.__defaults__ or ()), *(target.__kwdefaults__ or {}).values(), *read]
    return [value for value in values if isinstance(value, Number | str)]


def _dumps(value: object) -> bytes:
    # A module that is not installed may be missing where the value is going, so it goes along.
    module = inspect.getmodule(value.func if isinstance(value, functools.partial) else value)
    file = getattr(module, "__file__", None)
    if module is None or file is None or Path(file).is_relative_to(sys.prefix):
        return cloudpickle.dumps(value)
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _unpickled(
    name: str,
    origin: str,
    functions: tuple[str, ...],
    source: bytes | None,
    target: bytes,
    digest: str,
) -> Plugin:
    with Plugin(name, origin, functions).blamed():
        return Plugin(name, origin, functions, source, pickle.loads(target), digest)
