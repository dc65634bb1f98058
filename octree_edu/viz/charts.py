"""Line charts, bar charts, heat maps and images. ``show`` places them beside shapes and each other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .colors import INK, PALETTE, as_array
from .layout import Chart, compose
from .picture import Picture, counted, literal


def _axis(title: str | None, log: bool = False) -> dict:
    axis = {"title": {"text": literal(title or ""), "standoff": 6}, "gridcolor": "#dddddd", "zeroline": False}
    axis |= {"showline": True, "linecolor": "#999999", "automargin": True}
    return axis | ({"type": "log", "exponentformat": "power"} if log else {})


def _series(values: Any, unnamed: str) -> dict[str, Any]:
    """Named series from a dict or a DataFrame's columns; anything else is one series."""
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        return {str(name): column for name, column in values.items()}
    return {unnamed: values}


def lines(
    x: Any,
    y: Any,
    *,
    xlabel: str | None = None,
    ylabel: str | None = None,
    log: str = "",
    mark: tuple[float, float] | None = None,
    title: str | None = None,
    **settings: Any,
) -> Picture:
    """Curves over x (N,). y is (N,), or a dict or DataFrame of those; x may be a dict with the same names.

    log: "x", "y" or "xy". mark: a point to ring, such as a slider's place. NaN values are skipped.
    The other settings are ``show``'s: caption, text, height.
    """
    series, traces = _series(y, ylabel or "y"), []
    for number, (name, values) in enumerate(series.items()):
        across, up = as_array(x[name] if isinstance(x, Mapping) else x), as_array(values).astype(float)
        if up.ndim != 1 or across.shape != up.shape:
            raise ValueError(f"{name} has shape {up.shape} and x has {across.shape}. Give one value per x.")
        if across.dtype.kind in "UO":
            across = np.array([literal(each) if isinstance(each, str) else each for each in across])
        known = ~np.isnan(up)
        traces.append(
            {"type": "scatter", "x": across[known], "y": up[known], "name": literal(name)}
            | {"mode": "lines+markers" if known.sum() <= 30 else "lines", "showlegend": len(series) > 1}
            | {"line": {"color": PALETTE[number % len(PALETTE)], "width": 2}}
        )
    if mark is not None:
        ring = {"symbol": "circle-open", "size": 16, "color": INK, "line": {"width": 2}}
        traces.append(
            {"type": "scatter", "x": [as_array(mark[0]).item()], "y": [float(mark[1])], "mode": "markers"}
            | {"marker": ring, "showlegend": False, "hoverinfo": "skip"}
        )
    words = f"lines of {', '.join(series)} against {xlabel or 'x'}"
    axes = [_axis(xlabel, "x" in log), _axis(ylabel, "y" in log)]
    for name, axis in zip("xy", axes, strict=True):
        drawn = np.concatenate([each[name] for each in traces])
        if name in log and len(drawn) and drawn.max() >= 30 * drawn.min():
            axis["dtick"] = 1  # powers of ten only
        elif name not in log and drawn.dtype.kind == "i" and len(drawn) and np.ptp(drawn) <= 10:
            axis["dtick"] = 1  # there is no depth 2.5
    chart = Chart(traces, axes[0], axes[1], words)
    return compose([(title, chart)], **settings)


def bars(
    names: Sequence[Any],
    values: Any,
    *,
    ylabel: str | None = None,
    log: bool = False,
    title: str | None = None,
    **settings: Any,
) -> Picture:
    """A bar for each of N names. values is (N,), or a dict or DataFrame of those for groups of bars."""
    series, traces = _series(values, ylabel or "values"), []
    for number, (name, column) in enumerate(series.items()):
        heights = as_array(column).astype(float)
        if heights.shape != (len(names),):
            raise ValueError(
                f"{name} has shape {heights.shape}. Give one value for each of {len(names)} names."
            )
        traces.append(
            {"type": "bar", "x": [literal(each) for each in names], "y": heights, "name": literal(name)}
            | {"marker": {"color": PALETTE[number % len(PALETTE)]}, "showlegend": len(series) > 1}
            | {"texttemplate": "%{y:,.3~r}", "textposition": "outside", "cliponaxis": False}
        )
    words = f"bars of {', '.join(series)} for {', '.join(map(str, names))}"
    chart = Chart(traces, _axis(None) | {"type": "category"}, _axis(ylabel, log), words)
    return compose([(title, chart)], **settings)


def heatmap(
    values: Any,
    *,
    rows: Sequence[Any] | None = None,
    columns: Sequence[Any] | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
    **settings: Any,
) -> Picture:
    """A matrix (H, W) as it would be printed, row 0 on top. Small ones have their numbers written in."""
    matrix = as_array(values).astype(float)
    if matrix.ndim != 2:
        raise ValueError(f"A heat map needs a matrix (H, W), not shape {matrix.shape}.")
    trace: dict = {"type": "heatmap", "z": matrix, "coloraxis": "coloraxis", "name": ""}
    if max(matrix.shape) <= 12:
        trace |= {"texttemplate": "%{z:.3~g}", "xgap": 1, "ygap": 1}
    axes = []
    for names, count, label in ((columns, matrix.shape[1], xlabel), (rows, matrix.shape[0], ylabel)):
        axis = _axis(label) | {"showgrid": False, "showline": False, "constrain": "domain"}
        if names is not None and len(names) != count:
            raise ValueError(f"The matrix has shape {matrix.shape}, which does not fit {len(names)} names.")
        if names is not None or count <= 12:
            ticks = [literal(name) for name in (range(count) if names is None else names)]
            axis |= {"tickvals": list(range(count)), "ticktext": ticks}
        axes.append(axis)
    words = f"heat map of {matrix.shape[0]} x {matrix.shape[1]}"
    square = max(matrix.shape) <= 3 * min(matrix.shape)
    chart = Chart([trace], axes[0], axes[1] | {"autorange": "reversed"}, words, square, matrix)
    return compose([(title, chart)], **settings)


def image(pixels: Any, *, columns: int | None = None, title: str | None = None, **settings: Any) -> Picture:
    """An image (H, W) or (H, W, 3), or a list or stack of them as a grid. Floats run from 0 to 1."""
    from plotly.express import imshow

    stack = np.stack([as_array(each) for each in pixels]) if isinstance(pixels, list) else as_array(pixels)
    if stack.ndim == 2 or (stack.ndim == 3 and stack.shape[2] == 3):
        stack = stack[None]
    if stack.ndim == 3:
        stack = stack[..., None].repeat(3, 3)
    if stack.ndim != 4 or stack.shape[3] != 3:
        raise ValueError(f"An image is (H, W) or (H, W, 3), not {stack.shape[1:]}. Put the channels last.")
    if stack.dtype.kind in "fb":
        stack = (np.nan_to_num(stack).clip(0, 1) * 255.0).round()
    count, height, width, _ = stack.shape
    columns = columns or min(count, int(np.ceil((2 * count) ** 0.5)))
    gap = 2 * (count > 1)
    tiles = np.pad(stack, ((0, -count % columns), (0, gap), (0, gap), (0, 0)), constant_values=255)
    sheet = np.concatenate([np.concatenate(row, 1) for row in tiles.reshape(-1, columns, *tiles.shape[1:])])
    source = imshow(sheet.clip(0, 255).astype(np.uint8), binary_string=True).data[0].source
    hidden = {"visible": False, "constrain": "domain"}
    trace = {"type": "image", "source": source, "hoverinfo": "none"}
    chart = Chart([trace], hidden, hidden, f"{counted(count, 'image')} of {height} x {width}", True)
    return compose([(title, chart)], **settings)
