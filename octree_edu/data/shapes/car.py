"""Cars, vans and pickups. The body runs from y = 0 at the front to y = 1."""

import numpy as np

from .assembly import Assembly, pair
from .dice import Dice
from .solids import MIRROR, SQUARE, X, Y, Z, ball, column, lathe, loft, oval, slab, tube

PARTS = ("body", "cabin", "wheel", "mirror", "spoiler")
LANDMARKS = (
    ("front bumper",),
    ("rear bumper",),
    pair("headlight"),
    pair("tail light"),
    pair("windscreen corner"),
    pair("front hub"),
    pair("rear hub"),
)
# Wheel radius, waist height, cabin height; y of: windscreen foot, roof front, roof rear, rear window foot.
BODIES = {
    "saloon": (0.07, 0.2, 0.11, 0.27, 0.43, 0.7, 0.85),
    "hatchback": (0.078, 0.23, 0.135, 0.23, 0.42, 0.83, 0.96),
    "estate": (0.07, 0.2, 0.115, 0.26, 0.41, 0.89, 0.97),
    "coupe": (0.075, 0.175, 0.085, 0.3, 0.48, 0.64, 0.91),
    "roadster": (0.075, 0.185, 0.08, 0.33, 0.43, 0.445, 0.44),
    "off_road": (0.095, 0.27, 0.14, 0.29, 0.37, 0.93, 0.97),
    "pickup": (0.083, 0.235, 0.12, 0.24, 0.35, 0.55, 0.59),
    "van": (0.07, 0.235, 0.19, 0.1, 0.25, 0.96, 0.98),
    "bus": (0.052, 0.16, 0.15, 0.02, 0.05, 0.97, 0.985),
}
STATIONS = np.array([0, 0.008, 0.03, 0.08, 0.16, 0.28, 0.42, 0.58, 0.72, 0.84, 0.92, 0.97, 0.992, 1])
TYRE = [(0.2, -0.7), (0.85, -1), (1, -0.65), (1, 0.65), (0.88, 1), (0.65, 1), (0.55, 0.45), (0.2, 0.8)]


def _cabin(shape: Assembly, roll: Dice, width: float, waist: float, rise: float, ys: list[float]) -> None:
    """Level rings that shrink from the waist to the roof."""
    outline, lean = oval(24, roll(4, 9)), roll(0.1, 0.25)
    rings = []
    for up, inward, crown in (
        (-0.45, -0.1, 1),
        (0, 0, 1),
        (0.5, 0.43, 1),
        (0.88, 0.88, 1),
        (0.97, 1, 0.93),
        (1.03, 1, 0.6),
    ):
        front, rear = ys[0] + inward * (ys[1] - ys[0]), ys[3] + inward * (ys[2] - ys[3])
        front, rear = max(front, 0.02), min(rear, 0.985)
        flat = outline * (width * (1 - lean * max(inward, 0)), (rear - front) / 2) * crown + (
            0,
            (front + rear) / 2,
        )
        rings.append(np.insert(flat, 2, waist + up * rise if up >= 0 else 0.72 * waist, 1))
    shape.add("cabin", loft(rings))
    shape.mark_pair("windscreen corner", "cabin", rings[4][-3])


def build(shape: Assembly, roll: Dice) -> None:
    kind = roll.pick(saloon=4, hatchback=3, estate=2, coupe=3, roadster=2, off_road=3, pickup=2, van=2, bus=1)
    wheel, waist, rise = (size * roll(0.92, 1.08) for size in BODIES[kind][:3])
    shift = 0 if kind == "bus" else roll(-0.025, 0.025)
    ys = [y + shift * (y < 0.9) for y in BODIES[kind][3:]]
    width = roll(0.13, 0.15) if kind == "bus" else roll(0.185, 0.22)
    floor, boxy = wheel * roll(0.6, 0.85), kind in ("off_road", "pickup", "van", "bus")

    ends = np.abs(2 * STATIONS - 1)
    widths = width * (1 - roll(0.1, 0.18 if boxy else 0.35) * ends**10)
    bonnet = (1 - STATIONS / max(ys[0], 0.1)).clip(0) ** 2 * (roll(0.03, 0.12) if boxy else roll(0.12, 0.3))
    tops = waist * (1 - bonnet - roll(0.05, 0.14) * ends**30)
    bottoms = floor + 0.02 * ends**12
    across, up = oval(24, roll(6, 12) if boxy else roll(3.5, 7)).T
    rings = np.array(
        [
            np.stack([w * across, np.full(24, y), low + (high - low) * (up + 1) / 2], 1)
            for y, w, low, high in zip(STATIONS, widths, bottoms, tops, strict=True)
        ]
    )
    body = loft(rings)
    tread = roll(0.022, 0.032)
    for name, y in (("front hub", roll(0.16, 0.21)), ("rear hub", roll(0.76, 0.82))):
        hub = np.array([width - tread * 0.85, y, wheel])
        arch = lathe([(1.17 * wheel, -1.4 * tread), (1.17 * wheel, 0.1)], oval(16), hub, X)
        body = body - arch - arch.mirror((1, 0, 0))
        shape.add("body", tube([hub, hub * MIRROR], 0.3 * wheel))
        shape.add_pair("wheel", lathe(np.multiply(TYRE, (wheel, tread)), oval(16), hub, X))
        shape.mark_pair(name, "wheel", hub + 0.8 * tread * X)
    if kind in ("pickup", "roadster"):  # an open bed, or an open cockpit
        start, end = (ys[3] + 0.025, 0.96) if kind == "pickup" else (ys[1], 0.7)
        pit = oval(16, 10) * (0.58 * width if kind == "pickup" else 0.72 * width, (end - start) / 2)
        body -= slab(pit, 0.62 * waist, 1, centre=(0, (start + end) / 2))
    shape.add("body", body)
    shape.mark("front bumper", "body", rings[0].mean(0))
    shape.mark("rear bumper", "body", rings[-1].mean(0))
    shape.mark_pair("headlight", "body", rings[0, 3])
    shape.mark_pair("tail light", "body", rings[-1, 3])

    if kind == "roadster":
        path = np.array([(0, ys[0], 0.8 * waist), (0, ys[1], waist + rise)])
        shape.add("cabin", column(path, [1, 0.9], oval(16, 8) * (0.8 * width, 0.009)))
        shape.mark_pair("windscreen corner", "cabin", path[1] + 0.7 * width * X)
        seat = np.array([(0.36 * width, 0.6, 0.55 * waist), (0.36 * width, 0.66, waist + 0.5 * rise)])
        shape.add_pair(
            "cabin",
            column(np.linspace(seat[0], seat[1], 4), [1, 1, 1, 0.6], oval(12, 4) * (0.27 * width, 0.016)),
        )
    else:
        _cabin(shape, roll, width * roll(0.85, 0.9), waist, rise, ys)
    if roll.chance(0.7):
        root = np.array([0.75 * width, ys[0] + 0.07, 0.9 * waist])
        glass = np.array([width + 0.018, root[1], waist + 0.018])
        shape.add_pair("mirror", tube([root, glass], 0.005), ball(glass, (0.021, 0.009, 0.013), 8))
    if kind in ("saloon", "coupe", "roadster") and roll.chance(0.35):
        blade = np.array([0.85 * width, 0.955, waist + roll(0.02, 0.045)])
        shape.add("spoiler", tube([blade, blade * MIRROR], 1, oval(8) * (0.03, 0.006), Y))
        strut = blade * (0.6, 1, 1)
        shape.add_pair("spoiler", column([strut, strut - 0.02 * Y - 0.09 * Z], 1, SQUARE * (0.004, 0.012)))
    if kind == "off_road" and roll.chance(0.6):
        spare = np.multiply(TYRE, (0.8 * wheel, tread))
        shape.add("wheel", lathe(spare, oval(16), (0, 1 + 0.5 * tread, 0.95 * waist), Y))
