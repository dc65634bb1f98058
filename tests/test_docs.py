"""The docs name only what exists, link only to what is there, and list every public name."""

import inspect
import pkgutil
import re
from pathlib import Path
from types import ModuleType

import pytest
import torch

import octree_edu as oe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NAME = r"\boe(?:\.[A-Za-z_]\w*)+"
PLACEHOLDER = ".NAME"  # as in "a new file is found as oe.exercises.NAME"


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", read(page))


def look_up(name):
    """What ``name`` gives after a bare ``import octree_edu as oe``, or AttributeError."""
    found = oe
    for part in name.split(".")[1:]:
        parent, found = found, getattr(found, part)
        # Any import makes a submodule an attribute of its package. A reader has made none.
        if isinstance(found, ModuleType) and part not in getattr(parent, "__all__", ()):
            if "__getattr__" not in vars(parent):
                raise AttributeError(f"{parent.__name__} does not export {part}")
            parent.__getattr__(part)
    return found


def anchors(page):
    """As GitHub makes them: lower case, without punctuation, and numbered from the second of a name on."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    plain = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{count}" if count else name for name in plain for count in range(plain.count(name))}


def public_names(package):
    if hasattr(package, "__all__"):
        return package.__all__
    own = [name for name, value in vars(package).items() if inspect.getmodule(value) is package]
    return [name for name in own if not name.startswith("_")]


def test_the_api_page_has_every_public_name():
    listed = set(re.findall(NAME, read("api.md")))
    listed |= {name.rsplit(".", 1)[0] for name in listed}
    missing = [name for name in oe.__all__ if f"oe.{name}" not in listed]
    packages = [f"oe.{name}" for name in oe.__all__ if isinstance(getattr(oe, name), ModuleType)]
    for package in [*packages, "oe.models.baselines"]:
        for name in public_names(look_up(package)):
            also_on_top = name in oe.__all__ and getattr(oe, name) is look_up(f"{package}.{name}")
            if f"{package}.{name}" not in listed and not also_on_top:
                missing.append(f"{package}.{name}")
    assert not missing, "Add a line for each to docs/api.md."


def test_the_api_page_gives_the_real_arguments():
    calls = re.findall(rf"`({NAME})\(([^`]*)\)`", read("api.md"))
    assert len(calls) > 100
    for name, arguments in calls:
        real = inspect.signature(look_up(name)).parameters
        written = [
            part.lstrip("*").partition("=") for part in arguments.split(", ") if part not in ("", "...")
        ]
        names = [argument for argument, _, _ in written]
        assert names == [argument for argument in real if argument in names], name
        for argument, _, default in written:
            assert not default or eval(default) == real[argument].default, f"{name}: {argument}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_name_exists(page):
    for name in re.findall(NAME, read(page)):
        look_up(name.removesuffix(PLACEHOLDER))
    for name in re.findall(r"\boctree_edu(?:\.[A-Za-z_]\w*)+", read(page)):
        pkgutil.resolve_name(name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@pytest.mark.full
def test_the_ocnn_example():
    pytest.importorskip("ocnn")
    [code] = re.findall(r"(?s)```python\n(.*?)```", read("ocnn.md"))
    names = {}
    exec(code, names)
    assert names["history"]["loss"].iloc[-1] < names["history"]["loss"].iloc[0]
    assert names["ours"](names["x"], names["tree"].finest).std() > 0.1  # so it compared more than zeros


@pytest.mark.full
def test_the_ocnn_tables():
    ocnn = pytest.importorskip("ocnn")
    same, d = torch.testing.assert_close, 4

    def built(points, normals=None):
        octree = ocnn.octree.Octree(d, 2)
        octree.build_octree(ocnn.octree.Points(points, normals))
        return octree

    torch.manual_seed(0)
    normals = [torch.nn.functional.normalize(torch.randn(count, 3)) for count in (700, 90)]
    clouds = [oe.Cloud(n * torch.tensor([0.9, 0.6, 0.5]) + 0.04, n) for n in normals]
    tree = oe.Octree.batch([oe.Octree.from_shape(cloud, d, bounds=(-1, 1)) for cloud in clouds])
    octree = ocnn.octree.merge_octrees([built(cloud.points, cloud.normals) for cloud in clouds])
    octree.construct_all_neigh()

    for level in tree.levels[2:]:
        depth = level.depth
        assert len(level) == octree.nnum[depth]
        same(level.keys, octree.key(depth) % 2**48 | level.batch << 3 * depth)
        same(torch.stack([*level.coords.T, level.batch]), torch.stack(octree.xyzb(depth)))
        same(level.occupied, octree.nempty_mask(depth))
        same(level.neighbors.long(), octree.get_neigh(depth).long())
    same(tree.children(d - 1).long(), (8 * octree.children[d - 1]).clamp(min=-1).long())
    same(tree.features("normal", "position"), octree.get_input_feature("NP"))
    same(tree.features("displacement"), octree.get_input_feature("D") / (3**0.5 / 2))
    wrapped = built(torch.tensor([[1.0, 1.0, 1.0]]))
    assert wrapped.key(d, nempty=True).tolist() == [0]

    level = tree.level(d)
    x = torch.randn(len(level), 5)
    same(x[level.occupied], ocnn.nn.octree_depad(x, octree, d))
    pooled, switches = oe.nn.max_pool(x, level)
    theirs, indices = ocnn.nn.octree_max_pool(x, octree, d, return_indices=True)
    same(pooled, theirs)
    same(oe.nn.max_unpool(pooled, switches, level), ocnn.nn.octree_max_unpool(pooled, indices, octree, d - 1))
    same(oe.nn.upsample(pooled, level), ocnn.nn.OctreeUpsample("nearest")(pooled, octree, d - 1))

    for ours, twin, given, depth in [
        (oe.nn.Conv(5, 7), ocnn.nn.OctreeConv(5, 7), x, d),
        (oe.nn.Conv(5, 7, stride=2), ocnn.nn.OctreeConv(5, 7, [2], stride=2), x, d),
        (oe.nn.Deconv(5, 7), ocnn.nn.OctreeDeconv(5, 7), x, d),
        (oe.nn.Deconv(5, 7, stride=2), ocnn.nn.OctreeDeconv(5, 7, [2], stride=2), pooled, d - 1),
    ]:
        twin.load_state_dict({"weights": ours.weight.mT if type(ours) is oe.nn.Deconv else ours.weight})
        same(ours(given, level), twin(given, octree, depth))
