import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import octree_edu as oe
from octree_edu.matching import register, registration, spread_sample, training_pairs


def sample(category, seed=0, count=1000):
    return spread_sample(oe.shapes.make(category, seed), count)


def turned(cloud, seed, scale=1.0, shift=0.0):
    turn = torch.tensor(Rotation.random(random_state=seed).as_matrix())
    return oe.Cloud(cloud.points @ turn * scale + shift, cloud.normals.double() @ turn, cloud.labels)


@pytest.mark.parametrize("stiffness", [0.0, 1.0, 30.0])
def test_the_energy_falls(stiffness):
    energies = register(sample("chair", 0), sample("chair", 1), stiffness=stiffness).energies
    assert len(energies) == 11 and (energies.diff() <= 1e-6).all() and energies[-1] < 0.98 * energies[0]


def test_offsets_minimise_the_energy_as_written():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(40, 3)), random.normal(size=(50, 3))
    path, energies, _ = registration._deform(*(np.pad(p, ((0, 0), (0, 1))) for p in (a, b)), 1, 0.7)
    a, b = torch.tensor(a), torch.tensor(b)
    near = torch.cdist(a, a).argsort(1)[:, 1:7]
    offsets = (torch.tensor(path[1]) - a).requires_grad_()
    rough = 0.7 * (offsets[:, None] - offsets[near]).square().sum()
    ((a + offsets - b[torch.cdist(a, b).argmin(1)]).square().sum() + rough).backward()
    assert offsets.grad.abs().max() < 1e-9
    assert energies[1] == pytest.approx((torch.cdist(a + offsets, b).amin(1).square().sum() + rough).item())


def test_a_known_deformation_is_recovered():
    a = sample("airplane")
    x, y, z = a.points.T
    bent = oe.Cloud(torch.stack([1.2 * x, y, z + 0.3 * x**2 + 0.15 * y**2], 1), labels=a.labels)
    found = register(turned(a, 3), bent)
    rigid, boxes, final = ((p - bent.points).norm(dim=1).mean() for p in (found.turned, *found.path[[0, -1]]))
    assert final < boxes < rigid and final < 0.03
    assert (a.points[found.b_to_a] - a.points).norm(dim=1).mean() < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_a_turned_copy_far_away_is_matched_exactly_and_not_mirrored(seed):
    a = sample("chair", seed)
    b = turned(a, seed, scale=1e3, shift=5e6)
    found = register(a, b)
    assert (found.a_to_b == torch.arange(len(a))).all() and (found.b_to_a == found.a_to_b).all()
    assert torch.allclose(found.path[-1], b.points, rtol=0, atol=1.0)


def test_landmarks_of_two_airplanes_meet():
    meshes = [oe.shapes.make("airplane", seed) for seed in (0, 1)]
    a, b = (spread_sample(mesh, 1000) for mesh in meshes)
    marks_a, marks_b = (
        torch.tensor(mesh.vertices[list(oe.shapes.landmarks(mesh).values())]) for mesh in meshes
    )
    matches = register(turned(a, 0), b).a_to_b[torch.cdist(marks_a, a.points).argmin(1)]
    assert (b.points[matches] - marks_b).norm(dim=1).mean() < 0.1


def test_eight_arms_get_eight_partners():
    a, b = sample("octopus", 0, 2000), sample("octopus", 1, 2000)
    found = register(a, b)
    assert len(found.pieces_a.unique()) == len(found.pieces_b.unique()) == 9
    assert (found.pieces_b[found.a_to_b] == found.pieces_a).all()
    assert (b.labels[found.a_to_b] == a.labels).all()


def test_a_part_that_the_other_shape_lacks_has_no_partner():
    a = sample("airplane")
    found = register(a, a[a.labels != 1])
    assert (a.labels == 1).any() and ((found.a_to_b < 0) == (a.labels == 1)).all()
    assert (found.b_to_a >= 0).all()


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_handful_of_points_is_no_error(count):
    a = sample("chair")[:count]
    assert (a.labels[register(a, a).a_to_b] == a.labels).all()


def test_bad_input_is_named():
    a = sample("chair")
    with pytest.raises(ValueError, match="with labels"):
        register(a, oe.Cloud(a.points))
    with pytest.raises(ValueError, match="spread_sample"):
        register(oe.shapes.make("chair"), a)
    with pytest.raises(ValueError, match="no label in common"):
        register(a, oe.Cloud(a.points, labels=a.labels + 50))
    with pytest.raises(ValueError, match="stiffness"):
        register(a, a, stiffness=-1)
    with pytest.raises(ValueError, match="at least 2"):
        training_pairs([a])


def test_training_pairs_go_both_ways_and_are_cached(monkeypatch):
    meshes = [oe.shapes.make("chair", seed) for seed in range(4)]
    samples, maps = training_pairs(meshes, 300, partners=1)
    assert set(maps) == {(i, (i + step) % 4) for i in range(4) for step in (1, -1)}
    assert torch.equal(maps[1, 0], register(samples[0], samples[1]).b_to_a)
    monkeypatch.setattr("scipy.sparse.linalg.splu", None)  # a second registration would need it
    assert torch.equal(training_pairs(meshes, 300, partners=1).maps[3, 0], maps[3, 0])
