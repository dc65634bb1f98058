"""How oe.load's time and memory grow with the number of points, beside other readers. Needs Linux."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import open3d
import pandas
import psutil
import torch
import trimesh
from common import store

import octree_edu as oe

BLOCK = 100_000  # a larger file repeats these points
OPEN3D = {"open3d": lambda path: open3d.io.read_point_cloud(str(path))}
PEERS: dict[str, dict[str, Callable]] = {
    "plain.xyz": {"numpy": np.loadtxt, "pandas": partial(pandas.read_csv, sep=" ", header=None), **OPEN3D},
    "spreadsheet.csv": {"pandas": partial(pandas.read_csv, sep=";", decimal=",", skiprows=1, comment="#")},
    "text.ply": OPEN3D,
    "binary.ply": {"trimesh": partial(trimesh.load, process=False), **OPEN3D},
    "array.npy": {"numpy": np.load},
}


def write(path: Path, count: int) -> None:
    points, repeats = np.random.default_rng(0).normal(size=(BLOCK, 3)), count // BLOCK
    if path.suffix == ".npy":
        return np.save(path, np.tile(points, (repeats, 1)))
    text = ("%.6f %.6f %.6f\n" * BLOCK % tuple(points.ravel().tolist())).encode()
    ply = f"ply\nformat {{}} 1.0\nelement vertex {count}\n"
    ply += "".join(f"property float {axis}\n" for axis in "xyz") + "end_header\n"
    head, body, tail = {
        "plain.xyz": ("", text, b""),
        "spreadsheet.csv": ("Scan\nX;Y;Z\n", text.replace(b" ", b";").replace(b".", b","), b";;\n# end\n"),
        "text.ply": (ply.format("ascii"), text, b""),
        "binary.ply": (ply.format("binary_little_endian"), points.astype("<f4").tobytes(), b""),
    }[path.name]
    with path.open("wb") as file:
        file.writelines([head.encode(), *[body] * repeats, tail])


def measure(name: str, reader: str, path: Path) -> dict[str, int]:
    """Processor time, the best of the runs that fit in a second, and the first run's rise in memory."""
    read, before = PEERS[name].get(reader, oe.load), psutil.Process().memory_info().rss
    times, peak = [], 0
    while sum(times) < 1 and len(times) < 5:
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
        peak = peak or 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"ms": round(1000 * min(times)), "peak MB": round((peak - before) / 1e6)}


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    rows = []
    for name, peers in PEERS.items():
        for count in (100_000, 1_000_000, 10_000_000):
            write(folder / name, count)
            for reader in ("ours", *peers):
                with multiprocessing.get_context("fork").Pool(1) as fresh:  # a peak is a whole process's
                    found = fresh.apply(measure, (name, reader, folder / name))
                    fresh.close()
                    fresh.join()
                rows.append({"file": name, "points": count, "reader": reader, **found})
        (folder / name).unlink()
    peers = ["numpy", "open3d", "pandas", "trimesh"]
    store("files", rows, peers, data="Gaussian points, seed 0", clock="processor time, one thread")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
