"""Planes cut by their cells, and what a tree gives back: polygons, meshes, segments and points."""

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import ConvexHull

from octree_edu.geometry import Cloud, Cube
from octree_edu.tree import AdaptiveOctree, Level
from octree_edu.tree.planes import Planes


def random_planes(count, dim):
    generator = torch.Generator().manual_seed(0)
    normals = torch.nn.functional.normalize(torch.randn(count, dim, generator=generator).double(), dim=1)
    reach = normals.abs().sum(1) / 2
    return Planes(normals, reach * (1.9 * torch.rand(count, generator=generator) - 0.95))


def one_cell(signal):
    """A decoded tree whose only leaf is the cell from (10, 20, 30) to (11, 21, 31)."""
    level = Level.root().subdivide(torch.tensor([True]), torch.arange(8) == 0)
    return AdaptiveOctree(level, (Cube((10, 20, 30), 2),), [torch.zeros(1, 4), torch.tensor([signal] * 8)])


@pytest.fixture(scope="module")
def box():
    mesh = trimesh.creation.box((2, 1, 0.7)).apply_translation([5, -3, 100])
    return mesh, AdaptiveOctree.from_shape(mesh, 6)


def test_patch_areas_are_the_derivative_of_the_volume_below_the_plane():
    planes = random_planes(200, 3)
    corners, counts = planes.clip()
    assert set(counts.tolist()) == {3, 4, 5, 6} and corners.abs().max() <= 0.5
    assert (
        (corners @ planes.normals[:, :, None])[:, :, 0] + planes.displacements[:, None]
    ).abs().max() < 1e-12
    signed = (torch.linalg.cross(corners, corners.roll(-1, 1)).sum(1) * planes.normals).sum(1) / 2
    # A cube's section in closed form, by inclusion and exclusion over its corners.
    bits, n = torch.cartesian_prod(*[torch.arange(2.0).double()] * 3), planes.normals.abs()
    depths = (n.sum(1) / 2 - planes.displacements)[:, None] - n @ bits.T
    expected = (depths.clamp(min=0) ** 2 * (-1) ** bits.sum(1)).sum(1) / (2 * n.prod(1))
    assert torch.allclose(signed, expected)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_nearest_point_of_a_patch(dim):
    planes = random_planes(500, dim)
    points = torch.rand(500, dim, generator=torch.Generator().manual_seed(1)).double() - 0.5
    nearest, (corners, _) = planes.nearest(points), planes.clip()
    assert (
        nearest.abs().max() <= 0.5
        and ((nearest * planes.normals).sum(1) + planes.displacements).abs().max() < 1e-9
    )
    # A point of a convex set is the nearest exactly if no corner lies on the query's side of it.
    assert ((corners - nearest[:, None]) @ (points - nearest)[:, :, None]).max() < 1e-9


@pytest.mark.parametrize(
    ("signal", "area"),
    [
        ([0, 0, 1, 0.0], 1),
        ([0, 0, 7, 0.0], 1),  # a decoder's normal need not have unit length
        ([1e-8, 0, 1, 3**-0.5], 1),  # on a wall
        ([0, 0, 1, -(3**-0.5)], 1),
        ([1, 1, 0, 0.0], 2**0.5),  # through four corners
        ([1, 1, 1, 0.0], 3 * 3**0.5 / 4),
        ([1, 1, 1, 1.0], 0),  # touches one corner
        ([0, 0, 1, 0.9], 0),  # within the bound on s, yet outside the cell
        ([0, 0, 0, 0.0], 0),
        ([float("nan")] * 4, 0),
    ],
)
def test_special_planes(signal, area):
    mesh = one_cell(signal).to_mesh()
    assert mesh.area == pytest.approx(area, abs=1e-5)
    assert (np.abs(mesh.vertices - [10.5, 20.5, 30.5]) <= 0.5).all() and (mesh.area_faces > 0).all()


def test_a_positive_displacement_puts_the_centre_in_front_of_the_plane():
    assert np.allclose(one_cell([0, 0, 1, 0.25 / (3**0.5 / 2)]).to_mesh().vertices[:, 2], 30.25)


def test_the_mesh_is_in_the_shapes_coordinates_and_wound_outwards(box):
    shape, tree = box
    mesh = tree.to_mesh()
    assert np.allclose(mesh.bounds, shape.bounds, atol=2 / 64) and mesh.area == pytest.approx(
        shape.area, rel=0.05
    )
    assert (((mesh.triangles_center - shape.centroid) * mesh.face_normals).sum(1) > 0).all()
    depths = mesh.face_attributes["depth"]
    assert set(depths) == {4, 5, 6} and (np.ptp(mesh.triangles, axis=1).max(1) <= 2.0001 / 2**depths).all()


def test_points_are_even_by_area_and_seeded(box):
    _, tree = box
    cloud = tree.to_points(20_000)
    assert len(cloud) == 20_000 and cloud.points.dtype == torch.float64
    mesh = tree.to_mesh()
    for axis in range(3):
        share = mesh.area_faces[mesh.face_normals[:, axis] > 0.9].sum() / mesh.area
        assert (cloud.normals[:, axis] > 0.9).float().mean() == pytest.approx(share, abs=0.002)
    assert torch.equal(cloud.points, tree.to_points(20_000).points)
    assert not torch.equal(cloud.points, tree.to_points(20_000, seed=1).points)
    with pytest.raises(ValueError, match="at least 1"):
        tree.to_points(0)


def test_points_fill_a_patch_evenly():
    points = one_cell([0, 0, 1, 0.0]).to_points(16_000).points[:, :2].numpy() - [10, 20]
    assert np.abs(np.histogram2d(*points.T, bins=4, range=[[0, 1]] * 2)[0] - 1000).max() < 120


def test_a_decoded_tree_gives_the_same_coordinates(box):
    _, built = box
    level, signals = Level.root(), [built.signal(0)]
    for depth in range(1, 7):
        split = torch.ones(len(level), dtype=torch.bool) if depth <= 2 else built.states(depth - 1) == 2
        level = level.subdivide(split, built.states(depth) > 0)
        # A decoder regresses a plane for every row, empty ones too, and its output carries gradients.
        signals.append(torch.where(level.occupied[:, None], built.signal(depth), 0.3).requires_grad_())
    decoded = AdaptiveOctree(level, built.cubes, signals)
    assert torch.equal(decoded.signal(5), built.signal(5)) and decoded.errors(4).isnan().all()
    assert torch.equal(decoded.to_points().points, built.to_points().points)
    assert np.array_equal(decoded.to_mesh().triangles, built.to_mesh().triangles)
    with pytest.raises(ValueError, match="each level from 0 to 6"):
        AdaptiveOctree(level, built.cubes, signals[1:])


def test_a_tree_that_holds_nothing(tmp_path):
    level, signals = Level.root(), [torch.zeros(1, 4)]
    for depth in range(1, 7):
        split = torch.full((len(level),), depth <= 2)
        level = level.subdivide(split, torch.full((8 * int(split.sum()),), depth < 2))
        signals.append(torch.ones(len(level), 4))
    AdaptiveOctree(level, (Cube((0, 0, 0), 1),), signals).save(tmp_path / "nothing.npz")
    tree = AdaptiveOctree.load(tmp_path / "nothing.npz")
    assert tree.depth == 6 and len(tree.to_patches()) == 0
    assert tree.to_mesh().is_empty and len(tree.to_mesh().face_attributes["depth"]) == 0
    assert len(tree.to_points()) == 0 and tree.to_points().points.shape == (0, 3)


def test_a_2d_tree_gives_segments(box):
    angles = np.linspace(0, 2 * np.pi, 3000)
    outward = np.c_[np.cos(angles), np.sin(angles)]
    tree = AdaptiveOctree.from_shape(Cloud(3 * outward + 10, outward), 7)
    start, stop = (tree.to_segments() - 10).unbind(1)
    assert (stop - start).norm(dim=1).sum() == pytest.approx(6 * np.pi, rel=0.02)
    assert (start[:, 0] * stop[:, 1] > start[:, 1] * stop[:, 0]).all()  # anticlockwise, as outlines run
    assert ConvexHull(tree.to_points().points).volume == pytest.approx(9 * np.pi, rel=0.01)
    with pytest.raises(ValueError, match="to_segments"):
        tree.to_mesh()
    with pytest.raises(ValueError, match="to_mesh"):
        box[1].to_segments()
