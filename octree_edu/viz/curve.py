"""A progress bar and a loss curve that grow while a network trains."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from .charts import lines
from .layout import show
from .picture import Picture
from .widgets import widget_bundle, widgets_work

REDRAW_EVERY = 0.5  # seconds; drawing more often would slow the training down
REPLACE_EVERY = 3.0  # seconds, without widgets, where each drawing is a whole new figure
MAX_PANELS = 3


def training_curves(history: Sequence[dict], steps: int) -> Picture:
    """A chart for the loss and for each of the next numbers, each with its "val_" twin."""
    names = list(dict.fromkeys(["loss", *(name for row in history for name in row if name != "step")]))
    x, charts = [row["step"] for row in history], []
    for name in list(dict.fromkeys(name.removeprefix("val_") for name in names))[:MAX_PANELS]:
        keys = {"training": name} | ({"validation": f"val_{name}"} if f"val_{name}" in names else {})
        series = {label: [row.get(key, float("nan")) for row in history] for label, key in keys.items()}
        charts.append(lines(x, series, xlabel="step", title=name))
    # The text form is the same from first to last, and holds no loss: that depends on the processor.
    picture = show(*charts, height=200, text=f"Training curves over {steps:,} steps")
    picture.figure.update_xaxes(range=[0, steps], dtick=None)
    return picture


class LiveCurve:
    """Displays itself in a notebook when made. Call ``update`` with the rows so far, each with a "step".

    At the last step, or on ``close``, it becomes a plain figure, which a saved notebook keeps.
    Where widgets cannot work it is one from the start, and is replaced every few seconds.
    """

    def __init__(self, steps: int) -> None:
        from IPython.display import display

        self.steps, self._history = steps, list[dict]()
        self._started = self._drawn = time.monotonic()
        self._widgets: list[Any] = []
        self._closed = False
        picture = self.picture
        bundle, metadata = picture._repr_mimebundle_(), dict[str, Any]()
        if widgets_work():
            import ipywidgets

            from .canvas import Canvas

            bar, readout, canvas = ipywidgets.IntProgress(max=steps), ipywidgets.Label(), Canvas(picture)
            box = ipywidgets.VBox([ipywidgets.HBox([bar, readout]), canvas])
            self._widgets = [bar, readout, canvas, box]
            bundle, metadata = widget_bundle(box, canvas, bundle)
        self._handle = display(bundle, metadata=metadata, raw=True, display_id=True)

    @property
    def picture(self) -> Picture:
        return training_curves(self._history, self.steps)

    def update(self, history: Sequence[dict]) -> None:
        self._history = list(history)
        if not history:
            return
        step, now = history[-1]["step"], time.monotonic()
        if step >= self.steps:
            self.close()
        elif self._widgets and now - self._drawn >= REDRAW_EVERY:
            bar, readout, canvas, _ = self._widgets
            bar.value, readout.value = step, f"step {step:,} of {self.steps:,}, {now - self._started:.0f} s"
            canvas.draw(self.picture)
            self._drawn = time.monotonic()
        elif not self._widgets and self._handle is not None and now - self._drawn >= REPLACE_EVERY:
            self._handle.update(self.picture)
            self._drawn = time.monotonic()

    def close(self) -> None:
        if self._handle is not None and not self._closed:
            self._handle.update(self.picture)
        for widget in self._widgets:
            widget.close()
        self._widgets, self._closed = [], True
