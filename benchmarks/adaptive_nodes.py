"""Adaptive against uniform trees on ModelNet10's test chairs: nodes, and what the saving costs in distance.

The data set is looked for in $OCTREE_EDU_DATA. Distances are in edges of the finest cell.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas
import trimesh
from common import store
from scipy.spatial import KDTree

import octree_edu as oe
from octree_edu.data import modelnet
from octree_edu.geometry import sample_surface

DEPTH = 7
POINTS = 2000  # that are measured from, each way
SIGNPOSTS = 100_000  # points on a target mesh, which lead to its nearest triangles


def distances(points: np.ndarray, mesh: trimesh.Trimesh) -> np.ndarray:
    """From points (P, 3) to the triangles of their four nearest signposts: never less than to the mesh."""
    signposts, faces = trimesh.sample.sample_surface(mesh, SIGNPOSTS, seed=0)
    _, near = KDTree(signposts, balanced_tree=False, compact_nodes=False).query(points, 4)
    points = np.repeat(points, 4, axis=0)
    closest = trimesh.triangles.closest_point(mesh.triangles[faces[near.ravel()]], points)
    return np.nanmin(np.linalg.norm(closest - points, axis=1).reshape(-1, 4), axis=1)


def measure(path: Path) -> dict[str, Any]:
    chair = oe.load(path)
    tree = oe.AdaptiveOctree.from_shape(chair, DEPTH)
    patches, closed = tree.to_mesh(), tree.to_mesh(watertight=True)
    on_patches = tree.to_points(POINTS).points.numpy()
    row = {
        "chair": path.stem,
        "uniform": oe.Octree.from_shape(chair, DEPTH).num_nodes,
        "adaptive": tree.num_nodes,
        "watertight": bool(closed.is_watertight and closed.is_winding_consistent and closed.volume > 0),
    }
    for name, points, target in (
        ("patches to mesh", on_patches, chair),
        ("visible surface to patches", sample_surface(chair, POINTS).points.numpy(), patches),
        ("closed to patches", trimesh.sample.sample_surface(closed, POINTS, seed=1)[0], patches),
        ("patches to closed", on_patches, closed),
    ):
        row[name] = round(float(distances(points, target).mean()) * 2**DEPTH / tree.cubes[0].size, 3)
    return row


if __name__ == "__main__":
    rows = [measure(path) for path in modelnet.files(None, "chair", "test", version=10)]
    table = pandas.DataFrame(rows).set_index("chair")
    ratios = table["uniform"] / table["adaptive"]
    summary = {
        "chairs": len(table),
        "ratio of totals": round(table["uniform"].sum() / table["adaptive"].sum(), 2),
        "chairs with a ratio of 5 or more": int((ratios >= 5).sum()),
        **table.assign(ratio=ratios).astype(float).agg(["mean", "median", "min", "max"]).round(3).to_dict(),
    }
    store(
        "adaptive_nodes",
        rows,
        data="ModelNet10, chair/test",
        depth=DEPTH,
        points=POINTS,
        seed=0,
        summary=summary,
    )
    print(*(f"{name}: {value}" for name, value in summary.items()), sep="\n")
