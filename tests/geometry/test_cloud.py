from itertools import product

import numpy as np
import pytest
import torch

from octree_edu.geometry import Cloud, Cube
from octree_edu.geometry.eigen import eigenvalues, smallest_axis


def test_a_cloud_holds_checked_copies():
    points = np.array([[1.0, 2, 3], [4, 5, 6]])
    cloud = Cloud(points[::-1], [[0, 3, 4], [0, 0, 0]], [2.0, 1.0])
    points[:] = 0
    assert cloud.points.tolist() == [[4, 5, 6], [1, 2, 3]] and cloud.points.dtype == torch.float64
    assert torch.allclose(cloud.normals, torch.tensor([[0, 0.6, 0.8], [0, 0, 0]]))
    assert cloud.labels.tolist() == [2, 1] and cloud.labels.dtype == torch.int64
    assert Cloud(torch.ones(1, 2)).points.dtype == torch.float32
    assert repr(cloud) == "Cloud(2 points in 3D, with normals and labels)"


@pytest.mark.parametrize(
    "rows", [1, np.int64(1), torch.tensor(1), slice(1, 2), [1], torch.tensor([False, True, False])]
)
def test_rows_take_their_normals_and_labels_along(rows):
    part = Cloud(2 * np.eye(3), np.eye(3), [5, 6, 7])[rows]
    assert (part.points.tolist(), part.normals.tolist(), part.labels.tolist()) == (
        [[0, 2, 0]],
        [[0, 1, 0]],
        [6],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "at least 1"),
        ((np.zeros((3, 5)),), r"not \(3, 5\)"),
        (([[0, 0], [0, np.inf]],), "1 of 2 points .* index 1"),
        ((np.eye(3), np.eye(3)[:2]), "one normal per point"),
        ((np.eye(3), None, [0, 1]), "one label per point"),
        ((np.eye(3), None, [0, 1, 0.5]), "whole numbers"),
        ((np.eye(3), None, list("abc")), "whole numbers"),
    ],
)
def test_bad_clouds_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Cloud(*arguments)


def test_a_cube_is_centred_on_the_points_and_keeps_their_digits():
    points = torch.tensor([[5e6, 1.0], [5e6 + 0.004, 1.002]], dtype=torch.float64)
    cube = Cube.around(points)
    assert np.allclose(cube.to_unit(points), [[0, 0.25], [1, 0.75]], atol=1e-6)
    assert np.allclose(cube.from_unit(cube.to_unit(points)), points, rtol=0, atol=1e-9)
    assert Cube.around(torch.tensor([[3.0, 4.0]])) == Cube((2.5, 3.5), 1.0)


def test_bounds_are_closed_and_checked():
    corners = torch.tensor(list(product([-0.1, 0.1], repeat=3)))
    assert Cube.around(corners, (-0.1, 0.1)) == Cube((-0.1,) * 3, 0.2)
    with pytest.raises(ValueError, match="7 of 8 points.*from -0.1.* to 0.1"):
        Cube.around(corners, (-1, 0))
    for bounds in [(1, -1), (0, np.inf), 1, (0, 1, 2)]:
        with pytest.raises(ValueError, match="bounds must be"):
            Cube.around(corners, bounds)


@pytest.mark.parametrize(("dim", "rank"), [(2, 2), (2, 1), (3, 3), (3, 2), (3, 1), (3, 0)])
def test_closed_form_eigenvalues_match_lapack(dim, rank):
    factors = torch.randn(200, dim, rank, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    matrices = factors @ factors.mT
    values, axes = torch.linalg.eigvalsh(matrices), smallest_axis(matrices)
    assert torch.allclose(eigenvalues(matrices), values, atol=1e-6)
    assert torch.allclose((matrices @ axes[..., None])[..., 0], values[:, :1] * axes, atol=1e-6)
    assert np.allclose(axes.norm(dim=1), 1)
