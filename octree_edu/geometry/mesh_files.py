"""OBJ, OFF, STL and glTF files.

trimesh reads STL and glTF. Its OBJ and OFF readers regroup faces by material and by number of corners, after
which per-face labels no longer fit, so those two are read here.
"""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from .cloud import Cloud
from .limits import MAX_FACES, MAX_POINTS
from .polygons import mesh_from_polygons
from .shape import Shape
from .sizes import HEADER_BYTES, check_counts, check_gltf, check_marks, check_stl
from .text import leading_numbers, open_text, ragged_numbers, read_text


def read_obj(path: Path) -> Shape:
    check_marks(path, b"\nv ", MAX_POINTS, "vertices")
    check_marks(path, b"\nf ", MAX_FACES, "faces")
    text = "\n" + re.sub(r"#.*", "", read_text(path)).replace("\\\n", " ")

    def lines(keyword: str) -> list[str]:
        return re.findall(rf"\n[ \t]*{keyword}[ \t]+(.*)", text)

    vertex_lines, face_lines = lines("v"), lines("f")
    if not vertex_lines:
        raise ValueError("The file is empty, or not UTF-8 text: it has no vertices. Export it again.")
    vertices = leading_numbers(vertex_lines, 3, "Vertex")
    if not face_lines:
        normals = lines("vn")
        return Cloud(
            vertices, leading_numbers(normals, 3, "Normal") if len(normals) == len(vertices) else None
        )

    # A corner is written vertex/texture/normal. Indices count from 1, or back from the latest vertex.
    corners, sizes = ragged_numbers(re.sub(r"/\S*", "", "\n".join(face_lines)).split("\n"), "Face")
    corners = _whole(corners)
    if (corners < 0).any():
        is_vertex = np.array(re.findall(r"\n[ \t]*([vf])[ \t]", text)) == "v"
        so_far = np.repeat(np.cumsum(is_vertex)[~is_vertex], sizes)
        corners = np.where(corners < 0, corners + so_far + 1, corners)
    return mesh_from_polygons(vertices, corners - 1, sizes)


def read_off(path: Path) -> Shape:
    with open_text(path) as file:
        text = re.sub(r"#.*", "", file.read(HEADER_BYTES) + file.readline(HEADER_BYTES))
        header = re.match(r"\s*(?:ST)?C?(N?)OFF\s*(\d+)\s+(\d+).*", text, re.IGNORECASE)  # "OFF8 12 0" occurs
        if not header:
            raise ValueError(
                "An OFF file starts with OFF and its numbers of vertices and faces, unlike this."
            )
        has_normals, vertex_count, face_count = bool(header[1]), int(header[2]), int(header[3])
        check_counts(vertex_count, face_count)
        text = text[header.end() :] + re.sub(r"#.*", "", file.read())
    lines = list(filter(str.strip, text.split("\n")))
    if len(lines) != vertex_count + face_count or vertex_count == 0:
        raise ValueError(
            f"The header announces {vertex_count} vertices and {face_count} faces, and {len(lines)} lines "
            "follow. The file is empty, cut short or damaged: copy or export it again."
        )
    vertices = leading_numbers(lines[:vertex_count], 6 if has_normals else 3, "Vertex")
    if face_count == 0:
        return Cloud(vertices[:, :3], vertices[:, 3:] if has_normals else None)

    # A face is its number of corners, the corners, and perhaps a colour.
    numbers, lengths = ragged_numbers(lines[vertex_count:], "Face")
    starts = np.cumsum(lengths) - lengths
    sizes = _whole(numbers[starts])
    if (sizes >= lengths).any():
        face = int((sizes >= lengths).argmax())
        raise ValueError(
            f"Face {face + 1} lists fewer than its {sizes[face]} corners. Export the mesh again."
        )
    place = np.arange(len(numbers)) - np.repeat(starts, lengths)
    corners = numbers[(place > 0) & (place <= np.repeat(sizes, lengths))]
    return mesh_from_polygons(vertices[:, :3], _whole(corners), sizes)


def read_scene(path: Path) -> Shape:
    """An STL or glTF file as one mesh, with every part moved to its place."""
    import trimesh

    kind = path.suffix[1:].lower()
    (check_stl if kind == "stl" else check_gltf)(path)
    try:
        scene = trimesh.load_scene(str(path), file_type=kind, process=False, skip_materials=True)
        placed = [scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry]
    except (OSError, MemoryError):
        raise
    except Exception as error:  # trimesh raises whatever its parser happens to run into
        raise ValueError(f"This is no readable {kind.upper()} file ({error}). Export it again.") from error

    # A scene can place one part many times.
    check_counts(*(sum(len(getattr(part, rows, ())) for part in placed) for rows in ("vertices", "faces")))
    parts = scene.dump()
    meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    if not meshes:
        points = [part.vertices for part in parts if isinstance(part, trimesh.PointCloud)]
        if not points:
            raise ValueError("The file has no faces or points: it is empty or cut short. Export it again.")
        return Cloud(np.concatenate(points))
    vertices, faces = trimesh.util.append_faces([m.vertices for m in meshes], [m.faces for m in meshes])
    corners = faces.reshape(-1)
    if kind == "stl":
        # STL repeats a vertex for every face at it. Join exact copies, in order of first appearance.
        as_bytes = np.ascontiguousarray(vertices + 0.0).view("V24")[:, 0]  # adding zero turns -0 into 0
        _, first, copy_of = np.unique(as_bytes, return_index=True, return_inverse=True)
        vertices, corners = vertices[np.sort(first)], first.argsort().argsort()[copy_of][corners]
    return mesh_from_polygons(vertices, corners, np.full(len(faces), 3))


def _whole(numbers: np.ndarray) -> np.ndarray:
    bad = (numbers != numbers.round()) | (np.abs(numbers) > 2**53)
    if bad.any():
        raise ValueError(f"A face holds {numbers[bad][0]:g} where an index belongs. Export the mesh again.")
    return numbers.astype(np.int64)
