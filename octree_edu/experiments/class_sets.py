"""Shapes that have a class, from the built-in generator or from ModelNet, and their packed trees."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
from tqdm import tqdm
from trimesh import Trimesh

from ..data import modelnet, shapes
from ..data.augment import rotation
from ..data.folders import Folder
from ..data.packed import Packed, cached_packs
from ..geometry.files import MissingFileError
from ..training.team import is_writer
from ..tree.growth import FIRST_LEAF_DEPTH
from .common import chosen

Source: TypeAlias = Path | Trimesh
BUILT_IN = {"train": range(10), "test": range(10, 15)}  # seeds
MAX_DEPTH = 8  # one level more takes scans of over 5 million points
CHUNK = 64  # shapes in one entry of the cache
WHOLE_SETS = "the whole of ModelNet10 has 4,899, and ModelNet40 12,311"


def built_in(category: str, seed: int) -> Trimesh:
    """A built-in shape, turned about z at random. Facing one way, they are all too easy to tell apart."""
    mesh = shapes.make(category, seed)
    angle = np.random.default_rng([shapes.CATEGORIES.index(category), seed]).uniform(0, 2 * np.pi)
    mesh.vertices = mesh.vertices @ rotation(np.array([0, 0, 1]), angle).T
    return mesh


def checked_depths(given: Sequence[int] | int | None, usual: Sequence[int]) -> list[int]:
    """The depths that were asked for, each once and in order."""
    depths = list(usual) if given is None else np.ravel(given).tolist()
    if not depths or not all(isinstance(d, int) and FIRST_LEAF_DEPTH <= d <= MAX_DEPTH for d in depths):
        raise ValueError(f"Give depths from {FIRST_LEAF_DEPTH} to {MAX_DEPTH}, not {given!r}.")
    return sorted(set(depths))


@dataclass(frozen=True)
class ClassSet:
    """preset: "quick" is the built-in shapes; the others read the folder. categories: only these classes."""

    preset: str
    folder: Folder = None
    categories: Sequence[str] | None = None

    @cached_property
    def root(self) -> Path:
        """Where a folder holds both sets, "paper" takes ModelNet40 and "laptop" ModelNet10."""
        try:
            return modelnet.find(self.folder, 40 if self.preset == "paper" else 10)
        except MissingFileError:
            with suppress(MissingFileError):
                return modelnet.find(self.folder)
            raise

    @cached_property
    def classes(self) -> list[str]:
        known = shapes.CATEGORIES if self.preset == "quick" else modelnet.categories(self.root)
        return chosen(self.categories, known, "class")

    def sources(self, name: str, split: str) -> Sequence[Source]:
        """One class's files or meshes. split: "train" or "test"."""
        if self.preset == "quick":
            return [built_in(name, seed) for seed in BUILT_IN[split]]
        return modelnet.files(self.root, name, split)

    def packed(self, split: str, depth: int, turns: Sequence[int] = (0,)) -> list[list[list[Packed]]]:
        """For each class, for each of its shapes, what ``pack`` gives."""
        chunks = []
        for label, name in enumerate(self.classes):
            found = self.sources(name, split)
            chunks += [(label, found[start : start + CHUNK]) for start in range(0, len(found), CHUNK)]

        # Under torchrun each process has an order of its own, so that they share the work through the cache.
        order = np.random.default_rng().permutation(len(chunks))
        silent = self.preset == "quick" or not is_writer()
        progress = tqdm(order, f"Trees of the {split} shapes, depth {depth}", delay=5, disable=silent)
        done = {index: cached_packs(chunks[index][1], depth, turns) for index in progress}
        by_class: list[list[list[Packed]]] = [[] for _ in self.classes]
        for index, (label, _) in enumerate(chunks):
            by_class[label] += done[index]
        return by_class

    def __str__(self) -> str:
        if self.preset == "quick":
            return "built-in shapes, turned at random about z, which are no benchmark"
        count = len(list(self.root.glob("[!.]*/[!.]*/[!.]*.off")))
        return f"ModelNet (Wu et al. 2015), in a copy with {count:,} meshes ({WHOLE_SETS})"
