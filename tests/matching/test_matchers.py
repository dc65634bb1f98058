"""The Surface, the baselines and the regularised map, where the right answer is known."""

from functools import cache

import numpy as np
import pytest
import torch
import trimesh
from scipy.optimize import linear_sum_assignment
from torch.nn.functional import normalize

import octree_edu as oe
from octree_edu import matching
from octree_edu.data.augment import random_rotation
from octree_edu.geometry import sample_surface
from octree_edu.matching import Surface
from octree_edu.matching.alignment import best_turn
from octree_edu.matching.regularised import transport

TURN = random_rotation(np.random.default_rng(0))


def moved(mesh, scale=30.0, shift=7.0):
    return trimesh.Trimesh(mesh.vertices @ TURN * scale + shift, mesh.faces, process=False)


@cache
def twins(category="chair"):
    """A shape, its Surface, and that of a turned copy with its vertices in reverse and so other samples."""
    chair = oe.shapes.make(category, 2)
    copy = trimesh.Trimesh(chair.vertices[::-1], len(chair.vertices) - 1 - chair.faces[::-1], process=False)
    return chair, Surface(chair), Surface(moved(copy))


def miss(found, category="chair"):
    """The mean distance from the right answer, on a shape 1.9 long."""
    vertices = twins(category)[0].vertices
    return np.linalg.norm(vertices[::-1][found] - vertices, axis=1).mean()


@pytest.mark.parametrize(("scale", "shift"), [(1e-5, 0), (3, 5e6)])
def test_a_surface_does_not_depend_on_the_pose(scale, shift):
    chair, surface, _ = twins()
    again = Surface(moved(chair, scale, shift))
    assert torch.allclose(again.places, surface.places, atol=1e-2)
    assert torch.cdist(again.points, surface.points).amin(1).mean() < 0.01


def test_a_surface_is_never_mirrored_and_its_normals_face_out():
    chair, surface, _ = twins()
    assert trimesh.Trimesh(surface.places, chair.faces).volume > 0
    ball = trimesh.creation.icosphere(3).vertices
    for normals in (None, ball, -ball, ball * np.resize([1, -1], (len(ball), 1))):
        found = Surface(oe.Cloud(ball, normals))
        assert (found.points * found.normals).sum(1).min() > 0.9


def test_paths_on_a_sphere_are_arcs():
    ball = Surface(trimesh.creation.icosphere(3))
    arcs = (ball.points @ ball.points[:256].T).clamp(-1, 1).acos()
    assert (ball.paths - arcs / arcs.mean()).abs().mean() < 0.03


def test_a_sharp_plan_is_the_best_assignment():
    cost = torch.rand(7, 7, generator=torch.Generator().manual_seed(1))
    plan = transport(cost, blur=0.02, slack=1, rounds=500)
    assert plan.argmax(1).tolist() == linear_sum_assignment(cost)[1].tolist()
    assert torch.allclose(torch.stack([plan.sum(0), plan.sum(1)]), torch.tensor(1 / 7), atol=0.005)


def test_the_best_turn_is_never_a_mirror():
    points = torch.from_numpy(np.random.default_rng(1).normal(size=(20, 3)))
    assert np.allclose(best_turn(points.T @ points @ torch.from_numpy(TURN)), TURN)
    assert torch.linalg.det(best_turn(-points.T @ points)) == pytest.approx(1)


def test_the_map_tells_left_from_right_where_descriptors_cannot():
    _, a, b = twins()
    described = [normalize(each.described[:1024, 76:], dim=1) for each in (a, b)]
    assert miss(matching.nearest_map(a, b, *described)) > 0.15
    assert miss(matching.regularised_map(a, b, *described)) < 0.04


def test_baselines_find_a_turned_copy():
    _, a, b = twins()
    assert miss(matching.random_map(a, b)) > 0.5
    assert miss(matching.pca_map(a, b)) < 0.04
    assert miss(matching.zoomout_map(*map(matching.Spectrum, twins("airplane")[1:])), "airplane") < 0.06


def test_a_spheres_spectrum_is_its_harmonics():
    values = matching.Spectrum(Surface(trimesh.creation.icosphere(3))).values[:16]
    assert values.tolist() == pytest.approx(
        [n * (n + 1) / 12 for n in range(4) for _ in range(2 * n + 1)], abs=0.06
    )


def test_the_part_prior_learns_parts():
    chair, a, b = twins()
    torch.manual_seed(0)
    prior = matching.PartPrior(4)
    oe.fit(prior, prior.examples([a]), 60, batch_size=1, progress=False)
    assert (prior.probabilities(a).argmax(1) == a.labels).float().mean() > 0.9
    heights = chair.vertices[::-1, 2][matching.nearest_map(a, b, prior.describe(a), prior.describe(b))]
    assert np.abs(heights - chair.vertices[:, 2]).mean() < 0.1
    with pytest.raises(ValueError, match="no labels"):
        prior.examples([b])


def test_training_pairs_are_carried_to_the_surfaces_own_points():
    chair, a, _ = twins()
    sample = sample_surface(chair, 4000)
    partners = torch.arange(4000).where(sample.labels != 0, -1)
    ((first, second, found),) = matching.pair_examples(
        [a, a], matching.TrainingPairs([sample] * 2, {(0, 1): partners})
    )
    assert ((found < 0) == (first[0].labels == 0)).float().mean() > 0.95
    assert (second[0].points[found] - first[0].points)[found >= 0].norm(dim=1).mean() < 0.02
