from importlib import import_module
from pathlib import Path

import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def script(monkeypatch):
    """``script("build")`` is notebooks/build.py as a module."""
    monkeypatch.syspath_prepend(NOTEBOOKS)
    return import_module
