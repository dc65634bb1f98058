import pickle
import shutil

import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu.data import preparation, shapenet_part
from octree_edu.data.shapenet_part import classes, files, parts, read


@pytest.fixture(scope="module")
def folder(shapenet_folder):
    return shapenet_folder(points=200)


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "ShapeNetPart")


def numbers(*arguments):
    return [int(path.stem, 16) for path in files(*arguments)]


def test_there_are_50_parts_in_16_categories():
    counts = [len(parts(category)) for category in shapenet_part.CATEGORIES]
    assert (len(counts), sum(counts)) == (16, 50)


def test_both_layouts_give_the_shapes_that_were_written(folder, shapenet_folder):
    older = shapenet_folder(["table"], count=4, normals=False, points=200)
    assert (classes(folder), classes(older)) == (["chair", "table"], ["table"])
    truth = oe.geometry.sample_surface(oe.shapes.make("table", 1), 200)
    new, old = read(folder, "Table", "all")[1], read(older, "table", "all")[1]
    for cloud in (new, old):
        torch.testing.assert_close(cloud.points, truth.points, atol=1e-5, rtol=0)
        assert torch.equal(cloud.labels, truth.labels.clamp(max=2))
    torch.testing.assert_close(new.normals, truth.normals)
    assert old.normals is None and numbers(older, "table", "test") == [2, 3]


def test_the_official_split_keeps_test_shapes_out_of_training(folder):
    assert f"{5:032x}" in (folder / "train_test_split/shuffled_train_file_list.json").read_text()
    assert numbers(folder, "chair", "train") == [0, 1, 2, 3]
    assert numbers(folder, "chair", "test") == [4, 5]


def test_the_papers_split_needs_no_lists_and_reading_is_lazy(tmp_path):
    (tmp_path / "03001627").mkdir()
    for name in [*(f"{number:032x}" for number in range(30)), "._twin"]:
        (tmp_path / "03001627" / f"{name}.txt").touch()
    assert numbers(tmp_path, "chair", "test", "90/10") == [0, 10, 20]
    assert numbers(tmp_path, "chair", "train", "90/10") == [n for n in range(30) if n % 10]
    shapes = pickle.loads(pickle.dumps(read(tmp_path, "chair", "train", "90/10")))  # as workers get it
    assert len(shapes[5:]) == 22
    with pytest.raises(ValueError, match="is empty"):
        shapes[0]
    with pytest.raises(ValueError, match="90/10"):
        files(tmp_path, "chair", "test")


@pytest.mark.parametrize("version", [1, 2])
def test_meshes_give_dense_points_in_the_sparse_points_frame(shapenet_folder, version, monkeypatch):
    root = shapenet_folder(["chair"], count=1, normals=False, meshes=version)
    shapes, given = read(root, "chair", "all", meshes=root), read(root, "chair", "all")[0]
    dense = shapes[0]
    truth = oe.scan(oe.shapes.make("chair", 0))
    assert len(dense) > 10 * len(given) and oe.metrics.f_score(dense, truth) > 0.99
    assert oe.metrics.accuracy(dense.labels, preparation.carry_labels(truth, dense)) > 0.97

    # From here on, only the cache can answer.
    monkeypatch.setattr(shapenet_part, "cached", lambda kind, key, _: oe.data.cached(kind, key, None))
    sparse = shapes.sparse(0)
    assert torch.equal(sparse.labels, given.labels) and sparse.normals is not None
    assert (sparse.points - given.points).norm(dim=1).mean() < 0.003
    assert torch.equal(shapes[0].points, dense.points)


def test_a_shape_with_no_mesh_or_a_wrong_one_keeps_its_points(copy):
    with pytest.raises(ValueError, match="model_normalized.obj"):
        read(copy, "chair", "all", meshes=copy)
    model = copy / "ShapeNetCore" / "03001627" / f"{0:032x}"
    model.mkdir(parents=True)
    oe.shapes.make("table").export(model / "model.obj")
    shapes = read(copy, "chair", "all", meshes=copy)
    for index, reason in enumerate(["do not fit", "no mesh"]):
        with pytest.warns(UserWarning, match=reason):
            assert len(shapes[index]) == 200


def test_a_network_trains_on_it(folder):
    model = oe.models.SegNet(len(parts("chair")), depth=3)
    history = oe.fit(model, read(folder, "chair", "train"), steps=10, batch_size=2, progress=False)
    assert history["loss"].iloc[-1] < history["loss"].iloc[0]


def test_missing_and_damaged_files(copy):
    paths = files(copy.parent, "chair", "all")
    paths[4].unlink()
    with pytest.warns(UserWarning, match="only 1 of the 2"):
        assert numbers(copy, "chair", "test") == [5]
    shapes = read(copy, "chair", "train")
    for text, message in [("0 0 0 0 0 1 47", "12 to 15"), ("0 0 0 0", "Row 1"), ("nan 0 0 0 0 1 12", "NaN")]:
        paths[0].write_text(text)
        with pytest.raises(ValueError, match=f"{paths[0].name}.*{message}"):
            shapes[0]
    (copy / "train_test_split/shuffled_test_file_list.json").write_text("[1")
    for arguments, message in [
        (("chair", "test"), "no list"),
        (("sofa", "all"), "Choose from"),
        (("mug", "all"), "only: chair, table"),
        (("chair", "val"), "split must be"),
        (("chair", "test", "80/20"), "protocol must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(copy, *arguments)


def test_real_files(real_data):
    root = real_data(f"{shapenet_part.ARCHIVE}_normal")
    for category in classes(root):
        shapes = read(root, category, "all")[:2]
        for path, cloud in zip(shapes.paths, shapes, strict=True):
            assert np.array_equal(cloud.points, np.loadtxt(path)[:, :3])
            assert 0 <= cloud.labels.min() <= cloud.labels.max() < len(parts(category))
