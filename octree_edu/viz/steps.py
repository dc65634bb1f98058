"""Several pictures as one plain figure, with a slider of plotly's own. It needs no widgets and no kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .picture import Picture, literal

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

SLIDER_HEIGHT = 70  # pixels
# The first picture decides these for all. A new scene would also throw the reader's camera away.
FIXED = ("scene", "height", "margin", "template", "meta", "uirevision")


def stepped(steps: Sequence[tuple[str, Picture]], start: Picture) -> Figure:
    """A figure with a step for each label and picture. ``start`` is among them, and is shown first.

    The figure holds the traces of all the pictures, and a step makes its own visible.
    """
    from plotly.graph_objects import Figure

    pictures = list(dict.fromkeys(picture for _, picture in steps))
    owners = [(picture, trace) for picture in pictures for trace in picture.figure.data]
    figure = Figure([trace for _, trace in owners], start.figure.layout)

    def visible(shown: Picture) -> list[bool]:
        return [picture is shown and trace.visible is not False for picture, trace in owners]

    for trace, shown in zip(figure.data, visible(start), strict=True):
        trace.update(visible=shown, uid=None)

    layouts = {picture: picture.figure.layout.to_plotly_json() for picture in pictures}
    changing = sorted({key for layout in layouts.values() for key in layout if not key.startswith(FIXED)})
    slider = {"y": 1, "yanchor": "bottom", "pad": {"b": 6, "l": 10}, "len": 0.6, "ticklen": 0}
    slider |= {"font": {"size": 1, "color": "white"}, "currentvalue": {"font": {"size": 13, "color": "#333"}}}
    slider["active"] = [picture for _, picture in steps].index(start)
    slider["steps"] = [
        {
            "label": literal(label),
            "method": "update",
            "args": [{"visible": visible(picture)}, {key: layouts[picture].get(key) for key in changing}],
        }
        for label, picture in steps
    ]
    below = max(picture.figure.layout.margin.b or 0 for picture in pictures)  # for the longest caption
    height = (start.figure.layout.height or 450) + below - (start.figure.layout.margin.b or 0)
    margin = {"t": (start.figure.layout.margin.t or 0) + SLIDER_HEIGHT, "b": below or None}
    return figure.update_layout(sliders=[slider], height=height + SLIDER_HEIGHT, margin=margin)
