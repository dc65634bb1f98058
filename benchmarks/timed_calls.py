"""The Python calls that ``timings.py`` times.

Each entry takes an Input, and returns a function without arguments. Only that function is timed.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from common import BOUNDS
from timed_inputs import CHANNELS, Input

import octree_edu as oe
from octree_edu import geometry, matching, metrics, nn
from octree_edu.geometry.partial import partial_scan
from octree_edu.geometry.pictures import load_picture

Run = Callable[[], Any]
Calls = dict[str, Callable[[Input], Run]]
STEPS = 5


def _load(suffix: str, i: Input) -> Run:
    return partial(oe.load, i.file(suffix))


def _save(suffix: str, i: Input) -> Run:
    def run(path: Path = i.folder / f"saved.{suffix}", mesh: Any = i.mesh) -> Path:
        geometry.save_mesh(mesh, path)
        return path

    return run


def _stored(tree: oe.tree.Tree, i: Input) -> Run:
    return lambda: (tree.save(i.folder / "tree.npz"), type(tree).load(i.folder / "tree.npz"))


def _with_tables(cloud: oe.Cloud, depth: int) -> oe.Octree:
    tree = oe.Octree.from_shape(cloud, depth, BOUNDS)
    _ = tree.features("normal"), [level.neighbors for level in tree.levels]
    return tree


def _both_ways(layer: Callable, x: torch.Tensor, level: oe.tree.Level) -> Run:
    return lambda: layer(x.detach().requires_grad_(), level).sum().backward()


def _page(*things: Any) -> str:
    return oe.show(*things).to_html()


def _fit(model: torch.nn.Module, data: list, **options: Any) -> Run:
    return partial(oe.fit, model, data, STEPS, batch_size=2, progress=False, **options)


def _noisy(labels: torch.Tensor) -> torch.Tensor:
    return (torch.eye(4)[labels] + torch.randn(len(labels), 4)).softmax(1)


def _cast(mesh: Any, rays: tuple) -> Any:
    return geometry.RayCaster(mesh).cast(*rays)


def _described(mesh: Any) -> torch.Tensor:
    return oe.pretrained.shape_descriptor("chair").describe(matching.Surface(mesh))


def _classes(i: Input) -> dict[str, list]:
    return {"a": [i.mesh], "b": [i.other]}


FILES: Calls = {
    **{
        f"`oe.load`, .{suffix}": partial(_load, suffix)
        for suffix in ("obj", "off", "ply", "stl", "glb", "xyz", "csv", "pcd", "npy")
    },
    **{f"`save_mesh`, .{suffix}": partial(_save, suffix) for suffix in ("obj", "ply", "glb")},
    "`load_picture`": lambda i: partial(load_picture, i.file("jpg"), 64),
    "`Octree.save` and `load`": lambda i: _stored(i.tree, i),
    "`AdaptiveOctree.save` and `load`": lambda i: _stored(i.patches, i),
}
GEOMETRY: Calls = {
    "`oe.Cloud`": lambda i: partial(oe.Cloud, i.cloud.points, i.cloud.normals, i.cloud.labels),
    "`oe.scan`, `scan_with_faces`": lambda i: partial(oe.scan, i.mesh),
    "`partial_scan`": lambda i: partial(partial_scan, i.mesh),
    "`sample_surface`": lambda i: partial(geometry.sample_surface, i.mesh, i.count),
    "`estimate_normals`": lambda i: partial(geometry.estimate_normals, i.bare),
    "`RayCaster` and `cast`": lambda i: partial(_cast, i.mesh, i.rays),
    "`render`": lambda i: partial(geometry.render, i.mesh, [geometry.Camera((3, -3, 2))], i.pixels),
    "`knn`, k = 8": lambda i: partial(geometry.knn, i.bare.points, i.nearby, 8),
    "`within_radius`": lambda i: partial(geometry.within_radius, i.bare.points, i.nearby, i.radius),
    "`farthest_points`": lambda i: partial(geometry.farthest_points, i.bare.points, i.spread),
}
TREES: Calls = {
    "`Octree.from_shape`, cloud": lambda i: partial(oe.Octree.from_shape, i.bare, i.depth, BOUNDS),
    "`Octree` with `features` and `neighbors`": lambda i: partial(_with_tables, i.cloud, i.depth),
    "`Octree.from_shape`, mesh": lambda i: partial(oe.Octree.from_shape, i.mesh, i.depth, BOUNDS),
    "`Octree.batch`, 8 trees": lambda i: partial(oe.Octree.batch, [i.tree] * 8),
    "`Octree.locate`": lambda i: partial(i.tree.locate, i.nearby),
    "`Octree.to_mesh`": lambda i: i.tree.to_mesh,
    "`AdaptiveOctree.from_shape`, mesh": lambda i: partial(oe.AdaptiveOctree.from_shape, i.mesh, i.depth),
    "`AdaptiveOctree.from_shape`, cloud": lambda i: partial(oe.AdaptiveOctree.from_shape, i.cloud, i.depth),
    "`AdaptiveOctree.to_mesh`": lambda i: i.patches.to_mesh,
    "`to_mesh(watertight=True)`": lambda i: partial(i.patches.to_mesh, watertight=True),
    "`oe.show` to HTML, mesh and patches": lambda i: partial(_page, i.mesh, i.patches),
    "`oe.show` to HTML, cloud and tree": lambda i: partial(_page, i.cloud, i.tree),
}
LAYERS: Calls = {
    "`Conv`, `Deconv`, `convolve`": lambda i: _both_ways(nn.Conv(CHANNELS, CHANNELS), i.x, i.level),
    "`Conv`, stride 2": lambda i: _both_ways(nn.Conv(CHANNELS, CHANNELS, stride=2), i.x, i.level),
    "`Deconv`, stride 2": lambda i: _both_ways(nn.Deconv(CHANNELS, CHANNELS, stride=2), i.pooled[0], i.level),
    "`Block`": lambda i: _both_ways(nn.Block(nn.Conv(CHANNELS, CHANNELS)), i.x, i.level),
    "`max_pool`": lambda i: partial(nn.max_pool, i.x, i.level),
    "`max_unpool`": lambda i: partial(nn.max_unpool, *i.pooled, i.level),
    "`upsample`": lambda i: partial(nn.upsample, i.pooled[0], i.level),
    "`values_at`": lambda i: partial(nn.values_at, i.x, i.tree, i.cloud.points),
    "`CRF`": lambda i: partial(nn.CRF(4), _noisy(i.cloud.labels), i.cloud),
    "`CRF.fit`": lambda i: partial(nn.CRF(4).fit, [(_noisy(i.cloud.labels), i.cloud)]),
    f"`oe.fit`, SegNet, {STEPS} steps of 2": lambda i: _fit(oe.models.SegNet(4, i.depth), [i.cloud] * 2),
}
SHIPPED: Calls = {
    "`oe.segment`, mesh": lambda i: partial(oe.segment, i.mesh, "chair"),
    "`oe.segment`, cloud": lambda i: partial(oe.segment, i.bare, "chair"),
    "`oe.complete`": lambda i: partial(oe.complete, i.cloud, "chair"),
    "`oe.reconstruct`": lambda i: partial(oe.reconstruct, i.file("jpg")),
    "`oe.match`, meshes": lambda i: partial(oe.match, i.mesh, i.other, "chair"),
    "`oe.match`, clouds": lambda i: partial(oe.match, i.bare, i.other_bare, "chair"),
}
METRICS: Calls = {
    "`oe.chamfer`, `f_score`: alike clouds": lambda i: partial(oe.chamfer, i.bare, i.nearby),
    "`oe.chamfer`, unlike clouds": lambda i: partial(oe.chamfer, i.bare, i.other_bare),
    "`oe.chamfer`, mesh and patches": lambda i: partial(oe.chamfer, i.mesh, i.patches),
    "`accuracy`": lambda i: partial(metrics.accuracy, i.cloud.labels.roll(1), i.cloud.labels),
    "`iou`": lambda i: partial(metrics.iou, i.cloud.labels.roll(1), i.cloud.labels, 4),
    "`GeodesicError`, 16 landmarks": lambda i: partial(metrics.GeodesicError, i.mesh, i.landmarks),
    "`error_curve`": lambda i: partial(metrics.error_curve, torch.rand(i.count), torch.linspace(0, 1, 11)),
    "`coverage`": lambda i: partial(metrics.coverage, i.mesh, torch.arange(0, len(i.mesh.vertices), 4)),
}
MATCHING: Calls = {
    "`spread_sample`": lambda i: partial(matching.spread_sample, i.mesh, i.spread),
    "`register`": lambda i: partial(matching.register, *i.samples),
    "`training_pairs`, 2 meshes": lambda i: partial(matching.training_pairs, [i.mesh, i.other], i.spread),
    "`pair_examples`": lambda i: partial(
        matching.pair_examples, i.surfaces, matching.training_pairs([i.mesh, i.other])
    ),
    "`Surface`": lambda i: partial(matching.Surface, i.mesh),
    "`Surface` and `ShapeDescriptor.describe`": lambda i: partial(_described, i.mesh),
    "`regularised_map`": lambda i: partial(matching.regularised_map, *i.surfaces, *i.described),
    "`nearest_map`": lambda i: partial(matching.nearest_map, *i.surfaces, *i.described),
    "`pca_map`": lambda i: partial(matching.pca_map, *i.surfaces),
    "`random_map`": lambda i: partial(matching.random_map, *i.surfaces),
    "`PartPrior.describe`": lambda i: partial(matching.PartPrior(4).eval().describe, i.surfaces[0]),
    "`Spectrum`": lambda i: partial(matching.Spectrum, i.surfaces[0]),
    "`zoomout_map`": lambda i: partial(matching.zoomout_map, *map(matching.Spectrum, i.surfaces)),
    "`PointViews`, one point's 36": lambda i: lambda m=i.mesh, c=i.cloud: matching.PointViews(m, c)[0],
    "`shape_views`": lambda i: partial(matching.shape_views, i.mesh),
    "`ViewMatcher.match`": lambda i: partial(
        matching.ViewMatcher(matching.ViewDescriptor()).match, i.mesh, i.other
    ),
    f"`train_descriptor`, {STEPS} steps": lambda i: partial(
        matching.train_descriptor, matching.ViewDescriptor(), [[i.mesh, i.other]], steps=STEPS, progress=False
    ),
    f"`train_recognizer`, {STEPS} steps": lambda i: partial(
        matching.train_recognizer, matching.Recognizer(["a", "b"]), _classes(i), steps=STEPS, progress=False
    ),
    "`recognition_accuracy`, 2 meshes": lambda i: partial(
        matching.recognition_accuracy, matching.Recognizer(["a", "b"]), _classes(i)
    ),
}
GROUPS = {
    "Files": FILES,
    "oe.geometry": GEOMETRY,
    "Trees and pictures": TREES,
    "oe.nn and training": LAYERS,
    "Shipped networks": SHIPPED,
    "oe.metrics": METRICS,
    "oe.matching": MATCHING,
}
# These read no input of the user's.
FIXED: dict[str, Run] = {
    "`oe.shapes.make`, one of each category": lambda: [
        oe.shapes.make(each, 9) for each in oe.shapes.CATEGORIES
    ],
    "`oe.shapes.outline`": lambda: oe.shapes.outline("fish"),
    "`oe.results`, all 7 tables": lambda: [oe.results(table) for table in oe.experiments.tables.TABLES],
}
