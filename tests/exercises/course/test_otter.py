"""``otter run`` on the very zips that an instructor uploads."""

import json
import subprocess
import sys
import zipfile

import pytest

from octree_edu.exercises.course.wheel import zipped

pytestmark = pytest.mark.full
NAMES = ["1_keys", "2_layers", "3_parts", "4_planes", "5_scores", "6_matching"]


def otter_run(notebook, autograder, folder):
    """What Gradescope would be given, by the name of each test."""
    command = [sys.executable, "-m", "otter", "run", "-a", autograder, "-o", folder, notebook]
    subprocess.run(command, check=True, cwd=folder)
    results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    return {test["name"]: test for test in results["tests"]}


def marks(results):
    return {name: test["score"] for name, test in results.items() if "score" in test}


def with_cells(course, name, folder, *sources):
    """The solution, with more cells at its end. A check among them moves that question's marking there."""
    from nbformat import read, v4, write

    notebook = read(course / f"instructor/{name}_solution.ipynb", 4)
    notebook.cells += [v4.new_code_cell(source) for source in sources]
    notebook.metadata.kernelspec.name = "a-kernel-of-my-own"
    write(notebook, folder / "mine.ipynb")
    return folder / "mine.ipynb"


@pytest.mark.parametrize("name", NAMES)
def test_the_solution_gets_full_marks_and_the_blank_none(course, assignments, tmp_path, name):
    autograder, points = course / f"instructor/{name}_autograder.zip", assignments[name].points
    assert marks(otter_run(course / f"instructor/{name}_solution.ipynb", autograder, tmp_path)) == points
    blank = otter_run(course / f"students/{name}.ipynb", autograder, tmp_path)
    assert marks(blank) == dict.fromkeys(points, 0)
    assert blank["Public Tests"]["output"].count("Not solved yet.") == len(points)


def test_wrong_answers_lose_their_own_marks_only(course, tmp_path):
    notebook = with_cells(
        course,
        "1_keys",
        tmp_path,
        "right = point_keys\npoint_keys = lambda p, s, c, *rest: right(p.flip(1), s, c.flip(0), *rest)",
        "stored = []\nrun = getattr(checks, 'check_common_depth')",
        "run(lambda *given: stored.append(common_depth(*given)) or stored[-1])\nimport itertools\n"
        "replies = itertools.cycle(stored)\ncommon_depth = lambda *given: next(replies)",
        "from octree_edu.tree import decode as mine\nhonest = level_rows\n"
        "level_rows = lambda keys, *rest: (mine(keys, 1), honest(keys, *rest))[1]",
        "rows_under = 'a later cell that uses the name for something else'",
        *(f"checks.check_{name}({name})" for name in ("point_keys", "common_depth", "level_rows")),
    )
    results = otter_run(notebook, course / "instructor/1_keys_autograder.zip", tmp_path)
    assert list(marks(results).values()) == [0, 0, 0, 15, 25]
    public = results.pop("Public Tests")["output"]
    assert "axes are swapped" in public and "calls octree_edu.tree.keys.decode" in public
    assert "common_depth results: All test cases passed" in public  # hard-coded: only the hidden cases tell
    assert {test["visibility"] for test in results.values()} == {"after_published"}


def test_a_crash_or_an_endless_loop_costs_one_question(course, tmp_path):
    original = zipfile.ZipFile(course / "instructor/2_layers_autograder.zip")
    files = {name: original.read(name) for name in original.namelist()}
    assert b'"patience": 60' in files["otter_config.json"]
    files["otter_config.json"] = files["otter_config.json"].replace(b'"patience": 60', b'"patience": 5')
    (tmp_path / "impatient.zip").write_bytes(zipped(files))
    notebook = with_cells(
        course,
        "2_layers",
        tmp_path,
        "def not python",
        "kept = audit\ndel audit\n1 / 0\ninput()\nwhile True: pass\nother = kept",
        "%%time\naudit = other",
        "def neighbors(*given):\n    while True: pass",
        "import os\ndef ragged_pool(*given):\n    os._exit(1)",
        *(f"checks.check_{name}({name})" for name in ("neighbors", "ragged_pool", "transposed", "audit")),
    )
    results = otter_run(notebook, tmp_path / "impatient.zip", tmp_path)
    assert list(marks(results).values()) == [0, 15, 0, 15, 25]
    assert results["Public Tests"]["output"].count("endless loop") == 2
