import ast
import re
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import octree_edu as oe

PACKAGE = Path(oe.__file__).parent
LAYERS = [
    "geometry",
    "tree",
    "metrics data nn viz",
    "models",
    "training",
    "matching",
    "pretrained experiments",
    "exercises doctor",
    "cli",
    "__main__",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def imported(path):
    """The full names that a file imports, anywhere in it."""
    home = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), home)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_parts(path):
    return [name.split(".")[1] for name in imported(path) if name.startswith("octree_edu.")]


def test_every_library_in_use_is_declared():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [
        line for name in ("cluster", "course", "images") for line in project["optional-dependencies"][name]
    ]
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in project["dependencies"] + extras}
    other_names = {"PIL", "otter"}
    brought_along = {"IPython", "nbformat", "traitlets"}  # by ipywidgets and JupyterLab
    used = {name.split(".")[0] for path in PACKAGE.rglob("*.py") for name in imported(path)}
    assert "trimesh" in used
    assert used - sys.stdlib_module_names - declared - other_names - brought_along == {"octree_edu"}


def test_imports_point_one_way():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), part)
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
        if part != "__version__"
    }
    assert ("tree", "geometry") in edges
    assert [(user, used) for user, used in edges if user != used and RANK[used] >= RANK[user]] == []


def test_the_package_and_its_help_load_no_heavy_library():
    code = "import sys, octree_edu.cli; print(*{'torch', 'numpy', 'trimesh', 'plotly'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_every_public_name_loads():
    assert all(getattr(oe, name) is not None for name in oe.__all__)
