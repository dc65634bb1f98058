"""Closed meshes from patches, and the marching cubes and winding numbers behind them."""

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from octree_edu.data import modelnet
from octree_edu.geometry import Cloud, RayCaster, load
from octree_edu.tree import AdaptiveOctree, closing
from octree_edu.tree.marching import march
from octree_edu.tree.winding import Winding

UNIT = (0, 1)
TURNS = [np.eye(3), Rotation.from_rotvec([np.pi / 4, 0, 0]).as_matrix(), Rotation.random(None, 3).as_matrix()]


def placed(mesh, turn, center):
    return trimesh.Trimesh(mesh.vertices @ turn.T + center, mesh.faces)


def closed(tree):
    """The tree's watertight mesh, after the checks that every such mesh must pass."""
    mesh, cell = tree.to_mesh(watertight=True), tree.cubes[0].size / 2**tree.depth
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0
    assert len(np.unique(mesh.vertices, axis=0)) == len(mesh.vertices)
    on_patches = tree.to_points(int(8 * tree.to_mesh().area / cell**2) + 100).points.numpy()
    on_mesh = trimesh.sample.sample_surface(mesh, 4 * len(mesh.faces) + 100, seed=0)[0]
    assert KDTree(on_patches).query(on_mesh[:2000])[0].mean() < cell
    assert KDTree(on_mesh).query(on_patches[:2000])[0].mean() < cell
    return mesh


def sphere_points(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def test_marching_closes_every_arrangement_of_corners():
    values = np.pad(np.random.default_rng(0).normal(size=(20, 20, 20)), 2, constant_values=1)
    blocks = np.lib.stride_tricks.sliding_window_view(values < 0, (2, 2, 2)).reshape(-1, 8)
    assert len(np.unique(blocks, axis=0)) == 256
    seeds = np.argwhere(np.ones((22, 22, 22))) + 0.5
    mesh = trimesh.Trimesh(*march(lambda points: values[tuple(points.astype(int).T)], seeds))
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0


def test_marching_finds_a_whole_sphere_from_one_seed():
    vertices, faces = march(lambda points: np.linalg.norm(points, axis=1) - 12.3, np.array([[12.3, 0, 0]]))
    mesh = trimesh.Trimesh(vertices, faces)
    assert mesh.euler_number == 2 and mesh.volume == pytest.approx(4 / 3 * np.pi * 12.3**3, rel=0.01)
    assert np.abs(np.linalg.norm(vertices, axis=1) - 12.3).max() < 0.03


def test_the_winding_number_is_close_to_the_full_sum():
    normals = sphere_points(8000)
    normals = normals[normals[:, 2] < 0.5]
    points, areas = 20 * normals, np.full(len(normals), 4 * np.pi * 400 / 8000)
    queries = sphere_points(300) * np.resize([1, 10, 18, 22, 60], (300, 1))
    offsets = points - queries[:, None]
    exact = ((offsets * normals).sum(2) / np.linalg.norm(offsets, axis=2) ** 3) @ areas / (4 * np.pi)
    assert np.abs(Winding(points, areas, normals * areas[:, None])(queries) - exact).max() < 0.12


@pytest.mark.parametrize(
    "shape",
    [
        trimesh.creation.icosphere(3),
        trimesh.creation.torus(1, 0.3),
        trimesh.creation.box((2, 1, 0.7)),
        placed(trimesh.creation.box((2, 1, 0.7)), TURNS[2], 0),
    ],
    ids=["ball", "torus", "box", "tilted box"],
)
def test_a_solid_keeps_its_volume_and_its_genus(shape):
    mesh = closed(AdaptiveOctree.from_shape(shape, 6))
    assert mesh.volume == pytest.approx(shape.volume, rel=0.03) and mesh.euler_number == shape.euler_number


@pytest.mark.parametrize("flags", [True, False], ids=["built", "decoded"])
@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize(("thickness", "height"), [(0.01, 0.52), (0.3, 0.5), (1, 0.5), (1, 0.523)])
def test_a_thin_plate_is_kept_whole(thickness, height, turn, flags):
    center = np.array([0.5, 0.5, height])
    plate = placed(trimesh.creation.box((0.3, 0.3, thickness / 64)), turn, center)
    tree = AdaptiveOctree.from_shape(plate, 6, UNIT)
    mesh = closed(tree if flags else AdaptiveOctree(tree.finest, tree.cubes, tree.signals))
    assert mesh.body_count == 1 and 0.9 < mesh.volume / (0.3**2 / 64) < 2.5
    above = np.c_[np.random.default_rng(0).uniform(-0.14, 0.14, (3000, 2)), np.ones(3000)] @ turn.T + center
    assert len(RayCaster(mesh).cast(above, -turn[:, 2]).rays) == 3000


@pytest.mark.parametrize("turn", TURNS)
def test_a_wire_stays_in_one_piece(turn):
    wire = placed(trimesh.creation.cylinder(0.3 / 64, 0.8, sections=8), turn, 0.515)
    mesh = closed(AdaptiveOctree.from_shape(wire, 6, UNIT))
    assert mesh.body_count == 1 and np.allclose(mesh.bounds, wire.bounds, atol=2.5 / 64)


def test_a_small_hole_is_capped_and_a_bowl_gets_no_lid():
    points = sphere_points(8000)
    holed, bowl = (
        closed(AdaptiveOctree.from_shape(Cloud(kept, kept), 5))
        for kept in (points[points[:, 2] < 0.95], points[points[:, 2] < 0])
    )
    assert holed.volume == pytest.approx(4 / 3 * np.pi, rel=0.02)
    assert np.abs(np.linalg.norm(bowl.vertices, axis=1) - 1).max() < 2 / 16


def test_a_room_scanned_from_inside_stays_empty():
    points = sphere_points(10_000)
    mesh = closed(AdaptiveOctree.from_shape(Cloud(points, -points), 5))
    assert mesh.body_count == 2 and mesh.volume < 0.3 * 4 / 3 * np.pi


def test_survey_coordinates_come_back():
    far = np.array([512_345.0, 5_412_345.0, 310.0])
    tree = AdaptiveOctree.from_shape(trimesh.creation.icosphere(3, radius=0.1).apply_translation(far), 5)
    mesh = tree.to_mesh(watertight=True)
    assert mesh.is_watertight and np.abs(np.linalg.norm(mesh.vertices - far, axis=1) - 0.1).max() < 2e-3


@pytest.mark.parametrize("depth", [1, 3, 6])
@pytest.mark.parametrize(
    "points", [[[1.0, 2, 3]], np.linspace([0, 0, 0], [1, 1, 1], 200)], ids=["point", "line"]
)
def test_degenerate_shapes_are_closed(points, depth):
    closed(AdaptiveOctree.from_shape(Cloud(points), depth))


def test_an_untrained_decoders_planes_are_closed():
    tree = AdaptiveOctree.from_shape(trimesh.creation.cone(0.3, 1), 5)
    generator = torch.Generator().manual_seed(0)
    noise = [torch.rand(signal.shape, generator=generator) * 2 - 1 for signal in tree.signals]
    closed(AdaptiveOctree(tree.finest, tree.cubes, noise))
    nothing = AdaptiveOctree(tree.finest, tree.cubes, [0 * signal for signal in noise])
    assert nothing.to_mesh(watertight=True).is_empty


def test_the_work_follows_the_surface(monkeypatch):
    counts, read = [], closing.Field.__call__

    def counting(field, points, filled):
        counts[-1] += len(points)
        return read(field, points, filled)

    monkeypatch.setattr(closing.Field, "__call__", counting)
    for depth in (4, 5):
        counts.append(0)
        AdaptiveOctree.from_shape(trimesh.creation.icosphere(3), depth).to_mesh(watertight=True)
    assert counts[1] < 4.5 * counts[0]  # a volume would take 8 times as many

    # Two small balls in opposite corners of a grid of 2**36 cells.
    normals = np.tile(sphere_points(2000), (2, 1))
    balls = Cloud(normals * 5 / 4096 + np.repeat([0.01, 0.99], 2000)[:, None], normals)
    assert closed(AdaptiveOctree.from_shape(balls, 12, UNIT)).body_count == 2


def test_what_cannot_be_closed_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="to_segments"):
        AdaptiveOctree.from_shape(Cloud([[1.0, 2]]), 4).to_mesh(watertight=True)
    monkeypatch.setattr(closing, "MAX_AREA", 500)
    with pytest.raises(ValueError, match="smaller depth"):
        AdaptiveOctree.from_shape(trimesh.creation.box(), 4).to_mesh(watertight=True)


def test_a_real_chair(real_data):
    chair = load(modelnet.files(real_data("ModelNet10"), "chair", "train")[0])
    assert np.allclose(closed(AdaptiveOctree.from_shape(chair, 6)).extents, chair.extents, rtol=0.1)


@pytest.mark.parametrize("rim", [0.74, 0.75, 0.751])
def test_a_rim_is_passed_by_its_last_cell_and_the_skin_at_most(rim):
    """A point on a wall is in the upper cell, so that rim is the worst: a whole cell's patch lies past it."""
    places = np.linspace(0.25, rim, 65)
    points = np.stack(np.broadcast_arrays(places[:, None], places, 0.51), -1).reshape(-1, 3)
    tree = AdaptiveOctree.from_shape(Cloud(points), 5, UNIT)
    patches, solid = (32 * mesh.bounds[1, :2] for mesh in (tree.to_mesh(), closed(tree)))
    assert patches == pytest.approx(np.floor(32 * rim) + 1)
    assert (solid > 32 * rim).all() and (solid < patches + 1.25).all()
