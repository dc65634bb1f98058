import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.data.augment import random_rotation, transformed
from octree_edu.geometry import sample_surface
from octree_edu.geometry.descriptors import CHANNELS, describe_points


def test_turning_mirroring_moving_and_scaling_change_nothing():
    cloud = sample_surface(oe.shapes.make("octopus", 1), 1500)
    moved = transformed(cloud, -250 * random_rotation(np.random.default_rng(0)))
    first, second = describe_points(cloud), describe_points(oe.Cloud(moved.points + 4e6, moved.normals))
    assert first.shape == (1500, CHANNELS)
    assert ((first - second).abs() < 0.01).float().mean(0).min() > 0.99


def test_a_sphere_has_the_closed_form():
    found = describe_points(sample_surface(trimesh.creation.icosphere(4, radius=7), 3000)).mean(0)
    # The antipode is twice as far as the mean point. The mean chord is 4/3, and the mean arc pi/2.
    assert found[21] == pytest.approx(2, abs=0.15)
    assert found[29] == pytest.approx(4 / 3 / (np.pi / 2), abs=0.08)
    # The ball inside is the sphere itself, and the one outside has no end.
    assert (found[30:32].exp() - 0.5).tolist() == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize("spread", [[0, 0, 0], [1, 0, 0], [1, 1, 0]])
def test_flat_and_broken_clouds_give_finite_numbers(spread):
    points = np.random.default_rng(0).random((60, 3)) + 50 * (np.arange(60) % 2)[:, None]
    assert describe_points(oe.Cloud(points * spread, torch.eye(3)[[2] * 60])).isfinite().all()


def test_a_cloud_without_normals_is_refused():
    with pytest.raises(ValueError, match="with normals"):
        describe_points(oe.Cloud(np.random.default_rng(0).random((50, 3))))
