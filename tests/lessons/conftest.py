import io
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def script(monkeypatch):
    """``script("build")`` is notebooks/build.py as a module."""
    monkeypatch.syspath_prepend(NOTEBOOKS)
    return import_module


@pytest.fixture
def painted():
    """``painted(locator)`` gives the shares of clearly blue and of clearly orange pixels on the screen."""
    from PIL import Image

    def shares(locator):
        red, _, blue = np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int).T
        return (blue - red > 60).mean(), (red - blue > 60).mean()

    return shares
