import numpy as np
import pandas
import pytest
import torch

import octree_edu as oe
from octree_edu.experiments import part_sets, records, segmentation
from octree_edu.experiments.segmentation import METHODS, Budget, effects, per_class, summary


@pytest.fixture
def tiny_paper(monkeypatch):
    """The paper preset with a batch that a CPU can take."""
    budget = segmentation.PRESETS["paper"]
    monkeypatch.setitem(segmentation.PRESETS, "paper", Budget(budget.steps, 2, budget.jitter, paper=True))


@pytest.fixture(scope="module")
def folder(shapenet_folder):
    return shapenet_folder(categories=("table",), count=5, points=600)


def test_the_paper_preset_trains_every_row_and_a_second_call_none(folder, tiny_paper, tmp_path, monkeypatch):
    recipes, fit = [], segmentation.fit
    monkeypatch.setattr(
        segmentation, "fit", lambda *a, **k: recipes.append(k.get("optimizer")) or fit(*a, **k)
    )
    table = oe.reproduce("segmentation", "paper", folder, tmp_path, steps=2)
    assert tuple(table.index) == METHODS
    assert table[["accuracy", "IoU", "class IoU (present)"]].stack().between(0, 100).all()
    assert recipes == [None, "sgd", "sgd", "sgd", None]
    assert "ShapeNetPart" in table.attrs["about"] and "2 steps" in table.attrs["about"]

    assert oe.reproduce("segmentation", "paper", folder, tmp_path, steps=2).equals(table)
    assert len(recipes) == 5
    for change in ({"steps": 1}, {"steps": 2, "seed": 1}, {"steps": 2, "split": "official"}):
        oe.reproduce("segmentation", "paper", folder, tmp_path, methods=["o-cnn(5)"], **change)
    assert len(recipes) == 8
    monkeypatch.setattr(records, "_source", lambda: "edited")
    oe.reproduce("segmentation", "paper", folder, tmp_path, methods=["o-cnn(5)"], steps=2)
    assert len(recipes) == 9


def test_a_missing_file_of_the_last_class_is_named_before_any_row(shapenet_folder, tmp_path):
    root = shapenet_folder(count=4, normals=False, points=50)
    (missing := max(root.glob("*/points_label/*"))).unlink()
    with pytest.raises(ValueError, match=missing.name):
        oe.reproduce("segmentation", "paper", root, tmp_path, methods="commonest label")
    assert not any(tmp_path.iterdir())


def test_the_constant_row_equals_a_count_by_hand(folder, tmp_path):
    files = sorted(folder.glob("*/*.txt"))
    labels = [np.loadtxt(path)[:, 6].astype(int) for path in files]
    commonest = np.bincount(np.concatenate(labels[1:])).argmax()  # of 5 shapes, 90 / 10 holds out the first
    table = oe.reproduce("segmentation", "paper", folder, tmp_path, methods="commonest label")
    assert table["accuracy"].item() == pytest.approx(100 * (labels[0] == commonest).mean(), abs=0.06)


def test_the_validation_split_holds_no_test_shape(monkeypatch):
    monkeypatch.setattr(part_sets.shapes, "make", lambda name, seed: seed)
    usual, trial = (part_sets.PartSet("quick", None, split).read("chair") for split in ("test", "validation"))
    assert not set(usual.train) & set(usual.test)
    assert sorted([*trial.train, *trial.test]) == list(usual.train)


def test_answers_do_not_depend_on_the_labels_of_the_shape():
    mesh = oe.shapes.make("table")
    cloud = oe.geometry.sample_surface(mesh, 500)
    bare = oe.Cloud(cloud.points, cloud.normals)
    for network in segmentation.NETWORKS.values():
        model = network(3).eval()
        torch.testing.assert_close(
            *(model.probabilities(c, cloud.points) for c in (cloud, bare)), atol=1e-4, rtol=0
        )


def test_the_views_on_a_worked_example():
    columns = ["method", "class", "seed", "shapes", "IoU"]
    rows = pandas.DataFrame(
        [
            ("+ curvature", "a", 0, 3, 50),
            ("+ CRF", "a", 0, 3, 51),
            ("+ curvature", "b", 0, 1, 90),
            ("+ CRF", "b", 0, 1, 95),
            ("+ curvature", "a", 1, 3, 10),
            ("+ CRF", "a", 1, 3, 15),
        ],
        columns=columns,
    ).assign(**{"accuracy": 0.0, "IoU (present)": 0.0, "CPU seconds": 2.0})
    assert summary(rows).loc["+ curvature", ["IoU", "class IoU", "CPU seconds"]].tolist() == [60, 70, 4]
    assert per_class(rows).loc["a"].tolist() == [50, 51]
    assert effects(rows).loc["a", "CRF"].tolist() == [3, 2.8]  # gains of 1 and 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"table": "segmantation"}, "Choose from: segmentation"),
        ({"preset": "fast"}, "quick, laptop, paper"),
        ({"data": "princeton"}, "built-in shapes"),
        ({"methods": ["SGPN"]}, "Choose from: commonest label"),
        ({"categories": ["sofa"]}, "Choose from: airplane"),
        ({"split": "official"}, "test and validation"),
        ({"steps": 0}, "start at 1"),
    ],
)
def test_bad_arguments_name_the_choices(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        oe.reproduce(**{"table": "segmentation"} | arguments)


@pytest.mark.parametrize(("preset", "classes"), [("quick", 3), ("laptop", 19)])
def test_shipped_tables_are_whole_and_every_network_beats_a_constant(preset, classes):
    rows = oe.results("segmentation", preset, detail=True)
    assert per_class(rows).dropna().shape == (classes, len(METHODS))
    assert rows[["seed", "hardware", "date"]].notna().all(axis=None)
    accuracy = oe.results("segmentation", preset)["accuracy"]
    assert (accuracy.drop("commonest label") > accuracy["commonest label"]).all()


def test_published_rows_are_marked_as_quoted():
    table = oe.results("segmentation", "published")
    assert table.attrs["about"].startswith("Quoted") and table.loc["SpecCNN", "source"] == "quoted"
    assert table.loc["SGPN"].drop("source").isna().all()
    with pytest.raises(ValueError, match="laptop, published, quick"):
        oe.results("segmentation", "paper")
