"""One shape of a data set, in every form that the networks that make shapes ask for."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from ..geometry import Cloud, load
from ..tree import AdaptiveOctree, Octree
from . import forms
from .augment import random_rotation
from .cache import builder_fingerprint, cached, read_unchanged
from .fingerprints import file_digest, fingerprint

if TYPE_CHECKING:
    from trimesh import Trimesh


@dataclass(frozen=True)
class Sample:
    """A shape whose forms are each made on first use, and then come from the cache. All lie in [-1, 1].

    content: hex digits that stand for the mesh that ``make`` returns. The first eight seed the scan and the
        views, so they say which shape it is and nothing of the code: an edit must not change the test data.
    keep: hold the forms in memory too. Leave it off for a large data set.
    renderings: its folder of 3D-R2N2 pictures, if those are to be used in place of our own views.
    """

    category: str
    content: str
    make: Callable[[], Trimesh]
    depth: int = 6
    keep: bool = True
    renderings: Path | None = None

    @classmethod
    def built_in(cls, category: str, seed: int, depth: int = 6) -> Sample:
        from . import shapes

        content = fingerprint([category, seed]) + _folder_source(Path(shapes.__file__).parent)
        return cls(category, content, partial(shapes.make, category, seed), depth)

    @classmethod
    def of_file(cls, path: Path, category: str = "", depth: int = 6, reader: Callable = load) -> Sample:
        digest = file_digest(path)
        content = digest.hex() + fingerprint(inspect.getsource(reader))
        return cls(category, content, partial(read_unchanged, path, digest, reader), depth)

    @cached_property
    def identity(self) -> str:
        """What a checkpoint or a table's row knows it by. Where its files lie is no part of that."""
        pictures = sorted(self.renderings.glob("[!.]*")) if self.renderings else []
        return fingerprint([self.category, self.content, self.depth, *map(file_digest, pictures)])

    def tilted(self) -> Sample:
        """The same shape, turned at random."""
        content = fingerprint([self.seed, "tilted"]) + self.content
        return replace(self, content=content, make=partial(_tilted, self))

    @property
    def mesh(self) -> Trimesh:
        return _mesh_of(self, builder_fingerprint(forms.normalized, *_functions(self.make)))

    @property
    def seed(self) -> int:
        return int(self.content[:8], 16)

    @property
    def patches(self) -> AdaptiveOctree:
        return self._form(forms.patches, self.depth, finish=AdaptiveOctree.from_arrays)

    @property
    def uniform(self) -> AdaptiveOctree:
        """The uniform tree, with a plane in each finest cell."""
        return self._form(forms.uniform, self.depth, finish=AdaptiveOctree.from_arrays)

    def points(self, count: int = forms.POINTS, seed: int = 0) -> Tensor:
        """(count, 3), even by area on the visible surface."""
        return torch.from_numpy(self._form(forms.points, count, seed)["points"])

    @property
    def diagonal(self) -> float:
        """Of the bounding box."""
        return float(self._form(forms.points, forms.POINTS, 0)["diagonal"])

    @property
    def scan(self) -> Cloud:
        """From 3 to 5 views, with holes and noise."""
        return Cloud(**self._form(forms.scan, self.depth, self.seed))

    @property
    def scan_patches(self) -> AdaptiveOctree:
        return self._form(forms.scan_patches, self.depth, self.seed, finish=AdaptiveOctree.from_arrays)

    @property
    def scan_cells(self) -> Octree:
        """The uniform tree of the scan."""
        return self._form(forms.scan, self.depth, self.seed, finish=self._cells)

    def _cells(self, scan: forms.Arrays) -> Octree:
        return Octree.from_shape(Cloud(**scan), self.depth, forms.BOUNDS)

    def views(self, size: int = 64) -> tuple[Tensor, Tensor]:
        """RGBA pictures (24, 4, size, size), uint8, and each camera's azimuth and elevation (24, 2)."""
        found = self._form(forms.views, size, self.seed)
        return torch.from_numpy(found["pictures"]), torch.from_numpy(found["angles"])

    @cached_property
    def _kept(self) -> dict[Any, Any]:
        return {}

    def remembered(self, form: Callable[..., forms.Arrays], *settings: int) -> forms.Arrays:
        """``form(self, *settings)``: from memory, or else from the cache, or else computed."""
        return self._remembered(form, settings, lambda: self, dict)

    def _form(self, form: Callable[..., forms.Arrays], *settings: int, finish: Callable = dict) -> Any:
        return self._remembered(form, settings, lambda: self.mesh, finish)

    def _remembered(self, form: Callable, settings: tuple, source: Callable, finish: Callable) -> Any:
        """The cache holds the form's arrays, and memory holds what ``finish`` makes of them."""
        name = form, settings, finish.__name__
        if name in self._kept:
            return self._kept[name]
        key = self.content, settings, builder_fingerprint(form, Sample, *_functions(self.make))
        found = finish(cached(form.__name__, key, lambda: form(source(), *settings)))
        if self.keep:
            self._kept[name] = found
        return found


def _functions(make: Callable) -> list[Callable]:
    """The code that makes a mesh, without the arguments that say which mesh."""
    if not isinstance(make, partial):
        return [make]
    inner = [each.make if isinstance(each, Sample) else each for each in (make.func, *make.args)]
    return [function for each in inner if callable(each) for function in _functions(each)]


def _tilted(sample: Sample) -> Trimesh:
    matrix = np.eye(4)
    matrix[:3, :3] = random_rotation(np.random.default_rng(sample.seed))
    return sample.make().apply_transform(matrix)


@lru_cache(maxsize=1)  # a shape's forms are mostly made one after the other
def _mesh_of(sample: Sample, code: str) -> Trimesh:
    return forms.normalized(sample.make())


@cache
def _folder_source(folder: Path) -> str:
    return fingerprint([path.read_bytes() for path in sorted(folder.glob("*.py"))])
