"""Past a limit the refusal comes before the memory is asked for. Run as a script, this file tries them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.geometry import Camera, knn, limits, render, sample_surface, scanner, within_radius
from octree_edu.geometry.geodesics import geodesic_distances
from octree_edu.geometry.partial import partial_scan
from octree_edu.models import DenseEncoder, decoder, dense
from octree_edu.tree import closing, keys, level, octree, pieces, surface

ROOM = 1_500_000_000  # bytes, beyond what the imports take
BOX, DOTS = trimesh.creation.box(), torch.rand(200_000, 3, generator=torch.Generator().manual_seed(0))
EYE = Camera((3, 2, 1))


def with_faces(count):
    class Huge(trimesh.Trimesh):
        vertices, faces = np.eye(3), np.broadcast_to(np.arange(3), (count, 3))

    return Huge.__new__(Huge)


def flat_tree(depth):
    """One patch as wide as the cube, over many levels that hold nothing."""
    finest = oe.tree.Level.root()
    while finest.depth < depth:
        finest = finest.subdivide(~finest.occupied)
    signals = [torch.tensor([[0.0, 0, 1, 0]])] + [torch.zeros(0, 4)] * depth
    return oe.AdaptiveOctree(finest, (oe.geometry.Cube((0, 0, 0), 1),), signals)


def soup(count):
    corners = np.random.default_rng(0).random((3 * count, 3))
    return trimesh.Trimesh(corners, np.arange(3 * count).reshape(-1, 3), process=False)


SLIVER = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [0.5, 1e-12, 0]], [[0, 1, 2]], process=False)
# Each call, and words of its refusal.
CASES = {
    "points": (lambda: oe.Cloud(np.broadcast_to(np.zeros(3), (10**9, 3))), "Too many points: 1,000,000,000"),
    "faces": (lambda: oe.scan(with_faces(10**9)), "Too many faces"),
    "depth": (lambda: oe.Octree.from_shape(oe.Cloud(DOTS), 17), "from 1 to 16"),
    "mesh depth": (lambda: oe.Octree.from_shape(BOX, 11), "up to 10"),
    "mesh depth, patches": (lambda: oe.AdaptiveOctree.from_shape(BOX, 11), "up to 10"),
    "batch": (lambda: oe.AdaptiveOctree.batch([flat_tree(1)] * 40_000), "shapes in a batch"),
    "batch points": (lambda: oe.Octree.batch([oe.Octree.from_shape(oe.Cloud(DOTS))] * 1000), "points in a"),
    "full level": (lambda: decoder.full_level(1, 12, 3, "cpu"), "nodes in one level"),
    "scan": (lambda: oe.scan(BOX, resolution=10**5), "from 1 to 2048"),
    "partial scan": (lambda: partial_scan(BOX, views=10**9), "rays in all"),
    "samples": (lambda: sample_surface(BOX, 10**10), "Lower the count"),
    "patch samples": (lambda: flat_tree(1).to_points(10**10), "Lower the count"),
    "picture": (lambda: render(BOX, [EYE], 10**5), "from 1 to 4096"),
    "pictures": (lambda: render(BOX, [EYE] * 1000, 4096), "pixels in all"),
    "neighbors": (lambda: knn(DOTS, DOTS, 100_000), "neighbors in all"),
    "radius": (lambda: within_radius(DOTS, DOTS, 2.0), "Lower the radius"),
    "paths": (lambda: geodesic_distances(BOX, DOTS, DOTS), "fewer starts"),
    "watertight": (lambda: flat_tree(16).to_mesh(watertight=True), "smaller depth"),
    "layers": (lambda: oe.AdaptiveOctree.from_shape(soup(30_000)), "layers of faces"),
    "dense grid": (lambda: DenseEncoder(12)(oe.Octree.from_shape(oe.Cloud(DOTS[:9]), 12)), "voxels"),
    "decoded": (lambda: decoder.Decoder().eval()(torch.zeros(64, 128), max_nodes=10**12), "decoded nodes"),
    "slivers": (lambda: geodesic_distances(SLIVER, DOTS[:1], DOTS[:1]), "slivers"),
}


def outcome(call):
    try:
        call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no refusal"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_refusals_under_a_cap_on_memory():
    run = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)
    assert found.pop("the cap holds").startswith("MemoryError")
    for name, (_, words) in CASES.items():
        assert found[name].startswith("ValueError") and words in found[name], name


def test_cutting_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(pieces, "MAX_CUTS", 1000)
    with pytest.raises(ValueError, match="crosses a cell's wall at depth"):
        oe.AdaptiveOctree.from_shape(BOX, 6)


def test_a_small_radius_passes_among_many_points():
    query, point = within_radius(DOTS[:20_000], DOTS[:20_000], 0.0)
    assert torch.equal(query, torch.arange(20_000)) and torch.equal(point, query)


def test_the_page_states_the_limits():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    for module in limits, scanner, closing, keys, level, octree, pieces, surface, decoder, dense:
        for name, value in vars(module).items():
            assert "MAX_" not in name or f" {round(value):,} " in page, name


if __name__ == "__main__":
    import resource

    import psutil

    torch.set_num_threads(1)  # each thread reserves memory of its own
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + ROOM,) * 2)
    calls = {name: call for name, (call, _) in CASES.items()}
    calls["the cap holds"] = lambda: np.empty(ROOM + 10**8, np.uint8)
    print(json.dumps({name: outcome(call) for name, call in calls.items()}))
