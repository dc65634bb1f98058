"""The COSEG and BHCP readers, on made-up folders. Neither has been tried on the real files."""

import numpy as np
import pytest

from octree_edu.data import bhcp, coseg, shapes

pytestmark = pytest.mark.filterwarnings("ignore:.* has only .* of the")

PYRAMID = "OFF\n5 5 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n0 0 1\n4 3 2 1 0\n3 0 1 4\n3 1 2 4\n3 2 3 4\n3 3 0 4\n"
POINTS = "VALID\n1 0 0 1 0 0 1\n-1 0 0 0 0 0 0\n0 .2 .3 .5 0.3 0.6 0\n1 .5 .5 0 0.5 0 0\n"


@pytest.fixture
def root(tmp_path):
    files = {"BHCP/Chair/unmarked.off": PYRAMID}
    for number in range(7, 15):
        files[f"coseg/Vases/shapes/{number}.off"] = files[f"BHCP/Chair/{number}.off"] = PYRAMID
        files[f"coseg/Vases/gt/{number}.seg"] = (
            "2\n1\n1\n1\n1\n" if number == 7 else "4\r\n1\r\n1\r\n4\r\n1\r\n"
        )
        files[f"BHCP/gt/chair_gt/{number}.txt"] = POINTS
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(("reader", "category"), [(coseg, "vases"), (bhcp, "chair")])
def test_every_fourth_shape_is_held_out(root, reader, category):
    assert reader.classes(root) == [category]
    assert [mesh.metadata["name"] for mesh in reader.read(root, category.title(), "test")] == ["10", "14"]
    assert [int(path.stem) for path in reader.files(root, category, "train")] == [7, 8, 9, 11, 12, 13]
    with pytest.raises(ValueError, match=f"Choose from: {category}"):
        reader.files(root, "lamp", "all")


def test_coseg_numbers_parts_across_the_class_and_labels_both_halves_of_a_quad(root):
    mesh = coseg.read(root, "vases", "test")[0]
    assert mesh.metadata["parts"] == ["part 1", "part 2", "part 4"]
    assert mesh.face_attributes["label"].tolist() == [2, 2, 0, 0, 2, 0]


def test_bhcp_points_become_vertices_of_the_same_surface(root):
    mesh = bhcp.read(root, "chair", "test")[0]
    marks = shapes.landmarks(mesh)
    assert marks == {"point 0": 4, "point 2": 5, "point 3": 6}
    places = mesh.vertices[list(marks.values())]
    assert np.allclose(places, [[0, 0, 1], [0.3, 0.6, 0], [0.5, 0, 0]], atol=0.002)
    assert np.array_equal(places, list(mesh.metadata["landmarks"].values()))
    assert mesh.is_watertight and mesh.volume == pytest.approx(1 / 3) and mesh.area_faces.min() > 0


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("coseg/Vases/gt/10.seg", "1\n2\n", "5 faces, but 2 labels"),
        ("coseg/Vases/gt/10.seg", "body\n", "10.seg should hold"),
        ("BHCP/gt/chair_gt/10.txt", "0 5 5 5\n", "10.txt: .* not on the mesh"),
        ("BHCP/gt/chair_gt/10.txt", "3\n", "10.txt: .* x y z"),
        ("BHCP/gt/chair_gt/10.txt", "", "10.txt: .* no points"),
    ],
)
def test_files_that_do_not_fit_are_refused(root, name, text, message):
    (root / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        coseg.read(root, "vases", "test") if "coseg" in name else bhcp.read(root, "chair", "test")
