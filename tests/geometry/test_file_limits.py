"""Files past the limits, and small files that claim to be huge, are refused before memory is asked for."""

import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import trimesh
from PIL import Image

import octree_edu as oe
from octree_edu.geometry import pictures, sizes
from octree_edu.geometry.limits import MAX_FACES, MAX_PIXELS, MAX_POINTS

XYZ = "".join(f"property float {axis}\n" for axis in "xyz")
FACES = "property list uchar int vertex_indices\n"


def ply(kind, points, faces=0):
    elements = f"element vertex {points}\n{XYZ}element face {faces}\n{FACES}"
    return f"ply\nformat {kind} 1.0\n{elements}end_header\n0 0 0\n"


def pcd(kind, points):
    return f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {points}\nDATA {kind}\n0 0 0\n"


def npy(points):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (points, 3)})
    return file.getvalue()


def png(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND")


GLTF = {
    "accessors": [{"type": "VEC3", "componentType": 5126, "count": 3 * 10**9}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
}
OVER = MAX_POINTS + 1
# Name: content, the size that zeros pad it to (they take no room on the disk), and the message.
FILES = {
    "claims.ply": (ply("binary_little_endian", 10**12), 0, "Too many points"),
    "claims-faces.ply": (ply("ascii", 1, MAX_FACES + 1), 0, "Too many faces"),
    "claims-most.ply": (ply("binary_little_endian", MAX_POINTS), 0, "cut short"),
    "claims-most-text.ply": (ply("ascii", MAX_POINTS), 0, "cut short"),
    "holds.ply": (ply("binary_little_endian", OVER), 13 * OVER, "Too many points"),
    "too-much-for-here.ply": (ply("binary_little_endian", MAX_POINTS), 13 * OVER, "free memory"),
    "claims.off": (f"OFF\n{10**12} 1 0\n0 0 0\n", 0, "Too many points"),
    "holds.off": (f"OFF\n3 {MAX_FACES + 1} 0\n", 2 * 10**9, "Too many faces"),
    "claims.pcd": (pcd("binary", 10**12), 0, "Too many points"),
    "claims-most.pcd": (pcd("binary", MAX_POINTS), 0, "cut short"),
    "claims.pts": (f"{10**12}\n0 0 1\n0 1 0\n", 0, "announces"),
    "one-line.xyz": ("", 10**8, "characters long"),
    "claims.npy": (npy(10**12), 0, "cut short"),
    "holds.npy": (npy(OVER), 13 * OVER, "Too many points"),
    "claims.stl": (bytes(80) + struct.pack("<I", 2**32 - 1) + bytes(50), 0, "Export it again"),
    "holds.stl": (bytes(80) + struct.pack("<I", MAX_FACES + 1), 84 + 50 * (MAX_FACES + 1), "Too many faces"),
    "claims.gltf": (json.dumps(GLTF), 0, "Too many points"),
    "holds.obj": ("v 0 0 0\n", sizes.MAX_FILE_BYTES + 1, "Too many bytes"),
    "claims.png": (png(10**5), 0, "Too many pixels"),
    "claims-just-over.png": (png(int(MAX_PIXELS**0.5) + 1), 0, "Too many pixels"),
}
CAPPED = """
import resource, sys, psutil, trimesh, octree_edu as oe
from octree_edu.geometry.pictures import load_picture
cap = psutil.Process().memory_info().data + 300_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(load_picture(path, 64) if path.endswith("png") else oe.load(path))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_refusals_fit_in_300_megabytes(tmp_path):
    for name, (content, size, _) in FILES.items():
        with (tmp_path / name).open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.truncate(size or None)
    command = [sys.executable, "-c", CAPPED, *(tmp_path / name for name in FILES)]
    answers = subprocess.check_output(command, text=True).splitlines()
    for answer, (name, (_, _, message)) in zip(answers, FILES.items(), strict=True):
        (tmp_path / name).unlink()
        assert name in answer and message in answer


def test_rows_without_a_header_are_counted(tmp_path):
    path = tmp_path / "points.xyz"
    path.write_text("0 0 1\n" * 11)
    sizes.check_marks(path, b"\n", 11, "lines")
    with pytest.raises(ValueError, match="Too many lines.*: 11, and the limit is 10"):
        sizes.check_marks(path, b"\n", 10, "lines")


def test_split_polygons_and_repeated_parts_count_in_full(tmp_path, monkeypatch):
    scene = trimesh.Scene({"box": trimesh.creation.box()})
    scene.graph.update("twin", geometry="box", translation=[2, 0, 0])
    scene.export(tmp_path / "twins.glb")
    ring = "".join(f"v {np.cos(a)} {np.sin(a)} 0\n" for a in np.arange(26) / 5)
    (tmp_path / "disc.obj").write_text(ring + "f " + " ".join(map(str, range(1, 27))))
    for name in ("twins.glb", "disc.obj"):
        monkeypatch.setattr(sizes, "MAX_FACES", 24)
        assert len(oe.load(tmp_path / name).faces) == 24
        monkeypatch.setattr(sizes, "MAX_FACES", 23)
        with pytest.raises(ValueError, match="Too many faces: 24"):
            oe.load(tmp_path / name)


def test_pictures_are_held_to_our_limit_not_pillows(tmp_path, monkeypatch):
    Image.new("RGB", (20, 20)).save(tmp_path / "photo.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert pictures.open_picture(tmp_path / "photo.png").size == (20, 20) and Image.MAX_IMAGE_PIXELS == 100
    huge = np.broadcast_to(np.float32(0), (10**5, 10**5))
    for source, size in [(huge, 64), (tmp_path / "photo.png", 10**5)]:
        with pytest.raises(ValueError, match="Too many pixels"):
            pictures.load_picture(source, size)
