"""Table, floor, desk, arc and hanging lamps. A hanging lamp's base is its ceiling rose."""

import numpy as np

from .assembly import Assembly, pair
from .dice import Dice
from .solids import ROUND, X, Y, Z, ball, bezier, column, lathe, oval, tube, unit

PARTS = ("base", "pole", "shade", "bulb")
LANDMARKS = (("base centre",), ("pole start",), ("bulb tip",), ("rim front", "rim rear", *pair("rim")))


def _shade(shape: Assembly, roll: Dice, kind: str, socket: np.ndarray, axis: np.ndarray, size: float) -> None:
    """A thin shell round a bulb that points from the socket along the axis."""
    wall = max(0.05 * size, 0.009)
    section = oval(24, 2 if roll.chance(0.8) else 12)
    if kind == "drum":  # open at both ends, and held by spokes
        length, narrow = size * roll(1, 1.7), size * min(roll(0.4, 1.25), 1)
        waist = (size + narrow) / 2 * (1 - roll.maybe(0.3, 0.1, 0.3))
        outer = bezier([(narrow, 0.8 * length), (waist, 0.3 * length), (size, -0.2 * length)], 5)
        shape.add("shade", lathe([*outer, *(outer - (wall, 0))[::-1]], section, socket, axis, loop=True))
        radius, height = outer[3] - (wall / 2, 0)
        for side in (X, Y, -X, -Y):
            shape.add(
                "shade",
                tube(
                    [socket + 0.05 * size * side, socket + radius * side + height * axis],
                    0.45 * wall,
                    oval(6),
                    Z,
                ),
            )
    else:
        length = size * roll(
            *{"dome": (0.7, 1.3), "cone": (0.7, 1.6), "bell": (1.2, 1.8), "globe": (1.5, 1.8)}[kind]
        )
        controls = {
            "dome": [(0.2, 0), (0.7, 0.05), (1, 0.5), (1, 1)],
            "cone": [(0.25, 0), (1, 1)],
            "bell": [(0.2, 0), (0.8, 0.1), (0.4, 0.7), (1, 1)],
            "globe": [(0.2, 0), (1.2, 0.1), (1.2, 0.8), (0.55, 1)],
        }[kind]
        outer = bezier(np.array(controls) * (size, length), 7)
        slope = unit(np.gradient(outer, axis=0))
        inner = outer + wall * slope[:, ::-1] * (-1, 1)
        shape.add("shade", lathe([*outer, *inner[::-1]], section, socket, axis))
    bulb = (
        np.array([(0.12, 0.02), (0.13, 0.25), (0.25, 0.42), (0.26, 0.55), (0.18, 0.68), (0.05, 0.73)]) * size
    )
    shape.add("bulb", lathe(bulb, oval(10), socket, axis))
    shape.mark("bulb tip", "bulb", socket + bulb[-1, 1] * axis)
    radius, centre = outer[-1, 0], socket + outer[-1, 1] * axis
    front = np.cross(axis, X) * (1 if axis[2] < 0 else -1)
    shape.mark("rim front", "shade", centre + radius * front)
    shape.mark("rim rear", "shade", centre - radius * front)
    shape.mark_pair("rim", "shade", centre + radius * X)


def _base(shape: Assembly, roll: Dice, radius: float, up: np.ndarray, tripod: bool = False) -> float:
    """Returns the height at which the pole leaves the base."""
    if tripod:
        height = roll(0.15, 0.55)
        for angle in np.radians([0, 120, 240]):
            out = np.sin(angle) * X + np.cos(angle) * Y
            shape.add("base", column([1.4 * radius * out, 0.012 * out + height * Z], 0.011))
        shape.add("base", lathe([(0.03, height - 0.03), (0.03, height + 0.01)], oval(12)))
        shape.mark("base centre", "base", (height - 0.03) * Z)
        return height + 0.01
    rim = roll(0.015, 0.05)
    height = rim + 0.004 + roll.maybe(0.6, 0.1, 0.6) * radius
    bulge = (radius * roll(0.25, 0.9), roll(rim, height))
    profile = [(radius, 0), *bezier([(radius, rim), bulge, (0.2 * radius, height)], 5)]
    shape.add("base", lathe(profile, oval(24, 2 if roll.chance(0.75) else 12), axis=up))
    shape.mark("base centre", "base", (0, 0, 0))
    return height


def build(shape: Assembly, roll: Dice) -> None:
    kind = roll.pick(table=6, floor=3, torch=1, desk=3, arc=2, hanging=2)
    rod, up = roll(0.01, 0.018), -Z if kind == "hanging" else Z
    radius = roll(0.14, 0.24) if kind in ("table", "desk") else roll(0.09, 0.15)
    height = _base(shape, roll, radius, up, tripod=kind == "floor" and roll.chance(0.4))
    start = (height - 0.01) * up
    shape.mark("pole start", "pole", height * up - rod * Y)
    shade = roll.pick(dome=3, cone=2, bell=2, globe=1)
    if kind == "table":
        socket, axis, size, shade = roll(0.5, 0.75) * Z, Z, roll(0.2, 0.36), "drum"
        fat = roll.maybe(0.7, 0.05, 0.2)  # a turned or bottle-shaped stem
        radii = bezier([[1.5 * rod + fat * roll(0, 1.4) * (0 < k < 4)] for k in range(6)], 15)[:, 0]
        radii *= 1 + roll.maybe(0.35, 0.15, 0.35) * np.sin(np.arange(15) * np.pi / 2)
        heights = np.linspace(start[2], socket[2] + 0.04 * size, 15)
        shape.add("pole", lathe(np.stack([radii, heights], 1), oval(16)))
    elif kind in ("floor", "torch", "hanging"):
        socket, axis, size = roll(0.9, 1.2) * up, up, roll(0.12, 0.22)
        if kind == "hanging":
            socket, size = roll(0.3, 0.8) * up, roll(0.18, 0.42)
        shade = "drum" if kind == "floor" or (kind == "hanging" and roll.chance(0.25)) else shade
        shape.add("pole", lathe([(rod, height - 0.01), (rod, abs(socket[2]) + 0.01)], ROUND, axis=up))
    else:
        size, tilt = roll(0.13, 0.22), roll(0.1, 0.9)
        axis = -np.cos(tilt) * Z - np.sin(tilt) * Y
        socket = np.array([0, -roll(0.25, 0.5), roll(0.65, 0.95)])
        neck = socket - 0.07 * axis
        if kind == "arc":
            path = bezier([start, roll(0.9, 1.2) * Z, socket - 0.35 * axis, socket + 0.005 * axis], 18)
            shape.add("pole", tube(path, rod))
        else:
            elbow = np.array([0, roll(0.08, 0.3), roll(0.4, 0.6)])
            joints = [start + 0.012 * Z, elbow, neck]
            shape.add("pole", tube(joints[:2], rod), tube(joints[1:], 0.9 * rod))
            shape.add("pole", *(ball(joint, 1.9 * rod) for joint in joints[1:]), ball(joints[0], 1.2 * rod))
    cap = np.array([(0.1, -0.4), (0.17, -0.3), (0.17, 0.04)]) * size
    cap[0, 1] = min(cap[0, 1], -0.07)
    shape.add("pole", lathe(cap, oval(12), socket, axis))
    _shade(shape, roll, shade, socket, axis, size)
