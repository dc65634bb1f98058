"""Files that released versions wrote must open for ever. ``write.py`` says what is in each."""

import json
import pickle
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import octree_edu as oe
from octree_edu.experiments import read_rows
from octree_edu.geometry.storage import load_arrays
from octree_edu.training import load_weights, save_weights

HERE = Path(__file__).parent
written = SimpleNamespace(**runpy.run_path(str(HERE / "write.py")))


@pytest.fixture(params=["0.2.0"])
def folder(request, tmp_path):
    return shutil.copytree(HERE / request.param, tmp_path / "stored")


@pytest.fixture(autouse=True)
def without_pickle(monkeypatch):
    for module, name in ((pickle, "load"), (pickle, "loads"), (torch, "load")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("a stored file was unpickled"))


@pytest.mark.parametrize("dim", [2, 3])
def test_an_octree(folder, dim):
    tree = oe.Octree.load(folder / f"octree-{dim}d.npz")
    family = 2**dim
    assert [len(level) for level in tree.levels] == [1, family, family**2, 2 * family]
    assert tree.finest.keys[tree.finest.occupied].tolist() == [0, family**3 - 1]
    assert (tree.cubes[0].corner, tree.cubes[0].size) == ((-1,) * dim, 2)
    cloud = tree.to_points()
    assert cloud.points.tolist() == [[-0.9375] * dim, [0.8125] * dim]
    assert torch.equal(cloud.normals, torch.eye(dim)[:2]) and cloud.labels.tolist() == [3, 5]


def test_a_batch_of_octrees(folder):
    tree = oe.Octree.load(folder / "octree-batch.npz")
    assert [cube.size for cube in tree.cubes] == [2, 4] and tree.point_batch.tolist() == [0, 0, 1, 1]
    assert tree.finest.coords[tree.point_rows, 0].tolist() == [0, 7, 0, 3]
    assert tree.to_points().points[:, 0].tolist() == [-0.9375, 0.8125] * 2


@pytest.mark.parametrize(("name", "dim", "count"), [("2d", 2, 1), ("3d", 3, 1), ("batch", 2, 2)])
def test_an_adaptive_octree(folder, name, dim, count):
    trees = oe.AdaptiveOctree.load(folder / f"adaptive-{name}.npz").unbatch()
    assert len(trees) == count
    for tree in trees:
        leaves = tree.states(4) == 1
        assert (tree.depth, len(tree.finest), int(leaves.sum())) == (5, 0, 16 ** (dim - 1))
        # The plane lies a quarter of a cell below the centre of cell 8.
        plane = torch.tensor([0] * (dim - 1) + [1, 0.25 / (dim**0.5 / 2)])
        torch.testing.assert_close(tree.signal(4)[leaves], plane.expand(16 ** (dim - 1), -1))
        assert (tree.errors(4)[leaves] < 1).all() and not tree.thin(4).any()
        assert tree.to_points(50).points[:, -1].numpy() == pytest.approx(33 / 64)


def test_weights(folder):
    model, expected = oe.models.UNet(2, depth=3, dim=2, width=2), written.network_run()["model"]
    assert load_weights(model, folder / "weights.safetensors") == {"name": "Stühle", "steps": 0}
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_resumes_with_its_momentum(folder):
    value, speed, values = 0, 0, []
    for step in range(12):
        speed = 0.9 * speed + value - 2
        value -= 0.1 * 0.1 ** (step // 3) * speed
        values.append(value)
    path, run = folder / "checkpoint-mean.safetensors", written.mean_run()
    assert load_weights(halfway := written.Mean(), path) == {"steps": 6}
    assert halfway.value.item() == pytest.approx(values[5])

    run["model"].value.data += 100  # a run that started afresh would show it
    with pytest.warns(UserWarning, match="another release"):
        history = oe.fit(**run, steps=12, checkpoint=path, progress=False)
    assert run["model"].value.item() == pytest.approx(values[-1])
    assert history["loss"].tolist() == pytest.approx([((v - 2) ** 2 + 1) / 2 for v in [0, *values[:-1]]])


def test_a_networks_checkpoint_resumes_but_not_on_other_data(folder):
    path, run = folder / "checkpoint-network.safetensors", written.network_run()
    run["model"] = oe.models.UNet(2, depth=3, dim=2, width=2)
    with pytest.raises(ValueError, match="differs in: data"):
        oe.fit(**run | {"data": run["data"][:2]}, steps=12, checkpoint=path, progress=False)
    with pytest.warns(UserWarning, match="another release"):
        history = oe.fit(**run, steps=12, checkpoint=path, progress=False)
    expected = json.loads((folder / "unbroken-losses.json").read_text())
    assert history["loss"].tolist() == pytest.approx(expected, rel=2e-3)


def test_old_rows_are_read_and_kept_but_not_passed_off_as_new(folder, capsys):
    runs = folder / "tables/classification-quick"
    (row,) = runs.glob("rows/*")
    for rows in (read_rows(row), read_rows(runs / "table.json")):  # a tie goes to the first class
        assert rows[["class", "shapes", "right"]].to_numpy().tolist() == [["table", 5, 5], ["vase", 5, 0]]
        assert oe.experiments.classification.summary(rows)["accuracy"].item() == 50

    before = {path.read_bytes() for path in runs.rglob("*.json")}
    options = {"methods": "commonest class", "categories": ["table", "vase"], "depths": 4}
    for _ in range(2):
        assert oe.reproduce("classification", out=runs.parent, **options)["accuracy"].item() == 50
    after = [path.read_bytes() for path in runs.rglob("*.json")]
    assert len(after) == 4 and before < set(after)
    assert "come from another release" in capsys.readouterr().err


def readers(folder):
    def weights(path):
        load_weights(model := oe.models.UNet(2, depth=3, dim=2, width=2), path)
        return model.state_dict()

    return {
        folder / "octree-3d.npz": oe.Octree.load,
        folder / "adaptive-2d.npz": oe.AdaptiveOctree.load,
        folder / "weights.safetensors": weights,
        folder / "checkpoint-mean.safetensors": lambda path: oe.fit(
            **written.mean_run(), steps=12, checkpoint=path, progress=False
        ),
        folder / "tables/classification-quick/table.json": read_rows,
    }


def test_a_later_version_is_refused_and_left_alone(folder):
    for path, read in readers(folder).items():
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                later = dict(arrays) | {"version": 2}
            np.savez(path, **later)
        elif path.suffix == ".json":
            path.write_bytes(path.read_bytes().replace(b'"version": 1', b'"version": 2'))
        else:
            with safe_open(path, "pt") as file:
                about = file.metadata()
            tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
            save_file(tensors, path, about | {"version": "2"})
        content = path.read_bytes()
        with pytest.raises(ValueError, match=f"{path.name} has format version 2.*Upgrade"):
            read(path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_file_cut_short_is_refused_and_left_alone(folder, share):
    for path, read in readers(folder).items():
        path.write_bytes(content := path.read_bytes()[: int(share * path.stat().st_size)])
        with pytest.raises(ValueError, match=f"{path.name} is damaged"):
            read(path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("every", [17, pytest.param(1, marks=pytest.mark.full)])
def test_a_changed_byte_is_refused_or_changes_nothing(folder, every):
    def weights(path):
        notes = load_weights(model := torch.nn.Linear(3, 2), path)
        return {name: tensor.numpy() for name, tensor in model.state_dict().items()} | notes

    save_weights(torch.nn.Linear(3, 2), folder / "new", steps=3)
    for path, read in (
        (folder / "new", weights),
        (folder / "octree-2d.npz", lambda p: load_arrays(p, "Octree")),
    ):
        content, expected = path.read_bytes(), read(path)
        for place in range(0, len(content), every):
            path.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
            try:
                found = read(path)
            except ValueError as error:
                assert path.name in str(error)
            else:
                np.testing.assert_equal(found, expected)


def test_another_kind_of_file_is_named(folder):
    with pytest.raises(ValueError, match="holds AdaptiveOctree; expected Octree"):
        oe.Octree.load(folder / "adaptive-3d.npz")
    with pytest.raises(ValueError, match="holds weights; expected checkpoint"):
        oe.fit(**written.mean_run(), checkpoint=folder / "weights.safetensors", progress=False)
