"""What the benchmarks share: the shapes, the clock, and how a result is stored."""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import pandas
import torch

import octree_edu as oe
from octree_edu.experiments.hardware import describe
from octree_edu.tree.octree import scan_resolution

RESULTS = Path(__file__).parent / "results"
BOUNDS = (-1, 1)  # the only cube that ocnn has


def clouds(depth: int, count: int = 8) -> list[oe.Cloud]:
    """Scans of built-in shapes, one category after another, in float32 and dense enough for this depth."""
    categories = oe.shapes.CATEGORIES
    meshes = (oe.shapes.make(categories[seed % len(categories)], seed) for seed in range(count))
    scans = (oe.data.cached_scan(mesh, resolution=scan_resolution(depth)) for mesh in meshes)
    # Rounded so that no point lies on a cell's face, where two libraries could choose different cells.
    return [oe.Cloud(((s.points * 2**16).floor().float() + 0.5) / 2**16, s.normals, s.labels) for s in scans]


def our_tree(shapes: Sequence[oe.Cloud], depth: int) -> oe.Octree:
    return oe.Octree.batch([oe.Octree.from_shape(shape, depth, BOUNDS) for shape in shapes])


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each runner's best time in milliseconds: on a shared processor, noise only ever adds.

    They take turns, so that a slow spell hits them all, and run three times a turn, so that they warm up.
    """
    best = dict.fromkeys(runners, float("inf"))
    for _, (name, run), _ in product(range(rounds), runners.items(), range(3)):
        start = _now()
        run()
        best[name] = min(best[name], round(1000 * (_now() - start), 2))
    return best


def _now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def store(name: str, rows: list[dict[str, Any]], peers: Sequence[str] = (), **about: Any) -> None:
    """Print the rows. With --store on the command line, write them to results/ too."""
    print(pandas.DataFrame(rows).to_string(index=False))
    if "--store" in sys.argv:
        record = {
            "command": f"python benchmarks/{name}.py --store",
            "date": str(date.today()),
            "hardware": describe(),
            "peers": {peer: version(peer) for peer in peers},
            **about,
            "rows": rows,
        }
        (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
