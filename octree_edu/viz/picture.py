"""A finished picture: a plotly figure, and a few words that say what it shows."""

from __future__ import annotations

import html
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..geometry.storage import replacing

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

WIDTH = 800  # in pixels. A figure fills the width it is given; its height is chosen for this one
PLOTLY_MIME = "application/vnd.plotly.v1+json"
# plotly's whole row of buttons would cover the last title, and in plotly 7 offers to upload the figure.
CONFIG = {"displaylogo": False, "responsive": True, "modeBarButtons": [["toImage", "resetViews"]]}
PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>{title}</title></head>
<body style="margin: 0; font: 14px sans-serif; color: #333">
{figure}
<pre style="margin: 1em; white-space: pre-wrap; font: inherit">{text}</pre>
</body>
</html>
"""


def literal(text: object) -> str:
    """Text that plotly shows as it is. It would otherwise read tags, links, $formulas$ and %{templates}."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def on_colab() -> bool:
    return "google.colab" in sys.modules


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count in words. Over 100 it keeps two digits: the last ones of a scan depend on the processor."""
    amount = f"about {int(float(f'{count:.2g}')):,}" if count > 100 else str(count)
    return f"{amount} {noun if count == 1 else plural or noun + 's'}"


def script(name: str) -> str:
    """A JavaScript file of this folder."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


class Picture:
    """What ``show`` and the charts return. ``Picture(figure, text)`` wraps any plotly figure.

    figure: the plotly figure, free to adjust. text: what ``print`` gives, and what a lesson's test compares.
    panels: what ``show`` made it from, so that it can be placed beside other things.
    """

    def __init__(self, figure: Figure, text: str, panels: Sequence[Any] = ()) -> None:
        self.figure, self.text, self.panels = figure, text, tuple(panels)

    def __repr__(self) -> str:
        return self.text

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if on_colab():  # Colab has no renderer for plotly's own type
            page = self.figure.to_html(CONFIG, include_plotlyjs="cdn", full_html=False)
            return {"text/plain": self.text, "text/html": page}
        return {"text/plain": self.text, PLOTLY_MIME: json.loads(self.figure.to_json()) | {"config": CONFIG}}

    def to_html(self, title: str | None = None) -> str:
        """One page that holds everything it needs, and so opens offline. Its 3D panels turn together."""
        from plotly.graph_objects import Figure

        figure = Figure(self.figure).update_layout(height=None)
        # The window decides the size, but a panel taller than it is wide would cut its shape off.
        height = f"min(88vh, {100 * (self.figure.layout.height or 450) / WIDTH:.0f}vw)"
        link = script("cameras.js") + "linkCameras(Plotly, document.getElementById('{plot_id}'));"
        body = figure.to_html(
            CONFIG, full_html=False, post_script=link, default_height=height, div_id="picture"
        )
        title = self.text.partition("\n")[0] if title is None else title
        return PAGE.format(title=html.escape(title), figure=body, text=html.escape(self.text))

    def save(self, path: str | Path, title: str | None = None) -> None:
        """Write ``to_html`` to an .html file."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"A picture is saved as a page: end the name with .html, not {Path(path).name!r}."
            )
        with replacing(path) as scratch:
            scratch.write_text(self.to_html(title), encoding="utf-8")
