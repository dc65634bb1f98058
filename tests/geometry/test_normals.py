from math import pi

import pytest
import torch
import trimesh
from torch.nn.functional import normalize

import octree_edu as oe
from octree_edu.data import princeton
from octree_edu.geometry import Cloud, estimate_normals, normals, sample_surface


def uniform(*shape):
    return torch.rand(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def torus(count):
    """Its inner half faces the centroid."""
    around, tube = 2 * pi * uniform(2, count)
    spine = torch.stack([around.cos(), around.sin(), 0 * around], dim=1)
    outward = spine * tube.cos()[:, None] + tube.sin()[:, None] * torch.tensor([0, 0, 1])
    return Cloud(spine + 0.3 * outward, outward)


def cosines(truth):
    return (estimate_normals(Cloud(truth.points)).normals * truth.normals).sum(1)


def test_a_torus_in_any_units_and_with_repeated_points():
    truth = torus(4000)
    assert cosines(truth).min() > 0.9
    assert cosines(Cloud(truth.points.repeat(20, 1) / 100 + 5e6, truth.normals.repeat(20, 1))).min() > 0.9


def test_separate_pieces_and_a_stray_point():
    truth = torus(3000)
    points = torch.cat([truth.points, truth.points + 2, torch.full((1, 3), 1e7)])
    found = estimate_normals(Cloud(points)).normals[:-1]
    assert (found * truth.normals.repeat(2, 1)).sum(1).min() > 0.8


def test_a_large_cloud_follows_its_sample(monkeypatch):
    monkeypatch.setattr(normals, "MOST_ORIENTED", 3000)
    monkeypatch.setattr(normals, "PAIRS_AT_ONCE", 16_000)
    assert cosines(torus(7500)).min() > 0.9


def test_a_concave_outline():
    angle = torch.arange(600.0) * 2 * pi / 600
    radius = 1 + 0.3 * (5 * angle).cos()
    turn = angle + 2 * radius  # twisted, so that parts of it face the centre
    points = radius[:, None] * torch.stack([turn.cos(), turn.sin()], dim=1)
    tangents = points.roll(-1, 0) - points.roll(1, 0)
    truth = Cloud(points, tangents.flip(1) * torch.tensor([1, -1]))
    assert ((truth.normals * points).sum(1) < 0).any() and cosines(truth).min() > 0


def test_both_sides_of_a_plate_thinner_than_a_neighborhood():
    truth = sample_surface(trimesh.creation.box([1, 1, 0.03]), 4000)
    assert (cosines(truth) > 0).float().mean() > 0.95


def test_open_surfaces_take_one_side():
    x, y, noise = uniform(3, 5000)
    ground = torch.stack([x, y, 0.05 * (9 * x).sin() * (7 * y).sin() + 0.005 * noise], dim=1)
    assert (estimate_normals(Cloud(ground)).normals[:, 2] > 0).all()
    bowl = normalize(uniform(2000, 3) - torch.tensor([0.5, 0.5, 1]), dim=1)
    assert cosines(Cloud(bowl, bowl)).min() > 0.9


def test_a_chair():
    assert (cosines(sample_surface(oe.shapes.make("chair", 0), 10_000)) > 0).float().mean() > 0.97


def test_a_real_chair(real_data):
    mesh = princeton.read_mesh(princeton.files(real_data("princeton"), "chair", "train")[0], "chair")
    assert (cosines(sample_surface(mesh, 10_000)) > 0).float().mean() > 0.99


@pytest.mark.parametrize("points", [[[1, 2, 3]], [[1, 2, 3]] * 5, [[i, 0, 0] for i in range(30)]])
def test_points_without_a_plane_get_unit_normals_and_keep_their_labels(points):
    cloud = estimate_normals(Cloud(points, labels=range(len(points))))
    assert torch.allclose(cloud.normals.norm(dim=1), torch.ones(len(points)))
    assert cloud.labels.tolist() == list(range(len(points)))


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="3 or more"):
        estimate_normals(torus(10), neighbors=2)
    with pytest.raises(ValueError, match="use scan"):
        estimate_normals(trimesh.creation.box())
