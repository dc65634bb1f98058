"""The files that ``octree-edu assignments`` writes: one folder to hand out, and one to keep."""

import json
import secrets
import tempfile
import zipfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

from .grading import PATIENCE
from .sources import Assignment, read_assignments
from .wheel import WHEEL, student_wheel, zipped

SEED_FILE = "instructor/seed.txt"
PYTHON = "3.12"
# Gradescope unpacks the zip into /autograder/source. The package is named by its path, never by its name,
# and pip finds conda-forge's CPU build of torch in place, so it fetches no gigabytes of CUDA.
ENVIRONMENT = {"dependencies": ["pytorch-cpu>=2.11", {"pip": [f"/autograder/source/files/{WHEEL}"]}]}
TEST_FILE = """from otter.test_files import test_case

OK_FORMAT = False
name = "{question}"


@test_case(name="the check in your notebook", points=0)
def public(faults):
    assert not faults[name]["public"], faults[name]["public"]


@test_case(name="hidden cases", points={points}, hidden=True)
def hidden(faults):
    assert not faults[name]["hidden"], faults[name]["hidden"]
"""


def course_seed(folder: Path, wanted: int | None) -> int:
    """The folder's own seed if it has one. A fixed default would be no secret, so a new one is random."""
    path = folder / SEED_FILE
    if not path.exists():
        return secrets.randbits(63) if wanted is None else wanted
    text = path.read_text(encoding="utf-8").strip()
    if not text.removeprefix("-").isdecimal():
        raise ValueError(f"{path} should hold one whole number. Restore it, or choose a new folder.")
    if wanted not in (None, int(text)):
        raise ValueError(f"{folder} was made with another seed. Leave out --seed, or choose a new folder.")
    return int(text)


def autograder(assignment: Assignment, seed: int, wheel: bytes) -> bytes:
    """The zip for Gradescope and for ``otter run``."""
    from otter.generate import main as generate

    questions = list(assignment.points)
    grader = {"checks": assignment.checks, "questions": questions, "secret": seed, "patience": PATIENCE}
    config = {"show_hidden": True, "plugins": [{f"{__package__}.plugin.Grader": grader}]}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # otter looks for its inputs here
        Path("otter_config.json").write_text(json.dumps(config))
        Path("environment.yml").write_text(json.dumps(ENVIRONMENT))  # JSON is YAML too
        generate(python_version=PYTHON)
        with zipfile.ZipFile("autograder.zip") as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
    for number, (question, points) in enumerate(assignment.points.items(), 1):
        files[f"tests/{number}_{question}.py"] = TEST_FILE.format(question=question, points=points).encode()
    return zipped(files | {f"files/{WHEEL}": wheel})


def course_files(lessons: Path, seed: int) -> dict[str, bytes]:
    """Each file's path within the course's folder, and its content."""
    if not (find_spec("otter") and find_spec("jupytext")):
        raise ValueError(
            "This needs the extra [course]. Get it with: python -m pip install otter-grader jupytext"
        )
    assignments, wheel = read_assignments(lessons / "assignments"), student_wheel(lessons)
    files = {SEED_FILE: f"{seed}\n".encode(), f"students/{WHEEL}": wheel}
    for each in assignments:
        files[f"students/{each.name}.ipynb"] = each.notebook(solved=False).encode()
        files[f"instructor/{each.name}_solution.ipynb"] = each.notebook(solved=True).encode()
        files[f"instructor/{each.name}_autograder.zip"] = autograder(each, seed, wheel)
    return files
