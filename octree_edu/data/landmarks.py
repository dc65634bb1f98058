"""Landmarks on the Princeton meshes: the same places, marked on every shape of a class but the vases.

Landmarks: Kim, Lipman and Funkhouser 2011. Meshes: Giorgi, Biasotti and Paraboschi 2007.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ..geometry.files import MissingFileError
from ..geometry.text import read_text
from .folders import Folder, find_set, whole_set

if TYPE_CHECKING:
    from trimesh import Trimesh

DOUBTFUL = ("125", "132", "141", "150", "196", "337")  # their landmarks agree poorly with their classes'


@dataclass(frozen=True)
class Landmarks:
    """vertices: (L,), in one order for a whole class. groups: landmarks that a symmetry may exchange."""

    vertices: Tensor
    groups: list[list[int]]


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""
    layout = "the landmark files, as 101.vts with 6.sym.info and so on"
    return find_set(folder, "landmarks", lambda place: any(place.glob("*.vts")), layout, ["Corrs"])


def read(folder: Folder, mesh: Trimesh) -> Landmarks:
    """The landmarks of a mesh from ``princeton.read``, which is known by its metadata["name"]."""
    name = str(mesh.metadata.get("name", ""))
    if not name.isdecimal():
        raise ValueError(f"Only meshes from princeton.read have landmark files, and {name!r} is not one.")
    root = find(folder)
    marks, symmetries = root / f"{name}.vts", root / f"{(int(name) - 1) // 20 + 1}.sym.info"
    vertices = [line[0] for line in _lines(marks, len(mesh.vertices), columns=1)]
    return Landmarks(torch.tensor(vertices), _lines(symmetries, len(vertices)))


def _lines(path: Path, count: int, columns: int | None = None) -> list[list[int]]:
    """The first columns of each line that is not blank, as indices under ``count``."""
    if not path.is_file():
        raise MissingFileError(f"Expected {path}; only the vases have no landmarks. {whole_set('landmarks')}")
    lines = [line.split()[:columns] for line in read_text(path).splitlines() if line.strip()]
    if not lines or not all(word.isdecimal() and int(word) < count for word in np.concatenate(lines)):
        raise ValueError(f"{path} should list indices from 0 to {count - 1}. Unpack the data set again.")
    return [list(map(int, line)) for line in lines]
