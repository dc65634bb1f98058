"""Whether widgets can work here, and how to display one."""

from __future__ import annotations

import html
import os
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from .picture import on_colab

WIDGET_MIME = "application/vnd.jupyter.widget-view+json"


def widgets_work() -> bool:
    """Whether pictures may be live. Setting OCTREE_EDU_PLAIN says no, whatever is installed."""
    if os.environ.get("OCTREE_EDU_PLAIN", "0") not in ("", "0"):
        return False
    if not (find_spec("anywidget") and find_spec("ipywidgets")):
        return False
    # JupyterLab 4 cannot draw the widgets of ipywidgets 7. Colab brings a front end of its own for them.
    return on_colab() or not version("ipywidgets").startswith("7.")


def widget_bundle(box: Any, canvas: Any, plain: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and metadata that display a box around a canvas. A front end without widgets takes ``plain``.

    Colab only loads the script that can draw a canvas if the canvas's own metadata comes along.
    """
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
    return {WIDGET_MIME: view} | plain, canvas._repr_mimebundle_()[1]


def words(text: str = "", **settings: Any) -> Any:
    """A widget that shows text as it is. A Label would typeset what stands between dollar signs."""
    from ipywidgets import HTML

    return HTML(html.escape(text), **settings)
