"""The training and test shapes of the three tables whose networks make shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..data import modelnet, r2n2, shapenet_core
from ..data.cache import cache_limit
from ..data.folders import Folder
from ..data.samples import Sample
from .common import chosen

COLUMNS = ("airplane", "car", "table", "chair")  # those of the paper's tables
BUILT_IN = {"train": range(32), "test": range(1000, 1008)}
HELD_OUT = 8  # validation takes every eighth training shape
PICTURED_TESTS = 20  # the paper's test shapes in each category of its image table
BYTES_A_SHAPE = 4e6  # of cached forms at depth 7


@dataclass(frozen=True)
class ShapeSet:
    """One network trains on all categories together."""

    name: str
    train: list[Sample]
    test: list[Sample]

    def __str__(self) -> str:
        kinds = ", ".join(dict.fromkeys(sample.category for sample in self.test))
        return f"{self.name} ({kinds}; {len(self.train):,} shapes to train on and {len(self.test):,} scored)"


def shape_set(
    preset: str,
    depth: int,
    data: Folder = None,
    categories: Sequence[str] | None = None,
    split: str = "test",
    pictured: bool = False,
) -> ShapeSet:
    """Built-in shapes for "quick", ModelNet for "laptop", ShapeNetCore for "paper".

    split: "validation" scores every eighth training shape, and trains on the others.
    pictured: for "paper", keep the shapes that 3D-R2N2 rendered, and 20 test shapes a category.
    """
    if split not in ("test", "validation"):
        raise ValueError(f'split must be "test" or "validation", not {split!r}.')
    if preset == "quick":
        names = chosen(categories, COLUMNS, "class")
        parts = (
            [Sample.built_in(c, seed, depth) for c in names for seed in seeds] for seeds in BUILT_IN.values()
        )
        shapes = ShapeSet("built-in shapes, which are no benchmark", *parts)
    else:
        shapes = (
            _modelnet(data, categories, depth)
            if preset == "laptop"
            else _shapenet(data, categories, depth, pictured)
        )
    if split == "test":
        return shapes
    rest = [sample for index, sample in enumerate(shapes.train) if index % HELD_OUT]
    return ShapeSet(f"a validation split of {shapes.name}", rest, shapes.train[::HELD_OUT])


def _modelnet(data: Folder, categories: Sequence[str] | None, depth: int) -> ShapeSet:
    root = modelnet.find(data)
    present = [name.lower() for name in modelnet.categories(root)]
    names = (
        [name for name in COLUMNS if name in present]
        if categories is None
        else chosen(categories, present, "class")
    )
    if not names:
        raise ValueError(f"{root} has none of {', '.join(COLUMNS)}. Name others with categories=.")
    parts = (
        [Sample.of_file(path, name, depth) for name in names for path in modelnet.files(root, name, part)]
        for part in ("train", "test")
    )
    return ShapeSet("ModelNet40" if len(present) > 10 else "ModelNet10", *parts)


def _shapenet(data: Folder, categories: Sequence[str] | None, depth: int, pictured: bool) -> ShapeSet:
    root = shapenet_core.find(data)
    known = shapenet_core.categories(root) if categories is None else list(shapenet_core.CATEGORIES)
    names = chosen(categories, known, "class")
    renderings = r2n2.find(data) if pictured else None

    def files(name: str, part: str) -> list:
        paths = shapenet_core.files(root, name, part, renderings)
        paths = paths[:PICTURED_TESTS] if pictured and part == "test" else paths
        found = [(name, path, renderings and r2n2.folder_of(renderings, path)) for path in paths]
        if not found:
            raise ValueError(f"There is no {part} shape of {name} in {root}{' with renderings' * pictured}.")
        return found

    train, test = ([entry for name in names for entry in files(name, part)] for part in ("train", "test"))
    if (needed := BYTES_A_SHAPE * len(train + test)) > cache_limit():
        raise ValueError(
            f"The trees of {len(train + test):,} shapes take about {needed / 1e9:.0f} GB, more than the "
            "cache may hold, so every step would build them again. Raise OCTREE_EDU_CACHE_GB to that."
        )
    parts = (
        [
            replace(Sample.of_file(path, name, depth, shapenet_core.load), keep=False, renderings=folder)
            for name, path, folder in entries
        ]
        for entries in (train, test)
    )
    return ShapeSet("ShapeNetCore v2 with AtlasNet's split", *parts)
