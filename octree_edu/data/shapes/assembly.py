"""From labelled solids to one closed mesh."""

import numpy as np
import trimesh
from manifold3d import Manifold, OpType
from numpy.typing import ArrayLike

from .solids import MIRROR

REACH = 0.95  # half of the longest side of a finished shape
LONGEST_EDGE = 0.25


def pair(name: str) -> tuple[str, str]:
    """The names of two landmarks that mirror each other. The shape faces -Y, so its left is +X."""
    return f"left {name}", f"right {name}"


class Assembly:
    """Collects the solids and landmarks of a shape, in any units."""

    def __init__(self, parts: tuple[str, ...]) -> None:
        self.parts = parts
        self._solids: list[Manifold] = []
        self._holes: list[Manifold] = []
        self._labels: dict[int, int] = {}  # manifold3d tells which solid each face of a union came from
        self._divisions: list[tuple[int, int, float]] = []
        self._marks: dict[str, tuple[int, np.ndarray]] = {}

    def _labelled(self, part: str, solid: Manifold) -> Manifold:
        solid = solid.as_original()
        self._labels[solid.original_id()] = self.parts.index(part)
        return solid

    def add(self, part: str, *solids: Manifold) -> None:
        self._solids += [self._labelled(part, solid) for solid in solids]

    def add_pair(self, part: str, *solids: Manifold) -> None:
        """Add solids on the left, and their mirror images on the right."""
        for solid in solids:
            left = self._labelled(part, solid)
            self._solids += [left, left.mirror((1, 0, 0))]

    def carve(self, part: str, solid: Manifold) -> None:
        """Hollow the whole shape out; the new walls belong to ``part``."""
        self._holes.append(self._labelled(part, solid))

    def divide(self, part: str, height: float, above: str) -> None:
        """Give the faces of a part above one of its rings to another part."""
        self._divisions.append((self.parts.index(part), self.parts.index(above), height))

    def mark(self, name: str, part: str, point: ArrayLike) -> None:
        """Put a landmark on the part's vertex that is nearest to a point."""
        self._marks[name] = self.parts.index(part), np.asarray(point, float)

    def mark_pair(self, name: str, part: str, point: ArrayLike) -> None:
        left, right = pair(name)
        self.mark(left, part, point)
        self.mark(right, part, np.asarray(point) * MIRROR)

    def union(self) -> Manifold:
        whole = Manifold.batch_boolean(self._solids, OpType.Add)
        return Manifold.batch_boolean([whole, *self._holes], OpType.Subtract)

    def finish(self) -> tuple[trimesh.Trimesh, dict[str, int]]:
        """The centred and scaled mesh with its face labels, and the vertex of each landmark."""
        # Where several solids meet they can seal a bubble of air in; only the outer surface is kept.
        whole = max(self.union().decompose(), key=Manifold.volume)
        low, high = np.reshape(whole.bounding_box(), (2, 3))
        scale = 2 * REACH / (high - low).max()
        mesh = whole.refine_to_length(LONGEST_EDGE / scale).to_mesh64()
        vertices, faces = np.array(mesh.vert_properties), np.array(mesh.tri_verts, np.int64)

        runs = np.diff(np.array(mesh.run_index, np.int64)) // 3
        labels = np.repeat(np.array([self._labels[solid] for solid in mesh.run_original_id], np.int64), runs)
        for label, above, height in self._divisions:
            labels[(labels == label) & (vertices[faces, 2].mean(1) > height)] = above

        free = np.zeros((len(self.parts), len(vertices)), bool)
        free[labels[:, None], faces] = True
        marks = {}
        for name, (label, point) in self._marks.items():
            rows = free[label].nonzero()[0]
            distances = ((vertices[rows] - point) ** 2).sum(1).round(12)  # ties go to the first vertex
            marks[name] = int(rows[distances.argmin()])
            free[:, marks[name]] = False
        vertices = (vertices - (low + high) / 2) * scale
        return trimesh.Trimesh(vertices, faces, face_attributes={"label": labels}, process=False), marks
