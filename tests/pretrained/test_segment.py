import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
import trimesh
from safetensors.torch import load_file

import octree_edu as oe
from octree_edu.data import princeton
from octree_edu.data.augment import random_rotation
from octree_edu.geometry import sample_surface
from octree_edu.pretrained import segmentation, train_segmentation
from octree_edu.pretrained.part_network import PartNetwork, along_axes
from octree_edu.training.checkpoints import load_weights

TURN = random_rotation(np.random.default_rng(0))


@cache
def chair_points():
    return sample_surface(oe.shapes.make("chair", 0), 4000)


@cache
def chair_answer():
    return oe.segment(oe.Cloud(chair_points().points), "chair")


def agreement(a, b):
    return float((a == b).double().mean())


@pytest.mark.parametrize("category", oe.shapes.CATEGORIES)
def test_an_unseen_mesh_is_labelled_however_it_lies(category):
    mesh = oe.shapes.make(category, 1)
    truth = mesh.face_attributes["label"]
    found = oe.segment(trimesh.Trimesh(mesh.vertices @ TURN * 700 + 50, mesh.faces, process=False), category)
    assert found.shape == truth.shape and found.dtype == torch.int64
    assert np.average(found.numpy() == truth, weights=mesh.area_faces) > 0.9


def test_bare_points_are_labelled():
    assert agreement(chair_answer(), chair_points().labels) > 0.93


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (0.5, 5e6)])
def test_units_place_and_orientation_change_nothing(scale, shift):
    moved = oe.Cloud(chair_points().points.numpy() @ TURN * scale + shift)
    assert agreement(oe.segment(moved, "chair"), chair_answer()) > 0.999


def test_normals_labels_and_random_state_play_no_part():
    points = chair_points().points
    segmentation._network.cache_clear()
    state = torch.get_rng_state()
    found = oe.segment(oe.Cloud(points, -points, torch.full((4000,), 9)), "chair")
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(found, chair_answer())


def test_strays_and_a_crowded_patch_do_little_harm():
    points = chair_points().points
    random = np.random.default_rng(0)
    extra = np.concatenate(
        [random.normal(0, 300, (20, 3)), points[0].numpy() + random.normal(0, 0.003, (20_000, 3))]
    )
    found = oe.segment(oe.Cloud(np.concatenate([points, extra]).astype(np.float32)), "chair")
    assert len(found) == 24_020 and agreement(found[:4000], chair_answer()) > 0.97


def test_a_sparse_noisy_cloud_is_labelled():
    cloud = chair_points()[:500]
    noisy = oe.Cloud(cloud.points.numpy() + np.random.default_rng(0).normal(0, 0.01, (500, 3)))
    assert agreement(oe.segment(noisy, "chair"), cloud.labels) > 0.88


def test_a_table_of_five_boxes_with_flipped_faces():
    legs = [((x, y, 0), (x + 6, y + 6, 72)) for x in (5, 149) for y in (5, 79)]
    table = trimesh.util.concatenate(
        [trimesh.creation.box(bounds=b) for b in [((0, 0, 72), (160, 90, 76)), *legs]]
    )
    table.invert()
    found = oe.segment(table, "table").numpy()
    walls = np.abs(table.face_normals[:, 2]) < 0.5
    assert (found[:12] == 0).all() and (found[12:][walls[12:]] == 1).all()


def test_axes_are_ordered_by_spread_and_point_to_the_longer_tail():
    points = torch.from_numpy(np.random.default_rng(0).exponential((1, 3, 9), (20_000, 3)))
    turned = points @ torch.from_numpy(TURN)
    assert (along_axes(turned, turned) - (points - points.mean(0))).abs().mean() < 0.1


@pytest.mark.parametrize(
    ("shape", "category", "message"),
    [
        (trimesh.creation.box(), "sofa", "Choose one of: airplane"),
        (oe.shapes.outline("key"), "chair", "not 2D"),
        (oe.Cloud(np.eye(3)), "chair", "Give more points"),
        (oe.Cloud(np.ones((500, 3))), "chair", "Give more points"),
        (np.ones((500, 3)), "chair", r"oe.Cloud\(points\)"),
        ("chair.obj", "chair", "oe.load"),
    ],
)
def test_bad_input_is_explained(shape, category, message):
    with pytest.raises(ValueError, match=message):
        oe.segment(shape, category)


def test_shipped_weights_are_small_and_know_todays_parts():
    paths = {category: segmentation.weights_path(category) for category in oe.shapes.CATEGORIES}
    assert sum(path.stat().st_size for path in paths.values()) < 6e6
    for category, path in paths.items():
        assert {tensor.dtype for tensor in load_file(path).values()} == {torch.float16, torch.int64}
        assert tuple(load_weights(PartNetwork(len(oe.parts(category))), path)["parts"]) == oe.parts(category)


@pytest.mark.full
def test_the_training_script_writes_weights_that_have_learned(tmp_path):
    train_segmentation.train("octopus", tmp_path, steps=120, count=6)
    network = PartNetwork(2).eval()
    assert load_weights(network, segmentation.weights_path("octopus", tmp_path))["steps"] == 120
    cloud = train_segmentation.training_cloud("octopus", 0)
    seen = segmentation.view(cloud, np.random.default_rng(0))
    assert agreement(network.probabilities(seen, seen.points).argmax(1), cloud.labels) > 0.85


def test_a_real_chair(real_data):
    mesh = princeton.read_mesh(princeton.files(real_data("princeton"), "chair", "train")[0], "chair")
    ours = np.array([oe.parts("chair").index(name) for name in ("back", "back", "leg", "seat")])
    right = oe.segment(mesh, "chair").numpy() == ours[mesh.face_attributes["label"]]
    assert np.average(right, weights=mesh.area_faces) > 0.85


@pytest.mark.full
def test_a_cloud_is_labelled_without_loading_trimesh_or_pandas():
    code = (
        "import sys, torch, octree_edu as oe; oe.segment(oe.Cloud(torch.randn(500, 3)), 'chair');"
        "print(*{'trimesh', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
