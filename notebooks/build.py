"""Run the scripts in sources/ and store them as notebooks, with each picture as a small PNG.

    python notebooks/build.py            the lessons whose source has changed
    python notebooks/build.py 01 04      these lessons, changed or not

If only prose has changed, the stored outputs are kept and nothing is run.
"""

import argparse
import base64
import io
import json
import os
import sys
import time
from pathlib import Path

import jupytext
import nbformat

FOLDER = Path(__file__).resolve().parent
PLOTLY = "application/vnd.plotly.v1+json"
WIDGET = "application/vnd.jupyter.widget-view+json"
WIDTH = 800
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def read_source(path):
    notebook = jupytext.read(path, fmt="py:percent")
    notebook.metadata = nbformat.from_dict(METADATA)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # random ones would change at every build
        cell.metadata = nbformat.from_dict({key: cell.metadata[key] for key in {"tags"} & set(cell.metadata)})
    return notebook


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def contents(cells):
    """What a source decides about its cells."""
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in cells]


def execute(notebook, folder):
    from nbclient import NotebookClient

    settings = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    settings |= {"timeout": None, "startup_timeout": 600}  # a busy machine is slow, not broken
    client = NotebookClient(notebook, resources={"metadata": {"path": folder}}, **settings)
    client.execute(env=os.environ | {"OCTREE_EDU_PLAIN": "0"})
    notebook.metadata = nbformat.from_dict(METADATA)


def render(figures):
    """Each plotly figure as the bytes of a PNG with a palette, a third the size of a full-colour one."""
    from browse import launch
    from PIL import Image
    from playwright.sync_api import sync_playwright
    from plotly.offline import get_plotlyjs

    script = """(text) => {
        const {data, layout, width} = JSON.parse(text);
        const size = {width, height: layout.height ?? 450};
        return Plotly.toImage({data, layout, config: {plotGlPixelRatio: 1.5}}, {format: "png", ...size});
    }"""
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.add_script_tag(content=get_plotlyjs())
        for figure in figures:
            url = page.evaluate(script, json.dumps(figure | {"width": WIDTH}))
            picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")
            small = io.BytesIO()
            picture.quantize(256, Image.Quantize.FASTOCTREE).save(small, "png", optimize=True)
            yield small.getvalue()


def store_pictures(notebook):
    bundles = [output.data for cell in code_cells(notebook) for output in cell.outputs if "data" in output]
    for bundle in bundles:
        bundle.pop(WIDGET, None)  # an explorer carries a plain figure of its starting values too
    pictures = [bundle for bundle in bundles if PLOTLY in bundle]
    if pictures:
        for bundle, png in zip(pictures, render([bundle.pop(PLOTLY) for bundle in pictures]), strict=True):
            bundle["image/png"] = base64.b64encode(png).decode()


def build(source, force=False):
    """Bring a source's notebook up to date. Returns what was done."""
    target = source.parent.parent / f"{source.stem}.ipynb"
    notebook = read_source(source)
    stored = nbformat.read(target, as_version=4) if target.exists() and not force else None
    if stored and contents(stored.cells) == contents(notebook.cells):
        return "up to date"
    if stored and contents(code_cells(stored)) == contents(code_cells(notebook)):
        for cell, old in zip(code_cells(notebook), code_cells(stored), strict=True):
            cell.outputs, cell.execution_count = old.outputs, old.execution_count
        done = "new prose"
    else:
        start = time.monotonic()
        execute(notebook, target.parent)
        done = f"ran in {time.monotonic() - start:.0f} s"
        store_pictures(notebook)
    nbformat.write(notebook, target)
    return f"{done}, {target.stat().st_size / 1000:.0f} kB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a lesson's name, such as 01")
    names = parser.parse_args().names
    sources = sorted((FOLDER / "sources").glob("[0-9][0-9]_*.py"))
    for name in names:
        if not any(source.name.startswith(name) for source in sources):
            sys.exit(f"No lesson starts with {name!r}. There are: {', '.join(s.stem for s in sources)}.")
    for source in sources:
        if not names or source.name.startswith(tuple(names)):
            print(f"{source.stem}: {build(source, force=bool(names))}", flush=True)


if __name__ == "__main__":
    main()
