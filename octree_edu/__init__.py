"""A course on 3D deep learning with octrees. Use it as ``import octree_edu as oe``."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Names load on first use, so that the command line starts without waiting for torch.
_MODULES = {
    "data": "data",
    "exercises": "exercises",
    "experiments": "experiments",
    "geometry": "geometry",
    "matching": "matching",
    "metrics": "metrics",
    "models": "models",
    "nn": "nn",
    "pretrained": "pretrained",
    "shapes": "data.shapes",
    "training": "training",
    "tree": "tree",
    "viz": "viz",
}
_HOMES = {
    "AdaptiveOctree": "tree",
    "Cloud": "geometry",
    "Octree": "tree",
    "chamfer": "metrics",
    "complete": "pretrained",
    "fit": "training",
    "load": "geometry",
    "match": "pretrained",
    "parts": "data.shapes",
    "reconstruct": "pretrained",
    "reproduce": "experiments",
    "results": "experiments",
    "scan": "geometry",
    "segment": "pretrained",
    "show": "viz",
}
__all__ = sorted([*_MODULES, *_HOMES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
