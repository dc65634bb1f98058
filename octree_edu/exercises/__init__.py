"""The checks that lessons and assignments call. Each file here loads on first use, by its name."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checking import Verdict, Wrong, check, expect_close, expect_tensor

__all__ = ["Verdict", "Wrong", "check", "expect_close", "expect_tensor"]


def __getattr__(name: str) -> Any:
    if name in __all__:  # not imported above, since handing out assignments needs no torch
        return getattr(import_module(f"{__name__}.checking"), name)
    if name.isidentifier() and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
