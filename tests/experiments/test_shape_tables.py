import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from torch.optim.optimizer import register_optimizer_step_post_hook

import octree_edu as oe
from octree_edu.data.samples import Sample
from octree_edu.experiments import (
    autoencoder,
    completion,
    picture_features,
    shape_sets,
    shape_table,
    single_image,
)
from octree_edu.experiments.shape_scores import one_per_cell, score
from octree_edu.models import trunks

TABLES = {"autoencoder": autoencoder, "completion": completion, "single-image": single_image}


def shrink(monkeypatch, module, preset, depth=4):
    monkeypatch.setitem(
        module.PRESETS, preset, replace(module.PRESETS[preset], depth=depth, batch_size=2, steps=2)
    )


@pytest.fixture(scope="module")
def modelnet(tmp_path_factory):
    """Like ModelNet40: more than ten classes, with airplanes and cars."""
    root = tmp_path_factory.mktemp("data") / "ModelNet40"
    for number, name in enumerate([*shape_sets.COLUMNS, *"abcdefg"]):
        for seed, split in enumerate(("train", "test")):
            (root / name / split).mkdir(parents=True)
            trimesh.creation.box([1, 0.3 + number / 10, 0.5 + seed / 4]).export(
                root / name / split / f"{name}_0001.off"
            )
    return root


@pytest.fixture
def untrained_resnet(monkeypatch):
    pytest.importorskip("timm")
    layers = trunks._library_layers
    monkeypatch.setattr(trunks, "_library_layers", lambda name, stages, _: layers(name, stages, False))
    picture_features._frozen_trunk.cache_clear()


@pytest.mark.parametrize("table", TABLES)
def test_the_laptop_preset_trains_every_row_on_the_papers_columns_and_resumes(
    table, modelnet, monkeypatch, tmp_path, request
):
    if table == "single-image":
        request.getfixturevalue("untrained_resnet")
    shrink(monkeypatch, TABLES[table], "laptop")
    found = oe.reproduce(table, "laptop", modelnet, tmp_path)
    assert list(found.index) == list(TABLES[table].METHODS)
    assert (
        list(found.columns[:5]) == ["Chamfer", *shape_sets.COLUMNS] and "ModelNet40" in found.attrs["about"]
    )
    assert found["Chamfer"].idxmin() == "sampling floor" and found.loc["sampling floor", "F-score"] > 0.99
    assert ("Chamfer (ICP)" in found) == (table == "single-image")
    with register_optimizer_step_post_hook(lambda *_: pytest.fail("it trained again")):
        assert oe.reproduce(table, "laptop", modelnet, tmp_path).equals(found)


@pytest.mark.full
@pytest.mark.parametrize("table", TABLES)
def test_the_paper_preset_runs_at_depth_7_on_shapenets_layout(table, monkeypatch, tmp_path, untrained_resnet):
    for seed in range(3):
        sample, model = Sample.built_in("car", seed), f"02958343/{seed:032x}"
        (tmp_path / "ShapeNetCore.v2" / model / "models").mkdir(parents=True)
        sample.mesh.export(tmp_path / "ShapeNetCore.v2" / model / "models/model_normalized.obj")
        (folder := tmp_path / "ShapeNetRendering" / model / "rendering").mkdir(parents=True)
        for view, picture in enumerate(sample.views()[0]):
            Image.fromarray(picture.permute(1, 2, 0).numpy()).save(folder / f"{view:02}.png")
        (folder / "rendering_metadata.txt").write_text("30 27 0 0.8 25\n" * 24)
    shrink(monkeypatch, TABLES[table], "paper", depth=TABLES[table].PRESETS["paper"].depth)
    found = oe.reproduce(table, "paper", tmp_path, tmp_path / "runs")
    assert list(found.index) == list(TABLES[table].METHODS) and found["car"].gt(0).all()
    assert all(
        words in found.attrs["about"] for words in ("depth 7", "128^3", "2 shapes to train on and 1 scored")
    )
    monkeypatch.setenv("OCTREE_EDU_CACHE_GB", "0.001")
    with pytest.raises(ValueError, match="Raise OCTREE_EDU_CACHE_GB"):
        oe.reproduce(table, "paper", tmp_path, tmp_path / "runs")


def test_the_real_shapenet_samples_give_every_form(real_data):
    path = next(real_data("ShapeNetCore.v2").rglob("model_normalized.obj"))
    renderings = next(real_data("ShapeNetRendering").rglob("rendering"))
    sample = replace(Sample.of_file(path, "chair", 7, oe.data.shapenet_core.load), renderings=renderings)
    assert score(sample.patches, sample, grid=True)["F-score"] > 0.99
    assert single_image.photo(sample, single_image.PRESETS["paper"])["picture"].shape == (4, 224, 224)


def test_scores_follow_their_closed_forms(tmp_path):
    trimesh.creation.icosphere(4).export(tmp_path / "ball.off")
    ball = Sample.of_file(tmp_path / "ball.off")
    larger = score(
        1.2 * ball.points(), ball
    )  # each way, a tenth of the width; the diagonal is sqrt(3) widths
    assert larger["Chamfer"] == pytest.approx(1000 * 2 * 0.1**2 / 3, rel=0.02) and larger["F-score"] == 0
    nothing = score(torch.zeros(0, 3), ball)
    assert nothing == {"Chamfer": pytest.approx(1000 * 2 / 12, rel=0.01), "F-score": 0, "empty": True}
    shifted = score(ball.points() + 0.1, ball, icp=True)
    assert shifted["F-score"] < 0.5 and shifted["F-score (ICP)"] > 0.99
    square = torch.rand(400_000, 3) * torch.tensor([1, 1, 0])
    assert len(one_per_cell(square)) == 64 * 64


def test_retrieval_finds_a_shape_that_it_has_and_validation_keeps_off_the_test_shapes():
    train = [Sample.built_in(name, 0, 4) for name in ("table", "chair", "car")]
    shapes, budget = shape_sets.ShapeSet("", train, train[::-1]), single_image.PRESETS["quick"]
    for retrieve in (shape_table.retrieved, single_image.retrieved, completion.METHODS["retrieval"]):
        assert retrieve(shapes, budget) == shapes.test
    whole, held = (shape_sets.shape_set("quick", 4, split=split) for split in ("test", "validation"))
    contents = [
        {sample.content for sample in part} for part in (whole.train, whole.test, held.train, held.test)
    ]
    assert (
        contents[2] | contents[3] == contents[0]
        and not contents[2] & contents[3]
        and not contents[0] & contents[1]
    )


def test_a_changed_file_never_gets_the_old_forms(modelnet, tmp_path):
    found = []
    for name in ("car", "chair"):
        shutil.copy(modelnet / name / "train" / f"{name}_0001.off", tmp_path / "shape.off")
        found.append(Sample.of_file(tmp_path / "shape.off").points().amax(0))
    assert np.allclose(found, 0.95 * np.array([[1, 0.4, 0.5], [1, 0.6, 0.5]]), atol=1e-3)


def test_a_file_that_changes_under_a_sample_is_refused_and_its_pictures_count(tmp_path):
    trimesh.creation.box((1, 2, 5)).export(tmp_path / "shape.off")
    sample = replace(Sample.of_file(tmp_path / "shape.off"), renderings=tmp_path)
    before = sample.identity
    (tmp_path / "00.png").write_bytes(b"another picture")
    assert replace(sample).identity != before
    trimesh.creation.box((1, 2, 6)).export(tmp_path / "shape.off")
    with pytest.raises(ValueError, match="shape.off has changed"):
        sample.points()


def test_a_row_that_is_replaced_in_a_notebook_is_measured_again(modelnet, tmp_path, monkeypatch):
    shrink(monkeypatch, autoencoder, "laptop")
    first = oe.reproduce("autoencoder", "laptop", modelnet, tmp_path, methods="retrieval")
    monkeypatch.setitem(autoencoder.METHODS, "retrieval", lambda shapes, _: shapes.test)
    second = oe.reproduce("autoencoder", "laptop", modelnet, tmp_path, methods="retrieval")
    assert second["Chamfer"].item() < first["Chamfer"].item() / 10


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"methods": ["PSG"]}, "Choose from: always one shape"),
        ({"repeats": 2}, "no option 'repeats'"),
        ({"data": "."}, "uses built-in shapes"),
        ({"steps": 0}, "start at 1"),
        ({"split": "val"}, '"validation"'),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        oe.reproduce("autoencoder", **options)


def test_scans_and_views_are_seeded_by_the_shape_and_not_by_the_code(tmp_path, monkeypatch):
    path = tmp_path / "box.off"
    trimesh.creation.box().export(path)
    before = Sample.built_in("chair", 0), Sample.of_file(path)
    monkeypatch.setattr("octree_edu.data.samples._folder_source", lambda folder: "ff")
    after = Sample.built_in("chair", 0), Sample.of_file(path, reader=trimesh.load_mesh)
    for old, new in zip(before, after, strict=True):
        assert (old.seed, old.tilted().seed) == (new.seed, new.tilted().seed)
        assert old.identity != new.identity and old.tilted().identity != new.tilted().identity
    assert len({before[0].seed, before[0].tilted().seed, Sample.built_in("chair", 1).seed}) == 3
