"""Time and peak memory from 100,000 to 10 million points, on one thread. Linux only, for its memory counter.

The points lie in random order on a torus with ripples. Each step runs in a fork of its own.
"""

import multiprocessing
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from common import store

import octree_edu as oe
from octree_edu.geometry import estimate_normals

DEPTH = 9


def rippled_torus(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and normals (count, 3). The normals are the smooth torus's, which tell the outside."""
    around, across = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, count))
    ring = np.stack([np.cos(around), np.sin(around), 0 * around], 1)
    normals = np.cos(across)[:, None] * ring + np.sin(across)[:, None] * [0, 0, 1]
    return ring + (0.35 + 0.02 * np.sin(12 * around) * np.sin(5 * across))[:, None] * normals, normals


def megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def cost(work: Callable[[], object]) -> dict[str, float]:
    """Seconds of processor time, and the most memory in use beyond the input."""
    fork = multiprocessing.get_context("fork")
    answers = fork.SimpleQueue()

    def run() -> None:
        before, start = megabytes("VmRSS"), time.process_time()
        work()
        seconds = time.process_time() - start
        answers.put({"seconds": round(seconds, 3), "peak MB": round(megabytes("VmHWM") - before)})

    process = fork.Process(target=run)
    process.start()
    process.join()
    assert process.exitcode == 0
    return answers.get()


def steps(count: int) -> dict[str, Callable[[], object]]:
    points, normals = rippled_torus(count)
    cloud = oe.Cloud(points, normals)
    return {
        "Cloud": lambda: oe.Cloud(points, normals),
        "Octree": lambda: oe.Octree.from_shape(cloud, DEPTH),
        "AdaptiveOctree": lambda: oe.AdaptiveOctree.from_shape(cloud, DEPTH),
        "estimate_normals": lambda: estimate_normals(cloud),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    for work in steps(1000).values():  # loads the libraries
        work()
    rows = [
        {"step": name, "points": count} | cost(work)
        for count in (10**5, 10**6, 10**7)
        for name, work in steps(count).items()
    ]
    store("scaling", rows, data="a rippled torus, float64, shuffled", depth=DEPTH, seed=0)
