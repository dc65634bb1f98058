"""A widget that holds one plotly figure and redraws it in place.

plotly's own FigureWidget changes a figure trace by trace, and is built differently in plotly 5 and 6.
This one hands over the whole figure, so that any picture can follow any other.
"""

import anywidget
import traitlets
from plotly.offline import get_plotlyjs

from .picture import CONFIG, Picture, script


class Canvas(anywidget.AnyWidget):
    _esm = script("cameras.js") + script("canvas.js")
    library = traitlets.Unicode(get_plotlyjs()).tag(sync=True)  # from the installed plotly: no network
    options = traitlets.Dict(CONFIG).tag(sync=True)
    figure = traitlets.Unicode().tag(sync=True)

    def __init__(self, picture: Picture) -> None:
        super().__init__(figure=picture.figure.to_json())

    def draw(self, picture: Picture) -> None:
        self.figure = picture.figure.to_json()
