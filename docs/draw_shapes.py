"""Draw docs/images/shapes.png: the first seeds of each category, and the outlines, coloured by part."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from trimesh import Trimesh

from octree_edu.data import shapes
from octree_edu.geometry import Cloud, RayCaster

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = np.array([(86, 180, 233), (230, 159, 0), (0, 158, 115), (213, 94, 0), (204, 121, 167)])
SIZE, COLUMNS = 220, 10  # pictures are drawn at twice their final size, for smooth edges


def mesh_picture(mesh: Trimesh, size: int = SIZE) -> np.ndarray:
    """(size, size, 3): the mesh from its front left, lit from beside the camera."""
    caster = RayCaster(mesh)
    forward = np.array([-0.55, 0.73, -0.4]) / np.linalg.norm([-0.55, 0.73, -0.4])
    right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
    screen = np.array([np.cross(forward, right), right])  # down, then right
    seen = caster.vertices @ screen.T
    pixels = np.indices((size, size)).reshape(2, -1).T / (size - 1) - 0.5
    places = (seen.min(0) + seen.max(0)) / 2 + 1.08 * np.ptp(seen, axis=0).max() * pixels
    hits = caster.cast(places @ screen + (caster.centre @ forward - 2 * caster.size) * forward, forward)
    light = -0.75 * forward - 0.55 * screen[0] - 0.37 * right
    shade = 0.45 + 0.55 * (caster.normals(hits.faces, forward) @ light).clip(0)
    picture = np.full((size * size, 3), 255, np.uint8)
    picture[hits.rays] = COLOURS[mesh.face_attributes["label"][hits.faces]] * shade[:, None]
    return picture.reshape(size, size, 3)


def outline_picture(outline: Cloud, size: int = SIZE) -> np.ndarray:
    image = Image.new("RGB", (size, size), "white")
    pen = ImageDraw.Draw(image)
    for (x, y), label in zip(outline.points.tolist(), outline.labels.tolist(), strict=True):
        pen.circle(((1 + x) * size / 2, (1 - y) * size / 2), 2, tuple(COLOURS[label]))
    return np.array(image)


if __name__ == "__main__":
    rows = [[mesh_picture(shapes.make(name, seed)) for seed in range(COLUMNS)] for name in shapes.CATEGORIES]
    drawn = [divmod(column, len(shapes.OUTLINES)) for column in range(COLUMNS)]
    rows.append([outline_picture(shapes.outline(shapes.OUTLINES[index], seed)) for seed, index in drawn])
    sheet = Image.fromarray(np.vstack([np.hstack(row) for row in rows])).reduce(2)
    sheet.quantize(128, Image.Quantize.MAXCOVERAGE).save(
        Path(__file__).parent / "images/shapes.png", optimize=True
    )
