"""A box of 2 x 1 x 0.6, saved as untidily as real meshes are, through load, scan and both trees."""

from itertools import product

import numpy as np
import pytest

import octree_edu as oe

HALF = np.array([1, 0.5, 0.3])
CORNERS = np.array(list(product([-1, 1], repeat=3))) * HALF
QUADS = [(1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4)]
DEPTH, BOUNDS = 4, (-1.1, 1.1)


def obj(faces, vertices=CORNERS, before=lambda number: ""):
    text = "mtllib absent.mtl\n" + "".join(f"v {x} {y} {z}\n" for x, y, z in vertices)
    return text + "".join(f"{before(n)}f {' '.join(map(str, face))}\n" for n, face in enumerate(faces))


BOXES = {
    "quads": obj(QUADS),
    "materials": obj(QUADS, before=lambda n: f"o part{n}\nusemtl paint{n % 2}\ns off\n"),
    "loose faces": obj(np.arange(1, 25).reshape(6, 4), CORNERS[np.ravel(QUADS) - 1]),
    "duplicate faces": obj(QUADS + QUADS[:3] + [quad[::-1] for quad in QUADS[2:]]),
    "some flipped": obj(quad[:: (-1) ** n] for n, quad in enumerate(QUADS)),
    "all flipped": obj(quad[::-1] for quad in QUADS),
    "inner, flat and unused": obj([*QUADS, (9, 10, 11), (1, 1, 2)], [*CORNERS, *np.eye(3) / 5, (9, 9, 9)]),
}


def distance_to_box(points):
    beyond = np.abs(np.asarray(points)) - HALF
    return np.abs(np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(1).clip(max=0))


@pytest.mark.parametrize("name", BOXES)
def test_the_box_comes_through(tmp_path, name):
    (tmp_path / "box.obj").write_text(BOXES[name])
    mesh = oe.load(tmp_path / "box.obj")

    cloud = oe.scan(mesh, resolution=32)
    points, normals = cloud.points.numpy(), cloud.normals.numpy()
    assert distance_to_box(points).max() < 1e-5
    # An outward normal is an axis, along which its point lies half the box from the centre.
    assert np.allclose((points * normals).sum(1), np.abs(normals) @ HALF, atol=1e-5)
    assert len(np.unique(normals.round(), axis=0)) == 6

    # The cells that the surface meets: the box's block of cells, less that block's inside.
    level = oe.Octree.from_shape(mesh, DEPTH, BOUNDS).level(DEPTH)
    low, high = (np.floor((sign * HALF + 1.1) / 2.2 * 2**DEPTH).astype(int) for sign in (-1, 1))
    shell = set(product(*map(range, low, high + 1))) - set(product(*map(range, low + 1, high)))
    assert set(map(tuple, level.coords[level.occupied].tolist())) == shell

    patches = oe.AdaptiveOctree.from_shape(mesh, 5).to_mesh()
    assert distance_to_box(patches.triangles_center).max() < 2 / 2**5
    assert patches.area == pytest.approx(2 * (2 + 1.2 + 0.6), rel=0.15)
    assert ((patches.face_normals * patches.triangles_center).sum(1)[patches.area_faces > 1e-9] > 0).all()
