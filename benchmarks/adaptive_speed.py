"""From meshes of about 100,000 faces to patches, and from patches to a closed mesh."""

import time
import tracemalloc
from pathlib import Path
from typing import Any

import trimesh
from common import race, store

import octree_edu as oe
from octree_edu.data import modelnet


def measure(name: str, mesh: trimesh.Trimesh) -> dict[str, Any]:
    ms = race({"ms": lambda: oe.AdaptiveOctree.from_shape(mesh, 7).to_patches()}, rounds=3)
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


if __name__ == "__main__":
    torus = trimesh.creation.torus(1, 0.35, 316, 158)
    chair = min(modelnet.files(None, "chair", "train", 10), key=lambda path: abs(face_count(path) - 100_000))
    rows = [measure("torus", torus), measure(chair.stem, oe.load(chair))]
    closing = [measure_closing(torus, depth) for depth in (6, 7, 8)]
    store("adaptive_speed", rows, data="a torus; a ModelNet10 training chair", depth=7, closing=closing)
    print(*closing, sep="\n")
