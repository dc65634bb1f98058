"""The three sets of shapes for correspondence: part labels to train on, and landmarks to score by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from trimesh import Trimesh

from ..data import bhcp, landmarks, preparation, princeton, shapenet_core, shapenet_part, shapes
from ..data.folders import Folder
from ..geometry import Cloud, knn, load
from ..geometry.files import MissingFileError
from ..geometry.geodesics import bisected, places_of
from ..geometry.shape import mesh_arrays
from ..matching import register, spread_sample

QUICK = ("airplane", "chair", "lamp", "vase")
LAPTOP = ("airplane", "chair", "table", "octopus", "fourleg", "human")
# ShapeNetPart has no bicycles and no helicopters, so those are matched by the nearest thing that it has.
TRAINED_ON = {"airplane": "airplane", "bike": "motorbike", "chair": "chair", "helicopter": "airplane"}
LONGEST_EDGE = 0.04  # of the root of the area. A match is a vertex, so there must be vertices everywhere
REGISTERED_MARKS = 24


@dataclass(frozen=True)
class Marked:
    """A held-out shape. The mesh is bare: no matcher can read a label or a landmark from it."""

    name: str
    mesh: Trimesh
    marks: dict[str, int]  # the vertex of each landmark that it has
    groups: Sequence[Sequence[str]] = field(default_factory=list)  # those that a symmetry may exchange


def _fine(mesh: Trimesh) -> Trimesh:
    return Trimesh(*bisected(*mesh_arrays(mesh), LONGEST_EDGE * mesh.area**0.5), process=False)


def _refined(mesh: Trimesh, marks: dict[str, int], groups: Sequence[Sequence[str]] = ()) -> Marked:
    fine = _fine(mesh)
    vertices = knn(places_of(fine), places_of(mesh)[list(marks.values())])[1][:, 0]
    return Marked(mesh.metadata["name"], fine, dict(zip(marks, vertices.tolist(), strict=True)), groups)


def _registered(meshes: Sequence[Trimesh]) -> list[Marked]:
    """Stand-ins for landmarks: some points of the first mesh, and their partners by registration."""
    samples, marked = [spread_sample(mesh, 2000) for mesh in meshes], []
    for mesh, sample in zip(meshes, samples, strict=True):
        partners = register(samples[0], sample).a_to_b[:REGISTERED_MARKS]
        vertices = knn(places_of(mesh), sample.points[partners])[1][:, 0]
        marked.append(_refined(mesh, {str(n): int(v) for n, v in enumerate(vertices) if partners[n] >= 0}))
    return marked


def _labelled(cloud: Cloud, mesh: Trimesh) -> Trimesh:
    """A ShapeNetCore mesh whose faces have the labels of ShapeNetPart's points."""
    fine = _fine(preparation.align(mesh, cloud))
    centres = Cloud(torch.tensor(fine.triangles_center))
    fine.face_attributes["label"] = preparation.carry_labels(cloud, centres).numpy()
    return fine


@dataclass(frozen=True)
class LandmarkSet:
    """preset: which set. split: "test", or "validation", which scores every third training shape."""

    preset: str
    folder: Folder
    split: str = "test"
    meshes: Folder = None

    def __post_init__(self) -> None:
        splits = ("test",) if self.preset == "paper" else ("test", "validation")
        if self.split not in splits:
            raise ValueError(
                f"The {self.preset} preset's split is {' or '.join(splits)}, not {self.split!r}."
            )

    def classes(self) -> dict[str, str]:
        """The classes that are scored, and for each the class that it is trained on."""
        if self.preset == "paper":
            return {name: TRAINED_ON[name] for name in bhcp.classes(self.folder) if name in TRAINED_ON}
        return {name: name for name in (QUICK if self.preset == "quick" else LAPTOP)}

    def parts(self, name: str) -> int:
        return len({"quick": shapes, "laptop": princeton, "paper": shapenet_part}[self.preset].parts(name))

    def train(self, name: str) -> list[Trimesh]:
        """A class's meshes with part labels."""
        if self.preset != "paper":
            return [mesh for n, mesh in enumerate(self._labelled(name)) if self.split == "test" or n % 3 != 1]
        clouds = shapenet_part.read(
            self.folder, name, "train", meshes=self.meshes or self.folder or shapenet_core.find()
        )
        assert clouds.meshes is not None
        files = {path: shapenet_core.mesh_file(clouds.meshes / path.stem) for path in clouds.paths}
        if not any(files.values()):
            raise MissingFileError(
                f"{clouds.meshes} has none of ShapeNetPart's {name} meshes. Unpack the whole set."
            )
        return [
            _labelled(shapenet_part.read_points(path, name), load(file))  # type: ignore[arg-type]
            for path, file in files.items()
            if file is not None
        ]

    def test(self, name: str) -> list[Marked]:
        if self.preset == "paper":
            return [_refined(mesh, shapes.landmarks(mesh)) for mesh in bhcp.read(self.folder, name, "all")]
        if self.preset == "quick":
            made = (
                [shapes.make(name, seed) for seed in range(12, 16)]
                if self.split == "test"
                else self._labelled(name)[1::3]
            )
            return [_refined(mesh, shapes.landmarks(mesh), shapes.symmetries(name)) for mesh in made]
        if self.split == "validation":  # real landmarks are for the final score alone
            return _registered(self._labelled(name)[1::3])
        marked = []
        for mesh in princeton.read(self.folder, name, "test"):
            found = landmarks.read(self.folder, mesh)
            marks = {str(number): int(vertex) for number, vertex in enumerate(found.vertices)}
            groups = [list(map(str, group)) for group in found.groups]
            marked.append(
                Marked(
                    mesh.metadata["name"], Trimesh(mesh.vertices, mesh.faces, process=False), marks, groups
                )
            )
        return marked

    def _labelled(self, name: str) -> list[Trimesh]:
        if self.preset == "quick":
            return [shapes.make(name, seed) for seed in range(12)]
        return princeton.read(self.folder, name, "train")

    def __str__(self) -> str:
        if self.split == "validation":
            marks = "their landmarks" if self.preset == "quick" else "registration, in place of landmarks"
            kind = "built-in" if self.preset == "quick" else "Princeton"
            return f"{kind} training shapes, a third scored by {marks}"
        return {
            "quick": "built-in shapes, which are no benchmark; 12 a class to train on and 4 held out",
            "laptop": "the Princeton meshes (labels: Kalogerakis, Hertzmann and Singh 2010; landmarks: "
            "Kim, Lipman and Funkhouser 2011); 15 a class to train on and 5 held out",
            "paper": "BHCP (Kim et al. 2013), after training on ShapeNetPart (Yi et al. 2016)",
        }[self.preset]
