"""What chairs and tables stand on. All of it is the part "leg".

Each kind gets ``corner``, the (3,) point where the left rear leg would enter the seat or top, and the
radius of a leg. It returns where the left front and left rear feet touch the floor, z = 0.
"""

import numpy as np
from numpy.typing import ArrayLike

from .assembly import Assembly, pair
from .dice import Dice
from .solids import MIRROR, ROUND, SQUARE, X, Y, Z, ball, bent, bezier, column, lathe, oval, slab, tube

Feet = tuple[ArrayLike, ArrayLike]
FEET = (pair("front foot"), pair("rear foot"))
FORWARD = np.array([1, -1, 1])
FLOOR = np.array([1, 1, 0])

# Rows of: how far down the leg, radius, and outward bow (both in leg radii).
TURNED = [(0, 1.2, 0), (0.16, 1.2, 0), (0.19, 0.7, 0), (0.23, 1.15, 0), (0.27, 0.7, 0), (0.36, 1.35, 0)]
TURNED += [(0.5, 1.1, 0), (0.82, 0.65, 0), (0.87, 1.05, 0), (0.92, 0.6, 0), (1, 0.75, 0)]
CABRIOLE = [(0, 1.1, 0), (0.1, 1.4, 0.7), (0.22, 1.3, 0.9), (0.42, 0.9, 0.3), (0.65, 0.65, -0.2)]
CABRIOLE += [(0.86, 0.55, 0), (0.95, 0.8, 0.6), (1, 0.85, 0.9)]
LEGS = {
    "straight": [(0, 1, 0), (0.5, 1, 0), (0.98, 1, 0), (1, 0.75, 0)],
    "tapered": [(0, 1.2, 0), (0.5, 0.9, 0), (1, 0.55, 0)],
    "club": [(0, 0.7, 0), (0.3, 0.8, 0), (0.6, 1.15, 0), (0.85, 1.3, 0), (0.96, 1.05, 0), (1, 0.6, 0)],
    "sabre": [(t, 1.1 - 0.45 * t, 3.5 * t**3) for t in np.linspace(0, 1, 7)],
    "turned": TURNED,
    "cabriole": CABRIOLE,
}


def _section(roll: Dice) -> np.ndarray:
    return SQUARE * 0.85 if roll.chance(0.4) else ROUND


def legs(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """Four legs, upright or splayed, with or without stretchers or a shelf."""
    style = roll.pick(straight=7, tapered=4, club=1, sabre=3, turned=2, cabriole=2)
    down, radii, bow = np.array(LEGS[style]).T
    section = ROUND if style in ("turned", "club") else _section(roll)
    splay = roll.maybe(0.35, 0.04, 0.25) * corner[2] * np.array([roll(0.4, 1), roll(0.6, 1), 0])
    path = corner + down[:, None] * (splay - corner * Z) + bow[:, None] * radius * FLOOR
    shape.add_pair("leg", *(column(path * end, radii * radius, section) for end in (1, FORWARD)))

    def joint(fraction: float) -> np.ndarray:
        return np.array([np.interp(fraction, down, values) for values in path.T])

    braces = roll.pick(none=11, sides=1, letter_h=2, box=2, cross=1, shelf=2 * (style != "cabriole"))
    level, thin = roll(0.5, 0.8), radius * roll(0.4, 0.6)
    rear, other = joint(level), joint(level - roll.maybe(0.6, 0.1, 0.2))
    if braces in ("sides", "letter_h", "box"):
        shape.add_pair("leg", tube([rear, rear * FORWARD], thin, section))
    if braces == "letter_h":
        shape.add("leg", tube([rear * (1, 0, 1), rear * (-1, 0, 1)], 0.8 * thin, section))
    elif braces == "box":
        shape.add("leg", *(tube([p, p * MIRROR], 0.9 * thin, section) for p in (other, other * FORWARD)))
    elif braces == "cross":
        for point, size in ((rear, thin), (rear * MIRROR, 0.9 * thin)):
            shape.add("leg", tube([point, point * (-1, -1, 1)], size, section, Z))
    elif braces == "shelf":
        shape.add("leg", slab(SQUARE * rear[:2], rear[2] - 0.6 * thin, rear[2] + 0.6 * thin))
    return path[-1] * FORWARD, path[-1]


def hairpins(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """Four legs, each a V of wire."""
    foot = corner * FLOOR + roll(0, 0.12) * corner[2] * FLOOR
    gap, wire = roll(0.3, 0.5) * corner[:2].min(), 0.45 * radius
    for end in (1, FORWARD):
        shape.add_pair("leg", column([(corner - gap * X) * end, foot * end], wire))
        shape.add_pair("leg", column([(corner - gap * Y) * end, (foot + wire * Z) * end], 0.9 * wire))
    return foot * FORWARD, foot


def sled(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """A loop of pipe on each side."""
    foot = corner * (roll(1, 1.15), roll(0.85, 1.25), 0)
    radius = min(0.7 * radius, 0.12 * foot[1])
    path = bent([corner, foot, foot * FORWARD, corner * FORWARD], radius * roll(2.5, 6))
    shape.add_pair("leg", tube(path, radius, _section(roll)))
    return foot * FORWARD, foot


def rockers(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """Four legs on two curved runners."""
    x, y, height = corner
    along = np.linspace(-roll(1.3, 1.6), roll(1.5, 2.1), 11)
    rise = roll(0.04, 0.08) * height
    runner = np.stack([np.full(11, x), along * y, rise * along**2], 1)
    shape.add_pair("leg", tube(runner, radius, SQUARE * (1.1, 0.7)))
    shape.add_pair(
        "leg", *(column([corner * end, np.multiply((x, y, rise), end)], radius) for end in (1, FORWARD))
    )
    return runner[0], runner[-1]


def cantilever(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """One pipe that runs down at the front and back along the floor."""
    radius *= 0.7
    foot = corner * (1, roll(1, 1.25), 0)
    front = corner * FORWARD * FLOOR
    left = np.array([corner * FORWARD, front, foot])
    shape.add("leg", tube(bent([*left, *left[::-1] * MIRROR], radius * roll(3, 6)), radius, _section(roll)))
    return front, foot


def pedestal(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """One stem on a plate, or flaring like a trumpet."""
    height, reach = corner[2], roll(0.7, 1.1) * corner[:2].min()
    stem, rim = min(radius * roll(1.1, 3), 0.45 * reach), height * roll(0.02, 0.05)
    section = oval(24, 2 if roll.chance(0.7) else 10)
    if roll.chance(0.5):
        lower = bezier([(reach, rim), (stem, 2 * rim), (stem, 0.1 * height), (stem, 0.5 * height)], 7)
        upper = bezier([(stem, 0.6 * height), (stem, 0.9 * height), (0.6 * reach, height)], 4)
        shape.add("leg", lathe([(reach, 0), *lower, *upper], section))
    else:
        shape.add("leg", lathe([(reach, 0), (reach, rim), (0.5 * reach, rim * roll(1, 2))], section))
        down, radii, _ = np.array(LEGS[roll.pick(straight=2, turned=1, club=1)]).T
        shape.add("leg", lathe(np.stack([radii * stem, height - down * (height - rim / 2)], 1), oval(12)))
    foot = np.append(section[3] * reach, 0)
    return foot * FORWARD, foot


def _spokes(count: int) -> np.ndarray:
    """(count, 3) level directions, symmetric from left to right."""
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    return np.stack([np.sin(angles), -np.cos(angles), np.zeros(count)], 1)


def star(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """A stem on four or five spokes, perhaps with casters."""
    height, reach = corner[2], roll(1.1, 1.5) * corner[:2].min()
    hub, caster = height * roll(0.15, 0.3), roll.maybe(0.5, 1.1, 1.5) * radius
    stem = min(radius * roll(1.3, 2), 0.25 * reach)
    radius = min(radius, 0.7 * stem)
    profile = [(stem, hub - 1.6 * radius), (stem, 0.6 * height), (0.7 * stem, 0.61 * height)]
    shape.add("leg", lathe([*profile, (0.7 * stem, height)], oval(12)))
    ends, section, arch = _spokes(roll.count(4, 5)) * reach, _section(roll), roll(0.6, 1.1)
    for end in ends:
        path = bezier(
            [0.3 * stem / reach * end + hub * Z, 0.6 * end + arch * hub * Z, end + 1.6 * caster * Z], 5
        )
        shape.add("leg", tube(path, [radius, 0.65 * radius], section, Z))
        if caster:
            shape.add("leg", ball(end * 0.97 + 0.8 * caster * Z, caster, 8))
    return ends[0], ends[1]


def cluster(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """Four legs that curve in under the middle and out again to the floor."""
    reach = corner[:2].min()
    top, waist, foot = reach * roll(0.25, 0.8), reach * roll(0.05, 0.25), reach * roll(0.9, 1.3)
    bow = bezier([(top, 1), (waist, 0.7), (waist, 0.25), (foot, 0)], 10)
    path = bow[:, :1] * FLOOR + bow[:, 1:] * corner * Z
    section = _section(roll)
    shape.add_pair("leg", *(column(path * end, 0.8 * radius, section) for end in (1, FORWARD)))
    return path[-1] * FORWARD, path[-1]


def trestle(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """An upright on a long foot at each end, perhaps with a beam between them."""
    x, y, height = corner * (roll(0.7, 0.95), 1, 1)
    section = SQUARE * (radius, max(radius, y * roll(0.05, 0.4))) if roll.chance(0.7) else ROUND * radius
    waist = 1 - roll.maybe(0.4, 0.2, 0.4)
    shape.add_pair("leg", column(np.linspace((x, 0, height), (x, 0, radius), 5), [1, waist, 1], section))
    shape.add_pair("leg", slab(oval(16, 8) * (1.3 * radius, y), 0, 1.8 * radius, 0.4 * radius, centre=(x, 0)))
    if roll.chance(0.6):
        level = height * roll(0.25, 0.7)
        shape.add("leg", tube([(x, 0, level), (-x, 0, level)], radius, SQUARE * (0.45, roll(0.6, 1.6)), Y))
    return (x, -y, 0), (x, y, 0)


def panels(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """A board at each end, perhaps with a shelf between them."""
    foot = corner * (roll(0.85, 1.1), 1, 0)
    section = SQUARE * (radius * roll(0.5, 1), corner[1])
    path = np.linspace(corner * (1, 0, 1), foot * X, 5)
    shape.add_pair("leg", column(path, [1, 1 - roll.maybe(0.3, 0.15, 0.4), 1], section))
    if roll.chance(0.4):
        x, _, level = path[3]
        shape.add("leg", slab(SQUARE * (x, 0.75 * corner[1]), level + 0.2 * radius, level + radius))
    return foot * FORWARD, foot


def scissors(shape: Assembly, roll: Dice, corner: np.ndarray, radius: float) -> Feet:
    """Crossed legs on each side, as on folding furniture."""
    foot, section = corner * (1, roll(0.95, 1.25), 0), _section(roll)
    inward = 0.6 * radius * X
    shape.add_pair("leg", column([corner, foot * FORWARD], 0.8 * radius, section * (0.8, 1.4)))
    shape.add_pair(
        "leg", column([corner * FORWARD - inward, foot - inward], 0.8 * radius, section * (0.8, 1.3))
    )
    if roll.chance(0.6):
        middle = (corner + foot * FORWARD) / 2
        shape.add("leg", tube([middle, middle * MIRROR], 0.45 * radius))
    return foot * FORWARD, foot


KINDS = {
    kind.__name__: kind
    for kind in (
        legs,
        hairpins,
        sled,
        rockers,
        cantilever,
        pedestal,
        star,
        cluster,
        trestle,
        panels,
        scissors,
    )
}


def stand(shape: Assembly, roll: Dice, kind: str, corner: np.ndarray, radius: float) -> None:
    """Add a support of this kind, and the landmarks of its feet."""
    front, rear = KINDS[kind](shape, roll, corner, radius)
    shape.mark_pair("front foot", "leg", front)
    shape.mark_pair("rear foot", "leg", rear)
