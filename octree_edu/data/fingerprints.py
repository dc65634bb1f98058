"""Short names for content and for code. What is stored under such a name cannot go stale."""

import hashlib
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from .instructions import attributes_written, captured, values_read

PLAIN = (str, bytes, int, float, type(None))
OURS, YOURS, LIBRARY = "ours", "yours", "library"
_known_code: ContextVar[dict[tuple, str] | None] = ContextVar("known code", default=None)


def fingerprint(key: object) -> str:
    """40 hex digits for the content of arrays, tensors, numbers, text, None, and lists or dicts of these."""
    if isinstance(key, torch.Tensor) and key.layout != torch.strided:
        sparse = key.detach().to_sparse_coo().coalesce()
        key = sparse.shape, sparse.indices(), sparse.values()
    if isinstance(key, torch.Tensor):
        key = (key.float() if key.dtype == torch.bfloat16 else key).detach().cpu().numpy()
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, np.ndarray) and not key.dtype.hasobject:
        content = f"array {key.dtype.str} {key.shape} ".encode() + key.tobytes()
    elif isinstance(key, Mapping):
        content = f"dict {sorted(map(fingerprint, key.items()))}".encode()
    elif isinstance(key, list | tuple):
        content = f"list {list(map(fingerprint, key))}".encode()
    elif isinstance(key, PLAIN):
        content = repr(key).encode()
    else:  # a path or an object's repr can stay the same while its content changes
        raise ValueError(f"A {type(key).__name__} cannot be part of a cache key. Give its content instead.")
    return hashlib.sha256(content).hexdigest()[:40]


def file_digest(path: Path) -> bytes:
    """Of a file's bytes. Its size and its time would not do: both can stay the same."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def code_fingerprint(*things: object) -> str:
    """For functions, classes, modules or networks: their code and settings, and all code that they name."""
    known = _known_code.get()
    if known is None or not all(isinstance(thing, FunctionType | type | ModuleType) for thing in things):
        return fingerprint(code_by_owner(*things))
    if things not in known:
        known[things] = fingerprint(code_by_owner(*things))
    return known[things]


@contextmanager
def same_code() -> Iterator[None]:
    """Around one long call, in which nothing is reloaded: each piece of code is then read only once."""
    before = _known_code.set(_known_code.get() or {})
    try:
        yield
    finally:
        _known_code.reset(before)


def code_by_owner(*things: object) -> dict[str, str]:
    """``code_fingerprint`` in two parts: this package's code, OURS, and the caller's own, YOURS.

    It reads the code that is loaded. A file may have been edited since, and a notebook's cell has no file.
    Other libraries count by name only.
    """
    walk = _Walk()
    walk.add(things, YOURS)
    return {owner: fingerprint("\n".join(words)) for owner, words in walk.words.items()}


@cache
def _owner_of(name: str, file: str | None) -> str:
    if file and Path(file).is_relative_to(Path(__file__).parents[1]):
        return OURS
    if name == "__main__":  # whatever its file: a profiler or debugger runs your script under that name
        return YOURS
    if file is None:
        return LIBRARY
    path = Path(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return LIBRARY if installed or path.is_relative_to(sysconfig.get_path("stdlib")) else YOURS


def owner(thing: object) -> str:
    """Who wrote a function, a module, a class or an object's class: OURS, YOURS or LIBRARY."""
    names = _namespace(thing)
    return _owner_of(names.get("__name__", "__main__"), names.get("__file__"))


def _namespace(thing: Any) -> dict[str, Any]:
    if isinstance(thing, FunctionType):
        return thing.__globals__
    return getattr(
        thing if isinstance(thing, ModuleType) else sys.modules.get(getattr(thing, "__module__", "builtins")),
        "__dict__",
        {},
    )


@lru_cache(maxsize=8192)
def _compiled(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """The fingerprint of a function's instructions, and the names that they use."""
    names, constants = list(code.co_names), []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner = _compiled(constant)
            names += inner
        constants.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant))
    return fingerprint([code.co_code, code.co_names, constants]), tuple(dict.fromkeys(names))


def _named(names: tuple[str, ...], found: Iterable[Any], modules: list[ModuleType]) -> Iterator[Any]:
    """The values found, but in place of a module, its attributes with these names."""
    for value in found:
        if not isinstance(value, ModuleType):
            yield value
        elif owner(value) != LIBRARY and value not in modules:
            modules.append(value)
            yield from _named(names, (getattr(value, n) for n in names if hasattr(value, n)), modules)


class _Walk:
    """Visits code and what it refers to, each once, and writes down words that describe it."""

    def __init__(self) -> None:
        self.words: dict[str, list[str]] = {OURS: [], YOURS: []}
        self.seen: dict[int, object] = {}  # holds the objects too, or a new one could take an old one's id

    def add(self, value: Any, holder: str) -> None:
        say = self.words[holder].append
        if isinstance(value, (*PLAIN, range, torch.dtype)):
            say(repr(value))
        elif isinstance(value, tuple):
            say(f"tuple {len(value)}")
            for part in value:
                self.add(part, holder)
        elif isinstance(value, FunctionType | type | ModuleType):
            say(value.__name__)
            if self._new(value):
                self._code(value, holder)
        elif isinstance(value, torch.Tensor | np.ndarray | np.generic):
            say(fingerprint(str(value) if value.dtype == object else value))
        elif self._new(value):
            self._object(value, holder)

    def _new(self, value: object) -> bool:
        new = id(value) not in self.seen
        self.seen[id(value)] = value
        return new

    def _code(self, value: Any, holder: str) -> None:
        own = owner(value)
        if own == LIBRARY:
            if isinstance(value, FunctionType):
                self.add(getattr(value, "__wrapped__", None), holder)  # as under torch.no_grad
            return
        if own == OURS and self._new(names := _namespace(value)):
            self._our_module(names)
        if isinstance(value, type):
            for name, member in list(vars(value).items()):
                if (
                    name[0] != "_"
                    or callable(member)
                    or isinstance(member, property | cached_property | classmethod)
                ):
                    self.add((name, member), own)
            self.add(value.__bases__, own)
        elif isinstance(value, FunctionType):
            instructions, used = _compiled(value.__code__)
            self.words[own].append(instructions)
            if value.__defaults__ or value.__kwdefaults__:
                self.add((value.__defaults__, value.__kwdefaults__), own)
            # Our own globals are in already, with their module.
            found = values_read(value) if own == YOURS else captured(value).values()
            for each in _named(used, found, []):
                self.add(each, own)

    def _our_module(self, names: dict[str, Any]) -> None:
        """Its code and its constants, without flags that describe the machine or modules loaded later."""
        for name, value in list(names.items()):
            if isinstance(value, ModuleType):
                wanted = "__path__" not in names
            else:
                wanted = callable(value) or (name.isupper() and not isinstance(value, bool))
            if wanted:
                self.words[OURS].append(name)
                self.add(value, OURS)

    def _object(self, value: Any, holder: str) -> None:
        kind = type(value)
        self.add(kind, holder)
        parts: Any = ()
        if isinstance(value, Mapping):
            parts = value.items()
        elif isinstance(value, list):
            parts = value
        elif isinstance(value, set | frozenset):
            parts = sorted(repr(part) for part in value if isinstance(part, PLAIN))
        elif isinstance(value, partial):
            parts = value.func, value.args, value.keywords
        elif isinstance(value, MethodType):
            parts = value.__func__, value.__self__
        elif isinstance(value, property | cached_property):
            parts = [value.fget if isinstance(value, property) else value.func]
        elif isinstance(value, torch.nn.Module):  # without its weights, which training changes
            if owner(kind) != LIBRARY:
                self.add(_settings(value), owner(kind))
            else:
                self.add(value.extra_repr(), holder)
            for layer in value.children():
                self.add(layer, OURS if owner(kind) == OURS else holder)
        elif is_dataclass(value):
            parts = [getattr(value, field.name) for field in fields(value)]
        elif owner(kind) != LIBRARY or isinstance(value, SimpleNamespace | Namespace):
            parts = _settings(value)
        elif "face_attributes" in getattr(value, "__dict__", ()):
            parts = value.vertices, value.faces, dict(value.face_attributes)
        elif callable(value) or isinstance(value, classmethod):
            parts = [getattr(value, "__wrapped__", None)]  # as under functools.cache
        self.add(tuple(parts), holder)


def _settings(value: object) -> tuple:
    """An object's public attributes, without those that it derives on first use or writes in a step."""
    written = {"training"}
    if owner(value) == YOURS:
        for step in (getattr(type(value), name, None) for name in ("forward", "loss")):
            if isinstance(step, FunctionType):
                written |= attributes_written(step)
    return tuple(
        (name, part)
        for name, part in getattr(value, "__dict__", {}).items()
        if name[0] != "_"
        and name not in written
        and not isinstance(getattr(type(value), name, None), cached_property)
    )
