"""Every reader, given a set that is missing, empty, partial or one folder off."""

import re

import pytest

import octree_edu as oe
from octree_edu.data import bhcp, coseg, landmarks, modelnet, princeton, r2n2, shapenet_core, shapenet_part
from octree_edu.data.sources import SOURCES

# Each set's reader, and the least that passes for the set.
SETS = {
    "princeton": (princeton, ["Cup/24.off", "Cup/24_labels.txt"]),
    "landmarks": (landmarks, ["24.vts", "inner/note"]),
    "modelnet10": (modelnet, ["chair/train/chair_1.off"]),
    "coseg": (coseg, ["Vases/shapes/1.off", "Vases/gt/1.seg", "Vases/gt/2.seg"]),
    "bhcp": (bhcp, ["Chair/1.off", "gt/chair_gt/1.txt"]),
    "shapenet-part": (shapenet_part, ["03001627/points/a.pts", "03001627/points_label/a.seg"]),
    "shapenet-core": (shapenet_core, ["03001627/a/models/model_normalized.obj"]),
    "shapenet-renderings": (r2n2, ["03001627/a/rendering/00.png"]),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.delenv("OCTREE_EDU_DATA", raising=False)
    root = tmp_path / "home/me/data"
    for name, (_, files) in SETS.items():
        for file in files:
            path = root / SOURCES[name].folder / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    return root


@pytest.mark.parametrize("name", SETS)
def test_a_missing_or_empty_set_says_how_to_get_it(root, tmp_path, name):
    source = SOURCES[name]
    (tmp_path / "a/b/empty" / source.folder).mkdir(parents=True)
    remedy = f"octree-edu download {name} " if source.archives else re.escape(source.page)
    for folder in (None, tmp_path / "a/c/absent", tmp_path / "a/b/empty"):
        with pytest.raises(FileNotFoundError, match=f"{folder or ''}.*Expected .*{source.folder}.*{remedy}"):
            SETS[name][0].find(folder)


@pytest.mark.parametrize("name", SETS)
def test_a_folder_too_high_too_deep_or_beside_gets_one_suggested_that_works(root, name):
    reader, own = SETS[name][0], root / SOURCES[name].folder
    deeper = next(path for path in own.iterdir() if path.is_dir())
    beside = root / ("BHCP" if name == "coseg" else "COSEG")
    for folder, meant in [(root.parent, own), (deeper, own), (beside, root), (root / "mistyped", root)]:
        with pytest.raises(FileNotFoundError, match=rf"Expected .*Did you mean {re.escape(str(meant))}\?"):
            reader.find(folder)
        assert reader.find(meant) == own


def test_part_of_a_set_is_read_with_a_warning_that_counts(root):
    for call, arguments, message in [
        (princeton.classes, (), "1 of the 19 classes.*download princeton"),
        (princeton.files, ("cup", "all"), "1 of the 20 meshes"),
        (modelnet.categories, (), "1 of the 4,899 meshes.*download modelnet10"),
        (modelnet.files, ("chair", "train"), "1 of the 4,899 meshes"),
        (coseg.files, ("vases", "all"), "1 of the 2 labelled meshes"),
        (bhcp.classes, (), "1 of the 4 classes"),
        (shapenet_part.classes, (), "1 of the 16 categories"),
        (shapenet_core.categories, (), "1 of the 13 categories"),
    ]:
        with pytest.warns(match=message):
            assert len(call(root, *arguments)) == 1
    (root / "ModelNet10").rename(root / "ModelNet40")
    with pytest.warns(match="1 of the 12,311 meshes.*download modelnet40"):
        modelnet.categories(root, 40)


@pytest.mark.parametrize(
    ("reader", "category", "mesh", "missing"),
    [
        (princeton, "cup", "princeton/Cup/28.off", "28_labels.txt"),
        (coseg, "vases", "COSEG/Vases/shapes/3.off", "3.seg"),
        (bhcp, "chair", "BHCP/gt/chair_gt/2.txt", "2.off"),
        (shapenet_part, "chair", "ShapeNetPart/03001627/points/b.pts", "b.seg"),
    ],
)
def test_half_of_a_pair_is_refused_before_anything_is_read(root, reader, category, mesh, missing):
    (root / mesh).touch()
    with pytest.raises(FileNotFoundError, match=f"Expected .*{missing}. Unpack the whole set"):
        reader.files(root, category, "all")


@pytest.mark.parametrize("table", ["classification", "cost"])
def test_the_paper_preset_asks_for_modelnet40(table, tmp_path):
    with pytest.raises(ValueError, match="download modelnet40"):
        oe.reproduce(table, "paper", tmp_path, tmp_path / "runs")


def test_completion_says_where_the_cars_belong(tmp_path):
    (chair := tmp_path / "ShapeNetCore.v2/03001627/0/models").mkdir(parents=True)
    (chair / "model_normalized.obj").touch()
    with pytest.raises(ValueError, match=r"car meshes in .*02958343"):
        oe.reproduce("completion", "paper", tmp_path, tmp_path / "runs")
