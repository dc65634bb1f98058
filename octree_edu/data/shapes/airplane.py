"""Airplanes, from gliders to fighters. The body runs from its nose at y = 0 to its tail at y = 1."""

from dataclasses import dataclass

import numpy as np
from manifold3d import Manifold

from .assembly import Assembly, pair
from .dice import Dice
from .solids import MIRROR, ROUND, X, Y, Z, ball, column, lathe, loft, oval, tube

PARTS = ("body", "wing", "engine", "stabilizer", "rudder")
LANDMARKS = (
    ("nose",),
    ("tail",),
    ("belly",),
    ("rudder tip",),
    pair("wing tip"),
    pair("wing leading edge"),
    pair("wing trailing edge"),
    pair("stabilizer tip"),
)
# Ranges of: body radius, half span, root chord, tip chord over root chord, sweep, place of the wing.
LAYOUTS = {
    "airliner": ((0.045, 0.068), (0.42, 0.58), (0.16, 0.25), (0.2, 0.35), (0.3, 0.6), (0.42, 0.5)),
    "business": ((0.05, 0.07), (0.42, 0.56), (0.15, 0.23), (0.3, 0.45), (0.15, 0.5), (0.45, 0.55)),
    "light": ((0.06, 0.095), (0.55, 0.8), (0.16, 0.24), (0.55, 1), (-0.03, 0.05), (0.28, 0.38)),
    "vintage": ((0.055, 0.09), (0.52, 0.75), (0.19, 0.3), (0.3, 0.55), (-0.04, 0.12), (0.3, 0.44)),
    "early_jet": ((0.06, 0.09), (0.45, 0.62), (0.24, 0.36), (0.35, 0.6), (0.2, 0.6), (0.36, 0.46)),
    "fighter": ((0.045, 0.065), (0.28, 0.4), (0.32, 0.46), (0.1, 0.3), (0.35, 0.6), (0.5, 0.55)),
    "transport": ((0.06, 0.085), (0.55, 0.72), (0.14, 0.2), (0.4, 0.6), (0, 0.25), (0.38, 0.46)),
    "glider": ((0.045, 0.06), (0.85, 1.1), (0.12, 0.16), (0.35, 0.6), (-0.02, 0.03), (0.28, 0.35)),
    "biplane": ((0.06, 0.08), (0.5, 0.65), (0.16, 0.21), (0.9, 1), (0, 0.04), (0.26, 0.32)),
}
STATIONS = np.array([0, 0.012, 0.035, 0.07, 0.12, 0.18, 0.26, 0.36, 0.48, 0.6, 0.7, 0.8, 0.88, 0.95, 0.99, 1])
SPAN = np.array([0, 0.25, 0.5, 0.75, 0.9, 0.97, 1])
AIRFOIL = oval(12) * np.stack([np.full(12, 0.5), 0.5 - 0.17 * oval(12)[:, 0]], 1)  # thickest in front


@dataclass
class Foil:
    """A wing, stabilizer or fin. ``root`` is the middle of its first chord; s runs from 0 there to 1."""

    root: np.ndarray
    reach: np.ndarray  # from the root to the tip
    chord: float
    taper: float
    thickness: float
    tip: float  # 0 for a square tip, towards 1 for a round one

    def middle(self, s: float) -> np.ndarray:
        return self.root + s * self.reach

    def width(self, s: float) -> float:
        return self.chord * (1 + (self.taper - 1) * s) * (1 - self.tip * s**14)

    def rings(self, thick: np.ndarray) -> np.ndarray:
        """(R, K, 3) sections, ``thick`` being the axis across the foil."""
        depths = self.thickness * (1 - 0.45 * SPAN - 0.25 * SPAN**30)
        return np.array(
            [
                self.middle(s) + AIRFOIL[:, :1] * self.width(s) * Y + AIRFOIL[:, 1:] * depth * thick
                for s, depth in zip(SPAN, depths, strict=True)
            ]
        )

    def both_sides(self) -> Manifold:
        left = self.rings(Z)
        return loft(np.concatenate([left[:0:-1] * MIRROR, left]))


def _nacelle(centre: np.ndarray, radius: float, length: float) -> Manifold:
    """A jet engine with a sunken intake."""
    profile = [(0.7, -0.3), (0.8, -0.5), (1, -0.35), (1, 0), (0.75, 0.35), (0.4, 0.5)]
    return lathe(np.multiply(profile, (radius, length)), oval(12), centre, Y)


def _propeller(roll: Dice, hub: np.ndarray, reach: float) -> list[Manifold]:
    spinner = lathe(
        np.multiply([(0.03, -0.25), (0.14, -0.12), (0.19, 0.05), (0.19, 0.3)], reach), ROUND, hub, Y
    )
    count, turn = roll.count(2, 4), roll(0, np.pi)
    angles = turn + np.arange(count) * 2 * np.pi / count
    paths = [hub + np.outer([0.08, 0.4, 0.8, 1], np.cos(a) * X + np.sin(a) * Z) * reach for a in angles]
    return [
        spinner,
        *(tube(p, np.multiply([0.05, 0.11, 0.1, 0.04], reach), oval(6) * (0.45, 1), Y) for p in paths),
    ]


def _engines(shape: Assembly, roll: Dice, layout: str, wing: Foil, radius: float, rear: np.ndarray) -> None:
    """``rear`` is the point of the body's axis where engines beside the tail would be."""
    places = [roll(0.3, 0.38), roll(0.58, 0.68)][: 1 + roll.chance(0.35)]
    if layout == "airliner" and roll.chance(0.75):
        size, length = roll(0.022, 0.034), roll(0.09, 0.13)
        for s in places:
            centre = wing.middle(s) - 0.45 * wing.width(s) * Y - 1.45 * size * Z
            pylon = column(
                [centre + 0.15 * length * Y, wing.middle(s) - 0.2 * wing.width(s) * Y],
                1,
                ROUND * (0.006, 0.028),
            )
            shape.add_pair("engine", _nacelle(centre, size, length), pylon)
    elif layout == "business":
        size = roll(0.024, 0.036)
        centre = rear + (0.85 * radius + size) * X + 0.4 * radius * Z
        pylon = tube([rear, centre], 1, ROUND * (0.03, 0.008), Y)
        shape.add_pair("engine", _nacelle(centre, size, roll(0.12, 0.17)), pylon)
    elif layout == "transport" or (layout == "vintage" and roll.chance(0.25)):
        size, blades = roll(0.022, 0.03), roll.maybe(0.6, 0.06, 0.075)
        for s in places:
            length = 0.9 * wing.width(s)
            centre = wing.middle(s) - 0.4 * length * Y - 0.3 * size * Z
            shape.add_pair("engine", ball(centre, (size, 0.6 * length, size), 12))
            if blades:
                shape.add_pair("engine", *_propeller(roll, centre - 0.58 * length * Y, blades))
    elif layout in ("light", "vintage", "biplane") and roll.chance(0.45):
        shape.add("engine", *_propeller(roll, -0.01 * Y, roll(0.1, 0.16)))
    elif layout == "fighter" and roll.chance(0.6):
        shape.add_pair("engine", _nacelle(rear + 0.8 * radius * X - 0.45 * radius * Z, 0.55 * radius, 0.45))


def _tail(shape: Assembly, roll: Dice, layout: str, end: np.ndarray, sweep: float, tip: float) -> None:
    """``end`` is the last point of the body's axis."""
    kind = roll.pick(
        plain=8, tee=14 if layout in ("business", "glider") else 1, twin=1 + 5 * (layout == "fighter")
    )
    chord, height, thickness = roll(0.12, 0.2), roll(0.12, 0.21), roll(0.014, 0.028)
    root = end - (0.5 * chord + roll(0, 0.02)) * Y
    taper = roll(0.55, 0.75) if kind == "tee" else roll(0.35, 0.65)
    fin = Foil(root, height * (Z + (sweep + roll(0.1, 0.4)) * Y), chord, taper, thickness, 0.6 * tip)
    span, level = roll(0.15, 0.27), fin.middle(0.92) if kind == "tee" else root + 0.004 * Z
    reach = span * (X + (sweep + roll(0, 0.15)) * Y + roll.maybe(0.4, 0, 0.15) * Z)
    width = chord * (0.65 if kind == "tee" else roll(0.7, 0.95))
    stabilizer = Foil(level, reach, width, roll(0.4, 0.75), 0.9 * thickness, tip)
    shape.add("stabilizer", stabilizer.both_sides())
    shape.mark_pair("stabilizer tip", "stabilizer", stabilizer.middle(1))
    if kind == "twin":
        fin.root = stabilizer.middle(0.22 if layout == "fighter" else 0.85) - 0.015 * Z
        fin.reach, fin.chord = 0.8 * fin.reach + roll.maybe(0.5, 0, 0.04) * X, 0.75 * chord
        shape.add_pair("rudder", loft(fin.rings(X)))
    else:
        shape.add("rudder", loft(fin.rings(X)))
    shape.mark("rudder tip", "rudder", fin.middle(1))


def build(shape: Assembly, roll: Dice) -> None:
    layout = roll.pick(
        airliner=5, business=3, light=3, vintage=5, early_jet=3, fighter=2, transport=2, glider=1, biplane=1
    )
    radius, span, chord, taper, sweep, place = (roll(*limits) for limits in LAYOUTS[layout])
    tubular = layout in ("airliner", "business", "transport")
    nose = roll(0.12, 0.2) if tubular else roll(0.15, 0.36)
    waist = roll(0.58, 0.7) if tubular else roll(0.36, 0.55)
    bluntness = roll(0.8, 1) if layout == "fighter" else roll(0.42, 0.7)
    last = roll(0.5, 0.7) if "jet" in layout or layout == "fighter" else roll(0.22, 0.42)
    narrowing = ((STATIONS - waist) / (1 - waist)).clip(0)
    radii = radius * (1 - (1 - STATIONS / nose).clip(0) ** 2).clip(0.02) ** bluntness
    radii *= 1 - (1 - last) * narrowing ** (0.7 if layout == "glider" else roll(1.1, 1.8))
    radii[-1] *= 0.6
    axis = STATIONS[:, None] * Y + (radius * roll(0, 0.55) * narrowing**1.5)[:, None] * Z
    tall = roll(0.95, 1.1) if tubular else roll(0.95, 1.35)
    section = np.insert(oval(16, roll(2, 2.6)) * (1, tall), 1, 0, 1)
    shape.add("body", loft(axis[:, None] + radii[:, None, None] * section))
    if not tubular and roll.chance(0.65):
        canopy = (0, roll(0.24, 0.4), 0.75 * radius * tall)
        shape.add("body", ball(canopy, (0.55 * radius, roll(0.08, 0.14), 0.65 * radius), 12))
    shape.mark("nose", "body", axis[0])
    shape.mark("tail", "body", axis[-1])
    shape.mark("belly", "body", axis[9] - radii[9] * tall * Z)

    high = layout == "transport" or (layout in ("light", "glider") and roll.chance(0.6))
    level = roll(0.55, 0.8) if high else roll(-0.6, -0.4 if layout == "biplane" else 0.05)
    reach = span * (X + sweep * Y + (roll(-0.03, 0.04) if high else roll(0, 0.13)) * Z)
    thickness, tip = min(chord * roll(0.1, 0.19), 0.75 * radius), roll(0.1, 0.7)
    wing = Foil(np.array([0, place, level * radius]), reach, chord, taper, thickness, tip)
    shape.add("wing", wing.both_sides())
    shape.mark_pair("wing tip", "wing", wing.middle(1))
    shape.mark_pair("wing leading edge", "wing", wing.middle(0.5) - wing.width(0.5) / 2 * Y)
    shape.mark_pair("wing trailing edge", "wing", wing.middle(0.5) + wing.width(0.5) / 2 * Y)
    if layout == "biplane":
        gap = np.array([0, -0.04, 2.1 * radius * tall + 0.03])
        shape.add("wing", Foil(wing.root + gap, reach, chord, taper, thickness, tip).both_sides())
        for foot in (wing.middle(s) + side * chord * Y for s in (0.2, 0.7) for side in (-0.2, 0.2)):
            shape.add_pair("wing", column([foot, foot + gap], 0.006))
    elif layout in ("airliner", "business") and roll.chance(0.3):
        winglet = Foil(
            wing.middle(0.96), np.array([0.02, 0.035, 0.055]), 0.8 * wing.width(0.96), 0.4, 0.009, 0
        )
        shape.add_pair("wing", loft(winglet.rings(X)))
    _tail(shape, roll, layout, axis[-1], sweep, tip)
    _engines(shape, roll, layout, wing, radius, (axis[10] + axis[11]) / 2)
