"""``explore``: controls that redraw one picture in place."""

from __future__ import annotations

import html
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from .colors import as_array
from .layers import Layer
from .layout import show
from .picture import Picture, on_colab
from .steps import stepped
from .widgets import widget_bundle, widgets_work, words

PLAIN_STEPS = 12  # pictures that a plain figure draws ahead, shared out among the controls
PLAIN_BYTES = 12_000_000  # and the most that they may weigh together
COLAB_NOTE = "No picture? Run %env OCTREE_EDU_PLAIN=1 in a new cell, then this cell again."


@dataclass(frozen=True)
class Pick:
    """A control that a click sets. Its value is the clicked place, a tuple in the shape's coordinates.

    start: the place before any click. panel: the only panel that listens, counted from 0; all by default.
    """

    start: Any
    panel: int | None = None


def explore(function: Callable[..., Any], /, **controls: Any) -> Explorer:
    """Call ``function(**values)`` whenever a control moves, and draw the picture that it returns.

    A range or a list of numbers gives a slider; a list of words, or a dict from words to values, a dropdown;
    True or False a checkbox; ``Pick(start)`` a click in the picture. A control starts at the function's
    default for it, or else at its first option. The picture's caption is the place for a readout.
    ``columns=3`` lays the controls out in a grid, row by row.
    """
    # A single number is no control, so a control may still be called "columns".
    columns = controls.pop("columns") if type(controls.get("columns")) is int else None
    return Explorer(function, controls, columns)


class Explorer:
    """What ``explore`` returns. ``values`` are where the controls stand, and ``picture`` is their result."""

    def __init__(
        self, function: Callable[..., Any], controls: Mapping[str, Any], columns: int | None = None
    ) -> None:
        if columns is not None and columns < 1:
            raise ValueError(f"columns must be 1 or more, not {columns!r}.")
        self.function, self._controls, self._columns = function, dict(controls), columns
        self.options: dict[str, dict[str, Any]] = {}  # for sliders and dropdowns: what is shown, and passed
        self.values: dict[str, Any] = {}
        parameters = inspect.signature(function).parameters
        for name, control in controls.items():
            if isinstance(control, Pick):
                self.values[name] = tuple(as_array(control.start).tolist())
            elif isinstance(control, bool):
                self.values[name] = control
            else:
                self.options[name] = _options(name, control)
                default = parameters[name].default if name in parameters else inspect.Parameter.empty
                first = next(iter(self.options[name].values()))
                self.values[name] = first if default is inspect.Parameter.empty else default
        self._heading = "Explorer of " + ", ".join(map(self._describe, controls))
        self.picture = self.at()

    def at(self, **values: Any) -> Picture:
        """The plain picture for some values; the other controls count as they stand."""
        result = self.function(**(self.values | values))
        if result is None:
            raise ValueError("The explored function returned nothing. End it with `return oe.show(...)`.")
        return result if isinstance(result, Picture) else show(result)

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.picture.text}"

    def plain(self) -> Picture:
        """A figure that needs no widgets. Its own slider steps through a few values of each control."""
        steps, room = [], PLAIN_BYTES
        for name in self._controls:
            for label, value, present in self._samples(name):
                picture = self.picture if present else None
                if not present and room > 0:
                    with suppress(
                        Exception
                    ):  # one value that fails should not cost the reader all the others
                        picture = self.at(**{name: value})
                        room -= len(picture.figure.to_json())
                if picture is not None and len(picture.panels) == len(self.picture.panels):
                    steps.append((f"{name.replace('_', ' ')} = {label}", picture))
        return Picture(stepped(steps, self.picture) if len(steps) > 1 else self.picture.figure, repr(self))

    def _samples(self, name: str) -> Iterator[tuple[str, Any, bool]]:
        """Evenly spaced values of a control and its present one, as (label, value, is it the present)."""
        control, value = self._controls[name], self.values[name]
        count = max(2, PLAIN_STEPS // len(self._controls))
        if isinstance(control, Pick):
            places = [value, *_places(self.picture, control, min(count, 6))]
            options: dict[str, Any] = {
                "(" + ", ".join(f"{x:.3g}" for x in place) + ")": place for place in places
            }
            present = next(iter(options))
        elif isinstance(control, bool):
            options, present = {"False": False, "True": True}, str(value)
        else:
            options, present = self.options[name], self._shown(name)
        chosen = set(np.linspace(0, len(options) - 1, count).round().tolist())
        for number, (label, option) in enumerate(options.items()):
            if number in chosen or label == present:
                yield label, option, label == present

    def _repr_mimebundle_(self, **_: Any) -> Any:
        if not widgets_work():
            return self.plain()._repr_mimebundle_()
        still = Picture(self.picture.figure, repr(self))._repr_mimebundle_()
        return widget_bundle(self.widget, self.widget.children[-1], still)

    def _shown(self, name: str) -> str:
        """The label of a control's present option."""
        value = self.values[name]
        for label, option in self.options[name].items():
            if option is value or (
                isinstance(option, str | Real | tuple) and _label(option) == _label(value)
            ):
                return label
        raise ValueError(f"The function's default {name}={value!r} is not among that control's options.")

    def _describe(self, name: str) -> str:
        if name in self.options:
            return f"{name} = {self._shown(name)} ({len(self.options[name])} options)"
        return (
            f"{name} (click)" if isinstance(self._controls[name], Pick) else f"{name} = {self.values[name]}"
        )

    @cached_property
    def widget(self) -> Any:
        """The controls above the live figure, as an ipywidgets box."""
        import ipywidgets

        from .canvas import Canvas

        canvas, problem = Canvas(self.picture), words(layout={"display": "none"})
        problem.add_class("octree-edu-problem")

        def move(name: str, value: Any) -> None:
            self.values[name] = self.options[name][value] if name in self.options else value
            # A notebook hides errors in callbacks, and the picture would just stall.
            try:
                self.picture = self.at()
            except Exception as error:
                problem.value, problem.layout.display = html.escape(f"{type(error).__name__}: {error}"), None
            else:
                problem.value, problem.layout.display = "", "none"
                canvas.draw(self.picture)

        def click(_: Any, place: dict, buffers: Any) -> None:
            for name, control in self._controls.items():
                listens = isinstance(control, Pick) and control.panel in (None, place["panel"])
                if listens and len(place["point"]) == len(self.values[name]):
                    move(name, tuple(place["point"]))

        canvas.on_msg(click)
        row = [self._control(name, move) for name in self._controls]
        if on_colab():
            row.append(words(COLAB_NOTE))
        if self._columns is None:
            controls = ipywidgets.HBox(row, layout={"flex_flow": "row wrap", "grid_gap": "0 20px"})
        else:
            tracks = f"repeat({self._columns}, minmax(0, 300px))"
            controls = ipywidgets.GridBox(row, layout={"grid_template_columns": tracks, "grid_gap": "0 20px"})
        box = ipywidgets.VBox([controls, problem, canvas])
        box.add_class("octree-edu-explorer")
        return box

    def _control(self, name: str, move: Callable[[str, Any], None]) -> Any:
        """The widget of one control, which calls ``move(name, value)``."""
        import ipywidgets

        control, title = self._controls[name], name.replace("_", " ")
        if isinstance(control, Pick):
            return words(f"Click the picture to choose the {title}.")
        # A description is read as mathematics, and in ipywidgets 7 as HTML. An identifier holds neither.
        style = {"description": title if name.isidentifier() else "", "layout": {"width": "auto"}}
        style["style"] = {"description_width": "initial" if self._columns is None else "4em"}
        if isinstance(control, bool):
            widget = ipywidgets.Checkbox(self.values[name], indent=False, **style)
        else:
            options = self.options[name]
            numbers = not isinstance(control, Mapping) and all(isinstance(v, Real) for v in options.values())
            kind = ipywidgets.SelectionSlider if numbers else ipywidgets.Dropdown
            if numbers and self._columns is None:
                style["layout"] = {"width": "300px"}
            widget = kind(options=list(options), value=self._shown(name), **style)
        widget.observe(lambda change: move(name, change["new"]), "value")
        return widget if name.isidentifier() else ipywidgets.HBox([words(title), widget])


def _places(picture: Picture, pick: Pick, count: int) -> list[tuple[float, ...]]:
    """Some places that a click could choose: points that are drawn in the first panel that listens."""
    for number, (_, panel) in enumerate(picture.panels):
        listens = isinstance(panel, Layer) and panel.marks and pick.panel in (None, number)
        if listens and panel.extent.shape[1] == len(pick.start):
            points = panel.marks[0].points.reshape(-1, len(pick.start))
            return [tuple(point) for point in points[:: len(points) // (count - 1) + 1].tolist()]
    return []


def _label(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _options(name: str, control: Any) -> dict[str, Any]:
    """A slider's or dropdown's options by their labels."""
    if isinstance(control, str) or not hasattr(control, "__len__") or len(control) == 0:
        raise ValueError(f"The control {name} must be a range, a list or dict of options, a bool or a Pick.")
    if isinstance(control, Mapping):
        options = {str(label): value for label, value in control.items()}
    else:
        options = {
            _label(value): value for value in (control.tolist() if hasattr(control, "tolist") else control)
        }
    if len(options) < len(control):
        raise ValueError(f"Some options of {name} read the same. Name them with a dict, as {{label: value}}.")
    return options
