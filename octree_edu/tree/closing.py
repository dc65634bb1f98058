"""Patches with cracks between them to one closed mesh.

The patches' planes are blended into a signed field, negative inside, and its zero surface is traced.
Lengths are in finest cells. S counts samples on the patches, Q the points where the field is read.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..geometry.limits import check_limit
from ..geometry.nearest import kd_tree
from ..geometry.threads import chunks
from .marching import march
from .patches import Patches
from .planes import Planes
from .winding import Winding, ragged

if TYPE_CHECKING:
    from trimesh import Trimesh

SPACING = 0.7  # between samples
NEIGHBORS = 16  # the samples that are blended at each point
BLUR = 1.2  # the width of their weights
SLAB = 0.75  # half a thin part's thickness: over sqrt(2) / 2, so that no wire slips between the grid's points
SKIN = 1.25  # it is solid this far behind a patch, whatever the winding number says
ENCLOSED = 0.65  # a winding number over this is inside. Behind a lone flat sheet it comes to 1/2
MAX_AREA = 4e6  # in squared cells; each gives about three triangles
AT_ONCE = 2**12  # points, to bound memory


def close(patches: Patches, corner: np.ndarray, edge: float) -> Trimesh:
    """The closed mesh of 3D patches from a cube with this lowest corner (3,) and this finest edge."""
    from trimesh import Trimesh

    if len(patches) == 0:
        return Trimesh()
    # Faces often lie on the walls or the middles of cells, where a field of 0 would have no side.
    origin = corner + edge * np.array([0.4871, 0.5113, 0.4937])
    field = Field(*_samples(patches, origin, edge))
    vertices, faces, gap = _trace(field, filled=True)
    if gap > 1:  # wide open, like a bowl scanned from one side: invent no lid, and keep just the skin
        vertices, faces, _ = _trace(field, filled=False)
    return Trimesh(vertices * edge + origin, faces, process=False)


def _trace(field: Field, filled: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """The field's surface as vertices (V, 3) and faces (T, 3), and its mean distance to the samples."""
    from trimesh.graph import connected_component_labels

    seeds = np.r_[field.points, field.points + SLAB * field.normals]
    vertices, faces = march(partial(field, filled=filled), seeds)
    gaps = field.tree.query(vertices, workers=torch.get_num_threads())[0]

    # Crumbs go, and so do bubbles in the solid, but not a cavity whose walls are patches: a scanned room.
    parts = connected_component_labels(np.r_[faces[:, :2], faces[:, 1:]], len(vertices))
    volumes = np.bincount(parts[faces[:, 0]], np.linalg.det(vertices[faces]) / 6)
    on_patches = np.bincount(parts, gaps) < 0.5 * np.bincount(parts)
    kept = ((volumes > 0.5) | ((volumes < -8) & on_patches))[parts]
    faces = (kept.cumsum() - 1)[faces[kept[faces[:, 0]]]]
    return vertices[kept], faces, gaps[kept].sum() / max(1, kept.sum())


def _samples(patches: Patches, origin: np.ndarray, edge: float) -> tuple[np.ndarray, ...]:
    """A square grid on each patch: points (S, 3), normals (S, 3), areas (S,) and thin flags (S,)."""
    corners, counts = (patches.corners.numpy() - origin) / edge, patches.counts.numpy()[:, None]
    areas = patches.areas.numpy() / edge**2
    remedy = "Build the tree with a smaller depth: each level less leaves a quarter."
    check_limit(areas.sum(), MAX_AREA, "finest cells under the patches to close them", remedy)
    middles = (corners.sum(1) - (6 - counts) * corners[:, -1]) / counts  # less the padding
    tangents = Planes(patches.normals, torch.zeros(len(patches))).tangents.numpy()
    steps = (np.abs((corners - middles[:, None]) @ tangents.mT).max((1, 2)) / SPACING).astype(np.int64)

    owners, places = ragged((2 * steps + 1) ** 2)
    offsets = (np.stack(np.divmod(places, 2 * steps[owners] + 1), 1) - steps[owners, None]) * SPACING
    points = middles[owners] + np.einsum("sa,sai->si", offsets, tangents[owners])
    # A patch is its plane cut by a box, so its own bounding box cuts the same.
    within = ((points > corners.min(1)[owners] - 1e-3) & (points < corners.max(1)[owners] + 1e-3)).all(1)
    owners = owners[within]
    shares = areas / np.bincount(owners)
    return points[within], patches.normals.numpy()[owners], shares[owners], patches.thin.numpy()[owners]


class Field:
    """Roughly the signed distance to the solid behind samples (S, 3) with normals, areas and thin flags.

    The solid is the union of a skin behind the blended planes, a slab around each thin part, and, if it is
    filled, all that the patches enclose.
    """

    def __init__(self, points: np.ndarray, normals: np.ndarray, areas: np.ndarray, thin: np.ndarray) -> None:
        self.points, self.normals, self.areas = points, normals, areas
        self.tree = kd_tree(points, leafsize=10)
        self.winding = Winding(points, areas, normals * (areas * ~thin)[:, None])  # two sides cancel
        thickness = np.concatenate([self._thickness(rows) for rows in chunks(len(points), AT_ONCE)])
        thickness[thin] = 0
        self.thin = thickness < SKIN
        self.to_middle = np.where(self.thin, thickness / 2, 0)

    def _around(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The K samples nearest to points (Q, 3): distances (Q, K), rows (Q, K), and offsets (Q, K, 3)."""
        ranks = range(1, min(NEIGHBORS, len(self.points)) + 1)
        distances, near = self.tree.query(points, ranks, workers=torch.get_num_threads())
        return distances, near, points[:, None] - self.points.take(near, axis=0)

    def _thickness(self, rows: slice) -> np.ndarray:
        """How far behind each of these samples there is one that faces the other way; infinity for none.

        This finds the plates that have no flag: those that lie across a wall, and a decoder's.
        """
        normals = self.normals[rows]
        _, near, offsets = self._around(self.points[rows] - SLAB * normals)
        behind = np.einsum("ski,si->sk", offsets, normals) + SLAB
        opposed = np.einsum("ski,si->sk", self.normals.take(near, axis=0), normals) < -0.5
        return np.where(opposed & (behind > -SLAB), behind, np.inf).min(1)  # farther in front, it is a gap

    def __call__(self, points: np.ndarray, filled: bool) -> np.ndarray:
        """(Q,) at points (Q, 3)."""
        return np.concatenate([self._values(points[rows], filled) for rows in chunks(len(points), AT_ONCE)])

    def _values(self, points: np.ndarray, filled: bool) -> np.ndarray:
        distances, near, offsets = self._around(points)
        heights = np.einsum("qki,qki->qk", offsets, self.normals.take(near, axis=0))
        # Each sample stands for a small disc, so that the distance to a flat patch has no ripples.
        aside = (np.sqrt((distances**2 - heights**2).clip(min=0)) - SPACING / 2).clip(min=0) ** 2
        gaps = np.sqrt((heights**2 + aside).min(1))
        thin, slabs = self.thin[near], np.sqrt((heights + self.to_middle[near]) ** 2 + aside) - SLAB

        weights = self.areas[near] * np.exp((distances[:, :1] ** 2 - distances**2) / BLUR**2)
        blend = (weights * np.where(thin, slabs, heights)).sum(1) / weights.sum(1)
        skin = np.maximum(blend, 4 * (gaps - SKIN))  # steep, so that its back does not bend its front
        values = np.minimum(skin, np.where(thin, slabs, np.inf).min(1))
        if filled:
            # The winding number is dear, and needless just in front of patches that all agree.
            in_front = (gaps < 2) & ((heights > 0) & ~thin).all(1)
            asked = (values >= 0) & (gaps > SLAB) & ~in_front
            values[asked] = np.minimum(values[asked], 8 * (ENCLOSED - self.winding(points[asked])))
        return values
