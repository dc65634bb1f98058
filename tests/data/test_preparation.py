import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.data.preparation import align, carry_labels, prepare
from octree_edu.geometry import sample_surface
from octree_edu.metrics import accuracy


@pytest.fixture(scope="module")
def chair():
    mesh = oe.shapes.make("chair", 1)
    return mesh, sample_surface(mesh, 2500)


def test_labels_go_to_the_scan_and_come_back(chair):
    mesh, sample = chair
    dense, sparse = prepare(oe.Cloud(sample.points, labels=sample.labels), mesh, views=6)
    truth = oe.scan(mesh, 6, 128)
    assert torch.equal(dense.points, truth.points)
    torch.testing.assert_close(dense.normals, truth.normals)
    assert accuracy(dense.labels, truth.labels) > 0.98
    assert torch.equal(sparse.labels, sample.labels)
    assert accuracy(carry_labels(dense, sparse), sample.labels) > 0.99


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (10, 5e6)])
def test_points_drop_straight_onto_a_box_whatever_its_winding_and_units(scale, shift):
    box = trimesh.creation.box((2, 1.5, 1))
    sample = sample_surface(box, 800)
    sample = sample[
        ((sample.points.abs() - torch.tensor([1, 0.75, 0.5])) > -0.1).sum(1) == 1
    ]  # off the edges
    lifted = sample.points + 0.002 * sample.normals * (-1) ** torch.arange(len(sample))[:, None]
    inside_out = trimesh.Trimesh(box.vertices * scale + shift, box.faces[:, ::-1], process=False)
    sparse = prepare(oe.Cloud(lifted * scale + shift, labels=np.zeros(len(sample))), inside_out).sparse
    torch.testing.assert_close((sparse.points - shift) / scale, sample.points, atol=1e-6, rtol=0)
    torch.testing.assert_close(sparse.normals, sample.normals)


def test_a_hidden_part_does_not_label_the_outside():
    outer, inner = trimesh.creation.box((1, 1, 1)), trimesh.creation.box((0.8, 0.8, 0.8))
    points = torch.cat([sample_surface(box, 500, seed).points for seed, box in enumerate((outer, inner))])
    dense, sparse = prepare(oe.Cloud(points, labels=np.arange(1000) // 500), outer + inner, resolution=32)
    assert not dense.labels.any() and sparse.labels.sum() == 500


def test_labels_do_not_pass_through_a_thin_plate():
    source = oe.Cloud(
        [[0, 0, 0.001], [0.02, 0, -0.001], [1, 0, 0]], [[0, 0, 1], [0, 0, -1], [1, 0, 0]], [0, 1, 2]
    )
    assert carry_labels(source, oe.Cloud([[0, 0, -0.001]], [[0, 0, -1]])).tolist() == [1]
    assert carry_labels(source, oe.Cloud([[0, 0, -0.001]])).tolist() == [0]


def check_alignment(mesh):
    def moved(points):
        return np.asarray(points) @ [[0, 0, 30], [0, 30, 0], [-30, 0, 0]] + [5, -200, 7]

    before, truth = mesh.vertices.copy(), moved(mesh.triangles)
    aligned = align(mesh, oe.Cloud(moved(sample_surface(mesh, 2500).points)))
    assert np.abs(aligned.triangles - truth).max() < 0.005 * 30 * mesh.extents.max()
    assert np.array_equal(mesh.vertices, before)


def test_a_mesh_in_another_frame_is_aligned(chair):
    check_alignment(chair[0])


def test_a_real_shapenet_mesh_is_aligned(real_data):
    check_alignment(oe.load(min(real_data("ShapeNetCore.v2").glob("03001627/*/models/model_normalized.obj"))))


def test_bad_input(chair):
    mesh, sample = chair
    with pytest.raises(ValueError, match="do not fit the mesh"):
        prepare(sample, oe.shapes.make("chair", 2))
    with pytest.raises(ValueError, match="need labels"):
        prepare(oe.Cloud(sample.points), mesh)
    with pytest.raises(ValueError, match="needs a mesh"):
        prepare(sample, sample)
    with pytest.raises(ValueError, match="at least 4 points"):
        prepare(sample[:2], mesh)
    with pytest.raises(ValueError, match="no labels"):
        carry_labels(oe.Cloud(sample.points), sample)
