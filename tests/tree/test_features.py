import numpy as np
import pytest
import torch

import octree_edu as oe


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("count", [60, 3000])
def test_features_match_a_loop_over_cells(dim, count):
    rng = np.random.default_rng(dim)
    normals = rng.normal(size=(count, dim))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    points, labels = normals * rng.uniform(0.85, 0.95, (count, 1)), rng.integers(0, 3, count) * 7
    tree = oe.Octree.from_shape(oe.Cloud(points, normals, labels), 3, bounds=(-1, 1))
    found = tree.features("normal", "displacement", "variation", "position", "occupancy").numpy()
    cells = np.floor((points + 1) * 4).astype(int)

    for coords, row, label in zip(tree.finest.coords.numpy(), found, tree.cell_labels(), strict=True):
        own = (cells == coords).all(1)
        if not own.any():
            assert not row.any() and label == -1
            continue
        normal, mean = normals[own].sum(0) / np.linalg.norm(normals[own].sum(0)), points[own].mean(0)
        displacement = (mean - ((coords + 0.5) / 4 - 1)) @ normal / (np.sqrt(dim) / 2 / 4)
        wider = ((cells >> up == coords >> up).all(1) for up in range(4))
        values = np.linalg.eigvalsh(np.cov(points[next(m for m in wider if m.sum() >= 8)].T))
        assert row == pytest.approx([*normal, displacement, values[0] / values.sum(), *mean, 1], abs=5e-4)
        assert label == np.bincount(labels[own]).argmax()


def test_a_thin_sheet_keeps_a_unit_normal(inputs):
    cloud = oe.load(inputs / "thin-sheet.xyz")
    tree = oe.Octree.from_shape(cloud, 5)
    assert tree.finest.occupied.sum() == 10
    normals = tree.features("normal")[tree.locate(cloud.points)]
    assert torch.allclose(normals, torch.tensor([0.0, 0.0, 1.0]).expand_as(normals), atol=1e-6)


def test_missing_normals_are_estimated_shape_by_shape():
    sphere = torch.nn.functional.normalize(torch.randn(3000, 3, generator=torch.Generator().manual_seed(0)))
    bare, inward = (oe.Octree.from_shape(oe.Cloud(sphere, normals), 4) for normals in (None, -sphere))
    trees = oe.Octree.batch([inward, bare])
    agreement = (trees.features("normal")[trees.point_rows] * sphere.repeat(2, 1)).sum(1)
    assert agreement[:3000].max() < -0.9 and agreement[3000:].min() > 0.9


def test_changing_the_features_does_not_change_the_tree():
    tree = oe.Octree.from_shape(oe.shapes.outline("circle"), 4)
    tree.features("normal").zero_()
    assert tree.features("normal").any()
    with pytest.raises(ValueError, match="normal, displacement"):
        tree.features("colour")


@pytest.mark.parametrize("largest", [5, 62, 63, 10**12])
def test_labels_are_counted_alike_whatever_their_size(largest):
    random = np.random.default_rng(0)
    labels = random.choice([-2, -1, 0, 3, largest], 300)
    tree = oe.Octree.from_shape(oe.Cloud(random.random((300, 2)), labels=labels), 4)
    for row, found in enumerate(tree.cell_labels()):
        own = labels[(tree.point_rows.numpy() == row) & (labels >= 0)].tolist()
        assert found == max(sorted(own), key=own.count, default=-1)


def test_a_label_for_each_point_needs_no_table_of_cells_by_labels():
    points = torch.cartesian_prod(*[torch.arange(500.0)] * 2)  # that table would take 500 GB
    tree = oe.Octree.from_shape(oe.Cloud(points, labels=torch.arange(len(points))), 9)
    assert torch.equal(tree.cell_labels()[tree.point_rows], torch.arange(len(points)))
