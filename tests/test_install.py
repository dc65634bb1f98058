"""The package, installed from a wheel and from a git address, and used away from the checkout."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.full


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """A folder that holds the installed package, and settings that make a process use it."""
    work = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", work, ROOT], check=True
        )  # through the sdist
        source = next(work.glob("*.whl"))
    elif (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}"  # the last commit
    else:
        pytest.skip("this is not a git clone")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", work / "site"]
    subprocess.run([*pip, source], check=True)
    own = {
        "PYTHONPATH": work / "site",
        "JUPYTER_CONFIG_DIR": work / "config",
        "JUPYTER_RUNTIME_DIR": work / "run",
    }
    return work / "site" / "octree_edu", {
        "cwd": work,
        "env": os.environ | {k: str(v) for k, v in own.items()},
        "text": True,
    }


def test_it_carries_lessons_kernels_weights_and_results(installed):
    package, settings = installed
    for folder, source in (
        ("lessons", [*ROOT.glob("notebooks/*.ipynb"), ROOT / "notebooks/assignments"]),
        ("extensions", ROOT.glob("extensions/*")),
    ):
        assert {path.name for path in (package / folder).iterdir()} == {path.name for path in source}
    code = (
        "import octree_edu as oe; chair = oe.shapes.make('chair');"
        "print(oe.__file__, len(oe.results('segmentation')));"
        "print(len(oe.segment(chair, 'chair')) == len(chair.faces))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], **settings)
    assert printed.split() == [str(package / "__init__.py"), "7", "True"]


def test_build_and_reproduce_run(installed, inputs):
    settings = installed[1]
    command = [sys.executable, "-m", "octree_edu"]
    subprocess.run(
        [*command, "build", inputs / "two-materials.obj", "-o", "out.html"], check=True, **settings
    )
    assert "two-materials.obj" in (settings["cwd"] / "out.html").read_text(encoding="utf-8")
    row = ["--methods", "O-CNN(5)", "--categories", "chair", "--steps", "2"]
    assert "O-CNN(5)" in subprocess.check_output([*command, "reproduce", "segmentation", *row], **settings)
    assert list((settings["cwd"] / "runs").rglob("*.json"))


def test_lab_serves_the_tour_on_localhost_behind_a_token(installed):
    command = [sys.executable, "-m", "octree_edu", "lab", "course", "--", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **installed[1]) as server:
        try:
            pattern = r"(http://127\.0\.0\.1:\d+)/lab/tree/00_tour.ipynb\?token=(\w+)"
            address, token = next(filter(None, (re.search(pattern, line) for line in server.stderr))).groups()
            get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            tour = f"{address}/api/contents/00_tour.ipynb"
            for _ in range(600):  # it prints its address before it listens
                with suppress(urllib.error.URLError), get(f"{address}/api"):
                    break
                time.sleep(0.1)
            assert json.load(get(f"{tour}?token={token}"))["type"] == "notebook"
            listed = json.load(get(f"{address}/api/contents?token={token}"))["content"]
            assert {entry["name"] for entry in listed} == {
                path.name for path in ROOT.glob("notebooks/*.ipynb")
            }
            with pytest.raises(urllib.error.HTTPError, match="403"):
                get(tour)
        finally:
            server.terminate()
