import ast
import subprocess
import sys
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


def imported_parts(path):
    """The top-level parts of the package that a file imports, anywhere in it."""
    home = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), home)
            names = [f"{module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("octree_edu."))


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
