"""Marching cubes that walks along the surface, so that it never visits the volume.

The field is read at whole-number points, and is negative inside. A cube is named by its lowest corner, and
a point by one integer that holds its three coordinates.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

WIDTH = 2**20  # coordinates stay within half of this, either side of 0
STRIDES = np.array([WIDTH**2, WIDTH, 1])
CORNERS = np.array(list(product(range(2), repeat=3)))  # corner c is at the bits of c, x first
EDGES = [(c, axis) for c in range(8) for axis in range(3) if not CORNERS[c, axis]]  # from c along the axis
# Each face's corners, anticlockwise from outside: the lower and the upper face along x, then y, then z.
FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
ACROSS = np.outer(STRIDES, [-1, 1]).ravel()  # the step to the cube behind each face


def march(field: Callable[[np.ndarray], np.ndarray], seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The closed surfaces of a field, (Q, 3) to (Q,), that cross the cubes around some seeds (S, 3).

    Returns vertices (V, 3) and faces (T, 3), wound outwards. The inside must be bounded.
    """
    found = []
    front = np.unique((np.floor(seeds).astype(np.int64) + WIDTH // 2) @ STRIDES)
    behind = front[:0]
    while len(front):
        names, places = np.unique(front[:, None] + CORNERS @ STRIDES, return_inverse=True)
        values = field(_coordinates(names))[places]
        found.append(_triangles(front, values))
        # The surface leaves a cube through each face that has corners both inside and outside.
        crossed = (values < 0)[:, FACES].sum(2) % 4 > 0
        reached = np.unique((front[:, None] + ACROSS)[crossed])
        # In a breadth-first walk, a step leads back to the last two fronts or to somewhere new.
        front, behind = np.setdiff1d(reached, np.r_[front, behind], assume_unique=True), front

    edges, shares = map(np.concatenate, zip(*found, strict=True))
    edges, first, faces = np.unique(edges, return_index=True, return_inverse=True)
    vertices = _coordinates(edges // 3)
    # Kept off the corners, or several vertices would share one place and be merged by whoever reads them.
    vertices[np.arange(len(edges)), edges % 3] += shares[first].clip(0.02, 0.98)
    return vertices, faces.reshape(-1, 3)


def _coordinates(names: np.ndarray) -> np.ndarray:
    return (names[:, None] // STRIDES % WIDTH - WIDTH // 2).astype(np.float64)


def _triangles(cubes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For cubes (C,) with corner values (C, 8): each triangle corner's edge (3T,) and its place on it."""
    table = _cases()[(values < 0) @ 2 ** np.arange(8)]
    rows, columns = np.nonzero(table >= 0)
    corners, axes = np.array(EDGES)[table[rows, columns]].T
    start, stop = values[rows, corners], values[rows, corners + (4 >> axes)]
    return (cubes[rows] + (CORNERS @ STRIDES)[corners]) * 3 + axes, start / (start - stop)


@cache
def _cases() -> np.ndarray:
    """(256, 15): for each set of inside corners, up to five triangles as rows of EDGES, padded with -1."""
    sides = [[_edge(face[i - 1], face[i]) for i in range(4)] for face in FACES.tolist()]
    table = np.full((256, 15), -1)
    for case in range(256):
        # On each face, a line cuts off each run of outside corners. So two inside corners on a diagonal stay
        # joined, and the cube next door draws the same lines the other way round.
        following: dict[int, int] = {}
        for face, edges in zip(FACES, sides, strict=True):
            inside = case >> face & 1
            changes = [i for i in range(4) if inside[i - 1] != inside[i]]
            following |= {edges[i]: edges[changes[n - 1]] for n, i in enumerate(changes) if inside[i]}

        triangles = []
        while following:
            loop = [next(iter(following))]
            while (edge := following.pop(loop[-1])) != loop[0]:
                loop.append(edge)
            # A fan must not have a spoke in a face of the cube: the next cube might draw it too.
            while any(loop[0] in edges and far in edges for edges in sides for far in loop[2:-1]):
                loop = loop[1:] + loop[:1]
            for second, third in zip(loop[1:-1], loop[2:], strict=True):
                triangles += [loop[0], second, third]
        table[case, : len(triangles)] = triangles
    return table


def _edge(a: int, b: int) -> int:
    return EDGES.index((min(a, b), (4, 2, 1).index(a ^ b)))
