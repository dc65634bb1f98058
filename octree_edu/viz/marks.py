"""The four things that every picture of a shape is made of, and how plotly draws each in 2D and 3D."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .colors import INK, Paint, Scale, hex_codes
from .picture import literal

# With plotly's own epsilons, small triangles lose their normals and are drawn unlit.
LIGHTING = {"ambient": 0.5, "diffuse": 0.65, "specular": 0.05, "roughness": 0.9, "fresnel": 0.1}
LIGHTING |= {"facenormalsepsilon": 0, "vertexnormalsepsilon": 0}
LIGHT = np.array([0.3, -0.55, 0.78])  # towards the lamp that shades points
TONES = np.linspace(0.5, 1.1, 8)
MAX_ROUND = 1000  # small dots in 3D. A round one is dozens of triangles, and a square is two


def trace(points: np.ndarray, **settings: object) -> dict:
    """A scatter trace through points (P, dim), unless the settings name another type."""
    if points.shape[1] == 3:
        kind, points = "scatter3d", points.astype(np.float32)
    else:
        kind = "scatter"
    columns = dict(zip("xyz", points.T, strict=False))
    return {"type": kind, "hoverinfo": "none", "showlegend": False, **columns, **settings}


def _broken(chains: np.ndarray) -> np.ndarray:
    """Chains (N, K, dim) as one run of points, with a NaN after each where the pen lifts."""
    return np.concatenate([chains, np.full_like(chains[:, :1], np.nan)], 1).reshape(-1, chains.shape[2])


def runs(starts: np.ndarray, ends: np.ndarray, *groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Chain intervals (N,) that touch and agree in all groups (N,). Returns each chain's first and last."""
    order = np.lexsort((starts, *groups))
    before, after = order[:-1], order[1:]
    joined = np.all([ends[before] == starts[after], *(each[before] == each[after] for each in groups)], 0)
    return np.concatenate([order[:1], after[~joined]]), np.concatenate([before[~joined], order[-1:]])


def _strips(squares: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squares (F, 4, 2) as closed rings (R, 5, 2), one for each row of a colour: plotly is slow per point."""
    first, last = runs(squares[:, 0, 0], squares[:, 1, 0], squares[:, 0, 1], index)
    return squares[np.stack([first, last, last, first, first], 1), [0, 1, 2, 3, 0]], index[first]


def _stops(colors: list[str]) -> dict:
    """The colour scale on which the number i means colors[i]."""
    colors = colors * 2 if len(colors) == 1 else colors
    scale = [[index / (len(colors) - 1), color] for index, color in enumerate(colors)]
    return {"colorscale": scale, "cmin": 0, "cmax": len(colors) - 1, "showscale": False}


@dataclass(frozen=True)
class Dots:
    """points: (P, dim). normals: (P, 3), to shade by. size: in pixels."""

    points: np.ndarray
    paint: Paint
    size: float
    normals: np.ndarray | None = None
    opacity: float = 1.0

    def traces(self, points: np.ndarray, scale: Scale) -> list[dict]:
        index, colors = self.paint.indexed(scale)
        shadable = self.paint.kind in ("solid", "labels") and all(c[0] == "#" and len(c) == 7 for c in colors)
        if self.normals is not None and shadable:  # plotly lights no dots, and an unlit cloud looks flat
            tones = ((self.normals @ LIGHT + 1) / 2 * (len(TONES) - 1)).round().astype(int)
            rgb = np.array([list(bytes.fromhex(color[1:])) for color in colors]) / 255
            index = index * len(TONES) + tones.clip(0, len(TONES) - 1)
            colors = hex_codes((rgb[:, None] * TONES[:, None]).reshape(-1, 3))
        marker = {"size": self.size, "opacity": self.opacity, "line": {"width": 0}}
        if points.shape[1] == 3 and len(points) > MAX_ROUND and self.size < 4:
            marker |= {"symbol": "square", "size": 0.65 * self.size}  # which looks as large
        marker |= {"color": colors[0]} if len(colors) == 1 else {"color": index, **_stops(colors)}
        return [trace(points, mode="markers", marker=marker)]


@dataclass(frozen=True)
class Strokes:
    """points: (N, K, dim), N lines through K points each. width: in pixels. note: as for Faces."""

    points: np.ndarray
    paint: Paint
    width: float = 1.0
    opacity: float = 1.0
    note: str = ""

    def traces(self, points: np.ndarray, scale: Scale) -> list[dict]:
        index, colors = self.paint.indexed(scale)
        return [
            trace(
                _broken(points[index == used]),
                mode="lines",
                line={"color": colors[used], "width": self.width},
                opacity=self.opacity,
            )
            for used in np.unique(index)
        ]


@dataclass(frozen=True)
class Faces:
    """points: (V, dim). faces: (F, K) rows of points: triangles in 3D, upright squares in 2D.

    The paint has a colour for each face, or for each point if ``smooth``.
    note: what was left out to keep the picture light, which is written under it.
    """

    points: np.ndarray
    faces: np.ndarray
    paint: Paint
    opacity: float = 1.0
    smooth: bool = False
    note: str = ""

    def traces(self, points: np.ndarray, scale: Scale) -> list[dict]:
        index, colors = self.paint.indexed(scale)
        if points.shape[1] == 2:
            rings, index = _strips(points[self.faces], index)
            style = {"mode": "lines", "line": {"width": 0}, "fill": "toself", "opacity": self.opacity}
            return [
                trace(_broken(rings[index == used]), fillcolor=colors[used], **style)
                for used in np.unique(index)
            ]
        if len(self.faces) == 0:
            return []
        mesh = trace(points, type="mesh3d", flatshading=True, opacity=self.opacity, lighting=LIGHTING)
        mesh |= dict(zip("ijk", self.faces.T.astype(np.min_scalar_type(len(points))), strict=True))
        mesh |= {"lightposition": {"x": 130, "y": 260, "z": 0}, "contour": {"show": False}}
        if self.paint.kind == "solid":
            return [mesh | {"color": colors[0]}]
        if self.paint.kind == "rgb":
            return [mesh | {"vertexcolor" if self.smooth else "facecolor": [colors[i] for i in index]}]
        mode = "vertex" if self.smooth else "cell"
        return [mesh | {"intensity": index.astype(np.uint8), "intensitymode": mode, **_stops(colors)}]


@dataclass(frozen=True)
class Words:
    """points: (P, dim), with one of the words at each. size: in pixels."""

    points: np.ndarray
    words: list[str]
    paint: Paint
    size: float = 12

    def traces(self, points: np.ndarray, scale: Scale) -> list[dict]:
        index, colors = self.paint.indexed(scale)
        font = {"size": self.size, "color": [colors[i] for i in index] or INK}
        # In 3D plotly reads a few tags but no escapes. There a space of no width breaks a tag up.
        words = [
            literal(word) if points.shape[1] == 2 else word.replace("<", "<\u200b") for word in self.words
        ]
        return [trace(points, mode="text", text=words, textfont=font, textposition="middle center")]


Mark = Dots | Strokes | Faces | Words
