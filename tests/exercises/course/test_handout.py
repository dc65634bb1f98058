import io
import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from octree_edu import cli
from octree_edu.exercises.course import handout
from octree_edu.exercises.course.sources import HEADING, SOLUTION, Assignment, read_assignments
from octree_edu.exercises.course.wheel import WHEEL


def test_points_are_60_for_code_25_for_an_experiment_and_15_for_words(assignments):
    assert len(assignments) == 6
    for assignment in assignments.values():
        text = "\n".join(cell.source for cell in assignment.cells)
        code, _ = re.split(r"## \d\. Experiment", text)
        totals = [sum(map(int, HEADING.findall(part))) for part in (code, text)]
        assert (totals[0], sum(assignment.points.values()), totals[1]) == (60, 85, 100)


def test_a_students_notebook_holds_no_solution(assignments):
    for assignment in assignments.values():
        blank, solved = (json.loads(assignment.notebook(each))["cells"] for each in (False, True))
        blank, solved = ("\n".join("".join(cell["source"]) for cell in each) for each in (blank, solved))
        solutions = [found.group().split("\n")[1:-1] for found in SOLUTION.finditer(solved)]
        assert len(solutions) == len(assignment.points) == blank.count("    raise NotImplementedError")
        assert [line for lines in solutions for line in lines[:-1] if len(line) > 30 and line in blank] == []
        assert "Model answer" in solved and "Model answer" not in blank and "otter" not in blank


def test_an_unclosed_solution_is_refused(assignments):
    cell = assignments["1_keys"].cells[0].copy()
    cell.source = "def f():\n    # BEGIN SOLUTION\n    return 1"
    with pytest.raises(ValueError, match="no partner"):
        Assignment("9_test", [cell]).notebook(solved=False)


def test_without_the_extra_or_the_sources_it_says_what_to_do(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(handout, "find_spec", lambda name: None)
    assert cli.main(["assignments", str(tmp_path / "new")]) == 1
    assert "pip install otter-grader" in capsys.readouterr().err and not (tmp_path / "new").exists()
    with pytest.raises(ValueError, match="wheel for students"):
        read_assignments(tmp_path)


def test_a_new_seed_is_random_and_a_stored_one_stands(tmp_path):
    assert handout.course_seed(tmp_path, None) != handout.course_seed(tmp_path, None)
    assert handout.course_seed(tmp_path, 0) == 0
    cli.write_missing(tmp_path, {handout.SEED_FILE: b"-7\n"})
    assert handout.course_seed(tmp_path, None) == handout.course_seed(tmp_path, -7) == -7
    with pytest.raises(ValueError, match="another seed"):
        handout.course_seed(tmp_path, 8)
    (tmp_path / handout.SEED_FILE).write_text("")
    with pytest.raises(ValueError, match="one whole number"):
        handout.course_seed(tmp_path, None)


@pytest.mark.full
def test_students_get_neither_seed_nor_solutions(course, assignments):
    seed = (course / handout.SEED_FILE).read_bytes().strip()
    files = {path.name: path.read_bytes() for path in (course / "students").iterdir()}
    assert set(files) == {WHEEL, *(f"{name}.ipynb" for name in assignments)}
    wheel = zipfile.ZipFile(io.BytesIO(files.pop(WHEEL)))
    files |= {name: wheel.read(name) for name in wheel.namelist()}
    secrets = (seed, b"    # BEGIN SOLUTION\n", b"Model answer")
    assert [name for name, content in files.items() if any(each in content for each in secrets)] == []
    assert {"octree_edu/lessons/00_tour.ipynb", "octree_edu/extensions/convolve.cu"} <= set(files)


@pytest.mark.full
def test_a_second_run_keeps_edits_and_restores_what_is_missing(course, tmp_path, capsys):
    folder = shutil.copytree(course, tmp_path / "again")
    edited, lost = folder / "students/1_keys.ipynb", folder / "instructor/2_layers_autograder.zip"
    before = lost.read_bytes()
    edited.write_text("my own wording")
    lost.unlink()
    assert cli.main(["assignments", str(folder)]) == 0
    assert "Kept your students/1_keys.ipynb. " in capsys.readouterr().out
    assert edited.read_text() == "my own wording" and lost.read_bytes() == before


@pytest.mark.full
def test_the_zip_installs_the_package_and_a_student_needs_no_otter(course, tmp_path):
    import yaml

    zipfile.ZipFile(course / "instructor/1_keys_autograder.zip").extractall(tmp_path)
    *conda, pip = yaml.safe_load((tmp_path / "environment.yml").read_text())["dependencies"]
    (named,) = (each for each in pip["pip"] if "octree" in each)
    assert any(each.startswith("pytorch-cpu") for each in conda)
    wheel = tmp_path / named.removeprefix("/autograder/source/")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*install, "--target", tmp_path / "site", wheel], check=True)

    # Run All on every blank notebook.
    code = """import json, sys
sys.path.insert(0, "site")
sys.modules["otter"] = sys.modules["jupytext"] = None
import octree_edu
print(octree_edu.__file__)
for path in sys.argv[1:]:
    names = {}
    for cell in json.load(open(path, encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            if cell["source"][-1].startswith("checks.check_"):
                print(eval(cell["source"][-1], names))
"""
    notebooks = sorted(course.glob("students/*.ipynb"))
    printed = subprocess.check_output([sys.executable, "-c", code, *notebooks], cwd=tmp_path, text=True)
    assert "site" in printed.split("\n")[0].removeprefix(str(tmp_path))
    assert printed.count("Not solved yet.") == 32

    # With the sources in place, as in the project's own wheel, the installed package makes the same files.
    shutil.copytree(cli.lessons_folder() / "assignments", tmp_path / "site/octree_edu/lessons/assignments")
    subprocess.run(
        [sys.executable, "-m", "octree_edu", "assignments", "../new"], cwd=tmp_path / "site", check=True
    )
    for path in course.glob("students/*"):
        assert (tmp_path / "new/students" / path.name).read_bytes() == path.read_bytes()
