"""The committed notebooks. Strict nbval passes a cell that was never run, so that is checked here."""

import re
from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
NAMES = sorted({path.stem for pattern in ("*.ipynb", "sources/*.py") for path in NOTEBOOKS.glob(pattern)})
pytestmark = pytest.mark.parametrize("name", NAMES)


def stored(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def code(name):
    return [cell for cell in stored(name).cells if cell.cell_type == "code"]


def test_the_notebook_is_its_source(name, script):
    build = script("build")
    source = build.read_source(NOTEBOOKS / "sources" / f"{name}.py")
    assert build.contents(stored(name).cells) == build.contents(source.cells), "run notebooks/build.py"


def test_every_cell_ran_in_order_without_complaint(name):
    cells = code(name)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr", output


def test_no_cell_escapes_comparison(name):
    for cell in code(name):
        assert "NBVAL_" not in cell.source
        assert not [tag for tag in cell.metadata.get("tags", []) if re.match("nbval|raises|skip", tag)]


def test_pictures_are_small_and_have_a_text_form(name):
    assert (NOTEBOOKS / f"{name}.ipynb").stat().st_size < 500_000
    assert "widgets" not in stored(name).metadata
    bundles = [output.data for cell in code(name) for output in cell.outputs if "data" in output]
    assert any("image/png" in bundle for bundle in bundles)
    for bundle in bundles:
        assert not [kind for kind in bundle if "plotly" in kind or "widget" in kind]
        assert bundle["text/plain"] and not re.match(r"Figure\(|<.* at 0x", bundle["text/plain"])


def test_it_starts_with_the_colab_cell(name):
    first = code(name)[0]
    assert first.source == code("01_shapes")[0].source and "google.colab" in first.source
    assert first.outputs == []
