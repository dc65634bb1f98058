"""Distances along a surface, by potpourri3d's heat method (Crane, Weischedel and Wardetzky 2013)."""

import numpy as np
import torch
from torch import Tensor

from .cloud import Cloud
from .limits import MAX_PAIRS, check_limit
from .nearest import kd_tree
from .shape import Shape, area_vectors, mesh_arrays

LONGEST_EDGE = 0.025  # of the square root of the area: heat spreads badly over larger triangles
NEIGHBORS = 12  # of a point in a Cloud
MAX_HALVED = 1_000_000  # triangles, in one round


def places_of(shape: Shape) -> Tensor:
    """What the indices of a map count: a Cloud's points, or all of a mesh's vertices, (V, 3) float64."""
    if not isinstance(shape, Cloud):
        mesh_arrays(shape)  # checks it
        return torch.from_numpy(np.array(shape.vertices, dtype=np.float64))
    if shape.dim != 3:
        raise ValueError(f"This needs a 3D shape, not {shape}.")
    return shape.points.cpu().double()


def surface_area(shape: Shape) -> float:
    """A mesh's area. A Cloud's is estimated from the discs that reach each point's 12th neighbor."""
    if not isinstance(shape, Cloud):
        return float(np.linalg.norm(area_vectors(*mesh_arrays(shape)), axis=1).sum())
    points = np.unique(places_of(shape).numpy(), axis=0)
    if len(points) <= 3 * NEIGHBORS:
        raise ValueError(f"{len(points)} separate points make no surface. Give over {3 * NEIGHBORS}.")
    return float(np.pi * (kd_tree(points).query(points, [NEIGHBORS + 1])[0] ** 2).sum() / NEIGHBORS)


def bisected(vertices: np.ndarray, faces: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """The same surface with no edge over ``longest``, and with coinciding vertices joined.

    Each triangle halves its longest edge until none is too long. Two triangles that share an edge cut it at
    the same places, so no crack opens.
    """
    done, triangles = [], vertices[faces]  # (T, 3 corners, 3)
    while len(triangles):
        lengths = np.linalg.norm(triangles - np.roll(triangles, -1, axis=1), axis=2)
        long = lengths.max(1) > longest
        check_limit(
            long.sum(), MAX_HALVED, "long faces to cut", "The mesh is nearly all slivers: pass a Cloud."
        )
        done.append(triangles[~long])
        corners = (lengths[long].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[long], corners[:, :, None], axis=1).swapaxes(0, 1)
        triangles = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
    vertices, rows = np.unique(np.concatenate(done).reshape(-1, 3), axis=0, return_inverse=True)
    faces = rows.reshape(-1, 3)
    return vertices, faces[(faces != np.roll(faces, 1, axis=1)).all(1)]


def geodesic_distances(shape: Shape, starts: Tensor, ends: Tensor) -> Tensor:
    """(S, E) float64: from points (S, 3) on a shape to points (E, 3) on it, each taken to its nearest vertex.

    A mesh is welded and cut into small triangles first. If it is in several pieces, a path runs along the
    start's piece to the place nearest to the end, and from there straight through the air.
    """
    import potpourri3d
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, dijkstra

    unit = surface_area(shape) ** 0.5
    if isinstance(shape, Cloud):
        points, faces = np.unique(places_of(shape).numpy(), axis=0), None
        near = kd_tree(points).query(points, range(2, NEIGHBORS + 2))[1]
        links = np.arange(len(points)).repeat(NEIGHBORS), near.ravel()
    else:
        points, faces = bisected(*mesh_arrays(shape), LONGEST_EDGE * unit)
        links = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    first, last = (kd_tree(points).query(each.cpu().numpy())[1] for each in (starts, ends))
    check_limit(len(first) * max(len(points), len(last)), MAX_PAIRS, "paths", "Give fewer starts at a time.")
    points = (points - points.mean(0)) / unit
    graph = csr_array((np.ones(len(links[0])), links), (len(points), len(points))).tocoo()
    graph.data = np.linalg.norm(points[graph.row] - points[graph.col], axis=1)
    pieces = connected_components(graph, directed=False)[1]

    found = np.empty((len(first), len(last)))
    for piece in np.unique(pieces[first]):
        inside, own = np.flatnonzero(pieces == piece), pieces[first] == piece
        along = dijkstra(graph, directed=False, indices=first[own])[:, inside]
        if len(inside) > 3 * NEIGHBORS:  # on a crumb, the edges are path enough
            if faces is None:
                solver = potpourri3d.PointCloudHeatSolver(points[inside])
            else:
                triangles = inside.searchsorted(faces[pieces[faces[:, 0]] == piece])
                solver = potpourri3d.MeshHeatMethodDistanceSolver(points[inside], triangles)
            heat = np.stack([solver.compute_distance(row) for row in inside.searchsorted(first[own])])
            # Heat gives an estimate. The truth lies between the straight line and the path along the edges.
            straight = np.linalg.norm(points[first[own], None] - points[inside], axis=2)
            along = np.fmin(along, np.maximum(heat, straight))
        gaps, exits = kd_tree(points[inside]).query(points[last])
        found[own] = along[:, exits] + gaps
    return torch.from_numpy(found * unit)
