"""A widget that holds one plotly figure and redraws it in place.

plotly's own FigureWidget changes a figure trace by trace, and is built differently in plotly 5 and 6.
This one hands over the whole figure, so that any picture can follow any other.
"""

import anywidget
import ipywidgets
import traitlets
from plotly.offline import get_plotlyjs

from .picture import CONFIG, Picture, script


class Canvas(anywidget.AnyWidget):
    _esm = script("cameras.js") + script("canvas.js")
    library = traitlets.Unicode(get_plotlyjs()).tag(sync=True)  # from the installed plotly: no network
    options = traitlets.Dict(CONFIG).tag(sync=True)
    # The figure's JSON travels in a stock widget. If a busy browser takes over 2 s to start an anywidget,
    # that widget is drawn but ignores every later update.
    figure = traitlets.Instance(ipywidgets.Label).tag(sync=True, **ipywidgets.widget_serialization)

    def __init__(self, picture: Picture) -> None:
        super().__init__(figure=ipywidgets.Label(picture.figure.to_json()))

    def draw(self, picture: Picture) -> None:
        self.figure.value = picture.figure.to_json()

    def close(self) -> None:
        if self.comm is not None:
            self.figure.close()
        super().close()
