"""From meshes of about 100,000 faces to patches, and from patches to a closed mesh."""

import time
import tracemalloc
from pathlib import Path
from typing import Any

import trimesh
from common import race, store

import octree_edu as oe
from octree_edu.data import modelnet, princeton


def measure(name: str, mesh: trimesh.Trimesh) -> dict[str, Any]:
    ms = race({"ms": lambda: oe.AdaptiveOctree.from_shape(mesh, 7).to_patches()}, rounds=1)
    return {"mesh": name, "faces": len(mesh.faces)} | ms


def measure_closing(mesh: trimesh.Trimesh, depth: int) -> dict[str, Any]:
    tree = oe.AdaptiveOctree.from_shape(mesh, depth)
    tracemalloc.start()
    start = time.perf_counter()
    faces = len(tree.to_mesh(watertight=True).faces)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"depth": depth, "faces": faces, "seconds": round(seconds, 2), "peak MB": round(peak / 1e6)}


def face_count(path: Path) -> int:
    with path.open() as file:
        return int((file.readline()[3:] + file.readline()).split()[1])


def nearest_to(count: int, paths: list[Path]) -> Path:
    return min(paths, key=lambda path: abs(face_count(path) - count))


if __name__ == "__main__":
    # The code was profiled on the torus and the chair, and on none of the others.
    torus = trimesh.creation.torus(1, 0.35, 316, 158)
    meshes = {"torus": torus}
    for category in ("chair", "bed", "desk", "sofa", "toilet"):
        path = nearest_to(100_000, modelnet.files(None, category, "train", 10))
        meshes[path.stem] = oe.load(path)
    for category in ("human", "vase", "teddy"):
        path = nearest_to(25_000, princeton.files(None, category, "train"))
        meshes[f"{category} {path.stem}, subdivided"] = oe.load(path).subdivide()
    rows = [measure(name, mesh) for name, mesh in meshes.items()]
    closing = [measure_closing(torus, depth) for depth in (6, 7, 8)]
    store(
        "adaptive_speed",
        rows,
        data="a torus; ModelNet10 and Princeton training meshes",
        depth=7,
        closing=closing,
    )
    print(*closing, sep="\n")
