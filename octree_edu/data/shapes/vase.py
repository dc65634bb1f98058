"""Vases, bottles, jugs, bowls and teapots. The body runs from z = 0 to z = 1, where the top begins."""

import numpy as np

from .assembly import Assembly, pair
from .dice import Dice
from .solids import X, Y, Z, ball, bezier, lathe, oval, tube

PARTS = ("base", "body", "handle", "spout", "top")
LANDMARKS = (
    ("bottom",),
    *((f"front {name}", f"rear {name}", *pair(name)) for name in ("belly", "rim")),
)
# Ranges of: belly radius, belly height, foot and neck radius over belly radius, neck length.
FORMS = {
    "amphora": ((0.28, 0.45), (0.6, 0.78), (0.2, 0.45), (0.25, 0.45), (0.2, 0.45)),
    "bottle": ((0.3, 0.55), (0.28, 0.5), (0.4, 0.7), (0.18, 0.35), (0.3, 0.95)),
    "jug": ((0.35, 0.5), (0.35, 0.65), (0.5, 0.75), (0.45, 0.65), (0.25, 0.5)),
    "urn": ((0.4, 0.65), (0.45, 0.7), (0.25, 0.55), (0.45, 0.75), (0.1, 0.3)),
    "bowl": ((0.75, 1.2), (0.65, 0.8), (0.3, 0.5), (0.85, 0.95), (0.08, 0.15)),
    "teapot": ((0.42, 0.8), (0.25, 0.5), (0.6, 0.9), (0.4, 0.6), (0.06, 0.12)),
}


def build(shape: Assembly, roll: Dice) -> None:
    kind = roll.pick(amphora=4, bottle=3, jug=3, urn=2, bowl=1, teapot=3)
    belly, level, foot, neck, length = (roll(*limits) for limits in FORMS[kind])
    foot, neck = foot * belly, neck * belly
    lip = neck * (1 + roll(0.05, 0.15 if kind in ("bowl", "teapot") else 0.8))
    lower = bezier(
        [(foot, 0), (belly * roll(0.7, 0.95), 0.25 * level), (belly, 0.7 * level), (belly, level)], 7
    )
    shoulder = [(belly, level + roll(0.3, 0.7) * (1 - level)), (neck, 1 - roll(0.1, 0.3) * (1 - level))]
    upper = bezier([(belly, level), *shoulder, (neck, 1)], 7)
    throat = bezier([(neck, 1), (neck * roll(0.75, 1), 1 + 0.75 * length), (lip, 1 + length)], 5)
    outer = np.concatenate([lower, upper[1:], throat[1:]])
    section = oval(24, 2 if roll.chance(0.88) else roll(3, 6))
    shape.add("body", lathe(outer, section))
    shape.divide("body", 1, "top")

    def wall(height: float, side: np.ndarray) -> np.ndarray:
        """A point just under the skin."""
        return (np.interp(height, outer[:, 1], outer[:, 0]) - 0.015) * side + height * Z

    if kind == "teapot" or roll.chance(0.15):
        rise, knob = lip * roll(0.2, 0.7), roll(0.05, 0.09)
        lid = bezier([(0.93 * lip, -0.02), (0.8 * lip, 0.8 * rise), (0.4 * knob, rise)], 5)
        shape.add(
            "top", lathe(lid, section, (1 + length) * Z), ball((1 + length + rise + 0.6 * knob) * Z, knob)
        )
    else:
        slope = np.gradient(outer[:, 0], outer[:, 1])
        inner = np.maximum(outer[:, 0] - roll(0.03, 0.05) * np.hypot(1, slope), 0.45 * outer[:, 0])
        cavity = np.stack([inner, outer[:, 1]], 1)[1:]
        shape.carve("body", lathe([*cavity, cavity[-1] + (0, 0.02)], section))

    bottom = 0.0
    if roll.chance(0.85 if kind in ("amphora", "urn", "bowl") else 0.3):
        reach, bottom = foot * roll(1.05, 1.3) + roll(0, 0.1), -roll(0.06, 0.25)
        stem = bezier([(reach, 0.75 * bottom), (foot * roll(0.2, 0.8), 0.6 * bottom), (0.85 * foot, 0.02)], 5)
        shape.add("base", lathe([(reach, bottom), *stem], oval(24, 2 if roll.chance(0.8) else 14)))
    shape.mark("bottom", "base" if bottom else "body", bottom * Z)

    handles = {"amphora": roll.count(1, 2), "jug": 1, "teapot": 1}.get(kind, 2 * roll.chance(0.5))
    thickness, grip = roll(0.025, 0.05), oval(8) * (roll(1, 1.6), 1)
    on_neck = kind in ("amphora", "jug", "bottle")
    high = 1 + length * roll(0.35, 0.65) if on_neck else roll(0.8, 0.88)
    low = roll(level, 0.85) if on_neck else roll(0.25, 0.45)
    out, lift = roll(0.25, 0.45), roll(0, 0.2)
    for side in {0: [], 1: [Y], 2: [X, -X]}[handles]:
        start, end = wall(high, side), wall(low, side)
        far = max(start @ side + out, 0.6 * out + (end @ side if on_neck else belly))
        controls = [start - 0.03 * side, far * side + (high + lift) * Z, (far + 0.1) * side + (low + 0.1) * Z]
        path = bezier([*controls, end - 0.05 * side], 12)
        shape.add("handle", tube(path, thickness, grip, np.cross(side, Z)))
    if kind == "teapot":
        root, out = wall(roll(0.3, 0.45), -Y) + 0.1 * Y, roll(0.35, 0.55)
        mouth = -(belly + out) * Y + roll(0.8, 1.1) * Z
        path = bezier([root, root - (0.1 + 0.8 * out) * Y, mouth + 0.45 * out * Y - 0.15 * Z, mouth], 10)
        bore = roll(0.08, 0.13)
        shape.add("spout", tube(path, [bore, 0.65 * bore, 0.4 * bore], oval(12)))

    for name, part, (radius, height) in (("belly", "body", lower[-1]), ("rim", "top", outer[-1])):
        shape.mark(f"front {name}", part, (0, -radius, height))
        shape.mark(f"rear {name}", part, (0, radius, height))
        shape.mark_pair(name, part, (radius, 0, height))
