"""What ``timings.py`` feeds the calls: a small and a large input, each part made when first needed."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from common import BOUNDS
from PIL import Image
from trimesh import Trimesh

import octree_edu as oe
from octree_edu import matching
from octree_edu.geometry import Camera, render, sample_surface

REAL = bool(os.environ.get("OCTREE_EDU_DATA"))
SOURCE = "Princeton chairs 104 and 120" if REAL else "built-in chairs 104 and 120, in place of real ones"
CHANNELS = 16


def _chair(number: int, subdivisions: int) -> Trimesh:
    """Within the bounds, and labelled with the built-in chairs' parts."""
    if REAL:
        mesh = oe.load(oe.data.princeton.find() / "Chair" / f"{number}.off")
    else:
        mesh, subdivisions = oe.shapes.make("chair", number), subdivisions + 1
    mesh = Trimesh(1.9 * (mesh.vertices - mesh.bounds.mean(0)) / mesh.extents.max(), mesh.faces)
    for _ in range(subdivisions):
        mesh = mesh.subdivide()
    mesh.face_attributes["label"] = oe.segment(mesh, "chair").numpy()
    return mesh


@dataclass
class Input:
    """count: the points of a cloud. spread: those of an even subset. pixels: across a picture."""

    name: str
    subdivisions: int
    count: int
    depth: int
    spread: int
    pixels: int
    folder: Path

    def __str__(self) -> str:
        return (
            f"meshes of {len(self.mesh.faces):,} and {len(self.other.faces):,} faces; clouds of "
            f"{self.count:,} points, and as many rays; trees of depth {self.depth}, with {len(self.level):,} "
            f"nodes of {CHANNELS} channels in the finest level; {self.spread:,} spread points; pictures of "
            f"{self.pixels:,} pixels a side"
        )

    @cached_property
    def mesh(self) -> Trimesh:
        return _chair(104, self.subdivisions)

    @cached_property
    def other(self) -> Trimesh:
        return _chair(120, self.subdivisions)

    @cached_property
    def cloud(self) -> oe.Cloud:
        return sample_surface(self.mesh, self.count)

    @cached_property
    def bare(self) -> oe.Cloud:
        return oe.Cloud(self.cloud.points)

    @cached_property
    def other_bare(self) -> oe.Cloud:
        return oe.Cloud(sample_surface(self.other, self.count).points)

    @cached_property
    def nearby(self) -> torch.Tensor:
        """Other points of the same surface."""
        return sample_surface(self.mesh, self.count, seed=1).points

    @cached_property
    def radius(self) -> float:
        """It holds about 16 points."""
        return float(16 * self.mesh.area / self.count / np.pi) ** 0.5

    @cached_property
    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Origins and directions: from all around, each towards a point of the surface."""
        directions = np.random.default_rng(0).normal(size=(self.count, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return self.cloud.points.numpy() - 4 * directions, directions

    @cached_property
    def tree(self) -> oe.Octree:
        return oe.Octree.from_shape(self.cloud, self.depth, BOUNDS)

    @property
    def level(self) -> oe.tree.Level:
        return self.tree.finest

    @cached_property
    def x(self) -> torch.Tensor:
        return torch.randn(len(self.level), CHANNELS)

    @cached_property
    def pooled(self) -> tuple[torch.Tensor, torch.Tensor]:
        return oe.nn.max_pool(self.x, self.level)

    @cached_property
    def patches(self) -> oe.AdaptiveOctree:
        return oe.AdaptiveOctree.from_shape(self.mesh, self.depth)

    @cached_property
    def surfaces(self) -> tuple[matching.Surface, matching.Surface]:
        both = matching.Surface(self.mesh), matching.Surface(self.other)
        _ = [(each.described, each.paths) for each in both]  # or the first row to use them would pay
        return both

    @cached_property
    def described(self) -> list[torch.Tensor]:
        return [oe.pretrained.shape_descriptor("chair").describe(each) for each in self.surfaces]

    @cached_property
    def samples(self) -> list[oe.Cloud]:
        return [matching.spread_sample(each, self.spread) for each in (self.mesh, self.other)]

    @cached_property
    def landmarks(self) -> torch.Tensor:
        return torch.linspace(0, len(self.mesh.vertices) - 1, 16).long()

    def file(self, suffix: str) -> Path:
        """The mesh, the cloud or a picture of the mesh, in a file of this type."""
        path, points = self.folder / f"{self.name}.{suffix}", self.cloud.points.numpy()
        if path.exists():
            return path
        if suffix in ("xyz", "csv"):
            text = "%.6f %.6f %.6f\n" * len(points) % tuple(points.ravel().tolist())
            path.write_text(text if suffix == "xyz" else "X;Y;Z\n" + text.replace(" ", ";").replace(".", ","))
        elif suffix == "pcd":
            header = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
            header += f"WIDTH {len(points)}\nHEIGHT 1\nPOINTS {len(points)}\nDATA binary\n"
            path.write_bytes(header.encode() + points.astype("<f4").tobytes())
        elif suffix == "npy":
            np.save(path, points)
        elif suffix == "jpg":
            picture = render(self.mesh, [Camera((3, -3, 2))], self.pixels)[0]
            Image.fromarray(np.where(picture[..., 3:] > 0, picture[..., :3] // 2, 255)).save(path)
        else:
            Trimesh(self.mesh.vertices, self.mesh.faces, process=False).export(path)
        return path


def inputs(folder: Path) -> list[Input]:
    return [
        Input("small", 0, 10_000, 5, 1000, 256, folder),
        Input("large", 2, 300_000, 7, 4000, 2048, folder),
    ]
