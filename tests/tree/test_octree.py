from itertools import product

import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.tree import Level

CORNERS = np.array(list(product([-1.0, 1.0], repeat=3)))


def random_clouds(seed):
    """A few clumpy clouds that touch the border, their dimension and a depth."""
    rng = np.random.default_rng(seed)
    dim, depth = 2 + seed % 2, int(rng.integers(1, 6))
    counts = rng.integers(1, 60, size=rng.integers(1, 4))
    return [rng.normal(rng.uniform(-1, 1, dim), 0.4, (n, dim)).clip(-1, 1) for n in counts], dim, depth


def build(clouds, depth):
    return oe.Octree.batch([oe.Octree.from_shape(oe.Cloud(c), depth, bounds=(-1, 1)) for c in clouds])


def cell(point, depth):
    return tuple(min(int((value + 1) / 2 * 2**depth), 2**depth - 1) for value in point)


def nodes_of(level):
    return [(b, tuple(c)) for b, c in zip(level.batch.tolist(), level.coords.tolist(), strict=True)]


@pytest.mark.parametrize("seed", range(16))
def test_levels_match_brute_force(seed):
    clouds, dim, depth = random_clouds(seed)
    tree = build(clouds, depth)
    held = [{(b, cell(p, d)) for b, c in enumerate(clouds) for p in c} for d in range(depth + 1)]
    for d, level in enumerate(tree.levels):
        if d <= 2:
            expected = set(product(range(len(clouds)), product(range(2**d), repeat=dim)))
        else:
            expected = {
                (b, tuple(2 * x + o for x, o in zip(c, child, strict=True)))
                for b, c in held[d - 1]
                for child in product((0, 1), repeat=dim)
            }
        nodes = nodes_of(level)
        row = {node: i for i, node in enumerate(nodes)}
        assert sorted(nodes) == sorted(expected)
        assert level.occupied.tolist() == [node in held[d] for node in nodes]
        assert (level.keys.diff() > 0).all()
        assert torch.equal(oe.tree.decode(level.keys, d, dim), level.coords)
        assert level.neighbors.tolist() == [
            [row.get((b, tuple(np.add(c, step).tolist())), -1) for step in product((-1, 0, 1), repeat=dim)]
            for b, c in nodes
        ]
        if d:
            above = nodes_of(tree.level(d - 1))
            assert [above[i] for i in level.parents] == [(b, tuple(x // 2 for x in c)) for b, c in nodes]
            assert tree.children(d - 1).tolist() == [
                row.get((b, tuple(2 * x for x in c)), -1) for b, c in above
            ]
        queries = np.random.default_rng(seed).uniform(-1, 1, (40, dim))
        last = len(clouds) - 1
        assert tree.locate(queries, d, last).tolist() == [row.get((last, cell(q, d)), -1) for q in queries]
    assert (tree.children(depth) == -1).all()
    assert tree.num_nodes == sum(len(level.keys) for level in tree.levels)
    assert torch.equal(tree.locate(np.concatenate(clouds), batch=tree.point_batch), tree.point_rows)
    assert tree.locate([[1.5] * dim], batch=0).tolist() == [-1]


@pytest.mark.parametrize("corners", [CORNERS, (CORNERS * 0.99999994).astype(np.float32)])
@pytest.mark.parametrize("depth", [1, 6, 16])
def test_the_cube_is_closed(corners, depth):
    level = oe.Octree.from_shape(oe.Cloud(corners), depth, bounds=(-1, 1)).level(depth)
    assert level.coords[level.occupied].tolist() == [list(c) for c in product([0, 2**depth - 1], repeat=3)]


def test_points_outside_the_bounds_are_counted():
    with pytest.raises(ValueError, match=r"2 of 3 points.*from -3 to 1\.5"):
        oe.Octree.from_shape(oe.Cloud([[0, 0, 0], [1.5, 0, 0], [0, -3, 0]]), bounds=(-1, 1))


def test_limits_are_stated():
    with pytest.raises(ValueError, match="at least 1"):
        oe.Octree.from_shape(oe.Cloud(np.zeros((0, 3))))
    for depth in (0, 17, 2.5):
        with pytest.raises(ValueError, match="from 1 to 16"):
            oe.Octree.from_shape(oe.Cloud(CORNERS), depth)
    with pytest.raises(ValueError, match="up to 10"):
        oe.Octree.from_shape(trimesh.creation.box(), 11)
    tree = oe.Octree.from_shape(oe.Cloud(CORNERS), 1)
    with pytest.raises(ValueError, match="32,768"):
        oe.Octree.batch([tree] * 32_769)
    with pytest.raises(ValueError, match="depth 1.*depth 2"):
        oe.Octree.batch([tree, oe.Octree.from_shape(oe.Cloud(CORNERS), 2)])
    with pytest.raises(ValueError, match="levels 0 to 1"):
        tree.level(2)


def test_the_largest_batch_and_depth_fit_the_keys():
    level = Level.root(32_768)
    for _ in range(16):
        level = level.subdivide(torch.arange(len(level)) == len(level) - 1)
    assert level.keys[-1] == 2**63 - 1
    assert level.batch.tolist() == [32_767] * 8


@pytest.mark.parametrize(
    ("points", "cells"),
    [
        ([[3.0, 4.0, 5.0]], 1),
        ([[t, 0, 0] for t in np.linspace(0, 1, 99)], 16),
        ([[s, t, 7] for s, t in product(np.linspace(0, 1, 40), repeat=2)], 256),
    ],
)
def test_degenerate_shapes_give_valid_trees(points, cells):
    tree = oe.Octree.from_shape(oe.Cloud(points), 4)
    assert tree.finest.occupied.sum() == cells
    assert tree.features(*oe.tree.octree.FEATURES).isfinite().all()
    assert tree.features("normal")[tree.finest.occupied].norm(dim=1) == pytest.approx(1, abs=1e-5)


def test_survey_coordinates_keep_their_millimetres(inputs):
    cloud = oe.load(inputs / "survey.xyz")
    points = oe.Octree.from_shape(cloud, 6).to_points().points.numpy()
    assert len(points) == 8
    assert np.ptp(points, axis=0) == pytest.approx([0.2, 0.1, 0.05], abs=1e-6)
    assert np.abs(points - cloud.points.numpy()).max() < 1e-6


def test_a_mesh_fills_exactly_its_surface_cells():
    box = trimesh.creation.box(extents=(3, 3, 3)).apply_translation([100, -7, 2])
    level = oe.Octree.from_shape(box, 5).finest
    assert level.occupied.sum() == 32**3 - 30**3


def test_a_saved_tree_comes_back_whole(tmp_path):
    trees = oe.Octree.batch([oe.Octree.from_shape(oe.shapes.outline(name), 5) for name in ("star", "fish")])
    trees.save(tmp_path / "two.npz")
    loaded = oe.Octree.load(tmp_path / "two.npz")
    assert loaded.cubes == trees.cubes
    for ours, theirs in zip(loaded.levels, trees.levels, strict=True):
        assert torch.equal(ours.keys, theirs.keys) and torch.equal(ours.occupied, theirs.occupied)
    names = oe.tree.octree.FEATURES
    assert torch.equal(loaded.features(*names), trees.features(*names))
    assert torch.equal(loaded.cell_labels(), trees.cell_labels())


def test_moving_a_tree_leaves_the_original():
    tree = oe.Octree.from_shape(oe.Cloud(CORNERS), 3)
    moved = tree.to("meta")
    assert {level.device.type for level in moved.levels} == {moved.offsets.device.type} == {"meta"}
    assert tree.device.type == "cpu"
