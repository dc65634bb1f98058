"""The rule that grows the adaptive tree, checked against closed forms and brute force."""

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from octree_edu.geometry import Cloud
from octree_edu.tree import AdaptiveOctree, Octree
from octree_edu.tree.adaptive import EMPTY, LEAF, SPLIT
from octree_edu.tree.surface import CloudSurface

UNIT = (0, 1)
FLAT = np.eye(3)
TILTS = [
    FLAT,
    Rotation.from_rotvec([1e-3, 0, 0]).as_matrix(),
    Rotation.from_rotvec([np.pi / 4, 0, 0]).as_matrix(),
]
TILTS += list(Rotation.random(3, 7).as_matrix())
DEPTHS = [6, 7, pytest.param(8, marks=pytest.mark.full), pytest.param(9, marks=pytest.mark.full)]


def placed(flat, faces, turn, center):
    return trimesh.Trimesh(np.c_[flat, np.zeros(len(flat))] @ turn.T + center, faces, process=False)


def square(half=0.25, turn=FLAT, center=(0.5, 0.5, 0.5)):
    return placed(half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), [[0, 1, 2], [0, 2, 3]], turn, center)


def washer(inner, outer, turn, center):
    """A flat ring: a disc with a hole in its middle."""
    step = np.arange(32)
    ring, following = np.c_[np.cos(step * np.pi / 16), np.sin(step * np.pi / 16)], (step + 1) % 32
    faces = np.r_[np.c_[step, step + 32, following + 32], np.c_[step, following + 32, following]]
    return placed(np.r_[inner * ring, outer * ring], faces, turn, center)


def sheet_cloud(spacing, random=False, half=0.25, height=0.53):
    steps = np.arange(-half, half, spacing)
    flat = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    if random:
        flat = np.random.default_rng(0).uniform(-half, half, flat.shape)
    return Cloud(np.c_[flat + 0.5, np.full(len(flat), height)], np.tile([0, 0, 1], (len(flat), 1)))


def states_at(tree, points, depth=4):
    rows = tree.locate(points, depth)
    assert (rows >= 0).all()
    return tree.states(depth)[rows]


def inner_points(turn=FLAT, center=(0.5, 0.5, 0.5)):
    """Points of a square of half-width 0.25 whose depth-4 cells cannot reach its rim."""
    flat = np.random.default_rng(0).uniform(-0.13, 0.13, (300, 2))
    return np.c_[flat, np.zeros(300)] @ turn.T + center


def check_valid(tree):
    assert len(tree.levels) == tree.depth + 1
    for level in tree.levels:
        signal, states = tree.signal(level.depth), tree.states(level.depth)
        assert signal.shape == (len(level), tree.dim + 1) and signal.isfinite().all()
        assert torch.allclose(signal[:, :-1].norm(dim=1), level.occupied.float(), atol=1e-5)
        assert (signal[:, -1].abs() <= 1).all() and not signal[states == EMPTY].any()
        assert level.depth > 2 or len(level) == 2 ** (tree.dim * level.depth)
        assert level.depth >= min(4, tree.depth) or not (states == LEAF).any()
    assert len(tree.to_patches()) > 0 and tree.to_patches().corners.isfinite().all()


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("turn", TILTS)
def test_a_flat_face_stops_at_depth_4(turn, depth):
    center = (0.503, 0.49, 0.511)
    tree = AdaptiveOctree.from_shape(square(0.25, turn, center), depth, UNIT)
    centers = tree.level(4).centers.double().numpy()
    local = np.abs((centers - center) @ turn)
    inner = (local[:, :2] < 0.25 - 3**0.5 / 32).all(1)
    crossed = local[:, 2] < np.abs(turn[:, 2]).sum() / 32 * 0.9
    assert (inner & crossed).sum() >= 16
    assert (tree.states(4)[inner & crossed] == LEAF).all() and (tree.states(4)[inner] != SPLIT).all()
    assert tree.errors(4)[inner & crossed].max() < 0.01
    assert (tree.states(4) == SPLIT).any()  # the rim


@pytest.mark.parametrize("depth", [6, 7, 8, 9])
@pytest.mark.parametrize("height", [0, 0.5, 0.5625, 1])
def test_a_face_on_a_wall_is_covered_once(height, depth):
    tree = AdaptiveOctree.from_shape(square(0.125, center=(0.5, 0.5, height)), depth, UNIT)
    mesh = tree.to_mesh()
    assert set(mesh.face_attributes["depth"]) == {4} and len(tree.finest) == 0
    assert mesh.area == pytest.approx(0.25**2) and np.allclose(mesh.vertices[:, 2], height)


def test_the_faces_of_the_cube_itself_stop_at_depth_4():
    tree = AdaptiveOctree.from_shape(trimesh.creation.box((0.3, 0.3, 0.3)).apply_translation([0.1, 7, -3]), 6)
    walls = ((tree.level(4).coords == 0) | (tree.level(4).coords == 15)).sum(1)
    assert torch.equal(tree.states(4), walls.clamp(max=2))  # inside: empty; a face: leaf; an edge: split


def test_small_triangles_are_as_flat_as_large_ones():
    mesh = square(turn=TILTS[3])
    for _ in range(7):
        mesh = mesh.subdivide()
    tree = AdaptiveOctree.from_shape(mesh, 7, UNIT, tolerance=0.1)
    assert (states_at(tree, inner_points(TILTS[3])) != SPLIT).all()


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("seed", range(6))
def test_a_hole_of_two_finest_cells_splits_its_cell(seed, depth):
    place = [(0.5, 0.5, 0.5), (0.02, 0.97, 0.5)] + list(np.random.default_rng(1).random((4, 3)))
    center, turn = 0.5 + np.array(place[seed]) / 16, FLAT if seed < 3 else TILTS[seed]
    holed, whole = (
        AdaptiveOctree.from_shape(washer(radius, 0.15, turn, center), depth, UNIT)
        for radius in (2 / 2**depth, 1e-6)
    )
    assert states_at(holed, [center]) == SPLIT or states_at(holed, [center]) == EMPTY and seed >= 3
    assert states_at(whole, [center]) != SPLIT
    patches = holed.to_mesh()
    early = patches.triangles[patches.face_attributes["depth"] < depth]
    nearest = trimesh.triangles.closest_point(early, np.tile(center, (len(early), 1)))
    assert np.linalg.norm(nearest - center, axis=1).min() > 1 / 2**depth


def test_a_pinhole_within_the_threshold_is_paved_over():
    center = np.full(3, 0.53)
    tree = AdaptiveOctree.from_shape(washer(0.6 / 128, 0.15, FLAT, center), 7, UNIT)
    assert states_at(tree, [center]) == LEAF


def distances_to(triangles, points):
    """Brute force: from each point to the nearest of the triangles."""
    pairs = np.repeat(points, len(triangles), axis=0)
    nearest = trimesh.triangles.closest_point(np.tile(triangles, (len(points), 1, 1)), pairs)
    return np.linalg.norm(nearest - pairs, axis=1).reshape(len(points), -1).min(1)


@pytest.mark.parametrize("tolerance", [0.5, 1])
@pytest.mark.parametrize(
    "mesh",
    [
        trimesh.creation.box((1, 0.6, 0.03)),
        trimesh.creation.cone(0.3, 1, sections=9),
        washer(0.05, 0.5, FLAT, (0, 0, 0)),
    ],
    ids=["plate", "cone", "washer"],
)
def test_early_leaves_are_within_the_threshold(mesh, tolerance):
    mesh = trimesh.Trimesh(mesh.vertices @ TILTS[4].T, mesh.faces)
    tree = AdaptiveOctree.from_shape(mesh, 6, tolerance=tolerance)
    limit = 1.02 * tolerance * 3**0.5 / 2 * tree.cubes[0].size / 64
    patches = tree.to_patches()
    fans = patches.corners[:, [[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]]].numpy()
    random = np.random.default_rng(0)
    surface = trimesh.sample.sample_surface(mesh, 30_000, seed=0)[0]
    for depth in (4, 5):
        early = (patches.depths == depth).nonzero()[:, 0]
        assert len(early) > 5
        on_patches = random.dirichlet([0.5] * 3, (len(early), 4, 2)) @ fans[early]
        assert distances_to(mesh.triangles, on_patches.reshape(-1, 3)).max() < limit

        patch_of = torch.full((len(tree.level(depth)) + 1,), -1).index_put((patches.rows[early],), early)
        owners = patch_of[tree.locate(surface, depth)].numpy()
        points = np.repeat(surface[owners >= 0], 4, axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):  # the padding's triangles have no area
            nearest = trimesh.triangles.closest_point(fans[owners[owners >= 0]].reshape(-1, 3, 3), points)
        assert np.nanmin(np.linalg.norm(nearest - points, axis=1).reshape(-1, 4), axis=1).max() < limit


def test_a_needle_between_the_rays_splits_its_cell():
    needle = trimesh.creation.cone(1e-4, 0.04, sections=3).apply_translation([0.53, 0.53, 0.51])
    tree = AdaptiveOctree.from_shape(square(center=(0.5, 0.5, 0.51)) + needle, 7, UNIT)
    assert states_at(tree, [[0.53, 0.53, 0.51], [0.47, 0.53, 0.51]]).tolist() == [SPLIT, LEAF]


@pytest.mark.parametrize("dim", [2, 3])
def test_every_node_holds_the_least_squares_plane(dim):
    random = np.random.default_rng(0)
    outward = random.normal(size=(20_000, dim))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    points = 0.5 + outward * (0.4 + 0.002 * random.normal(size=(20_000, 1)))
    # These normals give the side, but averaging them would give the wrong plane.
    tree = AdaptiveOctree.from_shape(Cloud(points, outward + 0.3), 6, UNIT)
    for depth in (2, 3, 4):
        rows = tree.locate(points, depth)
        for row in torch.bincount(rows).topk(8).indices:
            inside = points[(rows == row).numpy()]
            n = np.linalg.svd(inside - inside.mean(0), full_matrices=False)[2][-1]
            n *= np.sign(n @ (inside.mean(0) - 0.5))
            d, c = -n @ inside.mean(0), tree.level(depth).centers[row].numpy()
            expected = [*n, (d + n @ c) / (dim**0.5 / 2 / 2**depth)]  # d* = d + n.c
            assert np.allclose(tree.signal(depth)[row], expected, atol=2e-3)


def test_inner_faces_and_flipped_normals_change_nothing():
    box = trimesh.creation.box((2, 1, 0.7)).apply_transform(
        trimesh.transformations.rotation_matrix(0.4, [1, 2, 3])
    )
    soup = box + box.copy().apply_scale(0.9)
    soup.faces[::2] = soup.faces[::2, ::-1]
    clean, messy = (AdaptiveOctree.from_shape(mesh, 6) for mesh in (box, soup))
    for depth in range(7):
        assert torch.equal(clean.states(depth), messy.states(depth))
        assert torch.allclose(clean.signal(depth), messy.signal(depth), atol=1e-3)
    mesh = messy.to_mesh()
    inward = (mesh.face_normals * mesh.triangles_center).sum(1) <= 0
    # A finest cell that clips an edge of the box may hold three points, whose plane stands any way.
    assert mesh.area_faces[inward].sum() < 1e-3 * mesh.area


@pytest.mark.parametrize("thickness", [0, 0.3, 0.9])
def test_a_thin_plate_is_flagged_and_has_a_fixed_sign(thickness):
    center = np.array([0.5, 0.5, 32.5 / 64])
    plate = trimesh.creation.box((0.5, 0.5, thickness / 64)).apply_translation(center)
    tree = AdaptiveOctree.from_shape(plate, 6, UNIT, tolerance=1 if thickness < 0.5 else 0.2)
    depth = 4 if thickness < 0.5 else 6
    rows = tree.locate(inner_points(center=center), depth)
    assert tree.thin(depth)[rows].all() and (tree.signal(depth)[rows, 2] > 0.99).all()


def test_a_solid_has_no_thin_leaves():
    assert not AdaptiveOctree.from_shape(trimesh.creation.icosphere(2), 5).to_patches().thin.any()


@pytest.mark.parametrize("random", [False, True])
@pytest.mark.parametrize("spacing", [0.5, 2, 4])
def test_sampling_gaps_are_not_holes(spacing, random):
    tree = AdaptiveOctree.from_shape(sheet_cloud(spacing / 128, random), 7, UNIT)
    assert (states_at(tree, inner_points(center=(0.5, 0.5, 0.53))) != SPLIT).all()


@pytest.mark.parametrize(("spacing", "radius", "random"), [(0.5, 2, False), (0.35, 2, True), (1, 4, False)])
@pytest.mark.parametrize("x", [0.51, 0.53, 0.55])
def test_a_hole_in_a_cloud_splits_its_cell(spacing, radius, random, x):
    cloud, center = sheet_cloud(spacing / 128, random, half=0.125), torch.tensor([x, 0.527, 0.53])
    tree = AdaptiveOctree.from_shape(cloud[(cloud.points - center).norm(dim=1) > radius / 128], 7, UNIT)
    assert states_at(tree, center[None]) == SPLIT


def test_2d_lines_stop_early_and_corners_and_gaps_split():
    along = np.linspace(0.1, 0.9, 600)
    roof = np.c_[along, 0.78 - 0.9 * np.abs(along - 0.53)]
    roof = roof[np.linalg.norm(roof - roof[135], axis=1) > 2 / 128]
    tree = AdaptiveOctree.from_shape(Cloud(roof), 7, UNIT)
    places = [[x, 0.78 - 0.9 * abs(x - 0.53)] for x in (0.53, along[135], 0.4, 0.72)]
    assert states_at(tree, places).tolist() == [SPLIT, SPLIT, LEAF, LEAF]
    assert KDTree(roof).query(tree.to_points().points)[0].max() < 2**0.5 / 128


def test_errors_decide_the_states_and_tolerance_trades_them_for_nodes():
    torus, counts = trimesh.creation.torus(1, 0.1), []
    for tolerance in (0.2, 1, 100):
        tree = AdaptiveOctree.from_shape(torus, 6, tolerance=tolerance)
        check_valid(tree)
        for depth in range(7):
            tested = tree.level(depth).occupied & (depth in (4, 5))
            assert torch.equal(~tree.errors(depth).isnan(), tested)
            assert torch.equal(tree.errors(depth) > tolerance, tested & (tree.states(depth) == SPLIT))
        counts.append(tree.num_nodes)
    assert Octree.from_shape(torus, 6).num_nodes > counts[0] > counts[1] > counts[2]
    assert len(tree.level(5)) == len(tree.level(6)) == 0


@pytest.mark.parametrize("depth", [1, 3, 7])
@pytest.mark.parametrize(
    "shape",
    [
        Cloud([[1.0, 2, 3]]),
        Cloud([[1.0, 2]]),
        Cloud(np.ones((40, 3)), np.zeros((40, 3))),
        Cloud(np.linspace([0, 0, 0], [1, 1, 1], 200)),
        Cloud(np.linspace([0, 0], [1, 0], 200)),
        Cloud(trimesh.creation.box().vertices),
        square(),
    ],
    ids=["point", "point-2d", "repeats", "line", "line-2d", "corners", "flat"],
)
def test_degenerate_shapes_give_valid_trees(shape, depth):
    check_valid(AdaptiveOctree.from_shape(shape, depth))


@pytest.mark.parametrize("as_cloud", [False, True])
def test_survey_coordinates_come_back(as_cloud):
    far = np.array([512_345.0, 5_412_345.0, 310.0])
    ball = trimesh.creation.icosphere(4, radius=0.1).apply_translation(far)
    tree = AdaptiveOctree.from_shape(Cloud(ball.vertices) if as_cloud else ball, 5)
    check_valid(tree)
    assert np.abs(np.linalg.norm(tree.to_points().points.numpy() - far, axis=1) - 0.1).max() < 1e-3


def assert_same(a, b):
    assert a.cubes == b.cubes and a.depth == b.depth
    for depth in range(a.depth + 1):
        assert torch.equal(a.level(depth).keys, b.level(depth).keys)
        for table in ("signal", "states", "errors", "thin"):
            assert np.array_equal(*(getattr(t, table)(depth) for t in (a, b)), equal_nan=True)


def test_batches_and_files_keep_everything(tmp_path):
    trees = [AdaptiveOctree.from_shape(mesh, 6) for mesh in (square(), trimesh.creation.cone(0.3, 1))]
    batch = AdaptiveOctree.batch(trees)
    assert batch.num_nodes == sum(tree.num_nodes for tree in trees)
    assert torch.equal(batch.states(5), torch.cat([tree.states(5) for tree in trees]))
    batch.save(tmp_path / "batch.npz")
    for found, tree in zip(AdaptiveOctree.load(tmp_path / "batch.npz").unbatch(), trees, strict=True):
        assert_same(found, tree)
    assert batch.to("meta").signals[4].device.type == "meta" and batch.device.type == "cpu"
    with pytest.raises(ValueError, match="unbatch"):
        batch.to_mesh()
    with pytest.raises(ValueError, match="expected Octree"):
        Octree.load(tmp_path / "batch.npz")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 0}, "from 1 to"),
        ({"depth": 11}, "up to 10"),
        ({"tolerance": -1}, "tolerance"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"bounds": (0, 0.5)}, "outside"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        AdaptiveOctree.from_shape(square(), **settings)


def test_the_deepest_tree_probes_no_more_than_one_of_depth_10(monkeypatch):
    counts, measure = [], CloudSurface.distances

    def counting(surface, probes, normals):
        counts[-1] += len(probes)
        return measure(surface, probes, normals)

    monkeypatch.setattr(CloudSurface, "distances", counting)
    places = (np.arange(32) + 0.5) / 256  # they fill 2 x 2 cells of depth 4
    points = np.stack(np.broadcast_arrays(places[:, None], places, 0.51), -1).reshape(-1, 3)
    for depth in (10, 16):
        counts.append(0)
        assert len(AdaptiveOctree.from_shape(Cloud(points), depth, UNIT).to_patches()) == 4
    assert counts[1] < 1.1 * counts[0]

    holed = points[np.linalg.norm(points[:, :2] - 1 / 32, axis=1) > 0.02]
    assert (AdaptiveOctree.from_shape(Cloud(holed), 16, UNIT).states(4) == SPLIT).sum() == 1


def test_threads_change_nothing():
    trees, threads = [], torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            trees.append(AdaptiveOctree.from_shape(trimesh.creation.torus(1, 0.3), 6).to_arrays())
    finally:
        torch.set_num_threads(threads)
    for name, table in trees[0].items():
        assert np.allclose(table, trees[1][name], atol=1e-6, equal_nan=True), name
