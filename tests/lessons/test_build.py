import base64
import io
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

SOURCE = """# %% [markdown]
# Some prose.

# %%
import torch
import octree_edu as oe

print(6 * 7)
history = oe.fit(torch.nn.Linear(1, 1), [torch.ones(1)], 20, loss=lambda model, x: model(x).square().mean())
oe.viz.explore(lambda count=3: oe.Cloud(torch.rand(count, 2)), count=range(1, 5))
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "sources" / "99_trial.py"
    path.parent.mkdir()
    path.write_text(SOURCE)
    return path


def test_only_new_code_is_run(script, source, monkeypatch):
    build, runs = script("build"), []

    def execute(notebook, folder):
        runs.append(folder)
        notebook.cells[1].outputs = [nbformat.v4.new_output("stream", text=f"run {len(runs)}")]

    monkeypatch.setattr(build, "execute", execute)
    build.build(source)
    assert build.build(source) == "up to date"
    source.write_text(SOURCE.replace("Some", "Other"))
    build.build(source)
    prose, code = nbformat.read(source.parents[1] / "99_trial.ipynb", as_version=4).cells
    assert (prose.source, code.outputs[0].text) == ("Other prose.", "run 1")
    source.write_text(SOURCE.replace("6 * 7", "6 * 8"))
    build.build(source)
    build.build(source, force=True)
    assert len(runs) == 3


@pytest.mark.full
def test_a_built_notebook_passes_nbval_until_a_number_changes(script, source):
    from PIL import Image

    build, folder = script("build"), source.parents[1]
    build.build(source)
    notebook = nbformat.read(folder / "99_trial.ipynb", as_version=4)
    _, *pictures = notebook.cells[1].outputs
    assert [set(output.data) for output in pictures] == [{"text/plain", "image/png"}] * 2
    for output in pictures:
        assert len(Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).getcolors()) > 5

    # A second copy of the cell, stored with another count in its picture's text form.
    changed = nbformat.from_dict(notebook.cells[1] | {"id": "changed"})
    changed.outputs[-1].data["text/plain"] = pictures[-1].data["text/plain"].replace("3 points", "4 points")
    notebook.cells.append(changed)
    nbformat.write(notebook, folder / "99_trial.ipynb")
    shutil.copy(Path(build.__file__).with_name("conftest.py"), folder)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval"], cwd=folder, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in run.stdout and "4 points" in run.stdout, run.stdout
