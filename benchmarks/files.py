"""Time oe.load and oe.scan on small and large inputs, beside trimesh's and numpy's readers."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import trimesh
from common import store

import octree_edu as oe


def milliseconds(run: Callable[[], object]) -> float:
    """Processor time: the best of as many runs as fit in half a second."""
    times: list[float] = []
    while sum(times) < 0.5 and len(times) < 20:
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return round(1000 * min(times), 1)


def mixed_obj(mesh: trimesh.Trimesh) -> str:
    """As modelling programs write it: corners with normals, and not all faces of one size."""
    lines = [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in mesh.vertices.tolist()]
    lines += ["vn 0 0 1", "f 1//1 2//1 3//1 4//1"]
    return "\n".join(lines + [f"f {a}//1 {b}//1 {c}//1" for a, b, c in (mesh.faces + 1).tolist()])


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    rows = []

    def add(task: str, size: int, ours: Callable, peer: Callable | None = None) -> None:
        rows.append(
            {"task": task, "size": size, "ms": milliseconds(ours), "peer ms": peer and milliseconds(peer)}
        )

    for subdivisions in (3, 7):
        mesh = trimesh.creation.icosphere(subdivisions)
        for name in ("a.obj", "mixed.obj", "a.off", "a.ply", "a.stl", "a.glb"):
            path = folder / name
            path.write_text(mixed_obj(mesh)) if name == "mixed.obj" else mesh.export(path)
            # Both join the vertices that STL repeats.
            peer = partial(trimesh.load_mesh, path, process=name == "a.stl")
            add(f"load {name.removeprefix('a')}", len(mesh.faces), partial(oe.load, path), peer)
        for views, resolution in ((6, 64), (14, 256)):
            task = f"scan, {views} views of {resolution}"
            add(task, len(mesh.faces), partial(oe.scan, mesh, views, resolution))

    for count in (1000, 1_000_000):
        points = np.random.default_rng(0).normal(size=(count, 3))
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        text = "%.6f %.6f %.6f\n" * count % tuple(points.ravel().tolist())
        plain, sheet = folder / "a.xyz", folder / "a.csv"
        plain.write_text(text)
        sheet.write_text("Scan\nX;Y;Z\n" + text.replace(" ", ";").replace(".", ",") + ";;\n# end\n")
        add("load .xyz", count, partial(oe.load, plain), partial(np.loadtxt, plain))
        add("load spreadsheet .csv", count, partial(oe.load, sheet))
    for count in (1000, 100_000, 1_000_000):
        add("scan a cloud without normals", count, partial(oe.scan, oe.Cloud(points[:count])))
    store("files", rows, ["trimesh", "numpy"], data="spheres, seed 0", clock="processor time, one thread")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
