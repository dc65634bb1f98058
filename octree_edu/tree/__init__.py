"""Quadtrees and octrees as flat tensors."""
