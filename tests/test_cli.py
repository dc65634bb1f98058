import os
import shutil

import numpy as np
import pytest
import trimesh

import octree_edu as oe
from octree_edu import cli

FAR = np.array([512_345.678, 5_412_345.678, 310.5])  # survey coordinates: float32 steps by half a metre
EXTENTS = np.array([0.2, 0.1, 0.05])


def run(*words):
    return cli.main([str(word) for word in words])


@pytest.fixture(scope="module")
def far_box(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "far box.obj"
    trimesh.creation.box(EXTENTS).apply_translation(FAR).export(path)
    return path


@pytest.mark.parametrize("name", ["out.ply", "OUT.OBJ", "new/out.glb"])
def test_build_keeps_the_files_own_coordinates(far_box, tmp_path, name):
    assert run("build", far_box, "-o", tmp_path / name, "--depth", 5) == 0
    mesh = trimesh.load_mesh(tmp_path / name, process=False)
    np.testing.assert_allclose(mesh.bounds - FAR, [-EXTENTS / 2, EXTENTS / 2], atol=0.2 / 32)


def test_uniform_cubes_enclose_exactly_the_occupied_cells(inputs, tmp_path):
    for name in ("cubes.ply", "tree.npz"):
        assert run("build", inputs / "UPPER.STL", "-o", tmp_path / name, "--depth", 4, "--uniform") == 0
    tree, mesh = oe.Octree.load(tmp_path / "tree.npz"), oe.load(tmp_path / "cubes.ply")
    assert mesh.volume == pytest.approx(int(tree.finest.occupied.sum()) * (2 / 16) ** 3)


def test_watertight_and_stored_patches(inputs, tmp_path):
    assert run("build", inputs / "UPPER.STL", "-o", tmp_path / "a.ply", "--depth", 5, "--watertight") == 0
    closed = oe.load(tmp_path / "a.ply")
    assert closed.is_watertight and closed.volume == pytest.approx(1, rel=0.15)
    assert run("build", inputs / "UPPER.STL", "-o", tmp_path / "a.npz", "--depth", 5) == 0
    assert oe.AdaptiveOctree.load(tmp_path / "a.npz").depth == 5


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such file names")
def test_a_page_shows_the_files_name_as_text(inputs, tmp_path):
    source = shutil.copy(inputs / "UPPER.STL", tmp_path / "<img src=x onerror=alert(1)>.stl")
    assert run("build", source, "-o", tmp_path / "page.html", "--depth", 4) == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in page and "<img src=x" not in page


@pytest.mark.parametrize(
    ("source", "words", "cause"),
    [
        ("nan.xyz", ["-o", "old.ply"], "nan.xyz"),
        ("missing.obj", ["-o", "old.ply"], "does not exist"),
        ("UPPER.STL", ["-o", "old.ply", "--depth", 0], "from 1 to"),
        ("UPPER.STL", ["-o", "old.ply", "--uniform", "--watertight"], "--watertight"),
        ("UPPER.STL", ["-o", "new.png"], ".html .ply"),
    ],
)
def test_a_failed_build_names_the_cause_and_writes_nothing(
    inputs, tmp_path, monkeypatch, capsys, source, words, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.ply").write_text("earlier work")
    assert run("build", inputs / source, *words) == 1
    assert cause in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.ply": "earlier work"}


def test_build_never_writes_over_its_input(far_box, capsys):
    before = far_box.read_bytes()
    assert run("build", far_box, "-o", far_box.parent / "." / far_box.name) == 1
    assert "is the input" in capsys.readouterr().err and far_box.read_bytes() == before


def test_lab_keeps_edited_lessons_and_jupyters_token(tmp_path, monkeypatch, capsys):
    started = []
    monkeypatch.setattr(cli.os, "execv", lambda *_: None)
    monkeypatch.setattr(cli.subprocess, "call", lambda command: started.append(command) or 0)
    (tmp_path / "01_shapes.ipynb").write_text("my answers")
    assert run("lab", tmp_path, "--", "--no-browser") == 0
    assert (tmp_path / "01_shapes.ipynb").read_text() == "my answers"
    assert "Kept your 01_shapes.ipynb" in capsys.readouterr().out
    assert (tmp_path / cli.TOUR).read_bytes() == (cli.lessons_folder() / cli.TOUR).read_bytes()
    assert {path.suffix for path in tmp_path.iterdir()} == {".ipynb"}  # no assignments, so no solutions
    assert {"--ip=127.0.0.1", "--no-browser"} <= set(started[0])
    assert "token" not in " ".join(started[0]).replace(str(tmp_path), "")


def test_reproduce_prints_the_table(tmp_path, capsys):
    words = ["--categories", "lamp", "--methods", "commonest label", "--out", tmp_path]
    assert run("reproduce", "segmentation", *words) == 0
    printed = capsys.readouterr().out
    assert "built-in shapes, which are no benchmark" in printed and "IoU (present) by class" in printed
    assert run("reproduce", "segmentation", "--preset", "laptop", "--data", tmp_path, "--out", tmp_path) == 1
    assert "Princeton" in capsys.readouterr().err


def test_download_passes_its_folder_on_and_reports_a_refusal(tmp_path, monkeypatch, capsys):
    assert run("download", "no-such-set", "--data", tmp_path) == 1
    assert "modelnet10" in capsys.readouterr().err and not list(tmp_path.iterdir())
    calls = []
    monkeypatch.setattr(oe.data, "download", lambda *given: calls.append(given))
    assert run("download", "coseg") == run("download", "coseg", "--data", tmp_path) == 0
    assert calls == [("coseg", None), ("coseg", tmp_path)]
