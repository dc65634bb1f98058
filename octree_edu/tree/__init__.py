"""Quadtrees and octrees as flat tensors."""

from .base import Tree
from .keys import decode, encode
from .level import Level
from .octree import Octree

__all__ = ["Level", "Octree", "Tree", "decode", "encode"]
