"""Each file in tests/inputs stands for a kind of fault."""

from itertools import product

import numpy as np
import pytest
import torch

import octree_edu as oe

CORNERS = np.array(list(product([-1, 1], [-0.5, 0.5], [-0.25, 0.25])))


@pytest.mark.parametrize("name", ["glued-header.off", "UPPER.STL", "two-materials.obj"])
def test_meshes_of_the_box(inputs, name):
    mesh = oe.load(inputs / name)
    assert len(mesh.faces) == 12 and mesh.is_watertight
    assert mesh.extents == pytest.approx([2, 1, 0.5]) and mesh.volume == pytest.approx(1)


def test_materials_do_not_reorder_faces_or_drop_vertices(inputs):
    path = inputs / "two-materials.obj"
    written = [line.split()[1:] for line in path.read_text().splitlines() if line.startswith("f ")]
    mesh = oe.load(path)
    assert np.array_equal(mesh.vertices, [[0, 0, 0], *CORNERS])
    assert np.array_equal(mesh.faces + 1, np.array(written, dtype=int))


def test_parts_are_moved_to_their_places(inputs):
    assert oe.load(inputs / "moved-parts.glb").extents.max() == pytest.approx(6)


def test_a_ply_of_points_keeps_its_normals(inputs):
    cloud = oe.load(inputs / "points-with-normals.ply")
    assert np.array_equal(cloud.points, CORNERS)
    assert np.allclose(cloud.normals, CORNERS / np.linalg.norm(CORNERS[0]), atol=1e-5)


def test_survey_coordinates_keep_their_millimetres(inputs):
    cloud = oe.load(inputs / "survey.xyz")
    assert np.ptp(cloud.points.numpy(), axis=0) == pytest.approx([0.2, 0.1, 0.05], abs=1e-6)
    assert oe.Octree.from_shape(cloud, depth=4).level(4).occupied.sum() == 8


@pytest.mark.parametrize("name", ["spreadsheet.csv", "count-first.pts", "colours-not-normals.txt"])
def test_tables_of_the_corners(inputs, name):
    cloud = oe.load(inputs / name)
    assert np.array_equal(cloud.points, CORNERS) and cloud.normals is None and cloud.labels is None


def test_opposite_normals_in_one_cell_leave_a_unit_normal(inputs):
    tree = oe.Octree.from_shape(oe.load(inputs / "thin-sheet.xyz"), depth=4)
    normals = tree.features("normal")[tree.level(4).occupied]
    assert torch.allclose(normals.abs(), torch.tensor([0.0, 0, 1]).expand(10, 3), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nan.xyz", "Line 9: 'nan'"),
        ("bad-index.off", r"Face 1 refers to a vertex index \(7"),
        ("no-area.obj", "no area"),
        ("empty.obj", "empty"),
    ],
)
def test_errors_name_the_file_and_the_cause(inputs, name, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        oe.load(inputs / name)


def test_a_wrong_path_or_type_is_explained(inputs, tmp_path):
    with pytest.raises(FileNotFoundError, match="chair.obj does not exist"):
        oe.load(tmp_path / "chair.obj")
    with pytest.raises(ValueError, match="is a folder"):
        oe.load(tmp_path)
    (tmp_path / "scan.las").touch()
    with pytest.raises(ValueError, match=r"not known.*\.ply"):
        oe.load(tmp_path / "scan.las")
    with pytest.raises(ValueError, match="for tables of points"):
        oe.load(inputs / "UPPER.STL", columns="x y z")
