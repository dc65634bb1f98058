"""What a loaded function does with names, read from its instructions: a notebook's cell has no file."""

import dis
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

# name.append(...), name[key].append(...), name[key] = ... and name[key] += ...: a log, and no setting.
_KEY = r"LOAD_(?:CONST|SMALL_INT|FAST|FAST_BORROW): "
_LOGGING = re.compile(
    rf"LOAD_(?:GLOBAL|DEREF|ATTR):(\w+) (?:{_KEY}(?:STORE_SUBSCR|COPY: COPY)"
    rf"|(?:{_KEY}BINARY_\w+: )?LOAD_(?:ATTR|METHOD):(?:append|extend)\b)"
)


@lru_cache(maxsize=1024)
def _text(code: CodeType) -> str:
    """Such as "LOAD_GLOBAL:losses LOAD_METHOD:append LOAD_FAST: CALL: ", with inner functions after it."""
    steps = "".join(
        f"{step.opname}:{step.argval if step.opcode in dis.hasname or 'DEREF' in step.opname else ''} "
        for step in dis.get_instructions(code)
    )
    return steps + "".join(_text(inner) for inner in code.co_consts if isinstance(inner, CodeType))


def values_read(function: FunctionType) -> Iterator[Any]:
    """Its global and captured values, but not those that it only writes to.

    ``co_names`` would not do: it mixes globals with attributes, so ``x.shape`` would name a global ``shape``.
    """
    text, inherited = _LOGGING.sub("", _text(function.__code__)), captured(function)
    for kind, name in dict.fromkeys(re.findall(r"LOAD_(GLOBAL|NAME|DEREF):(\w+)", text)):
        if name in (names := inherited if kind == "DEREF" else function.__globals__):
            yield names[name]


def attributes_written(function: FunctionType) -> set[str]:
    """The names that it assigns or logs to, as in ``self.last = x`` and ``self.seen.append(x)``."""
    text = _text(function.__code__)
    return {*re.findall(r"STORE_ATTR:(\w+)", text), *_LOGGING.findall(text)}


def captured(function: FunctionType) -> dict[str, Any]:
    """The variables that it takes from the function around it."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values
