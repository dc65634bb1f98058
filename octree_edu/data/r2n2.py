"""The 3D-R2N2 renderings (Choy et al. 2016): 24 RGBA views, 137 pixels a side, of each ShapeNet model."""

from pathlib import Path

import numpy as np

from ..geometry.pictures import open_picture
from ..geometry.text import leading_numbers, read_text
from .folders import Folder, check_present, find_set
from .synsets import SYNSETS, any_model_has

VIEWS = 24
CAMERAS = "rendering_metadata.txt"  # a line a view: azimuth, elevation, roll, distance, field of view


def find(folder: Folder = None) -> Path:
    """The set's own folder, given that or its parent. The default is $OCTREE_EDU_DATA."""

    def holds_set(place: Path) -> bool:
        return any(any_model_has(place / synset, "rendering") for synset in SYNSETS.values())

    layout = f"the 3D-R2N2 renderings, as 03001627/ID/rendering/00.png to 23.png with {CAMERAS}"
    return find_set(folder, "shapenet-renderings", holds_set, layout)


def folder_of(folder: Folder, mesh_path: str | Path) -> Path | None:
    """The folder with the views of a mesh from ``shapenet_core.files``, or None if it has none."""
    return folder_in(find(folder), mesh_path)


def folder_in(root: Path, mesh_path: str | Path) -> Path | None:
    """The same, in the folder that ``find`` gave."""
    names = Path(mesh_path).absolute().parts
    if len(names) < 5 or names[-2] != "models":
        raise ValueError(f"{mesh_path} is not SYNSET/ID/models/FILE. Take it from shapenet_core.files.")
    place = root / names[-4] / names[-3] / "rendering"
    return place if place.is_dir() else None


def views(rendering_folder: str | Path) -> tuple[np.ndarray, np.ndarray]:
    """A model's pictures (24, H, W, 4) uint8, and each camera's azimuth and elevation (24, 2) in degrees.

    The angles are ours: about a mesh from ``shapenet_core.load``, the camera is in the direction
    (cos e cos a, cos e sin a, sin e).
    """
    pictures, angles = zip(*(view(rendering_folder, number) for number in range(VIEWS)), strict=True)
    if len({picture.shape for picture in pictures}) > 1:
        raise ValueError(f"The pictures in {rendering_folder} are not of one size. Unpack the set again.")
    return np.stack(pictures), np.stack(angles)


def view(rendering_folder: str | Path, number: int) -> tuple[np.ndarray, np.ndarray]:
    """One of ``views``, without decoding the others: (H, W, 4) uint8, and (2,)."""
    place = Path(rendering_folder).expanduser()
    path = place / f"{number:02}.png"
    check_present([place / CAMERAS, path], "shapenet-renderings")
    try:
        lines = list(filter(str.strip, read_text(place / CAMERAS).splitlines()))
        if len(lines) != VIEWS:
            raise ValueError(f"It has {len(lines)} cameras, not {VIEWS}. Unpack the data set again.")
        azimuth, elevation = leading_numbers(lines, 2, "Line")[number]
    except ValueError as error:
        raise ValueError(f"{place / CAMERAS}: {error}") from error
    picture = open_picture(path)
    if picture.mode != "RGBA":
        raise ValueError(f"{path} is not RGBA. Unpack the set again.")
    # Their azimuth starts at the front and runs clockwise from above. Ours runs the other way, from +x.
    return np.asarray(picture), np.array([(270 - azimuth) % 360, elevation])
