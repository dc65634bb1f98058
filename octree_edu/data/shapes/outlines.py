"""The 2D shapes of the quadtree lessons."""

from collections.abc import Callable

import numpy as np

from .dice import Dice
from .pen import Pen


def circle(pen: Pen, roll: Dice) -> None:
    pen.move(1)
    pen.arc("rim", 0, 2 * np.pi)


def box(pen: Pen, roll: Dice) -> None:
    half = roll(0.45, 0.9) * 1j
    pen.move(1 - half)
    for corner, part in zip((1 + half, -1 + half, -1 - half, 1 - half), ("end", "side") * 2, strict=True):
        pen.lines(part, corner)


def star(pen: Pen, roll: Dice) -> None:
    """Straight rays; the outer part of each is its tip."""
    count, inner = roll.count(5, 8), roll(0.35, 0.55)
    turn = np.exp(1j * np.pi / count)
    pen.move(1j * inner / turn)
    for ray in range(count):
        direction = 1j * turn ** (2 * ray)
        tip, valley = roll(0.85, 1) * direction, inner * direction * turn
        pen.lines("valley", (pen.at + tip) / 2)
        pen.lines("tip", tip, (tip + valley) / 2)
        pen.lines("valley", valley)


def key(pen: Pen, roll: Dice) -> None:
    """A round bow with a hole, a thin shaft and square teeth."""
    bow, half, end = roll(0.3, 0.45), roll(0.04, 0.07), roll(1.4, 1.8)
    angle = np.arcsin(half / bow)
    start = bow * np.exp(1j * angle)
    pen.move(start)
    pen.arc("bow", 0, 2 * np.pi - 2 * angle)
    edges = np.linspace(end - roll(0.45, 0.7), end - 0.08, 2 * roll.count(2, 4))
    for index, (left, right) in enumerate(edges.reshape(-1, 2)):
        low = half + roll(0.12, 0.3)
        pen.lines("teeth" if index else "shaft", left - half * 1j)
        pen.lines("teeth", left - low * 1j, right - low * 1j, right - half * 1j)
    pen.lines("shaft", end - half * 1j)
    pen.arc("shaft", end, np.pi)
    pen.lines("shaft", start)
    pen.hole("bow", -bow * roll(0, 0.25), bow * roll(0.3, 0.55))


def fish(pen: Pen, roll: Dice) -> None:
    """A curved body with an eye, two fins and a forked tail."""
    back, belly, wrist = roll(0.28, 0.48) * 1j, roll(0.25, 0.42) * -1j, roll(0.05, 0.1) * 1j
    fork, spread, sweep = roll(-0.95, -0.8), roll(0.28, 0.48) * 1j, roll(0.05, 0.2)
    top, bottom = back + roll(0.15, 0.32) * 1j - sweep, belly - roll(0.12, 0.25) * 1j - sweep
    pen.move(1)
    pen.curve("body", 0.9 + 0.5 * back, 0.6 + back, 0.25 + back)
    pen.curve("fin", 0.18 + back + 0.1j, top + 0.12, top)
    pen.lines("fin", -0.12 + 0.85 * back)
    pen.curve("body", -0.3 + 0.65 * back, -0.45 + wrist, -0.62 + wrist)
    pen.lines("tail", -1.05 + spread)
    pen.curve("tail", fork + 0.3 * spread, fork - 0.3 * spread, -1.05 - spread)
    pen.lines("tail", -0.62 - wrist)
    pen.curve("body", -0.45 - wrist, -0.25 + 0.75 * belly, 0.92 * belly)
    pen.lines("fin", bottom, 0.25 + belly)
    pen.curve("body", 0.6 + belly, 0.9 + 0.5 * belly, 1)
    pen.hole("eye", roll(0.6, 0.68) + 0.25 * back, roll(0.045, 0.065))


def mug(pen: Pen, roll: Dice) -> None:
    """A mug cut in half: thin walls, and a hole through the handle."""
    width, wall, floor = roll(0.5, 0.75), roll(0.06, 0.12), roll(0.1, 0.2)
    reach, middle, grip = roll(0.45, 0.62), roll(-0.05, 0.15) * 1j, roll(0.08, 0.14)
    inner = width - wall
    pen.move(-width - 0.8j)
    pen.lines("outside", width - 0.8j, width + middle - reach * 1j)
    pen.arc("handle", width + middle, np.pi)
    pen.lines("outside", width + 0.85j)
    pen.arc("outside", width - wall / 2 + 0.85j, np.pi)
    pen.lines("inside", inner + (floor - 0.55) * 1j)
    pen.arc("inside", inner - 0.25 + (floor - 0.55) * 1j, -np.pi / 2)
    pen.lines("inside", 0.25 - inner + (floor - 0.8) * 1j)
    pen.arc("inside", 0.25 - inner + (floor - 0.55) * 1j, -np.pi / 2)
    pen.lines("inside", -inner + 0.85j)
    pen.arc("outside", wall / 2 - width + 0.85j, np.pi)
    pen.lines("outside", -width - 0.8j)
    start = width + middle + (reach - grip) * 1j
    pen.move(start)
    pen.arc("handle", width + middle, -np.pi)
    pen.lines("outside", start)


def gear(pen: Pen, roll: Dice) -> None:
    count, outer = roll.count(6, 12), roll(1.2, 1.4)
    pitch = 2 * np.pi / count
    pen.move(1)
    for _ in range(count):
        pen.arc("rim", 0, 0.45 * pitch)
        flank = pen.at * np.exp(1j * pitch * np.array([0.13, 0.42, 0.55])) * (outer, outer, 1)
        pen.lines("tooth", *flank)
    pen.hole("hole", 0, roll(0.25, 0.65))


def moon(pen: Pen, roll: Dice) -> None:
    """A crescent: two arcs that meet in sharp horns."""
    angle, centre = roll(0.7, 1.15), roll(0.35, 0.6)
    horn = np.exp(1j * angle)
    pen.move(horn)
    pen.arc("outside", 0, 2 * np.pi - 2 * angle)
    pen.arc("inside", centre, 2 * float(np.angle(horn - centre)) - 2 * np.pi)


DRAWINGS: dict[str, tuple[Callable[[Pen, Dice], None], tuple[str, ...]]] = {
    "circle": (circle, ("rim",)),
    "box": (box, ("side", "end")),
    "star": (star, ("valley", "tip")),
    "key": (key, ("bow", "shaft", "teeth")),
    "fish": (fish, ("body", "fin", "tail", "eye")),
    "mug": (mug, ("outside", "inside", "handle")),
    "gear": (gear, ("rim", "tooth", "hole")),
    "moon": (moon, ("outside", "inside")),
}


def draw(name: str, seed: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points (P, 2), normals (P, 2) and labels (P,) of an outline, tilted, centred and scaled."""
    drawing, parts = DRAWINGS[name]
    pen, roll = Pen(), Dice(name, seed)
    drawing(pen, roll)
    tilt = np.exp(1j * roll(-0.5, 0.5))
    points, normals, strokes = pen.sample(count)

    def tilted(values: np.ndarray) -> np.ndarray:
        return (values * tilt).ravel().view(float).reshape(-1, 2)

    trace = tilted(pen.trace())  # not the samples: the shape must not depend on their number
    low, high = trace.min(0), trace.max(0)
    scale = 2 * roll(0.75, 0.95) / (high - low).max()
    labels = np.array([parts.index(part) for part, _, _ in pen.strokes], np.int64)[strokes]
    return (tilted(points) - (low + high) / 2) * scale, tilted(normals), labels
