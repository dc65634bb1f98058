"""``explore``: controls that redraw one picture in place."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from numbers import Real
from typing import Any

from .colors import as_array
from .layout import show
from .picture import Picture

WIDGET_MIME = "application/vnd.jupyter.widget-view+json"


def widgets_wanted() -> bool:
    """Whether pictures may be live. OCTREE_EDU_PLAIN=1 asks for plain figures."""
    return os.environ.get("OCTREE_EDU_PLAIN", "0") in ("", "0") and find_spec("anywidget") is not None


def widget_bundle(widget: Any, text: str) -> dict[str, Any]:
    """What a notebook needs to display a widget, with our text form in place of the widget's."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {"text/plain": text, WIDGET_MIME: view}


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
    """
    return Explorer(function, controls)


class Explorer:
    """What ``explore`` returns. ``values`` are where the controls stand, and ``picture`` is their result."""

    def __init__(self, function: Callable[..., Any], controls: Mapping[str, Any]) -> None:
        self.function, self._controls = function, dict(controls)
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

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if widgets_wanted():
            return widget_bundle(self.widget, repr(self))
        return self.picture._repr_mimebundle_() | {"text/plain": repr(self)}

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

        canvas, problem = Canvas(self.picture), ipywidgets.Label(layout={"display": "none"})
        problem.add_class("octree-edu-problem")

        def move(name: str, value: Any) -> None:
            self.values[name] = self.options[name][value] if name in self.options else value
            try:
                self.picture = self.at()
            except (
                Exception
            ) as error:  # a notebook hides errors in callbacks, and the picture would just stall
                problem.value, problem.layout.display = f"{type(error).__name__}: {error}", None
            else:
                problem.value, problem.layout.display = "", "none"
                canvas.draw(self.picture)

        def click(_: Any, place: dict, buffers: Any) -> None:
            for name, control in self._controls.items():
                listens = isinstance(control, Pick) and control.panel in (None, place["panel"])
                if listens and len(place["point"]) == len(self.values[name]):
                    move(name, tuple(place["point"]))

        canvas.on_msg(click)
        row = []
        for name, control in self._controls.items():
            if isinstance(control, Pick):
                row.append(ipywidgets.Label(f"Click the picture to choose the {name.replace('_', ' ')}."))
                continue
            style = {"description": name.replace("_", " "), "style": {"description_width": "initial"}}
            if isinstance(control, bool):
                widget = ipywidgets.Checkbox(
                    self.values[name], indent=False, layout={"width": "auto"}, **style
                )
            else:
                options = self.options[name]
                numbers = not isinstance(control, Mapping) and all(
                    isinstance(v, Real) for v in options.values()
                )
                kind = ipywidgets.SelectionSlider if numbers else ipywidgets.Dropdown
                width = {"width": "300px" if numbers else "auto"}
                widget = kind(options=list(options), value=self._shown(name), layout=width, **style)
            widget.observe(lambda change, name=name: move(name, change["new"]), "value")
            row.append(widget)
        controls = ipywidgets.HBox(row, layout={"flex_flow": "row wrap", "grid_gap": "0 20px"})
        box = ipywidgets.VBox([controls, problem, canvas])
        box.add_class("octree-edu-explorer")
        return box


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
