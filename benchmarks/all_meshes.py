"""Every ModelNet10 and Princeton mesh in $OCTREE_EDU_DATA through load, scan and both trees.

Each mesh adds a line to a log, and a second run goes on from there and tries the failures again. To use two
cores, run --part 0 2 and --part 1 2 side by side, and then once more with --store.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import torch
import trimesh
from common import store

import octree_edu as oe
from octree_edu.data import modelnet, princeton
from octree_edu.geometry import Cube, knn, vertices_of
from octree_edu.tree.adaptive import LEAF
from octree_edu.tree.octree import FEATURES
from octree_edu.tree.pieces import NUDGE

STAGES = ["load", "scan", "Octree", "AdaptiveOctree"]
DISTANCES = ["patches to mesh", "scan to planes"]
STRAY = 3**0.5  # in finest cells. The finest patches are not tested: only a cell's diagonal is promised
SAMPLES = 2000


def all_files() -> list[tuple[str, Path]]:
    sets = {"ModelNet10": (modelnet, modelnet.categories()), "Princeton": (princeton, princeton.classes())}
    return [
        (name, path)
        for name, (reader, categories) in sets.items()
        for category in categories
        for path in reader.files(None, category, "all")
    ]


def to_mesh(mesh: trimesh.Trimesh, cloud: oe.Cloud, points: torch.Tensor, enough: float) -> np.ndarray:
    """Upper bounds: the gap to the scan or, where that is more than enough, the distance to the faces."""
    gaps = knn(cloud.points, points)[0][:, 0].numpy()
    if (gaps > enough).any():
        triangles = mesh.triangles
        low, high = triangles.min(1).T.copy(), triangles.max(1).T.copy()
        for row in np.flatnonzero(gaps > enough):  # in a crevice, a patch may cover what no ray reached
            point, gap = points[row, :, None].numpy(), gaps[row]
            near = triangles[((low <= point + gap) & (high >= point - gap)).all(0)]
            closest = trimesh.triangles.closest_point(near, point.T.repeat(len(near), 0))
            gaps[row] = np.fmin.reduce(np.linalg.norm(closest - point.T, axis=1), initial=gap)
    return gaps


def to_planes(tree: oe.AdaptiveOctree, points: torch.Tensor) -> torch.Tensor:
    """From each point to the plane of the leaf that holds it, in finest cells; NaN outside all leaves."""
    unit, found = tree.to_unit(points)[0], torch.full((len(points),), torch.nan, dtype=torch.float64)
    # What lies just under a wall belongs to the cell above it.
    nudged = tree.from_unit((unit + NUDGE).clamp(max=1), torch.zeros(len(unit), dtype=torch.int64))
    for level in tree.levels[4:]:
        if len(level):
            rows = tree.locate(nudged, level.depth)
            signal, offsets = tree.signal(level.depth)[rows], (unit - level.centers[rows]) * 2**level.depth
            heights = (offsets * signal[:, :3]).sum(1) + signal[:, 3] * 3**0.5 / 2
            held = (rows >= 0) & (tree.states(level.depth)[rows] == LEAF)
            found[held] = heights[held].abs() * 2 ** (tree.depth - level.depth)
    return found


def examine(path: Path, depth: int, row: dict[str, Any]) -> None:
    """Fill in the row. An AssertionError says what is wrong with a result."""

    def timed(stage: str, work: Callable[[], Any]) -> Any:
        start = time.process_time()
        result = work()
        row[stage] = round(time.process_time() - start, 4)
        return result

    mesh = timed("load", lambda: oe.load(path))
    row["faces"] = len(mesh.faces)
    # As fine as the scan behind the patches. A finer one would see into crevices that they know nothing of.
    cloud = timed("scan", lambda: oe.scan(mesh, resolution=max(128, 2**depth)))
    uniform = timed("Octree", lambda: oe.Octree.from_shape(cloud, depth))
    adaptive = timed("AdaptiveOctree", lambda: oe.AdaptiveOctree.from_shape(mesh, depth))
    patches, features = adaptive.to_patches(), uniform.features(*FEATURES)[uniform.finest.occupied]

    assert len(features) and len(patches), "an empty tree"
    tables = cloud.points, cloud.normals, features, *adaptive.signals, patches.corners, patches.normals
    assert all(np.isfinite(table.numpy()).all() for table in tables), "NaN or infinity"
    for normals in cloud.normals, features[:, :3], patches.normals:
        assert (normals.norm(dim=1) - 1).abs().max() < 1e-3, "a normal that is not of unit length"

    cell = Cube.around(vertices_of(mesh)).size / 2**depth
    gaps = to_mesh(mesh, cloud, patches.to_points(SAMPLES).points, STRAY * cell) / cell
    heights = to_planes(adaptive, cloud.points[:: 1 + len(cloud) // SAMPLES])
    row["patches to mesh"], row["scan to planes"] = float(gaps.max()), float(heights.nan_to_num().max())
    row["uncovered"] = float(heights.isnan().double().mean())
    assert all(row[name] <= STRAY for name in DISTANCES), "patches stray from the shape"
    assert row["uncovered"] < 0.05, "part of the shape has no patches"


def read(log: Path, depth: int) -> dict[str, dict[str, Any]]:
    """The last row of each mesh. A line that was cut short does not count."""
    lines = log.read_text().splitlines() if log.exists() else []
    rows = (json.loads(line) for line in lines if line.endswith("}"))
    return {row["mesh"]: row for row in rows if row["depth"] == depth}


def summary(name: str, table: pandas.DataFrame) -> dict[str, Any]:
    row = {"set": name, "meshes": len(table), "failed": int(table["failure"].notna().sum())}
    for column in ["faces", *STAGES, *DISTANCES, "uncovered"]:
        values = table[column].round(3)
        row[column] = {
            "median": round(values.median(), 3),
            "most": float(values.max()),
            "at": table["mesh"][values.idxmax()],
        }
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--depth", type=int, default=6)
    parser.add_argument("--part", type=int, nargs=2, default=(0, 1), metavar=("FIRST", "STEP"))
    parser.add_argument("--store", action="store_true")
    given = parser.parse_args()
    torch.set_num_threads(1)

    oe.AdaptiveOctree.from_shape(trimesh.creation.icosphere(2), 5)  # libraries load before the clock runs
    done = read(given.log, given.depth)
    for name, path in all_files()[given.part[0] :: given.part[1]]:
        if done.get(path.stem, {}).get("failure", "not tried"):
            row = {"set": name, "mesh": path.stem, "depth": given.depth, "failure": None}
            try:
                examine(path, given.depth, row)
            except Exception as error:
                row["failure"] = repr(error)
                print(row, flush=True)
            with given.log.open("a") as file:
                file.write("\n" + json.dumps(row))

    table = pandas.DataFrame(read(given.log, given.depth).values())
    store(
        "all_meshes",
        [summary(*group) for group in table.groupby("set")],
        command=f"python benchmarks/all_meshes.py LOG --depth {given.depth} --store",
        depth=given.depth,
        units="seconds of processor time on one thread; distances in finest cells",
        failures=table.dropna(subset="failure").set_index("mesh")["failure"].to_dict(),
    )
