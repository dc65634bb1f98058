"""The Princeton and ModelNet readers, on made-up folders and, where they are present, on the real sets."""

import numpy as np
import pytest
import trimesh

import octree_edu as oe
from octree_edu.data import modelnet, princeton

pytestmark = pytest.mark.filterwarnings("ignore:.* has only .* of the")

TETRAHEDRON = "OFF\n4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Cups 81 to 100, so that sorting as text would go wrong; and ModelNet10, unpacked into its own name."""
    monkeypatch.delenv("OCTREE_EDU_DATA", raising=False)
    files = {f"LabeledDB_new/Cup/{number}.off": TETRAHEDRON for number in range(81, 101)}
    files |= {name.replace(".off", "_labels.txt"): "handle\r\n2 4 \r\nbody\r\n3 1\r\n" for name in files}
    for name in ("chair/train/chair_2", "chair/train/chair_1", "chair/train/._chair_1", "chair/test/chair_3"):
        files[f"ModelNet10/ModelNet10/{name}.off"] = TETRAHEDRON
    files["ModelNet10/ModelNet10/bed/train/bed_1.off"] = TETRAHEDRON
    for name, text in files.items():
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return tmp_path / "data"


def stems(paths):
    return [path.stem for path in paths]


def test_princeton_labels_count_faces_from_one_and_parts_by_name(root):
    mesh = princeton.read(root, "Cup", "train")[0]
    assert mesh.face_attributes["label"].tolist() == [0, 1, 0, 1]
    assert mesh.metadata.items() >= {"parts": ["body", "handle"], "category": "cup", "name": "81"}.items()
    assert princeton.classes(root) == ["cup"]


def test_every_fourth_shape_is_held_out_even_if_one_is_missing(root):
    (root / "LabeledDB_new/Cup/82.off").unlink()
    assert stems(princeton.files(root, "cup", "test")) == ["84", "88", "92", "96", "100"]
    assert stems(princeton.files(root, "cup", "train")) == [
        str(n) for n in range(81, 100) if n % 4 and n != 82
    ]
    assert len(princeton.files(root, "cup", "all")) == 19


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("body\n1 2 3\n", "1 of the mesh's 4 faces have no label"),
        ("body\n0 1 2 3\n", "outside the mesh's 1 to 4"),
        ("lid\n1 2 3 4\n", "'lid', is none of the parts"),
    ],
)
def test_labels_that_do_not_fit_are_refused(root, text, message):
    (root / "LabeledDB_new/Cup/84_labels.txt").write_text(text)
    with pytest.raises(ValueError, match=f"84_labels.txt: .*{message}"):
        princeton.read(root, "cup", "test")


def test_modelnet_lists_the_official_split(root):
    assert modelnet.categories(root) == ["bed", "chair"]
    assert stems(modelnet.files(root, "Chair", "train")) == ["chair_1", "chair_2"]
    assert stems(modelnet.files(root, "chair", "all")) == ["chair_1", "chair_2", "chair_3"]


def test_a_set_is_found_from_its_folder_its_parent_or_the_environment(root, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_DATA", str(root))
    for reader, own in [(princeton, root / "LabeledDB_new"), (modelnet, root / "ModelNet10/ModelNet10")]:
        assert reader.find(own) == reader.find(str(own.parent)) == reader.find() == own


def test_a_folder_one_level_off_gets_the_right_one_suggested(root):
    for reader, folder, meant in [
        (princeton, root / "LabeledDB_new/Cup", "LabeledDB_new"),
        (modelnet, root / "ModelNet10/ModelNet10/chair/train", "ModelNet10"),
        (princeton, root.parent, "LabeledDB_new"),
        (modelnet, root.parent, "ModelNet10"),
    ]:
        with pytest.raises(FileNotFoundError, match=rf"Expected .*\.off.*Did you mean .*{meant}\?"):
            reader.find(folder)


def test_what_is_missing_is_named(root):
    (root / "LabeledDB_new/Cup/84_labels.txt").unlink()
    (root / "ModelNet10.zip").touch()
    for call, arguments, message in [
        (princeton.find, (), "set OCTREE_EDU_DATA"),
        (princeton.read, (root, "cup", "test"), "Expected .*84_labels.txt"),
        (princeton.read, (root, "chair", "test"), "has only: cup"),
        (princeton.read, (root, "sofa", "test"), "no class 'sofa'"),
        (princeton.read, (root, "cup", "val"), "split must be"),
        (modelnet.find, (root / "ModelNet10.zip",), "unpack it first"),
        (modelnet.find, (root, 40), "Expected ModelNet40"),
        (modelnet.files, (root, "sofa", "test"), "Choose from: bed, chair"),
        (modelnet.files, (root, "bed", "test"), "Expected .off files"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(*arguments)


def test_real_princeton(real_data):
    folder = real_data("princeton")
    assert princeton.classes(folder) == list(princeton.PARTS)
    for category in princeton.PARTS:
        paths = princeton.files(folder, category, "all")
        assert len(paths) == 20 and princeton.files(folder, category, "test") == paths[3::4]
    path = princeton.files(folder, "chair", "train")[0]
    mesh = princeton.read_mesh(path, "chair")
    assert np.array_equal(mesh.triangles, trimesh.load_mesh(path, process=False).triangles)
    # Labels that fit their faces change only along the few borders between parts.
    left, right = mesh.face_attributes["label"][mesh.face_adjacency.T]
    assert 0 < (left != right).mean() < 0.03


def test_real_modelnet(real_data):
    folder = real_data("ModelNet10")
    assert len(modelnet.categories(folder)) == 10
    for path in modelnet.files(folder, "chair", "train")[:3]:
        assert np.array_equal(oe.load(path).triangles, trimesh.load_mesh(path, process=False).triangles)
