"""The three sets of shapes with labelled parts, behind one face."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..data import princeton, shapenet_part, shapes
from ..data.fingerprints import file_digest
from ..data.folders import Folder
from ..data.shapenet_core import mesh_file
from ..geometry import Cloud, Shape, sample_surface
from ..training.identity import identity

SCORED_POINTS = 10_000  # on a mesh, spread by area


@dataclass(frozen=True)
class Category:
    name: str
    parts: int
    train: Sequence[Shape]
    test: Sequence[Shape]

    def content(self) -> str:
        """A fingerprint of it all."""
        return identity([self.name, self.parts, _content(self.train), _content(self.test)])


def _content(examples: Sequence[Shape]) -> object:
    """ShapeNetPart is known by its files' bytes: to parse and scan thousands of shapes would take long."""
    if not isinstance(examples, shapenet_part.Shapes):
        return examples
    files = [*examples.paths, *(shapenet_part.labels_file(p) for p in examples.paths if p.suffix == ".pts")]
    meshes = [mesh_file(examples.meshes / path.stem) for path in examples.paths] if examples.meshes else []
    return [file and file_digest(file) for file in (*files, *meshes)]


def scored(examples: Sequence[Shape]) -> Iterator[tuple[Shape, Cloud]]:
    """Each shape as a network gets it, and the labelled points that its answer is scored on."""
    for index, shape in enumerate(examples):
        if isinstance(examples, shapenet_part.Shapes):
            yield shape, examples.sparse(index)
        else:
            # Seed 0 gives the points that the point networks read: they must not be scored on those.
            yield shape, shape if isinstance(shape, Cloud) else sample_surface(shape, SCORED_POINTS, seed=1)


@dataclass(frozen=True)
class PartSet:
    """preset: which set. split: "test"; "validation", every third training shape; or "official"."""

    preset: str
    folder: Folder
    split: str = "test"
    meshes: Folder = None

    def __post_init__(self) -> None:
        splits = ("test", "official") if self.preset == "paper" else ("test", "validation")
        if self.split not in splits:
            raise ValueError(
                f"The {self.preset} preset's splits are {' and '.join(splits)}, not {self.split!r}."
            )

    def classes(self) -> list[str]:
        if self.preset == "quick":
            return ["airplane", "chair", "lamp"]
        return (princeton if self.preset == "laptop" else shapenet_part).classes(self.folder)

    def check(self, name: str) -> None:
        """Refuse a class with missing files now, and not hours into the table."""
        if self.preset == "laptop":
            princeton.files(self.folder, name, "all")
        elif self.preset == "paper":
            self.read(name)  # it only lists the files

    def read(self, name: str) -> Category:
        train: Sequence[Shape]
        if self.preset == "paper":
            protocol = "official" if self.split == "official" else "90/10"
            train, held = (
                shapenet_part.read(self.folder, name, part, protocol, self.meshes)
                for part in ("train", "test")
            )
            return Category(name, len(shapenet_part.parts(name)), train, held)
        if self.preset == "quick":
            parts, made = shapes.parts(name), [shapes.make(name, seed) for seed in range(24)]
            train, test = made[:18], made[18:]
        else:
            parts = tuple(princeton.parts(name))
            train, test = (princeton.read(self.folder, name, part) for part in ("train", "test"))
        if self.split == "validation":
            train, test = [shape for index, shape in enumerate(train) if index % 3 != 1], list(train[1::3])
        return Category(name, len(parts), train, test)

    def __str__(self) -> str:
        name = {
            "quick": "built-in shapes, which are no benchmark",
            "laptop": "the labelled Princeton meshes (labels: Kalogerakis, Hertzmann and Singh 2010)",
            "paper": f"ShapeNetPart (Yi et al. 2016), as {'dense scans' if self.meshes else 'sparse points'}",
        }[self.preset]
        split = {
            "test": "90 / 10 split" if self.preset == "paper" else "a quarter of the shapes held out",
            "validation": "scored on a third of the training shapes",
            "official": "official split",
        }[self.split]
        return f"{name}; {split}"
