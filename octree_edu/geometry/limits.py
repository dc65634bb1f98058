"""How large an input may be. Each limit is checked before the memory is asked for.

docs/limits.md lists these, and those that belong to a single step.
"""

MAX_POINTS = 100_000_000  # in one cloud; also a mesh's vertices
MAX_FACES = 50_000_000  # triangles in one mesh
MAX_PIXELS = 250_000_000  # in one picture, or in all that one call draws. Cameras reach 200 million


def check_limit(count: float, limit: float, what: str, remedy: str) -> None:
    """Refuse a count that is over its limit. what: a plural, such as "points in scan.ply"."""
    if count > limit:
        raise ValueError(f"Too many {what}: {round(count):,}, and the limit is {round(limit):,}. {remedy}")
