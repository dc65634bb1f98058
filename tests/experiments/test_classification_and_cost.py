import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.cli import main
from octree_edu.data.packed import pack
from octree_edu.experiments import classification, cost, cost_cell
from octree_edu.experiments.class_sets import ClassSet
from octree_edu.experiments.classification import METHODS, per_class, summary

BOXES = {"pole": (1, 1, 8), "rod": (8, 1, 1), "slab": (8, 6, 0.5)}


def write_set(root, counts):
    """Boxes in ModelNet's layout. As in ModelNet40, the counts are glued to the header."""
    for name, (train, test) in counts.items():
        for index in range(train + test):
            path = root / name / ("train" if index < train else "test") / f"{name}_{index:04}.off"
            path.parent.mkdir(parents=True, exist_ok=True)
            box = trimesh.creation.box(np.add(BOXES.get(name, (1, 2, 3)), 0.1 * index))
            path.write_text(box.export(file_type="off").replace("OFF\n", "OFF"))
    return root


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Both sets, under one parent."""
    root = tmp_path_factory.mktemp("data")
    write_set(root / "ModelNet10", {"pole": (2, 1), "rod": (5, 1), "slab": (2, 2)})
    write_set(root / "ModelNet40", dict.fromkeys([*BOXES, *(f"thing_{n}" for n in range(37))], (1, 1)))
    return root


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for preset in ("laptop", "paper"):
        budget = replace(classification.PRESETS[preset], batch_size=3)
        monkeypatch.setitem(classification.PRESETS, preset, budget)
        monkeypatch.setitem(cost.PRESETS, preset, replace(cost.PRESETS[preset], batches=2, batch_size=1))


@pytest.fixture
def fits(monkeypatch):
    """The arguments of each call to fit."""
    calls, fit = [], classification.fit
    monkeypatch.setattr(classification, "fit", lambda *a, **k: calls.append((a, k)) or fit(*a, **k))
    return calls


def test_every_row_is_trained_alike_and_a_second_call_trains_none(folder, fits, tmp_path):
    table = oe.reproduce("classification", "laptop", folder, tmp_path, depths=[4], steps=3)
    assert tuple(table.index) == METHODS
    assert table.loc["commonest class", ["accuracy", "class accuracy"]].tolist() == [25, 33.3]
    assert table.loc["retrieval", "accuracy"] == 100
    assert "13 meshes" in table.attrs["about"] and "9 training shapes and 4 test" in table.attrs["about"]
    assert len(fits) == 4 and all(options == fits[0][1] for _, options in fits)
    assert [data[0][0][0].adaptive for (_, data, _), _ in fits] == [False, False, True, True]
    assert np.bincount([label for _, label in fits[0][0][1]]).tolist() == [5, 5, 5]

    assert oe.reproduce("classification", "laptop", folder, tmp_path, depths=[4], steps=3).equals(table)
    assert len(fits) == 4
    for change in ({"steps": 2}, {"seed": 1}, {"split": "validation"}, {"categories": ["pole", "rod"]}):
        options = {"depths": [4], "steps": 3, "methods": "adaptive octree"} | change
        oe.reproduce("classification", "laptop", folder, tmp_path, **options)
    assert len(fits) == 8


def test_the_adaptive_row_learns(folder, tmp_path):
    options = {"methods": "adaptive octree", "depths": 4, "steps": 30}
    assert oe.reproduce("classification", "laptop", folder, tmp_path, **options)["accuracy"].item() == 100


def test_the_paper_preset_takes_modelnet40_and_the_recipe_of_the_release(folder, fits, tmp_path):
    assert (len(ClassSet("paper", folder).classes), len(ClassSet("laptop", folder).classes)) == (40, 3)
    assert len(ClassSet("laptop", folder / "ModelNet40").classes) == 40
    options = {"categories": ["pole", "slab"], "steps": 2, "depths": [4]}
    table = oe.reproduce("classification", "paper", folder, tmp_path, **options)
    assert tuple(table.index) == METHODS and table["voted"].between(0, 100).all()
    recipes = {(k["optimizer"], k["learning_rate"], k["weight_decay"], len(k["augment"])) for _, k in fits}
    assert recipes == {("sgd", 0.1, 5e-4, 12)}


@pytest.mark.full
def test_the_paper_preset_has_the_published_rows(folder, tmp_path):
    options = {"categories": ["pole", "rod"], "steps": 2, "methods": "adaptive octree"}
    table = oe.reproduce("classification", "paper", folder, tmp_path, **options)
    assert table.index.equals(oe.results("classification", "published").index)


def test_the_twelve_views_are_thirty_degrees_apart():
    views = classification.PRESETS["paper"].views
    wall = trimesh.Trimesh([[0, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 2]])
    trees = pack(oe.Cloud(wall.sample(500), np.tile([1.0, 0, 0], (500, 1))), 4, views.turns)[::2]
    normals = np.array([views.view(trees, index).signals[0] for index in range(len(views))], float)
    assert (np.degrees(np.arctan2(normals[:, 1], normals[:, 0])).round() % 360).tolist() == [
        *range(0, 360, 30)
    ]


def test_validation_reads_no_test_shape(folder, monkeypatch):
    monkeypatch.setattr(ClassSet, "packed", lambda self, split, *_: [self.sources(c, split) for c in BOXES])
    train, held = classification.examples(ClassSet("laptop", folder), 4, split="validation")
    assert sorted(train + held) == classification.examples(ClassSet("laptop", folder), 4)[0]
    assert [label for _, label in held] == [0, 1, 2]


def test_retrieval_equals_sets_of_cells():
    clouds = [oe.Cloud(*torch.randn(2, 40 * n, 3, generator=torch.manual_seed(n))) for n in range(1, 9)]
    trees = [oe.Octree.from_shape(cloud, 6) for cloud in clouds]
    cells = [set(tree.level(4).keys[tree.level(4).occupied].tolist()) for tree in trees]
    expected = [np.argmax([len(a & b) / len(a | b) for b in cells[1::2]]) for a in cells[::2]]
    packed = [classification.Packed.of(tree) for tree in trees]
    assert classification.most_alike(packed[::2], packed[1::2]).tolist() == expected


def test_the_views_on_a_worked_example():
    rows = pandas.DataFrame(
        [("ours", 5, "a", 8, 8, 8), ("ours", 5, "b", 2, 1, 2), ("ours", 6, "a", 8, 2, 2)],
        columns=["method", "depth", "class", "shapes", "right", "right by vote"],
    ).assign(**{"CPU seconds": 7.0})
    assert summary(rows).loc["ours (5)"].tolist() == [90, 75, 100, 7]
    assert per_class(rows).loc["a"].tolist() == [100, 25]


def test_a_class_without_test_shapes_is_refused_before_any_mesh_is_read(tmp_path):
    root = write_set(tmp_path / "set", {"pole": (1, 1), "rod": (1, 0)})
    (root / "pole/train/pole_0000.off").write_text("damaged")
    with pytest.raises(ValueError, match="rod"):
        oe.reproduce("classification", "laptop", root, tmp_path)


def test_a_damaged_mesh_is_named(tmp_path):
    root = write_set(tmp_path / "set", {"pole": (1, 1)})
    (root / "pole/train/pole_0000.off").write_text("OFF\n8 12 0\n")
    with pytest.raises(ValueError, match="pole_0000.off"):
        oe.reproduce("classification", "laptop", root, tmp_path)


@pytest.mark.parametrize("table", ["classification", "cost"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": "ModelNet10"}, "built-in shapes"),
        ({"methods": ["PointNet"]}, "Choose from: .*dense voxels"),
        ({"categories": ["sofa"]}, "Choose from: airplane"),
        ({"depths": [3]}, "from 4 to 8"),
        ({"depths": [5.5]}, "from 4 to 8"),
        ({"seed": -1}, "at 0"),
    ],
)
def test_bad_arguments_name_the_choices(table, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        oe.reproduce(table, **arguments)


def test_the_peak_is_what_is_alive_at_once():
    def work():
        kept = torch.empty(1_000_000, dtype=torch.uint8)
        for size in (3_000_000, 2_000_000):
            torch.empty(size, dtype=torch.uint8)
        return kept

    assert cost_cell.peak_bytes(work, torch.device("cpu")) == 4_000_000


def test_a_cell_is_measured_in_a_process_of_its_own(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cost_cell, "step_cost", None)  # a new process does not see this
    words = ["reproduce", "cost", "--preset", "paper", "--data", str(folder), "--out", str(tmp_path)]
    assert main([*words, "--depths", "5", "--methods", "adaptive octree"]) == 0
    assert "Peak megabytes" in capsys.readouterr().out

    monkeypatch.setattr(cost_cell.subprocess, "Popen", None)  # and the second call measures nothing
    rows = oe.reproduce("cost", "paper", folder, tmp_path, detail=True, depths=[5], methods="adaptive octree")
    weights = sum(w.nbytes for w in oe.models.EncoderClassifier(oe.models.Encoder(5), 10).parameters())
    assert rows["ms"].item() > 0 and rows["MB"].item() >= 4 * weights / 1e6  # with gradients and two moments


@pytest.mark.full
@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_a_failed_cell_is_reported_and_the_next_is_measured(system, monkeypatch):
    uniform, adaptive = pack(trimesh.creation.box(), 4, (0,))
    monkeypatch.setattr(cost_cell, "sys", SimpleNamespace(**vars(sys) | {"platform": system}))
    with cost.Bench() as bench:
        with pytest.raises(ChildProcessError, match="This encoder reads"):
            bench.cost("adaptive octree", [[uniform]])
        assert bench.cost("adaptive octree", [[adaptive]])["ms"] > 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU is left to say by itself that it is full")
def test_a_cell_that_may_not_fit_is_not_tried_and_not_stored(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cost.Bench, "cost", lambda *_: {"ms": 2.0, "MB": 3})
    monkeypatch.setattr(cost, "free_bytes", lambda: cost.PROCESS_BYTES + 5e6)
    options = {"depths": [4, 5], "categories": "pole"}
    rows = oe.reproduce("cost", "laptop", folder, tmp_path, detail=True, **options)
    assert cost.by_depth(rows).isna().to_numpy().tolist() == [[False] * 3, [True, False, False]]
    assert "dense voxels, depth 5, does not fit" in cost.report(rows)

    table = cost.summary(rows)
    assert table.loc["dense voxels", "nodes 5"] == (8**6 - 1) // 7
    assert table["nodes 5"].is_monotonic_decreasing and table["nodes 5"].is_unique
    monkeypatch.setattr(cost, "free_bytes", lambda: 4e9)
    assert oe.reproduce("cost", "laptop", folder, tmp_path, **options).notna().all(axis=None)


def test_the_cost_table_refuses_torchrun(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="without torchrun"):
        oe.reproduce("cost")


@pytest.mark.parametrize(("preset", "classes"), [("quick", 7), ("laptop", 10)])
def test_shipped_accuracies_are_whole_and_beat_a_constant(preset, classes):
    rows = oe.results("classification", preset, detail=True)
    assert per_class(rows).dropna().shape == (classes, len(METHODS))
    assert rows[["seed", "hardware", "date"]].notna().all(axis=None)
    accuracy = summary(rows)["accuracy"]
    assert (accuracy.drop("commonest class") > accuracy["commonest class"]).all()
    assert oe.results("classification", "published").attrs["about"].startswith("Quoted")


@pytest.mark.parametrize("preset", ["quick", "laptop"])
def test_shipped_costs_are_whole_and_under_the_estimate_that_guards_them(preset):
    rows = oe.results("cost", preset, detail=True)
    assert cost.by_depth(rows, "nodes").shape == (4, 3)
    assert rows["ms"].isna().equals(rows["note"].str.startswith("does not fit"))
    done = rows.dropna(subset="MB")
    estimate = done["nodes"] * {"quick": 4, "laptop": 32}[preset] * done["method"].map(cost.NODE_BYTES)
    assert (1e6 * done["MB"] < estimate + cost.PROCESS_BYTES / 10).all()
