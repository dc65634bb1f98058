"""Built-in shapes: seeded closed meshes with part labels and landmarks, and 2D outlines."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING

from ...geometry.cloud import Cloud
from . import airplane, car, chair, lamp, octopus, outlines, table, vase
from .assembly import Assembly
from .dice import Dice

if TYPE_CHECKING:
    from trimesh import Trimesh

__all__ = ["CATEGORIES", "OUTLINES", "landmarks", "make", "outline", "parts", "symmetries"]

# Each has PARTS, LANDMARKS (in symmetric groups) and build(shape, roll).
_BUILDERS = {
    "airplane": airplane,
    "car": car,
    "chair": chair,
    "table": table,
    "lamp": lamp,
    "vase": vase,
    "octopus": octopus,
}
CATEGORIES = tuple(_BUILDERS)
OUTLINES = tuple(outlines.DRAWINGS)


def _check(name: str, known: tuple[str, ...], noun: str) -> None:
    if name not in known:
        raise ValueError(f"There is no built-in {noun} {name!r}. Choose one of: {', '.join(known)}.")


def parts(category: str) -> tuple[str, ...]:
    """The part names of a category or an outline; a label is an index into them."""
    _check(category, CATEGORIES + OUTLINES, "shape")
    return outlines.DRAWINGS[category][1] if category in OUTLINES else _BUILDERS[category].PARTS


def symmetries(category: str) -> tuple[tuple[str, ...], ...]:
    """A category's landmark names, in groups that a symmetry may exchange. Each name is in one group."""
    _check(category, CATEGORIES, "category")
    return _BUILDERS[category].LANDMARKS


def make(category: str, seed: int = 0) -> Trimesh:
    """One closed, connected mesh. Z is up, the front faces -Y, and the longest side spans [-0.95, 0.95].

    ``face_attributes["label"]`` is the part of each face, (faces,) int64. ``metadata`` holds "name",
    "category", "parts", "landmarks" (name to x, y, z) and "landmark_vertices" (name to vertex index).
    """
    names = [name for group in symmetries(category) for name in group]
    shape = Assembly(parts(category))
    _BUILDERS[category].build(shape, Dice(category, seed))
    mesh, marks = shape.finish()
    mesh.metadata.update(
        name=f"{category} {seed}",
        category=category,
        parts=shape.parts,
        landmarks={name: tuple(mesh.vertices[marks[name]].tolist()) for name in names},
        landmark_vertices={name: marks[name] for name in names},
    )
    return mesh


def landmarks(mesh: Trimesh) -> dict[str, int]:
    """The vertex index of each landmark, in one order for a whole category.

    Indices stay true when the mesh is moved, turned or scaled; ``metadata["landmarks"]`` does not.
    """
    if "landmark_vertices" not in mesh.metadata:
        raise ValueError("This mesh has no landmarks. Only meshes from shapes.make carry them.")
    return dict(mesh.metadata["landmark_vertices"])


def outline(name: str, seed: int = 0, count: int = 2000) -> Cloud:
    """Evenly spaced 2D points inside [-1, 1]^2, with exact outward normals and part labels.

    They run anticlockwise round the shape, and then clockwise round its hole if it has one.
    """
    _check(name, OUTLINES, "outline")
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"The count must be a whole number of points, at least 1, not {count!r}.")
    return Cloud(*outlines.draw(name, seed, count))
