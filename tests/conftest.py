import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def inputs():
    """The folder of small files that trip readers."""
    return Path(__file__).parent / "inputs"


@pytest.fixture(scope="session")
def real_data():
    """``real_data("princeton")`` is that folder of $OCTREE_EDU_DATA. The test is skipped without it."""
    root = os.environ.get("OCTREE_EDU_DATA")

    def folder(name):
        if not root:
            pytest.skip(f"needs the {name} data set, and OCTREE_EDU_DATA is not set")
        path = Path(root).expanduser() / name
        if not path.is_dir():
            pytest.skip(f"needs the {name} data set, and {path} does not exist")
        return path

    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep every test, and every process that one starts, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OCTREE_EDU_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shapenet_folder(tmp_path_factory):
    """``shapenet_folder()`` writes built-in shapes as ShapeNetPart does, and returns the new folder.

    Of each category's ``count`` shapes the last two are listed for testing, the one before for validation,
    and, as in the real lists, a test shape for training too. ``normals=False`` gives the older layout.
    ``meshes=1`` or 2 adds a subfolder ShapeNetCore in that version's layout, turned and moved for version 2.
    """
    import json

    import numpy as np

    import octree_edu as oe

    # Each one's WordNet number, first label and number of parts.
    known = {"airplane": ("02691156", 0, 4), "chair": ("03001627", 12, 4), "table": ("04379243", 47, 3)}

    def place(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(categories=("chair", "table"), count=6, normals=True, meshes=None, points=2000):
        root, lists = tmp_path_factory.mktemp("shapenet"), {"train": [], "val": [], "test": []}
        for category in categories:
            number, first, parts = known[category]
            names = [f"{seed:032x}" for seed in range(count)]
            for seed, name in enumerate(names):
                mesh = oe.shapes.make(category, seed)
                cloud = oe.geometry.sample_surface(mesh, points)
                labels = cloud.labels.clamp(max=parts - 1)
                if normals:
                    rows = np.column_stack([cloud.points, cloud.normals, labels + first])
                    np.savetxt(place(root / number / f"{name}.txt"), rows, "%.6f")
                else:
                    np.savetxt(place(root / number / "points" / f"{name}.pts"), cloud.points, "%.5f")
                    np.savetxt(place(root / number / "points_label" / f"{name}.seg"), labels + 1, "%d")
                if meshes == 2:
                    mesh.vertices = mesh.vertices @ [[0, 0, 0.4], [0, 0.4, 0], [-0.4, 0, 0]] + 0.1
                if meshes:
                    file = "model.obj" if meshes == 1 else "models/model_normalized.obj"
                    mesh.export(place(root / "ShapeNetCore" / number / name / file))
            entries = [f"shape_data/{number}/{name}" for name in names]
            lists["train"] += entries[:-3] + entries[-1:]
            lists["val"] += entries[-3:-2]
            lists["test"] += entries[-2:]
        for split, entries in lists.items():
            place(root / "train_test_split" / f"shuffled_{split}_file_list.json").write_text(
                json.dumps(entries)
            )
        return root

    return write
