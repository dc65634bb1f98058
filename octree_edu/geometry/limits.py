"""How large an input may be. Each limit is checked before the memory is asked for.

docs/limits.md lists these, and those that belong to a single step.
"""

from numbers import Integral

MAX_POINTS = 100_000_000  # in one cloud; also a mesh's vertices
MAX_FACES = 50_000_000  # triangles in one mesh
MAX_PIXELS = 250_000_000  # in one picture, or in all that one call draws. Cameras reach 200 million
MAX_PAIRS = 100_000_000  # of points, in the answer to one search


def check_limit(count: float, limit: float, what: str, remedy: str) -> None:
    """Refuse a count that is over its limit. what: a plural, such as "points in scan.ply"."""
    if count > limit:
        raise ValueError(f"Too many {what}: {round(count):,}, and the limit is {round(limit):,}. {remedy}")


def check_point_count(count: int) -> None:
    """Refuse a number of points to draw that makes no sense."""
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"count must be a whole number of points, at least 1, not {count!r}.")
    check_limit(count, MAX_POINTS, "points", "Lower the count.")
