"""Octopuses: a flat or tall body, and eight tentacles that are each posed on their own."""

import numpy as np

from .assembly import Assembly
from .dice import Dice
from .solids import Y, Z, ball, bezier, loft, oval, tube

PARTS = ("body", "leg")
LANDMARKS = (
    ("crown",),
    ("mouth",),
    *(tuple(f"{name} {leg}" for leg in range(8)) for name in ("tip", "middle")),
)
STEPS = 18


def _body(shape: Assembly, roll: Dice) -> float:
    """Returns the radius of the ring, at z = 0, from which the tentacles grow."""
    angles = np.linspace(0.12, np.pi - 0.12, 13)
    along = (1 - np.cos(angles)) / 2
    if roll.chance(0.5):  # a mantle that swells above a neck and leans back
        height, lean = roll(0.65, 1.1), roll(0, 0.4)
        girth = bezier([[roll(0.3, 0.36)], [roll(0.05, 0.2)], [roll(0.25, 0.4)], [roll(0.28, 0.4)]], 13)[:, 0]
        floor, eyes = -0.12, roll.chance(0.7)
    else:
        height, lean, girth = roll(0.28, 0.6), 0.0, np.full(13, roll(0.28, 0.45))
        floor, eyes = -height * roll(0.2, 0.45), roll.chance(0.2)
    radii = girth * np.sin(angles) ** roll(0.7, 1)
    centres = (floor + height * along)[:, None] * Z + (lean * height * along**2)[:, None] * Y
    section = np.insert(oval(20) * (1, roll(1, 1.3)), 2, 0, 1)
    rings = centres[:, None] + radii[:, None, None] * section
    shape.add("body", loft(rings))
    if eyes:
        shape.add_pair("body", ball(0.9 * rings[6, 17] + 0.1 * centres[6], roll(0.045, 0.07)))
    shape.mark("mouth", "body", centres[0])
    shape.mark("crown", "body", centres[-1])
    return float(np.interp(0, centres[:, 2], radii))


def build(shape: Assembly, roll: Dice) -> None:
    ring = 0.65 * _body(shape, roll)
    length, thickness, taper = roll(0.9, 1.6), roll(0.038, 0.07), roll(0.25, 0.7)
    droop, curl, swirl = roll(0, 1), roll(-1.3, 1.8), roll.maybe(0.4, -0.8, 0.8)  # the pose they share
    unrest = roll(0.3, 1)
    t = np.linspace(0, 1, STEPS)
    radii = thickness * (1 - (1 - taper) * t)
    radii[-1] *= 0.5
    for leg in range(8):
        # A tentacle is a walk whose heading and pitch change smoothly, starting at the front left.
        bearing = (leg + 0.5) * np.pi / 4 - np.pi / 2
        waves = [
            unrest * roll(0.2, 0.7) * t**0.7 * np.sin(roll(4, 9) * t + roll(0, 2 * np.pi)) for _ in range(2)
        ]
        heading = bearing + swirl * t + waves[0]
        pitch = -droop + (curl + unrest * roll(-1, 1)) * t**1.5 + roll.maybe(0.3, 1, 2.2) * t**5 + waves[1]
        pitch = pitch.clip(-1.5, 3)  # never back under the body, nor round into a loop
        steps = np.stack([np.cos(pitch) * np.cos(heading), np.cos(pitch) * np.sin(heading), np.sin(pitch)], 1)
        steps *= length * roll(0.85, 1.15) / STEPS
        path = ring * np.array([np.cos(bearing), np.sin(bearing), 0]) + steps.cumsum(0) - steps[0]
        shape.add("leg", tube(path, radii, side=Z))
        shape.mark(f"tip {leg}", "leg", path[-1])
        shape.mark(f"middle {leg}", "leg", path[STEPS // 2] + radii[STEPS // 2] * Z)
