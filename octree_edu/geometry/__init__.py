"""Shapes in, points out."""

from .cloud import Cloud
from .cube import Cube

__all__ = ["Cloud", "Cube"]
