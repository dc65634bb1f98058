"""From labels and values to colours that colour-blind readers can tell apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor

# Seven of Okabe and Ito's colours, then five of Paul Tol's.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933", "#44aa99", "#aa4499"),
)
# Darker with depth, from 3 or less to 9 or more, and unlike any part's colour.
DEPTHS = ("#e3e0d5", "#f6d7b0", "#f2937a", "#c2477e", "#6e2a8c", "#2c1a5c", "#111111")
SIGNED = ["#1b4f9c", "#6fa3d6", "#dedede", "#e58f70", "#a3162b"]  # grey at zero, where white would vanish
PLAIN, MISSING, INK = "#8fb0cf", "#d0d0d0", "#333333"
SHADES = 64  # steps of a scale of values


def as_array(values: Any) -> np.ndarray:
    """A tensor on any device, or anything else that holds numbers, as an array."""
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


def hex_codes(rgb: np.ndarray) -> list[str]:
    """Colours (N, 3) in [0, 1] as "#rrggbb"."""
    return [f"#{code:06x}" for code in (rgb.clip(0, 1) * 255).round().astype(int) @ [65536, 256, 1]]


@dataclass(frozen=True)
class Scale:
    """The range of a picture's values. All its panels share it, so that their colours compare."""

    low: float
    high: float

    @classmethod
    def over(cls, arrays: Sequence[np.ndarray], limits: tuple[float, float] | None) -> Scale:
        if limits is not None:
            if np.shape(limits) != (2,) or not limits[0] < limits[1]:
                raise ValueError(f"limits must be two numbers with the lower one first, not {limits!r}.")
            return cls(float(limits[0]), float(limits[1]))
        values = np.concatenate([np.zeros(0), *(array[np.isfinite(array)] for array in arrays)])
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        if low < 0 < high:
            return cls(-max(-low, high), max(-low, high))
        return cls(low, high if high > low else low + (abs(low) or 1))

    @property
    def colors(self) -> list[str]:
        """Blue through grey to red if the range is even about zero; otherwise viridis."""
        from plotly.colors import make_colorscale, sample_colorscale

        return sample_colorscale(make_colorscale(SIGNED) if self.low == -self.high else "Viridis", SHADES)


@dataclass(frozen=True)
class Paint:
    """The colours of N items.

    kind: "solid" (all get ``color``), "labels" or "values" (data is (N,)), or "rgb" (data is (N, 3)).
    names: what the legend calls each label.
    """

    kind: str
    data: np.ndarray
    color: str = PLAIN
    names: dict[int, str] = field(default_factory=dict)
    palette: tuple[str, ...] = PALETTE

    @classmethod
    def of(cls, color: Any, count: int, noun: str, parts: Sequence[str] | None = None) -> Paint:
        """Read a ``color`` argument for ``count`` items, which messages call ``noun``."""
        if color is None or isinstance(color, str):
            return cls("solid", np.zeros(count, int), PLAIN if color in (None, "plain") else color)
        data = as_array(color)
        data = data[:, 0] if data.shape == (count, 1) else data
        if data.dtype.kind not in "biuf" or data.shape not in ((count,), (count, 3)):
            raise ValueError(
                f"color must hold a label, a value or an RGB row for each of the {count:,} {noun}, "
                f"but it has shape {data.shape} and type {data.dtype}."
            )
        if data.ndim == 2:
            return cls("rgb", np.nan_to_num(data) / (1 if data.dtype.kind == "f" else 255))
        if data.dtype.kind == "f":
            return cls("values", data)
        parts = parts if parts is not None else ("False", "True") if data.dtype == bool else ()
        return cls("labels", data.astype(np.int64), names=dict(enumerate(map(str, parts))))

    def __getitem__(self, rows: Any) -> Paint:
        return replace(self, data=self.data[rows])

    def indexed(self, scale: Scale) -> tuple[np.ndarray, list[str]]:
        """Each item's place (N,) in a list of colours. Negative labels and NaN are grey."""
        if self.kind == "solid":
            return self.data, [self.color]
        if self.kind == "labels":
            count = len(self.palette)
            return np.where(self.data < 0, count, self.data % count), [*self.palette, MISSING]
        if self.kind == "values":
            steps = ((self.data - scale.low) / (scale.high - scale.low)).clip(0, 1) * (SHADES - 1)
            missing = np.isnan(steps)
            index = np.where(missing, SHADES, steps).round().astype(int)
            return index, scale.colors + [MISSING] * bool(missing.any())
        levels = (self.data.clip(0, 1) * 31).round().astype(int)
        _, first, index = np.unique(levels @ [1024, 32, 1], return_index=True, return_inverse=True)
        return index, hex_codes(levels[first] / 31)

    def legend(self) -> dict[int, tuple[str, str]]:
        """The name and colour of each label in use. Unnamed ones are listed while the colours last."""
        if self.kind != "labels":
            return {label: (name, self.color) for label, name in self.names.items()}
        used, count = np.unique(self.data[self.data >= 0]).tolist(), len(self.palette)
        if not self.names and len(used) > count:
            return {}
        return {label: (self.names.get(label, str(label)), self.palette[label % count]) for label in used}
