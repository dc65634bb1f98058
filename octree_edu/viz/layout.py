"""``show``: panels side by side, with one legend and one colour scale."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np

from .colors import INK, PALETTE, Paint, Scale
from .layers import Layer
from .marks import Dots, trace
from .picture import WIDTH, Picture, literal
from .things import draw

EYE = (0.9, -1.38, 0.72)  # Z is up and the front faces -Y, so this looks from the front right
PAINTS = {"color", "facecolor", "vertexcolor", "intensity"}
TURNS = {"z": [0, 1, 2], "y": [2, 0, 1], "x": [1, 2, 0]}  # rotations that make that axis the last


@dataclass(frozen=True)
class Chart:
    """A panel with axes. values: the numbers that it colours by the picture's scale, if any."""

    traces: list[dict]
    xaxis: dict
    yaxis: dict
    text: str
    square: bool = False
    values: np.ndarray | None = None


Panel = tuple[str | None, Layer | Chart]  # a title, and what is under it


def show(
    *things: Any,
    color: Any = None,
    titles: str | Sequence[str | None] | None = None,
    parts: Sequence[str] | None = None,
    caption: str | None = None,
    text: str | None = None,
    columns: int | None = None,
    height: int | None = None,
    limits: tuple[float, float] | None = None,
    bounds: tuple[float, float] | None = None,
    up: str = "z",
    eye: tuple[float, float, float] = EYE,
    **style: Any,
) -> Picture:
    """Meshes, Clouds, trees, layers and charts side by side, in 2D or 3D.

    color: as for ``draw``; a list gives each thing its own. parts: the names of the labels.
    caption: a line under the picture. text: the text form, in place of the automatic one.
    columns: panels in a row. height: of a row, in pixels.
    limits: the ends of the colour scale. bounds: one fixed cube (low, high) to frame in every panel.
    up: the axis that points up. eye: where the camera starts, seen from the centre.
    style: ``draw``'s other settings, for every thing.
    """
    if not things:
        raise ValueError("There is nothing to show. Pass at least 1 mesh, Cloud, tree or chart.")
    several = isinstance(color, list | tuple) and not any(isinstance(each, Number) for each in color)
    colors = list(color) if several and (len(things) > 1 or len(color) == 1) else [color] * len(things)
    names = [titles] if isinstance(titles, str) else [None] * len(things) if titles is None else list(titles)
    for name, given in (("color", colors), ("titles", names)):
        if len(given) != len(things):
            raise ValueError(f"{name} has {len(given)} entries for {len(things)} things. Give one for each.")
    if parts is None:  # a scan or a tree has no names of its own, and borrows them from its mesh
        known = {tuple(getattr(thing, "metadata", {}).get("parts", ())) for thing in things} - {()}
        parts = known.pop() if len(known) == 1 else None

    panels: list[Panel] = []
    for thing, own, title in zip(things, colors, names, strict=True):
        if isinstance(thing, list | tuple):
            raise ValueError("Pass things one by one, as show(*things); overlay(a, b) puts two in one panel.")
        if not isinstance(thing, Picture):
            panels.append((title, draw(thing, own, parts=parts, **style)))
        elif thing.panels:
            panels += [(title or old, panel) for old, panel in thing.panels]
        else:
            raise ValueError("A wrapped plotly figure has a layout of its own. Display it by itself.")
    return compose(panels, caption, text, columns, height, limits, bounds, up, eye)


def compose(
    panels: Sequence[Panel],
    caption: str | None = None,
    text: str | None = None,
    columns: int | None = None,
    height: int | None = None,
    limits: tuple[float, float] | None = None,
    bounds: tuple[float, float] | None = None,
    up: str = "z",
    eye: tuple[float, float, float] = EYE,
) -> Picture:
    """Lay panels out in a grid, as one figure. The settings are ``show``'s."""
    from plotly.graph_objects import Figure

    if up not in TURNS:
        raise ValueError(f'up must be "x", "y" or "z", not {up!r}.')
    if columns is not None and columns < 1:
        raise ValueError(f"columns must be 1 or more, not {columns!r}.")
    columns = min(len(panels), columns or (4 if len(panels) in (4, 7, 8) else 3))
    rows = -(-len(panels) // columns)
    marks = [mark for _, panel in panels if isinstance(panel, Layer) for mark in panel.marks]
    paints = [mark.paint for mark in marks]
    values = [paint.data for paint in paints if paint.kind == "values"]
    values += [panel.values for _, panel in panels if isinstance(panel, Chart) and panel.values is not None]
    scale = Scale.over(values, limits)
    legend = _legend(paints)

    # Rows are measured in pixels: a title, the panel, then a chart's ticks and axis name.
    charts = any(isinstance(panel, Chart) and panel.xaxis.get("visible", True) for _, panel in panels)
    head, foot = 26 if any(title for title, _ in panels) else 4, 48 if charts else 4
    body = height or min(300 if charts else 400, WIDTH // columns)
    total = rows * (head + body + foot)
    data: list[dict] = []
    layout: dict[str, Any] = {"annotations": [], "meta": {"frames": {}}}
    for number, (title, panel) in enumerate(panels):
        row, column = divmod(number, columns)
        inset = 0.08 if isinstance(panel, Chart) and panel.yaxis.get("visible", True) else 0.005
        top = 1 - (row * (head + body + foot) + head) / total
        x, y = [column / columns + inset, (column + 1) / columns - 0.005], [top - body / total, top]
        suffix = str(number + 1) if number else ""
        if isinstance(panel, Layer) and panel.extent.shape[1] == 3:
            traces = _scene(panel, scale, bounds, TURNS[up], f"scene{suffix}", layout)
            layout[f"scene{suffix}"] |= {"domain": {"x": x, "y": y}, "camera": {"eye": _xyz(eye)}}
        else:
            chart = panel if isinstance(panel, Chart) else _flat(panel, scale, bounds)
            traces = [each | {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"} for each in chart.traces]
            layout[f"xaxis{suffix}"] = chart.xaxis | {"domain": x, "anchor": f"y{suffix}"}
            layout[f"yaxis{suffix}"] = chart.yaxis | {"domain": y, "anchor": f"x{suffix}"}
            if chart.square:
                layout[f"yaxis{suffix}"]["scaleanchor"] = f"x{suffix}"
        data += traces
        if title:
            layout["annotations"].append(_note(literal(title), sum(x) / 2, top, "bottom", 0, 14))

    data += _keys(legend, bool(values), data[0])
    for number, each in enumerate(data):
        # A redrawn mesh keeps its old colours if it is now painted in another way, unless it has a new uid.
        each["uid"] = "-".join([f"trace{number}", *sorted(PAINTS & set(each)), each.get("intensitymode", "")])
    names = _listed_once(data)
    legend_height = 24 * -(-sum(len(name) + 8 for name in names) // 110)
    notes = dict.fromkeys(getattr(mark, "note", "") for mark in marks)
    lines = [line for part in (*(caption or "").splitlines(), *notes) for line in textwrap.wrap(part, 105)]
    if lines:
        words = "<br>".join(map(literal, lines))
        layout["annotations"].append(_note(words, 0.5, 0, "top", -legend_height - 4, 13))
    below = legend_height + 19 * len(lines) + 10
    layout |= {
        "template": "none",
        "height": total + below + 4,
        "margin": {"l": 4, "r": 80 if values else 4, "t": 4, "b": below},
        "font": {"color": INK, "size": 12},
        "paper_bgcolor": "white",
        "showlegend": bool(names),
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "y": 0, "yanchor": "top"}
        | {"itemclick": False, "itemdoubleclick": False},
        "hoverlabel": {"namelength": -1},  # plotly cuts a name short, even in the middle of an escape
        "uirevision": "keep",  # a redrawn figure keeps the reader's zoom
    }
    if values:
        layout["coloraxis"] = {"colorscale": scale.colors, "cmin": scale.low, "cmax": scale.high}
        layout["coloraxis"]["colorbar"] = {"thickness": 12, "len": 0.8, "outlinewidth": 0}

    if text is None:
        described = [f"{title}: {panel.text}" if title else panel.text for title, panel in panels]
        keys = [f"colours: {', '.join(name for name, _ in legend)}"] if legend else []
        text = "\n".join(described + keys + ([caption] if caption else []))
    return Picture(Figure(data, layout), text, panels)


def _legend(paints: Sequence[Paint]) -> list[tuple[str, str]]:
    """Each name and its colour once: parts in their order, then depths, then highlights."""
    entries = {
        (paint.kind != "labels", paint.palette != PALETTE, label, entry)
        for paint in paints
        for label, entry in paint.legend().items()
    }
    return list(dict.fromkeys(entry for *_, entry in sorted(entries)))


def _xyz(values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip("xyz", values, strict=True))


def _note(words: str, x: float, y: float, anchor: str, shift: int, size: int) -> dict:
    place = {"xref": "paper", "yref": "paper", "x": x, "y": y, "xanchor": "center", "yanchor": anchor}
    return place | {"text": words, "showarrow": False, "yshift": shift, "font": {"size": size}}


def _frame(layer: Layer, bounds: tuple[float, float] | None) -> tuple[np.ndarray, float]:
    """The centre (dim,) and the edge of the cube that a panel shows."""
    dim = layer.extent.shape[1]
    if bounds is not None and (np.shape(bounds) != (2,) or not bounds[0] < bounds[1]):
        raise ValueError(f"bounds must be two numbers with the lower one first, not {bounds!r}.")
    extent = layer.extent[np.isfinite(layer.extent).all(1)].astype(float)
    if bounds is not None or len(extent) == 0:
        extent = np.outer((0, 1) if bounds is None else bounds, np.ones(dim))
    low, high = extent.min(0), extent.max(0)
    return (low + high) / 2, float((high - low).max()) or 1.0


def _scene(
    layer: Layer, scale: Scale, bounds: tuple[float, float] | None, turn: list[int], name: str, layout: dict
) -> list[dict]:
    """The traces of a 3D panel; its scene goes into the layout."""
    # WebGL works in float32, which cannot hold a small shape far from the origin: centre it first.
    centre, size = _frame(layer, bounds)
    traces = []
    for mark in layer.marks:
        if isinstance(mark, Dots) and mark.normals is not None:
            mark = replace(mark, normals=mark.normals[:, turn])
        traces += mark.traces(((mark.points - centre) / size)[..., turn], scale)
    axis = {"visible": False, "showspikes": False, "range": [-0.55, 0.55]}
    layout[name] = {
        "xaxis": axis,
        "yaxis": axis,
        "zaxis": axis,
        "aspectmode": "cube",
        "dragmode": "turntable",
    }
    layout["meta"]["frames"][name] = {"centre": centre.tolist(), "size": size, "turn": turn}
    return [each | {"scene": name} for each in traces or [trace(np.full((1, 3), np.nan))]]


def _flat(layer: Layer, scale: Scale, bounds: tuple[float, float] | None) -> Chart:
    """A 2D panel as a chart with hidden, equal axes."""
    centre, size = _frame(layer, bounds)
    traces = [each for mark in layer.marks for each in mark.traces(mark.points, scale)]
    xaxis, yaxis = (
        {"visible": False, "constrain": "domain", "range": [middle - 0.53 * size, middle + 0.53 * size]}
        for middle in centre.tolist()
    )
    return Chart(traces or [trace(np.full((1, 2), np.nan))], xaxis, yaxis, layer.text, square=True)


def _keys(legend: Sequence[tuple[str, str]], colorbar: bool, host: dict) -> list[dict]:
    """Empty traces, in the panel of the trace ``host``, that bring the legend and the colour bar."""
    place = {key: host[key] for key in ("scene", "xaxis", "yaxis") if key in host}
    empty = trace(np.full((1, 3 if "scene" in host else 2), np.nan), mode="markers", **place)
    keys = [
        empty
        | {
            "name": literal(name),
            "showlegend": True,
            "marker": {"color": color, "size": 10, "symbol": "square"},
        }
        for name, color in legend
    ]
    return keys + [empty | {"marker": {"color": [0], "coloraxis": "coloraxis"}}] * colorbar


def _listed_once(data: list[dict]) -> list[str]:
    """Keep charts that share a series from listing it twice. Returns the names in the legend."""
    seen = {}
    for each in data:
        if each.get("showlegend"):
            key = each["name"], (each.get("line") or each["marker"])["color"]
            each["showlegend"] = key not in seen
            seen[key] = each["name"]
    return list(seen.values())
