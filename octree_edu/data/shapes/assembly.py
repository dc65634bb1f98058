"""From labelled solids to one closed mesh."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from manifold3d import Manifold, OpType
from numpy.typing import ArrayLike

from .solids import MIRROR

if TYPE_CHECKING:
    from trimesh import Trimesh

REACH = 0.95  # half of the longest side of a finished shape
LONGEST_EDGE = 0.25
SHORTEST_EDGE = 1e-5
LANDMARK_SLACK = 0.03  # a landmark with no vertex this near gets a new one


def pair(name: str) -> tuple[str, str]:
    """The names of two landmarks that mirror each other. The shape faces -Y, so its left is +X."""
    return f"left {name}", f"right {name}"


def _welded(vertices: np.ndarray, faces: np.ndarray, labels: np.ndarray) -> Trimesh:
    """The mesh without its tiniest edges. Their ends are one point in an STL file, which would then leak."""
    import trimesh

    edges = trimesh.geometry.faces_to_edges(faces)
    tiny = np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1) < SHORTEST_EDGE
    groups = trimesh.graph.connected_component_labels(edges[tiny], len(vertices))
    faces = groups[faces].astype(np.int64)
    kept = (faces != np.roll(faces, 1, axis=1)).all(1)
    vertices = vertices[np.unique(groups, return_index=True)[1]]
    return trimesh.Trimesh(vertices, faces[kept], face_attributes={"label": labels[kept]}, process=False)


def _vertex_at(mesh: Trimesh, label: int, point: np.ndarray, taken: list[int]) -> int:
    """The part's free vertex nearest to a point. Amid a large flat face there is none: it is split in 3."""
    import trimesh

    vertices, faces, labels = np.array(mesh.vertices), np.array(mesh.faces), mesh.face_attributes["label"]
    own = np.flatnonzero(labels == label)
    rows = np.setdiff1d(faces[own], taken)
    gaps = np.linalg.norm(vertices[rows] - point, axis=1).round(9)  # ties go to the first vertex
    if gaps.min() > LANDMARK_SLACK:
        nearest = trimesh.triangles.closest_point(vertices[faces[own]], np.tile(point, (len(own), 1)))
        distances = np.linalg.norm(nearest - point, axis=1).round(9)
        best = distances.argmin()
        if distances[best] < gaps.min() - LANDMARK_SLACK:
            face, new = own[best], len(vertices)
            a, b, c = faces[face]
            weights = trimesh.triangles.points_to_barycentric(vertices[None, [a, b, c]], nearest[None, best])
            weights = weights.clip(0.04)  # off the edges, so that all three faces have some area
            faces[face] = a, b, new
            mesh.vertices = np.concatenate([vertices, weights / weights.sum() @ vertices[[a, b, c]]])
            mesh.faces = np.concatenate([faces, [(b, c, new), (c, a, new)]])
            mesh.face_attributes["label"] = np.append(labels, [label, label])
            return new
    return int(rows[gaps.argmin()])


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
        """Put a landmark on the part, as near to a point as it comes."""
        self._marks[name] = self.parts.index(part), np.asarray(point, float)

    def mark_pair(self, name: str, part: str, point: ArrayLike) -> None:
        left, right = pair(name)
        self.mark(left, part, point)
        self.mark(right, part, np.asarray(point) * MIRROR)

    def union(self) -> Manifold:
        whole = Manifold.batch_boolean(self._solids, OpType.Add)
        return Manifold.batch_boolean([whole, *self._holes], OpType.Subtract)

    def finish(self) -> tuple[Trimesh, dict[str, int]]:
        """The centred and scaled mesh with its face labels, and the vertex of each landmark."""
        # Where several solids meet they can seal a bubble of air in; only the outer surface is kept.
        whole = max(self.union().decompose(), key=Manifold.volume)
        low, high = np.reshape(whole.bounding_box(), (2, 3))
        scale = 2 * REACH / (high - low).max()
        mesh = whole.simplify(SHORTEST_EDGE / scale).refine_to_length(LONGEST_EDGE / scale).to_mesh64()
        vertices, faces = np.array(mesh.vert_properties), np.array(mesh.tri_verts, np.int64)

        runs = np.diff(mesh.run_index).astype(np.int64) // 3
        labels = np.repeat(np.array([self._labels[solid] for solid in mesh.run_original_id], np.int64), runs)
        for label, above, height in self._divisions:
            labels[(labels == label) & (vertices[faces, 2].mean(1) > height)] = above

        centre = (low + high) / 2
        finished = _welded((vertices - centre) * scale, faces, labels)
        marks: dict[str, int] = {}
        for name, (label, point) in self._marks.items():
            marks[name] = _vertex_at(finished, label, (point - centre) * scale, list(marks.values()))
        return finished, marks
