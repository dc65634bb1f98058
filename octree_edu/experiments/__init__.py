"""The papers' tables: train them here, or read the measured and the published numbers."""

from importlib import import_module
from types import ModuleType

from .records import read_rows
from .tables import TABLES, report, reproduce, results

__all__ = ["read_rows", "report", "reproduce", "results"]


def __getattr__(name: str) -> ModuleType:
    """A table's own module, such as ``experiments.single_image``, loads on first use."""
    if name.replace("_", "-") in TABLES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
