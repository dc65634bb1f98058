"""The tour on Colab's versions of the libraries, with a stand-in for Colab's module. Its page is untested.

The environment is made with pip. It takes several GB, and is kept in the user's cache for the next run.
"""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import platformdirs
import pytest

ROOT = Path(__file__).parents[2]
WIDGET = "application/vnd.jupyter.widget-view+json"
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.platform != "linux" or sys.version_info >= (3, 14), reason="as on Colab"),
]

# From pip-freeze.txt in Google's repository googlecolab/backend-info.
COLAB = """torch==2.11.0 plotly==5.24.1 ipywidgets==7.7.1 anywidget==0.9.21 ipykernel==6.17.1 ipython==7.34.0
jupyter_client==7.4.9 jupyter_server==2.20.0 notebook==6.5.7 traitlets==5.7.1 numpy==2.1.3 pandas==2.2.3
scipy==1.16.3 pillow==11.3.0 psutil==5.9.5"""
STAND_IN = """
import sys
from types import ModuleType, SimpleNamespace

sys.modules["google.colab"] = ModuleType("google.colab")
sys.modules["google.colab.output"] = output = ModuleType("google.colab.output")
output._widgets = SimpleNamespace(_installed_url=None)
output.enable_custom_widget_manager = lambda: setattr(output._widgets, "_installed_url", "manager.js")
"""
AFTERWARDS = """
import json, os

assert oe.__file__.startswith(sys.prefix)
cube = viz.cells([[1, 1, 1]], 2, "#0072b2"), viz.cells([[1, 1, 1]], 2, "#e69f00")
explorer = viz.explore(lambda number: cube[number], number=range(2))
row, _, canvas = explorer.widget.children
row.children[0].index = 1
assert json.loads(canvas.figure.value)["data"][0]["color"] == "#e69f00"
os.environ["OCTREE_EDU_PLAIN"] = "1"
explorer
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The executed tour, the environment's folder, and its packages before and after."""
    from jupyter_client import KernelManager
    from nbclient import NotebookClient

    home = platformdirs.user_cache_path("octree_edu_tests") / f"colab-3.{sys.version_info.minor}"
    work, python = tmp_path_factory.mktemp("colab"), home / "bin/python"
    clean = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "OCTREE_EDU_PLAIN")
    }

    def pip(*words):
        return subprocess.check_output([python, "-m", "pip", *words], cwd=work, env=clean, text=True)

    if not (home / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
    pip("install", "--no-compile", *COLAB.split())
    pip("uninstall", "--yes", "octree_edu")
    pip("wheel", "--no-deps", ROOT)  # the lesson's first cell installs it
    before = set(pip("freeze").splitlines())

    notebook = nbformat.read(ROOT / "notebooks/00_tour.ipynb", as_version=4)
    first, last = (nbformat.v4.new_code_cell(code) for code in (STAND_IN, AFTERWARDS))
    notebook.cells = [first, *notebook.cells, last]
    manager = KernelManager()
    manager.kernel_spec.argv[0] = str(python)
    client = NotebookClient(notebook, manager, timeout=None, startup_timeout=600, store_widget_state=False)
    client.execute(cwd=work, env=clean | {"OCTREE_EDU_CACHE": str(work / "cache")}, cleanup_kc=True)
    return [cell for cell in notebook.cells if cell.cell_type == "code"], home, before, pip("freeze")


def test_the_first_cell_changes_no_package_that_is_there(run):
    *_, before, after = run
    assert before < set(after.splitlines())


def test_the_tour_gives_colab_widgets_and_pages_that_it_can_show(run):
    outputs = [output for cell in run[0][2:-1] for output in cell.outputs]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    shown = [output for output in outputs if "data" in output]
    explorers = [output for output in shown if output.data["text/plain"].startswith("Explorer")]
    curves = [output for output in shown if output.data["text/plain"].startswith("Training curves")]
    assert (
        explorers
        and curves
        and all("Plotly.newPlot" in each.data["text/html"] for each in explorers + curves)
    )
    for output in explorers:
        assert WIDGET in output.data
        assert output.metadata[WIDGET]["colab"]["custom_widget_manager"]["url"] == "manager.js"


def test_the_plain_figure_draws_and_steps_with_that_plotly(run, script, painted):
    from playwright.sync_api import sync_playwright

    cells, home, *_ = run
    library = next(home.glob("lib/*/site-packages/plotly/package_data/plotly.min.js"))
    with sync_playwright() as playwright:
        page = script("browse").launch(playwright).new_page(offline=True)
        page.set_default_timeout(script("browse").PATIENCE * 1000)
        page.route("**/plotly*.js", lambda route: route.fulfill(path=library))
        page.set_content(cells[-1].outputs[0].data["text/html"])
        plot = page.locator(".js-plotly-plot")
        plot.get_by_text("number = 1").first.wait_for()
        before = painted(plot)
        plot.locator(".slider-rail-touch-rect").click(position={"x": 5, "y": 5})
        page.wait_for_function("document.querySelector('.js-plotly-plot').data[0].visible")
        assert (np.array([before, painted(plot)]) > 0.002).tolist() == [[False, True], [True, False]]
