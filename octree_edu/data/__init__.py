"""Where shapes come from: ``shapes`` generates them; the other modules read public data sets."""

from importlib import import_module
from typing import Any

from . import modelnet, princeton
from .augment import Jitter
from .cache import cache_folder, cached, cached_scan
from .downloads import download

_ON_FIRST_USE = (
    "bhcp",
    "coseg",
    "landmarks",
    "preparation",
    "r2n2",
    "shapenet_core",
    "shapenet_part",
    "shapes",
)
__all__ = [
    "Jitter",
    "cache_folder",
    "cached",
    "cached_scan",
    "download",
    "modelnet",
    "princeton",
    *_ON_FIRST_USE,
]


def __getattr__(name: str) -> Any:
    if name in _ON_FIRST_USE:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
