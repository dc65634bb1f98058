"""Quadtrees and octrees as flat tensors."""

from .adaptive import AdaptiveOctree
from .base import Tree
from .keys import decode, encode
from .level import Level
from .octree import Octree
from .patches import Patches

__all__ = ["AdaptiveOctree", "Level", "Octree", "Patches", "Tree", "decode", "encode"]
