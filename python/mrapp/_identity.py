"""Digests of a job's code, so that an edited job does not resume and mix two results."""

from __future__ import annotations

import ast
import dis
import hashlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, FunctionType, ModuleType
from typing import Any, Iterable, Iterator

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _functions_in(target: Any) -> list[FunctionType]:
    members = vars(target).values() if isinstance(target, type) else [target]
    return [member for member in members if isinstance(member, FunctionType)]


def _imports_in(source: bytes, package: str) -> Iterator[str]:
    """Also those inside functions, which have not run yet."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[:package.count(".") + 2 - node.level] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)


class _Sources:
    """The files of the user's own modules: all but those that are installed, unless they define the job."""

    def __init__(self, own_packages: set[str]) -> None:
        self._own_packages = own_packages
        self._looked_for: set[str] = set()
        self.digests: dict[str, str] = {}

    def _is_library(self, name: str, path: str) -> bool:
        package = name.partition(".")[0]
        if package == "mrapp":
            return True
        installed = "/site-packages/" in path or "/dist-packages/" in path
        return package not in self._own_packages if installed else path.startswith(STANDARD_LIBRARY)

    def add_file(self, name: str, path: str | None, package: str) -> None:
        if name in self.digests or not path or self._is_library(name, path) or not os.path.isfile(path):
            return
        with open(path, "rb") as file:
            source = file.read()
        self.digests[name] = hashlib.sha256(source).hexdigest()
        for imported in _imports_in(source, package):
            self.add_import(imported)

    def add_import(self, name: str) -> None:
        """It imports nothing."""
        if name in self._looked_for:
            return
        self._looked_for.add(name)
        spec: ModuleSpec | None = None
        for part in name.split("."):
            try:
                spec = (PathFinder.find_spec(f"{spec.name}.{part}", spec.submodule_search_locations)
                        if spec else importlib.util.find_spec(part))
            except (ImportError, ValueError, KeyError):
                return
            if spec is None or (spec.origin and self._is_library(spec.name, spec.origin)):
                return
            self.add_file(spec.name, spec.origin if spec.has_location else None, spec.parent or "")
            if spec.submodule_search_locations is None:
                return


def digest_of_sources(functions: Iterable[Any]) -> str:
    """Of the script, and of the user's own modules that it has imported or may import."""
    functions = [function for function in functions if callable(function)]
    own = {str(getattr(function, "__module__", "")).partition(".")[0] for function in functions}
    sources = _Sources(own)
    for name, module in list(sys.modules.items()):
        facts = module.__dict__ if type(module) is ModuleType else {}
        if name != "__mp_main__":  # multiprocessing's second name for the script
            sources.add_file(name, facts.get("__file__"), facts.get("__package__") or "")
    # A notebook's cells have no file.
    for function in (each for target in functions for each in _functions_in(target)):
        for instruction in _instructions(function.__code__):
            if instruction.opname == "IMPORT_NAME" and instruction.argval:
                sources.add_import(instruction.argval)
    # With `python -c`, or a script on standard input, the functions are all that there is to see.
    unfiled = [] if "__main__" in sources.digests else functions
    return digest_of_objects([sorted(sources.digests.items()), unfiled])


def _is_importable(target: Any) -> bool:
    found: Any = sys.modules.get(target.__module__) if target.__module__ != "__main__" else None
    for name in target.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is target


class _ObjectDigest:
    """Unlike a pickle, it is the same in the next process: it has no address, file name or order of a set."""

    def __init__(self, seen: dict[int, tuple[int, Any]]) -> None:
        self.state = hashlib.sha256()
        self._seen = seen  # it keeps each object, so that no id is used again

    def add(self, item: Any) -> None:
        kind = type(item)
        if kind in PLAIN:
            self.state.update(item if kind is bytes else ascii(hex(item) if kind is int else item).encode())
            self.state.update(kind.__name__.encode())
        elif kind is tuple:
            self._add_all("tuple", item)
        elif isinstance(item, (set, frozenset)):
            self._add_all("set", sorted(self._apart(member) for member in item))
        elif id(item) in self._seen:
            self.add(("again", self._seen[id(item)][0]))
        else:
            self._seen[id(item)] = len(self._seen), item
            self._add_all(kind.__name__, self._parts_of(item))

    def _apart(self, item: Any) -> bytes:
        if type(item) is str:
            return ascii(item).encode()
        digest = _ObjectDigest({} if type(item) in PLAIN or type(item) is tuple else dict(self._seen))
        digest.add(item)
        return digest.state.digest()

    def _add_all(self, name: str, items: Iterable[Any]) -> None:
        self.state.update(f"{name}(".encode())
        for item in items:
            self.add(item)
        self.state.update(b")")

    def _parts_of(self, item: Any) -> Iterable[Any]:
        if type(item) is list:
            return item
        if type(item) is dict:
            return item.items()
        if isinstance(item, ModuleType):
            return [item.__name__]
        if isinstance(item, CodeType):
            return item.co_code, item.co_consts, item.co_names
        if isinstance(item, (FunctionType, type)):
            return [item.__module__, item.__qualname__] if _is_importable(item) else _definition_of(item)
        if isinstance(item, (staticmethod, classmethod, property)):
            return [item.fget if isinstance(item, property) else item.__func__]
        try:
            reduced = item.__reduce_ex__(4)
        except Exception:  # such as a lock or a communicator
            return []
        if isinstance(reduced, str):
            return [reduced, getattr(item, "__wrapped__", None)]
        return [*reduced[:3], *(list(rest or ()) for rest in reduced[3:5])]


def _definition_of(item: FunctionType | type) -> Iterable[Any]:
    if isinstance(item, type):
        members = [(name, member) for name, member in vars(item).items()
                   if name not in ("__firstlineno__", "__slotnames__", "_abc_impl")]
        return [item.__bases__, sorted(members)]
    names = sorted({each.argval for each in _instructions(item.__code__)
                    if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
    cells = []
    for cell in item.__closure__ or ():
        try:
            cells.append(cell.cell_contents)
        except ValueError:  # it has no value yet
            cells.append(None)
    return [item.__code__, item.__defaults__, item.__kwdefaults__, cells,
            [(name, item.__globals__[name]) for name in names if name in item.__globals__]]


def digest_of_objects(item: Any) -> str:
    """Of a value, with the code of any function in it and all that the function refers to."""
    digest = _ObjectDigest({})
    digest.add(item)
    return digest.state.hexdigest()
