"""The same jobs in Open3D, point-cloud-utils and ocnn, each with a check that the answers agree.

A peer gets its input in its own types beforehand, as ours does.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import ocnn
import open3d
import point_cloud_utils as pcu
import torch
import trimesh
from peers import ocnn_tree
from timed_inputs import Input

import octree_edu as oe

OPEN3D, PCU = "Open3D", "point-cloud-utils"
CUBE = np.full(3, -1.0), np.full(3, 1.0)


class Peer(NamedTuple):
    name: str
    run: Callable[[], Any]
    agrees: Callable[[Any, Any], Any]  # from our answer and theirs


def _cloud(points: torch.Tensor) -> Any:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.numpy()))


def _mesh(mesh: trimesh.Trimesh) -> Any:
    vertices, faces = np.array(mesh.vertices), np.array(mesh.faces, np.int32)
    return open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(vertices), open3d.utility.Vector3iVector(faces)
    )


def _near(a: float, b: float, share: float) -> bool:
    return abs(a - b) <= share * abs(b)


def _read(suffix: str, i: Input) -> list[Peer]:
    path = str(i.file(suffix))
    if suffix in ("xyz", "pcd"):
        run = partial(open3d.io.read_point_cloud, path)
        return [Peer(OPEN3D, run, lambda ours, theirs: np.allclose(ours.points, theirs.points))]
    run = partial(open3d.io.read_triangle_mesh, path)
    return [Peer(OPEN3D, run, lambda ours, theirs: _near(ours.area, theirs.get_surface_area(), 1e-4))]


def _write(suffix: str, i: Input) -> list[Peer]:
    path = i.folder / f"theirs.{suffix}"

    def agrees(ours: Path, _: bool) -> bool:
        return _near(oe.load(ours).area, oe.load(path).area, 1e-4)

    return [Peer(OPEN3D, partial(open3d.io.write_triangle_mesh, str(path), _mesh(i.mesh)), agrees)]


def _sampling(i: Input) -> list[Peer]:
    vertices, faces = np.array(i.mesh.vertices), np.array(i.mesh.faces)

    def run() -> np.ndarray:
        drawn = pcu.sample_mesh_random(vertices, faces, i.count, 1)
        return pcu.interpolate_barycentric_coords(faces, *drawn, vertices)

    name = f"{PCU}, hidden points too"
    return [Peer(name, run, lambda ours, theirs: oe.metrics.f_score(ours, theirs, i.radius) > 0.98)]


def _normals(i: Input) -> list[Peer]:
    points = i.bare.points

    def open3d_normals(orient: bool) -> np.ndarray:
        cloud = _cloud(points)
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(16))
        if orient:
            cloud.orient_normals_consistent_tangent_plane(16)
        return np.asarray(cloud.normals)

    def agrees(ours: oe.Cloud, theirs: np.ndarray) -> bool:
        return np.median(np.abs((ours.normals.numpy() * theirs).sum(1))) > 0.98

    peers = [
        Peer(f"{OPEN3D}, without signs", partial(open3d_normals, False), agrees),
        Peer(
            f"{PCU}, without signs",
            lambda: pcu.estimate_point_cloud_normals_knn(points.numpy(), 16)[1],
            agrees,
        ),
    ]
    if i.name == "small":  # it triangulates the cloud, which would take most of this script's time
        peers.append(Peer(f"{OPEN3D}, with signs", partial(open3d_normals, True), agrees))
    return peers


def _rays(i: Input) -> list[Peer]:
    mesh = open3d.t.geometry.TriangleMesh.from_legacy(_mesh(i.mesh))
    rays = open3d.core.Tensor(np.hstack(i.rays).astype(np.float32))

    def run() -> np.ndarray:
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(mesh)
        return scene.cast_rays(rays)["primitive_ids"].numpy()

    return [Peer(OPEN3D, run, lambda ours, theirs: (ours.faces == theirs[ours.rays]).mean() > 0.99)]


def _knn(i: Input) -> list[Peer]:
    run = partial(pcu.k_nearest_neighbors, i.nearby.numpy(), i.bare.points.numpy(), 8)
    return [Peer(PCU, run, lambda ours, theirs: np.allclose(ours[0], theirs[0]))]


def _radius(i: Input) -> list[Peer]:
    points, queries = (open3d.core.Tensor(each.numpy()) for each in (i.bare.points, i.nearby))

    def run() -> Any:
        search = open3d.core.nns.NearestNeighborSearch(points)
        search.fixed_radius_index(i.radius)
        return search.fixed_radius_search(queries, i.radius)[0]

    return [Peer(OPEN3D, run, lambda ours, theirs: _near(len(ours[0]), len(theirs), 1e-4))]


def _farthest(i: Input) -> list[Peer]:
    def agrees(ours: torch.Tensor, theirs: Any) -> bool:
        return oe.chamfer(i.bare.points[ours], np.asarray(theirs.points)) == 0

    return [Peer(OPEN3D, partial(_cloud(i.bare.points).farthest_point_down_sample, i.spread), agrees)]


def _occupied(tree: oe.Octree) -> int:
    return int(tree.finest.occupied.sum())


def _cells(i: Input) -> list[Peer]:
    cloud = _cloud(i.bare.points)

    def octree() -> Any:
        tree = open3d.geometry.Octree(i.depth)
        tree.convert_from_point_cloud(cloud, size_expand=2 / 1.9 - 1)
        return tree

    def same_leaves(ours: oe.Octree, theirs: Any) -> bool:
        depths = []
        theirs.traverse(lambda _, info: depths.append(info.depth))
        return _near(_occupied(ours), depths.count(i.depth), 0.15)  # it fits a cube of its own

    voxels = open3d.geometry.VoxelGrid.create_from_point_cloud_within_bounds
    return [
        Peer(f"{OPEN3D}'s octree", octree, same_leaves),
        Peer(
            f"{OPEN3D}'s voxel grid",
            partial(voxels, cloud, 2 / 2**i.depth, *CUBE),
            lambda ours, theirs: _occupied(ours) == len(theirs.get_voxels()),
        ),
    ]


def _voxels(i: Input) -> list[Peer]:
    voxels = open3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds
    run = partial(voxels, _mesh(i.mesh), 2 / 2**i.depth, *CUBE)
    name = f"{OPEN3D}'s voxel grid, without normals"
    return [Peer(name, run, lambda ours, theirs: _near(_occupied(ours), len(theirs.get_voxels()), 0.1))]


def _watertight(i: Input) -> list[Peer]:
    patches = i.patches.to_mesh()

    def agrees(ours: trimesh.Trimesh, theirs: tuple) -> bool:
        closed = trimesh.Trimesh(*theirs, process=False)
        return closed.is_watertight and oe.metrics.f_score(ours, closed, 0.04 + 2 / 2**i.depth) > 0.9

    arrays = np.array(patches.vertices), np.array(patches.faces)
    return [Peer(PCU, partial(pcu.make_mesh_watertight, *arrays, _occupied(i.tree), 0), agrees)]


def _chamfer(other: str, i: Input) -> list[Peer]:
    a, b = i.bare.points.numpy(), (i.nearby if other == "alike" else i.other_bare.points).numpy()

    def agrees(ours: float, theirs: tuple) -> bool:
        _, in_b, in_a = theirs  # its own sum is of distances that are not squared
        return _near(ours, np.square(a - b[in_b]).sum(1).mean() + np.square(b - a[in_a]).sum(1).mean(), 1e-6)

    return [Peer(PCU, partial(pcu.chamfer_distance, a, b, return_index=True), agrees)]


def _ocnn_tree(i: Input) -> Any:
    return ocnn_tree([oe.Cloud(i.cloud.points.float(), i.cloud.normals)], i.depth)


def _tables(i: Input) -> list[Peer]:
    def agrees(ours: oe.Octree, theirs: Any) -> bool:
        return torch.equal(ours.finest.neighbors.long(), theirs.get_neigh(i.depth).long())

    cloud = oe.Cloud(i.cloud.points.float(), i.cloud.normals)
    return [Peer("ocnn", partial(ocnn_tree, [cloud], i.depth), agrees)]


def _pool(i: Input) -> list[Peer]:
    run = partial(ocnn.nn.octree_max_pool, i.x, _ocnn_tree(i), i.depth, return_indices=True)
    return [Peer("ocnn", run, lambda ours, theirs: torch.equal(ours[0], theirs[0]))]


def _unpool(i: Input) -> list[Peer]:
    tree = _ocnn_tree(i)
    pooled = ocnn.nn.octree_max_pool(i.x, tree, i.depth, return_indices=True)
    return [Peer("ocnn", partial(ocnn.nn.octree_max_unpool, *pooled, tree, i.depth - 1), torch.equal)]


def _upsample(i: Input) -> list[Peer]:
    run = partial(ocnn.nn.OctreeUpsample("nearest"), i.pooled[0], _ocnn_tree(i), i.depth - 1)
    return [Peer("ocnn", run, torch.equal)]


def _values(i: Input) -> list[Peer]:
    tree, points = _ocnn_tree(i), torch.nn.functional.pad(i.cloud.points.float(), (0, 1))

    def run() -> torch.Tensor:
        return ocnn.nn.OctreeInterp("linear")(i.x, tree, i.depth, points.clone())  # it writes into them

    return [Peer("ocnn", run, partial(torch.allclose, atol=1e-3))]


PEERS: dict[str, Callable[[Input], list[Peer]]] = {
    **{
        f"`oe.load`, .{suffix}": partial(_read, suffix)
        for suffix in ("obj", "off", "ply", "stl", "glb", "xyz", "pcd")
    },
    **{f"`save_mesh`, .{suffix}": partial(_write, suffix) for suffix in ("obj", "ply", "glb")},
    "`sample_surface`": _sampling,
    "`estimate_normals`": _normals,
    "`RayCaster` and `cast`": _rays,
    "`knn`, k = 8": _knn,
    "`within_radius`": _radius,
    "`farthest_points`": _farthest,
    "`Octree.from_shape`, cloud": _cells,
    "`Octree` with `features` and `neighbors`": _tables,
    "`Octree.from_shape`, mesh": _voxels,
    "`to_mesh(watertight=True)`": _watertight,
    "`max_pool`": _pool,
    "`max_unpool`": _unpool,
    "`upsample`": _upsample,
    "`values_at`": _values,
    "`oe.chamfer`, `f_score`: alike clouds": partial(_chamfer, "alike"),
    "`oe.chamfer`, unlike clouds": partial(_chamfer, "unlike"),
}
