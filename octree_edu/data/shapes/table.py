"""Tables: dining, coffee, side and console, under square, round and oval tops."""

import numpy as np

from .assembly import Assembly, pair
from .dice import Dice
from .solids import oval, slab
from .supports import FEET, stand

PARTS = ("top", "leg")
LANDMARKS = (
    ("centre",),
    (*pair("front corner"), *pair("rear corner")),
    ("front edge", "rear edge", *pair("edge")),
    (*FEET[0], *FEET[1]),
)
# Ranges of the half depth and the height, for a half width of 1.
PROPORTIONS = {
    "dining": ((0.5, 0.75), (0.75, 1.15)),
    "square": ((1, 1), (0.7, 1.6)),
    "coffee": ((0.4, 1), (0.3, 0.7)),
    "side": ((1, 1), (1.6, 2.8)),
    "console": ((0.28, 0.45), (0.8, 1.4)),
}
POWERS = {"round": 2, "soft": 4, "square": 40}


def build(shape: Assembly, roll: Dice) -> None:
    depths, heights = PROPORTIONS[roll.pick(dining=5, square=4, coffee=5, side=3, console=1)]
    depth, height = roll(*depths), roll(*heights)
    outline = oval(40, POWERS[roll.pick(round=4, soft=1, square=5)]) * (1, depth)
    thickness = roll(0.035, 0.11) if roll.chance(0.85) else roll(0.11, 0.2)
    top = height + thickness
    dish = -thickness * roll.maybe(0.08, 0.3, 0.55)
    shape.add("top", slab(outline, height, top, thickness * roll.maybe(0.7, 0.15, 0.35), dish))

    kind = roll.pick(
        legs=22, pedestal=3, star=2, cluster=2, trestle=3, panels=2, sled=2, hairpins=1, scissors=2
    )
    radius = min(roll(0.03, 0.095), 0.16 * depth)
    overhang = 1.5 * radius + roll.maybe(0.65, 0.03, 0.3) * depth
    corner = np.append(outline[5] - np.minimum(overhang, 0.45 * outline[5]), height + 0.25 * thickness)
    stand(shape, roll, kind, corner, radius)
    if kind == "legs" and roll.chance(0.3):
        apron = oval(8, 40) * (corner[:2] + 0.3 * radius)
        shape.add("top", slab(apron, height * roll(0.76, 0.92), height + 0.15 * thickness))

    x, y = outline[5]
    shape.mark("centre", "top", (0, 0, top + dish))
    shape.mark("front edge", "top", (0, -depth, top))
    shape.mark("rear edge", "top", (0, depth, top))
    shape.mark_pair("edge", "top", (1, 0, top))
    shape.mark_pair("front corner", "top", (x, -y, top))
    shape.mark_pair("rear corner", "top", (x, y, top))
