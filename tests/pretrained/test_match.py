from functools import cache

import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.data.augment import random_rotation
from octree_edu.geometry import sample_surface
from octree_edu.matching import ShapeDescriptor
from octree_edu.pretrained import matching, train_matching
from octree_edu.training.checkpoints import load_weights

TURNS = [random_rotation(np.random.default_rng(seed)) for seed in range(2)]
A, B = oe.shapes.make("chair", 1), oe.shapes.make("chair", 2)
MARKS_A, MARKS_B = (list(oe.shapes.landmarks(mesh).values()) for mesh in (A, B))


@cache
def answer():
    return oe.match(A, B, "chair")


def miss(points):
    """From the matches of A's landmarks to B's own, on average. A chair is 1.9 high."""
    return np.linalg.norm(np.asarray(points) - B.vertices[MARKS_B], axis=1).mean()


@pytest.mark.parametrize("category", oe.shapes.CATEGORIES)
def test_unseen_shapes_are_matched(category):
    a, b = oe.shapes.make(category, 7), oe.shapes.make(category, 5)
    found, names = oe.match(a, b, category), list(oe.shapes.landmarks(a))
    assert found.shape == (len(a.vertices),) and found.dtype == torch.int64
    groups = [[names.index(name) for name in group] for group in oe.shapes.symmetries(category)]
    error = oe.metrics.GeodesicError(b, list(oe.shapes.landmarks(b).values()), groups)
    errors = error.strict if category in ("airplane", "car", "chair") else error.symmetric
    assert errors(found[list(oe.shapes.landmarks(a).values())]).median() < 0.15


@pytest.mark.parametrize(
    ("category", "seeds"), [("chair", (1, 3)), ("chair", (3, 5)), ("airplane", (302, 303))]
)
def test_unlike_shapes_are_not_turned_over(category, seeds):
    a, b = (oe.shapes.make(category, seed) for seed in seeds)
    images = b.vertices[oe.match(a, b, category)]  # both stand upright and face the same way
    assert min(np.corrcoef(a.vertices[:, axis], images[:, axis])[0, 1] for axis in range(2)) > 0.7


def test_units_place_and_orientation_change_nothing():
    a = trimesh.Trimesh(A.vertices @ TURNS[0] * 1e-4, A.faces, process=False)
    b = trimesh.Trimesh(B.vertices @ TURNS[1] * 700 + 5e6, B.faces, process=False)
    matching.shape_descriptor.cache_clear()
    state = torch.get_rng_state()
    assert (oe.match(a, b, "chair") == answer()).double().mean() > 0.99
    assert torch.equal(state, torch.get_rng_state())


def test_a_shape_is_matched_with_itself():
    assert np.linalg.norm(A.vertices[oe.match(A, A, "chair")] - A.vertices, axis=1).mean() < 0.02


@pytest.mark.parametrize("count", [400, 5000])
def test_bare_points_with_a_stray_are_matched(count):
    a = np.concatenate([A.vertices[MARKS_A], sample_surface(A, count).points, [[50, 0, 0]]])
    b = sample_surface(B, count).points.numpy()
    found = oe.match(oe.Cloud(a @ TURNS[0]), oe.Cloud(b @ TURNS[1]), "chair")
    assert len(found) == len(a) and miss(b[found[: len(MARKS_A)]]) < 0.25


def test_a_soup_with_flipped_faces_and_unused_vertices():
    corners = np.concatenate([np.full((3, 3), np.nan), B.triangles.reshape(-1, 3)])
    faces = np.random.default_rng(0).permuted(np.arange(3, len(corners)).reshape(-1, 3), axis=1)
    soup = trimesh.Trimesh(corners, faces, process=False)
    found = oe.match(A, soup, "chair")
    assert found.min() >= 3 and miss(corners[found[MARKS_A]]) < 0.2
    assert oe.match(soup, A, "chair").shape == (len(corners),)


def test_a_flat_cloud_gets_an_answer():
    sheet = oe.Cloud(np.random.default_rng(0).random((120, 3)) * [1, 1, 0])
    assert oe.match(sheet, sheet, "table").unique().numel() > 60


@pytest.mark.parametrize(
    ("shape", "category", "message"),
    [
        (A, "sofa", "Choose one of: airplane"),
        (oe.shapes.outline("fish"), "chair", "3D"),
        (oe.Cloud(np.ones((500, 3))), "chair", "only 1 separate"),
        ("chair.obj", "chair", "oe.load"),
    ],
)
def test_bad_input_is_refused(shape, category, message):
    with pytest.raises(ValueError, match=message):
        oe.match(shape, B, category)


def test_the_weights_are_small_and_the_script_writes_their_like(tmp_path):
    assert sum(matching.weights_path(name).stat().st_size for name in oe.shapes.CATEGORIES) < 5e6
    train_matching.train("vase", tmp_path, steps=2, count=2)
    shipped, new = (
        load_weights(ShapeDescriptor(5), matching.weights_path("vase", folder))
        for folder in (matching.WEIGHTS, tmp_path)
    )
    assert shipped.keys() == new.keys() and shipped["steps"] == train_matching.STEPS
