import struct

import numpy as np
import pytest
import trimesh

import octree_edu as oe

# A pyramid of volume 1 whose square base is listed between its triangles.
VERTICES = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0.5, 0.5, 3)]
POLYGONS = [(0, 1, 4), (3, 2, 1, 0), (1, 2, 4), (2, 3, 4), (3, 0, 4)]


def lines(rows, prefix="", suffix=""):
    return "".join(prefix + " ".join(map(str, row)) + suffix + "\n" for row in rows)


def obj(corner=lambda index: index + 1):
    return lines(VERTICES, "v ") + lines([map(corner, polygon) for polygon in POLYGONS], "f ")


def ply(order):
    kind = {"": "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = (
        f"ply\nformat {kind} 1.0\ncomment Größe\nelement vertex 5\nproperty float x\nproperty float y\n"
        "property float z\nelement face 5\nproperty list uchar int vertex_indices\nproperty int label\n"
        "end_header\n"
    ).encode()
    faces = [(len(polygon), *polygon, 10 + number) for number, polygon in enumerate(POLYGONS)]
    if not order:
        return header + (lines(VERTICES) + lines(faces)).encode()
    packed = (struct.pack(f"{order}B{len(face) - 1}i", *face) for face in faces)
    return header + np.array(VERTICES, f"{order}f4").tobytes() + b"".join(packed)


def off(colour=""):
    return "OFF\n# note\n5 5 0\n" + lines(VERTICES) + lines([(len(p), *p) for p in POLYGONS], suffix=colour)


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return oe.load(tmp_path / name)

    return write_and_load


PYRAMIDS = {
    "plain.obj": obj(),
    "textured.obj": "vt 0 0\nvn 0 0 1\n" + obj(lambda index: f"{index + 1}/1/1"),
    "relative.obj": obj(lambda index: index - 5),
    "windows.obj": "\ufeff" + obj().replace("f 1 2", "f 1 \\\n2").replace("\n", "\r\n").replace(" ", "\t"),
    "plain.off": off(),
    "coloured.off": off(" 0.5 0.5 0.5"),
    "text.ply": ply(""),
    "little.ply": ply("<"),
    "big.ply": ply(">"),
}


@pytest.mark.parametrize("name", PYRAMIDS)
def test_polygons_of_mixed_sizes_keep_their_order(load, name):
    mesh = load(name, PYRAMIDS[name])
    assert np.array_equal(mesh.vertices, VERTICES)
    assert mesh.faces.tolist() == [[0, 1, 4], [3, 2, 1], [3, 1, 0], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
    assert mesh.face_attributes["polygon"].tolist() == [0, 1, 1, 2, 3, 4]
    if name.endswith(".ply"):
        assert mesh.face_attributes["label"].tolist() == [10, 11, 11, 12, 13, 14]


@pytest.mark.parametrize("kind", ["obj", "off", "ply", "stl", "stl_ascii", "glb"])
def test_what_trimesh_writes_comes_back(load, kind):
    torus = trimesh.creation.torus(2, 0.5, 9, 7)
    mesh = load(f"torus.{kind[:3]}", torus.export(file_type=kind))
    assert np.allclose(mesh.triangles, torus.triangles, atol=1e-6) and mesh.is_watertight


@pytest.mark.parametrize("start", range(6))
def test_a_concave_polygon_covers_only_itself(load, start):
    ring = np.roll([(0, 0, 0), (3, 0, 0), (3, 1, 0), (1, 1, 0), (1, 3, 0), (0, 3, 0)], start, axis=0)
    mesh = load("corner.obj", lines(ring, "v ") + "f 1 2 3 4 5 6\n")
    assert mesh.area == pytest.approx(5) and (mesh.face_normals[:, 2] >= 0).all()


def test_vertices_without_faces_are_a_cloud(load):
    cloud = load("points.obj", lines(VERTICES, "v ") + "vn 0 0 2\n" * 5)
    assert np.array_equal(cloud.points, VERTICES) and cloud.normals.tolist() == [[0, 0, 1]] * 5
    assert np.array_equal(load("points.off", "OFF\n5 0 0\n" + lines(VERTICES)).points, VERTICES)


BOX = trimesh.creation.box()
FAULTS = {
    "commas.obj": (obj().replace(".", ","), "Vertex 5 reads '0,5 0,5 3'"),
    "short.obj": (obj().replace("v 1 1 0", "v 1 1"), "Vertex 3 reads"),
    "blank.obj": (obj().replace("v 1 1 0", "v  "), "Vertex 3 reads"),
    "word.obj": (obj() + "f 1 2 x\n", "Face 6 reads"),
    "two.obj": (obj() + "f 1 2\n", "Face 6 has 2 corners"),
    "zero.obj": (obj(lambda index: index), "Face 1 refers"),
    "nan.obj": (obj().replace("0.5", "nan"), "NaN"),
    "wide.obj": (obj().encode("utf-16"), "not UTF-8"),
    "cut.off": (off()[:-8], "cut short"),
    "page.off": ("<html>Not found</html>", "starts with OFF"),
    "page.ply": ("<html>Not found</html>", "no PLY"),
    "cut-text.ply": (ply("")[:-6], "cut short"),
    "cut.ply": (ply("<")[:-6], "cut short"),
    "cut.stl": (BOX.export(file_type="stl")[:-20], "Export it again"),
    "cut.glb": (BOX.export(file_type="glb")[:-20], "no readable GLB"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_faults_are_named(load, name):
    content, message = FAULTS[name]
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        load(name, content)
