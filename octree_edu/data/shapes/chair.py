"""Chairs: a seat on a support, one of nine backs, and perhaps arms; or an armchair. Lengths are in metres."""

from dataclasses import dataclass

import numpy as np
from manifold3d import Manifold
from numpy.typing import ArrayLike

from .assembly import Assembly, pair
from .dice import Dice
from .solids import ROUND, SQUARE, Y, bent, column, loft, oval, slab, tube
from .supports import FEET, stand

PARTS = ("seat", "back", "leg", "arm")
LANDMARKS = (
    ("seat centre",),
    ("seat front",),
    ("back top",),
    pair("back corner"),
    pair("seat front corner"),
    pair("seat rear corner"),
    *FEET,
)
POWERS = {"round": 2, "soft": 3.5, "rounded": 7, "square": 30}
# A board seen from its end: rows of thickness and height, both from -1 to 1.
_FACE = np.array([(0.45, -1), (1, -0.85), (1, -0.3), (1, 0.3), (1, 0.85), (0.45, 1)])
BOARD = np.concatenate([_FACE, -_FACE])


@dataclass
class Sheet:
    """The curved sheet in which a back lies: u runs from -1 to 1 across it, and v from 0 to 1 up it."""

    root: np.ndarray  # where its left edge enters the seat
    height: float
    flare: float
    lean: float
    curl: float
    hollow: tuple[float, float]  # how far the middle lies behind the edges, at the bottom and the top

    def __call__(self, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        u, v = np.broadcast_arrays(u, v)
        x = u * self.root[0] * (1 + self.flare * v)
        y = self.root[1] + self.height * v * (self.lean + self.curl * v)
        y = y + (self.hollow[0] + (self.hollow[1] - self.hollow[0]) * v) * (1 - u * u)
        return np.stack([x, y, self.root[2] + self.height * v], -1)

    def board(self, reach: float, low: ArrayLike, high: ArrayLike, thickness: float) -> Manifold:
        """The piece with |u| <= reach between two heights, each one number or one for each of ACROSS."""
        v = np.reshape(low, (-1, 1)) + np.reshape(np.subtract(high, low), (-1, 1)) * (BOARD[:, 1] + 1) / 2
        ends = np.where(np.abs(ACROSS) == 1, 0.5, 1)[:, None]
        return loft(self(reach * ACROSS[:, None], v) + (thickness * ends * BOARD[:, 0])[..., None] * Y)


ACROSS = np.array([-1, -0.93, -0.7, -0.36, 0, 0.36, 0.7, 0.93, 1])
UP = np.linspace(0, 1, 5)


def _framed_back(shape: Assembly, roll: Dice, sheet: Sheet, kind: str, radius: float) -> None:
    """Two posts, a top rail or pad, and what fills the frame."""
    section = SQUARE * 0.85 if roll.chance(0.35) else ROUND
    low = roll(0.4, 0.78) if kind == "pad" else roll(0.7, 0.88)
    arch = roll.maybe(0.6, 0.1, 0.45) * (1 - low)
    overhang = roll.maybe(0.65 if kind == "pad" else 0.35, 0.12, 0.35)
    thickness = radius * (roll(0.7, 1.9) if overhang else roll(0.5, 0.8))
    middle = (low + 1 - arch) / 2
    shape.add_pair("back", column(sheet(1, UP * (middle if overhang else roll(1, 1.08))), radius, section))
    sag = arch * roll(0, 1) * ACROSS**2
    shape.add("back", sheet.board(1 + overhang, low - sag, 1 - arch * ACROSS**2, thickness))
    shape.mark_pair("back corner", "back", sheet(1 + overhang, 1 - arch))

    bottom, thin = 0.0, radius * roll(0.4, 0.7)
    if kind in ("slats", "splat", "cross", "lattice") and roll.chance(0.5):
        bottom = roll(0.2, 0.3)
        shape.add("back", sheet.board(1, bottom - 0.04, bottom + 0.04, 0.65 * radius))
    rise = bottom + UP * ((low + 1) / 2 - bottom)
    if kind in ("slats", "lattice"):
        count = roll.count(1, 6) if kind == "slats" else 3
        flat = SQUARE * (min(roll(0.01, 0.025), 0.6 * sheet.root[0] / (count + 1)), 0.35 * radius)
        slat = flat if kind == "slats" and roll.chance(0.5) else section * thin
        shape.add("back", *(column(sheet(u, rise), 1, slat) for u in np.linspace(-1, 1, count + 2)[1:-1]))
    if kind in ("ladder", "lattice"):
        levels = np.linspace(bottom, low, roll.count(3, 5) + 1)[1:-1] + 0.03
        half = roll(0.1, 0.3) * (levels[1] - levels[0])
        for level in levels[roll.count(0, 1) :]:
            shape.add("back", sheet.board(1, level - half, level + half, 0.47 * radius))
    elif kind == "splat":
        widths = [roll(0.15, 0.4) * sheet.root[0] for _ in UP]
        rings = [
            sheet(np.array([-1, 0, 1, 1, 0, -1]) * w / sheet.root[0], v)
            for w, v in zip(widths, rise, strict=True)
        ]
        shape.add("back", loft(rings + 0.35 * radius * np.repeat([-Y, Y], 3, 0)))
    elif kind == "cross":
        for side, size in ((1, thin), (-1, 0.85 * thin)):
            shape.add("back", tube(sheet(side * (2 * UP - 1), 0.1 + UP * (low - 0.15)), size, section, Y))


def _back(shape: Assembly, roll: Dice, sheet: Sheet, kind: str, radius: float) -> None:
    shape.mark("back top", "back", sheet(0, 1))
    if kind == "panel":
        arch, reach = roll.maybe(0.6, 0.03, 0.3), 1 + radius / sheet.root[0]
        shape.add("back", sheet.board(reach, 0, 1 - arch * ACROSS**4, roll(0.008, 0.04)))
        shape.mark_pair("back corner", "back", sheet(reach, 1 - arch))
    elif kind == "spine":  # an office chair's pad on one bar
        middle, reach = roll(0.6, 0.75), roll(0.85, 1.2)
        half = (1 - middle) * (1 - 0.9 * np.abs(ACROSS) ** roll(2, 8)) ** 0.5
        shape.add("back", sheet.board(reach, middle - half, middle + half, roll(0.012, 0.03)))
        shape.add("back", column(sheet(0, UP * middle), 1, SQUARE * (roll(0.015, 0.04), 0.009)))
        shape.mark_pair("back corner", "back", sheet(reach * ACROSS[-2], middle + half[-2]))
    elif kind == "hoop":  # a Windsor chair's bow and spindles
        power = roll(2.2, 4)
        u, v = oval(28, power)[:15].T
        shape.add("back", tube(sheet(u, v), radius, side=Y))
        for place in np.linspace(-1, 1, roll.count(4, 8))[1:-1]:
            shape.add("back", column(sheet(place, UP * np.interp(place, u[::-1], v[::-1])), 0.5 * radius))
        shape.mark_pair("back corner", "back", sheet(u[4], v[4]))
    else:
        _framed_back(shape, roll, sheet, kind, radius)


def _arms(shape: Assembly, roll: Dice, sheet: Sheet, framed: bool, front: np.ndarray, radius: float) -> None:
    """``front`` is a point inside the seat's left front corner."""
    kind = roll.pick(rail=3 * framed, bend=3 * framed, loop=2, tee=2, padded=2)
    rise = min(roll(0.17, 0.26), 0.62 * sheet.height)
    elbow = sheet(1, rise / sheet.height)
    hand = np.array([max(front[0], elbow[0]) + roll(0, 0.04), front[1] * roll(0.7, 1.05), elbow[2]])
    rear = sheet.root * (1, 0.6, 1)
    if kind == "rail":
        rest = tube([elbow, hand - 0.03 * Y], radius, SQUARE * (roll(1.2, 2), 0.6))
        shape.add_pair("arm", rest, column([front, hand], 0.8 * radius))
    elif kind == "bend":
        shape.add_pair("arm", tube(bent([elbow, hand, front], roll(0.05, 0.1)), 0.85 * radius))
    elif kind == "loop":
        path = bent([rear, (hand[0], rear[1], hand[2]), hand, front], roll(0.05, 0.09))
        shape.add_pair("arm", tube(path, 0.7 * radius, ROUND * (roll(1, 2), 1)))
    elif kind == "tee":
        root, top = (front + rear) / 2, hand * (1, 0, 1)
        pad = oval(16, 4) * (roll(0.022, 0.04), roll(0.1, 0.16))
        shape.add_pair("arm", column([root, top], radius, ROUND * (0.7, 1.4)))
        shape.add_pair("arm", slab(pad, top[2] - 0.012, top[2] + 0.012, 0.005, centre=top[:2]))
    else:
        half = roll(0.015, 0.05)
        outline = oval(16, 6) * (half, (sheet.root[1] - front[1]) / 2 + 0.02)
        centre = (front[0] + 0.6 * half, (sheet.root[1] + front[1]) / 2)
        shape.add_pair("arm", slab(outline, front[2] - 0.004, hand[2], 0.45 * half, centre=centre))


def _mark_seat(shape: Assembly, outline: np.ndarray, top: float, dome: float) -> None:
    shape.mark("seat centre", "seat", (0, 0, top + dome))
    shape.mark("seat front", "seat", (0, outline[:, 1].min(), top))
    shape.mark_pair("seat rear corner", "seat", (*outline[4], top))
    shape.mark_pair("seat front corner", "seat", (*outline[-4], top))


def _armchair(shape: Assembly, roll: Dice, width: float) -> None:
    """Deep upholstery on short legs."""
    depth, height, top = width * roll(0.9, 1.25), roll(0.04, 0.2), roll(0.36, 0.46)
    outline, dome = oval(32, roll(8, 30)) * (width, depth), roll.maybe(0.7, 0.01, 0.04)
    shape.add("seat", slab(outline, height, top, roll(0.01, 0.03), dome))
    _mark_seat(shape, outline, top, dome)
    radius = roll(0.016, 0.03)
    stand(shape, roll, "legs", np.append(outline[4] - 1.6 * radius, height + 0.03), radius)

    padding, side = roll(0.04, 0.09), roll.maybe(0.8, 0.03, 0.08)
    root = np.array([width + side, depth + 0.3 * padding, height + 0.01])
    sheet = Sheet(root, top - height + roll(0.28, 0.6), 0, roll(0, 0.15), roll(0, 0.12), (0, roll(0, 0.06)))
    arch = roll.maybe(0.6, 0.02, 0.15)
    shape.add("back", sheet.board(1, 0, 1 - arch * ACROSS**4, padding))
    shape.mark("back top", "back", sheet(0, 1))
    shape.mark_pair("back corner", "back", sheet(1, 1 - arch))
    if side:
        rest, centre = oval(16, 8) * (side, depth * roll(0.95, 1.05)), (width + 0.6 * side, 0.02)
        shape.add_pair("arm", slab(rest, height + 0.005, top + roll(0.12, 0.22), 0.4 * side, centre=centre))


def build(shape: Assembly, roll: Dice) -> None:
    width = roll(0.19, 0.29)
    if width > 0.278:  # the widest eighth
        _armchair(shape, roll, width)
        return
    depth = width * roll(0.85, 1.12)
    height = roll(0.3, 0.5) if roll.chance(0.88) else roll(0.55, 0.85)
    thickness = roll(0.022, 0.06) if roll.chance(0.75) else roll(0.06, 0.13)
    top = height + thickness
    outline = oval(32, POWERS[roll.pick(round=2, soft=2, rounded=4, square=4)]) * (width, depth)
    outline[:, 0] *= 1 - roll.maybe(0.4, 0.03, 0.13) * outline[:, 1] / depth  # narrower at the back
    dome = roll.maybe(0.5, -0.3, 0.7) * min(thickness, 0.05)
    shape.add("seat", slab(outline, height, top, min(thickness * roll(0.12, 0.35), 0.02), dome))
    _mark_seat(shape, outline, top, dome)

    radius = roll(0.01, 0.027)
    kind = roll.pick(
        legs=26, star=5, pedestal=3, sled=2, cantilever=3, rockers=1, scissors=1, panels=1, hairpins=1
    )
    corner = np.append(outline[4] - 1.3 * radius - roll.maybe(0.35, 0.01, 0.05), height + 0.4 * thickness)
    stand(shape, roll, kind, corner, radius)
    if kind == "legs" and thickness < 0.05 and roll.chance(0.25):
        apron = oval(8, 40) * (corner[:2] + 0.3 * radius)
        shape.add("seat", slab(apron, height - roll(0.03, 0.06), height + 0.2 * thickness))

    post = float(np.clip(radius * roll(0.7, 1.1), 0.009, 0.02))
    root = np.append(outline[4] - 1.4 * post - (roll.maybe(0.3, 0.02, 0.06), 0.003), height + 0.5 * thickness)
    hollow = 0.85 * (depth - outline[4, 1])
    sheet = Sheet(
        root,
        height=roll(0.3, 0.62) + thickness / 2,
        flare=roll.maybe(0.5, -0.15, 0.25),
        lean=roll.maybe(0.75, 0, 0.25),
        curl=roll.maybe(0.4, -0.08, 0.15),
        hollow=(hollow, min(hollow + roll.maybe(0.75, 0.01, 0.07), 0.085)),
    )
    back = roll.pick(pad=7, panel=6, slats=5, ladder=3, splat=1, cross=1, lattice=1, hoop=2, spine=2)
    _back(shape, roll, sheet, back, post)
    if roll.chance(0.3):
        front = np.array([outline[-4, 0] - 1.6 * post, outline[-4, 1] + 2.5 * post, root[2]])
        _arms(shape, roll, sheet, back not in ("hoop", "spine"), front, post)
