"""Closed curves in the plane, from lines, arcs and Bezier curves. A point is a complex number, x + yj."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial

Curve = Callable[[np.ndarray], np.ndarray]
FINE = np.linspace(0, 1, 129)


class Pen:
    """Draws with the solid on its left: anticlockwise round a shape, clockwise round a hole."""

    def __init__(self) -> None:
        self.at = 0j
        self.strokes: list[tuple[str, Curve, Curve]] = []  # part, position and velocity for t in [0, 1]

    def move(self, point: complex) -> None:
        self.at = point

    def curve(self, part: str, first: complex, second: complex, end: complex) -> None:
        """A cubic Bezier curve."""
        a, b, c, d = self.at, first, second, end
        position = Polynomial([a, 3 * (b - a), 3 * (a - 2 * b + c), d - a + 3 * (b - c)])
        self.strokes.append((part, position, position.deriv()))
        self.at = end

    def lines(self, part: str, *corners: complex) -> None:
        for corner in corners:
            self.curve(part, (2 * self.at + corner) / 3, (self.at + 2 * corner) / 3, corner)

    def arc(self, part: str, centre: complex, angle: float) -> None:
        """Turn about a centre, anticlockwise if the angle is positive."""
        spoke = self.at - centre

        def turned(t: np.ndarray) -> np.ndarray:
            return spoke * np.exp(1j * angle * t)

        self.strokes.append((part, lambda t: centre + turned(t), lambda t: 1j * angle * turned(t)))
        self.at = centre + spoke * np.exp(1j * angle)

    def hole(self, part: str, centre: complex, radius: float) -> None:
        self.move(centre + radius)
        self.arc(part, centre, -2 * np.pi)

    def trace(self) -> np.ndarray:
        """(strokes, 129) points that follow the drawing closely."""
        return np.array([position(FINE) for _, position, _ in self.strokes])

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Evenly spaced points, their exact outward normals, and the stroke of each: all (count,)."""
        steps = np.abs(np.diff(self.trace())).ravel()
        walked = np.concatenate([[0], steps.cumsum()])
        # Half a step in, so that the first point does not sit on a corner.
        places = np.interp((np.arange(count) + 0.5) / count * walked[-1], walked, np.arange(len(walked)))
        strokes, t = np.divmod(places / (len(FINE) - 1), 1)
        points, velocities = np.empty((2, count), complex)
        for index, (_, position, velocity) in enumerate(self.strokes):
            rows = strokes == index
            points[rows], velocities[rows] = position(t[rows]), velocity(t[rows])
        return points, -1j * velocities / np.abs(velocities), strokes.astype(np.int64)
