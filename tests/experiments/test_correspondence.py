from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.experiments import correspondence
from octree_edu.experiments.correspondence import METHODS, Exam
from octree_edu.experiments.landmark_sets import LandmarkSet, Marked


def test_an_exam_scores_known_maps_and_leaves_out_doubtful_shapes():
    ball = trimesh.creation.icosphere(3)
    opposite = torch.cdist(torch.tensor(ball.vertices), -torch.tensor(ball.vertices)).argmin(1)
    marks = {"top": 0, "bottom": int(opposite[0])}
    shapes = [Marked(name, ball.copy(), marks, [["top", "bottom"]]) for name in ("124", "128")]
    exam = Exam("ball", [*shapes, Marked("132", ball.copy(), {"top": marks["bottom"]})])

    everyone, trusted = exam.rows("flip", (lambda mesh: None, lambda a, b: opposite))
    half_round = np.pi / (4 * np.pi) ** 0.5
    assert (everyone["pairs"], trusted["pairs"], trusted["without"]) == (6, 2, "132")
    assert (trusted["strict"], trusted["symmetric"]) == pytest.approx((half_round, 0), abs=0.02)
    assert everyone["strict"] == pytest.approx(half_round / 2, abs=0.02)  # 4 wrong, and the 4 with 132 right
    assert trusted["coverage"] > 0.95 and everyone["strict curve"][-1] == 0.5


def test_rows_are_kept_and_not_measured_twice(tmp_path, monkeypatch):
    options = {"methods": ["random vertex", "pca alignment"], "categories": ["vase"], "out": tmp_path}
    table = oe.reproduce("correspondence", **options)
    assert table.loc["PCA alignment", "symmetric"] < table.loc["random vertex", "symmetric"]
    written = {path: path.stat().st_ino for path in tmp_path.glob("*/rows/*")}
    rows = oe.reproduce("correspondence", detail=True, **options)
    assert written == {path: path.stat().st_ino for path in tmp_path.glob("*/rows/*")}
    assert correspondence.summary(rows).equals(table) and "vase" in oe.experiments.report(
        "correspondence", rows
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["best"]}, "Unknown method"),
        ({"categories": ["sofa"]}, "Unknown class"),
        ({"steps": 0}, "start at 1"),
        ({"split": "official"}, "test or validation"),
        ({"data": "somewhere"}, "laptop"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        oe.reproduce("correspondence", **options)


@pytest.mark.parametrize(("preset", "classes", "pairs"), [("quick", 4, 12), ("laptop", 6, 20)])
def test_shipped_tables_are_whole(preset, classes, pairs):
    rows = oe.results("correspondence", preset, detail=True)
    whole = rows[rows["without"] == ""]
    assert whole.groupby("method", sort=False).size().to_dict() == dict.fromkeys(METHODS, classes)
    assert (whole["pairs"] == pairs).all() and len(correspondence.figures(rows)) >= 4
    errors = correspondence.summary(rows)["symmetric"]
    assert errors.idxmax() == "random vertex" and (correspondence.curves(rows).diff().dropna() >= 0).all(
        axis=None
    )


def test_validation_never_reads_real_landmarks(real_data):
    shapes = LandmarkSet("laptop", real_data("princeton"), "validation")  # that folder has none
    names = [shape.name for shape in shapes.test("airplane")] + [
        mesh.metadata["name"] for mesh in shapes.train("airplane")
    ]
    assert len(set(names)) == 15 and all(int(name) % 4 for name in names)


@pytest.mark.full
def test_the_paper_preset_runs_on_a_made_up_folder(shapenet_folder, tmp_path, monkeypatch):
    root = shapenet_folder(("airplane", "chair"), count=4, meshes=2, points=1000)
    for name in ("airplane", "chair"):
        meshes, truth = root / "BHCP" / name.title(), root / "BHCP" / "gt" / f"{name}_gt"
        meshes.mkdir(parents=True), truth.mkdir(parents=True)
        for seed in (10, 11):
            mesh = oe.shapes.make(name, seed)
            mesh.export(meshes / f"{seed}.off")
            np.savetxt(truth / f"{seed}.txt", np.insert(list(mesh.metadata["landmarks"].values()), 0, 0, 1))
    small = replace(correspondence.PRESETS["quick"].views, training_points=16, test_points=32)
    monkeypatch.setitem(
        correspondence.PRESETS, "paper", replace(correspondence.PRESETS["paper"], views=small, batch_size=4)
    )
    table = oe.reproduce("correspondence", "paper", root, tmp_path, steps=2)
    assert tuple(table.index) == METHODS and table.notna().all(axis=None)
    assert table.loc["PCA alignment", "strict"] < table.loc["random vertex", "strict"]
    assert len(list(tmp_path.glob("correspondence-paper/rows/*.checkpoint"))) == 6
