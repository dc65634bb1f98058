"""From an array of a million points to a depth-9 Octree, and to normals. The surface is a Princeton mesh."""

import time
from functools import partial

import numpy as np
from common import race, store

import octree_edu as oe
from octree_edu.data import princeton
from octree_edu.geometry import estimate_normals, sample_surface

COUNT = 1_000_000


def build(points: np.ndarray) -> oe.Octree:
    return oe.Octree.from_shape(oe.Cloud(points), 9)


if __name__ == "__main__":
    mesh, random = oe.load(princeton.files(None, "armadillo", "train")[0]), np.random.default_rng(0)
    scanned = oe.scan(mesh, resolution=600).points.numpy()
    inputs = {
        "a scan, in its order": scanned[np.sort(random.choice(len(scanned), COUNT, replace=False))],
        "a surface, shuffled": sample_surface(mesh, COUNT).points.numpy(),
        "a volume, uniform": random.random((COUNT, 3)),
    }
    rows = [
        {"points": name, "nodes": build(points).num_nodes}
        | race({kind: partial(build, points.astype(kind)) for kind in ("float32", "float64")}, rounds=1)
        for name, points in inputs.items()
    ]
    start = time.perf_counter()
    estimate_normals(oe.Cloud(inputs["a surface, shuffled"]))
    seconds = round(time.perf_counter() - start, 2)
    store("million_points", rows, data="a Princeton armadillo", seed=0, unit="ms", normals_seconds=seconds)
    print(f"Normals: {seconds} s")
