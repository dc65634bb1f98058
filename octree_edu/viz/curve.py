"""A progress bar and a loss curve that grow while a network trains."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from .charts import lines
from .explorer import widget_bundle, widgets_wanted
from .layout import show
from .picture import Picture

REDRAW_EVERY = 0.5  # seconds; drawing more often would slow the training down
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
    """

    def __init__(self, steps: int) -> None:
        from IPython.display import display

        self.steps, self._history = steps, list[dict]()
        self._started = self._drawn = time.monotonic()
        self._widgets: list[Any] = []
        self._closed = False
        picture = self.picture
        bundle = {"text/plain": picture.text}
        if widgets_wanted():
            import ipywidgets

            from .canvas import Canvas

            bar, readout, canvas = ipywidgets.IntProgress(max=steps), ipywidgets.Label(), Canvas(picture)
            box = ipywidgets.VBox([ipywidgets.HBox([bar, readout]), canvas])
            self._widgets = [bar, readout, canvas, box]
            bundle = widget_bundle(box, picture.text)
        self._handle = display(bundle, raw=True, display_id=True)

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

    def close(self) -> None:
        if self._handle is not None and not self._closed:
            self._handle.update(self.picture)
        for widget in self._widgets:
            widget.close()
        self._widgets, self._closed = [], True
