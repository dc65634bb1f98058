import numpy as np
import pytest
import torch
import trimesh

import octree_edu as oe
from octree_edu.data import packed
from octree_edu.data.augment import transformed
from octree_edu.data.packed import Packed, cached_packs

KINDS = pytest.mark.parametrize("kind", [oe.Octree, oe.AdaptiveOctree])


def input_of(tree):
    if isinstance(tree, oe.Octree):
        return tree.features("normal", "displacement")
    return torch.cat([tree.signal(depth) for depth in range(1, tree.depth + 1)])  # a root's sign is moot


def assert_same(found, expected):
    assert type(found) is type(expected)
    for a, b in zip(found.levels, expected.levels, strict=True):
        assert torch.equal(a.keys, b.keys) and torch.equal(a.occupied, b.occupied)
    torch.testing.assert_close(input_of(found), input_of(expected), atol=0.015, rtol=0)


@KINDS
def test_a_batch_comes_back_to_within_a_byte(kind):
    trees = [kind.from_shape(oe.scan(oe.shapes.make(name), resolution=32), 5) for name in ("table", "lamp")]
    assert_same(oe.training.collate([Packed.of(tree) for tree in trees]), kind.batch(trees))


@KINDS
@pytest.mark.parametrize(("quarters", "mirror"), [(1, False), (2, False), (0, True), (3, True)])
def test_turning_the_tree_is_turning_the_shape(kind, quarters, mirror):
    normals = np.random.default_rng(0).normal(size=(20_000, 3))
    ball = oe.Cloud(normals / np.linalg.norm(normals, axis=1, keepdims=True), normals)
    egg = transformed(ball, np.array([[0.5, 0.1, 0], [0, 0.3, 0.1], [0, 0, 0.4]]))
    egg = oe.Cloud(egg.points + torch.tensor([0.3, -0.2, 0.1]), egg.normals)
    quarter = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
    matrix = np.linalg.matrix_power(quarter, quarters) @ np.diag([-1 if mirror else 1, 1, 1])
    before, after = (kind.from_shape(cloud, 5, (-1, 1)) for cloud in (egg, transformed(egg, matrix)))
    assert_same(Packed.batch([Packed.of(before).turned(quarters, mirror)]), after)


def test_a_flat_shape_may_leave_the_finest_level_empty():
    grid = torch.cartesian_prod(*[torch.linspace(0, 1, 64)] * 2, torch.tensor([0.3]))
    tree = oe.AdaptiveOctree.from_shape(oe.Cloud(grid, torch.tensor([0.0, 0, 1]).expand_as(grid)), 5, (0, 1))
    assert len(tree.finest) == 0
    assert_same(Packed.batch([Packed.of(tree)]), tree)


def test_a_file_is_read_once_until_it_or_the_code_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "box.off"

    def writes():
        return {entry.stat().st_ino for entry in tmp_path.glob("cache/*")}

    trimesh.creation.box((1, 2, 3)).export(path)
    (first,), written = cached_packs([path], 4, (0, 30)), writes()
    (again,) = cached_packs([path], 4, (0, 30))
    assert writes() == written and [tree.adaptive for tree in again] == [False, True, False, True]
    assert all(np.array_equal(a.signals, b.signals) for a, b in zip(first, again, strict=True))
    assert len(first[0].cells) != len(first[2].cells)

    trimesh.creation.box((1, 1, 3)).export(path)
    assert len(cached_packs([path], 4, (0, 30))[0][0].cells) < len(first[0].cells)
    monkeypatch.setattr(oe.tree.features, "CANCELLED", 0.5)
    cached_packs([path], 4, (0, 30))
    assert len(writes()) == 3


def test_what_cannot_be_packed_or_batched_is_refused():
    with pytest.raises(ValueError, match="One 3D tree"):
        Packed.of(oe.Octree.from_shape(oe.shapes.outline("fish"), 4))
    with pytest.raises(ValueError, match="one depth and kind"):
        Packed.batch(packed.pack(trimesh.creation.box(), 4, (0,)))
