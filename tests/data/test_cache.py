import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

from octree_edu.data import cache, cached, cached_scan
from octree_edu.geometry import Cloud, scan, scanner


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(tmp_path))
    monkeypatch.delenv("OCTREE_EDU_CACHE_GB", raising=False)
    return tmp_path


def remembered(key, value):
    """``value``, unless the cache has an earlier one for this key."""
    return cached("test", key, lambda: {"values": np.full(1000, value)})["values"][0]


def ball(labels=0):
    mesh = trimesh.creation.icosphere(1)
    mesh.face_attributes["label"] = np.arange(80) + labels
    return mesh


def assert_same(a, b):
    for name, part in vars(b).items():
        assert getattr(a, name) is None if part is None else torch.equal(getattr(a, name), part)


@pytest.mark.parametrize("shape", [ball(), Cloud(ball().vertices)])
def test_the_second_scan_is_read_and_equals_a_fresh_one(shape, monkeypatch):
    expected = scan(shape, resolution=8)
    assert_same(cached_scan(shape, resolution=8), expected)
    monkeypatch.setattr(cache, "save_arrays", lambda *_, **__: pytest.fail("it was computed again"))
    assert_same(cached_scan(shape, resolution=8, views=14), expected)


def test_a_changed_shape_setting_or_scanner_never_meets_a_stale_entry(folder, monkeypatch):
    moved = ball()
    moved.vertices[0, 0] += 1e-9
    cases = [(ball(), 14, 8), (ball(), 6, 8), (ball(), 14, 9), (ball(labels=1), 14, 8), (moved, 14, 8)]
    for mesh, views, resolution in cases:
        assert_same(cached_scan(mesh, views=views, resolution=resolution), scan(mesh, views, resolution))
    monkeypatch.setattr(scanner, "NEW_CONSTANT", 1, raising=False)  # as when an edited module is reloaded
    cached_scan(ball(), resolution=8)
    assert len(list(folder.iterdir())) == len(cases) + 1


@pytest.mark.parametrize(("arrays", "cause"), [({"version": 3}, "is taken"), ({"a": [{}]}, "Python objects")])
def test_what_would_not_come_back_is_refused(arrays, cause):
    with pytest.raises(ValueError, match=cause):
        cached("test", 0, lambda: arrays)


def test_fingerprints_follow_content():
    zeros = [np.zeros(4), np.zeros((2, 2)), np.zeros(4, int)]
    keys = [1, 1.0, True, "1", b"1", None, [1], [[1], 2], [1, [2]], {"a": 1}, ["a", 1], *zeros]
    assert len(set(map(cache.fingerprint, keys))) == len(keys)
    assert cache.fingerprint({"a": torch.ones(2), "b": 1}) == cache.fingerprint(
        {"b": 1, "a": np.ones(2, "f4")}
    )
    with pytest.raises(ValueError, match="Give its content"):
        cache.fingerprint(Path("chair.off"))


def test_an_interrupted_write_leaves_no_entry(folder, monkeypatch):
    def interrupted(file, **_):
        file.write(b"PK")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "savez", interrupted)
        remembered("key", 1)
    assert not any(folder.iterdir()) and remembered("key", 2) == 2


@pytest.mark.parametrize("damage", [lambda data: data[:500], lambda data: data[:4000] + b"x" + data[4001:]])
def test_a_damaged_entry_is_made_again(folder, damage):
    remembered("key", 1)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert remembered("key", 2) == 2 and remembered("key", 3) == 2


def test_writers_can_share_the_folder(folder):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda i: remembered(i // 8, i // 8), range(32))) == [i // 8 for i in range(32)]
    assert len(list(folder.iterdir())) == 4


def test_only_our_longest_unused_files_make_room(folder, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_CACHE_GB", "0.00002")  # two entries
    remembered("used", 1), remembered("unused", 1)
    (theirs := folder / "thesis.npz").touch()
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    remembered("used", 2), remembered("new", 2)
    assert theirs.exists()
    assert [remembered(key, 3) for key in ("used", "new", "unused")] == [1, 2, 3]


def test_results_come_without_a_cache_too(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(folder / "file" / "cache"))
    with pytest.warns(UserWarning, match="Set OCTREE_EDU_CACHE"):
        assert remembered("key", 1) == 1
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(folder))
    monkeypatch.setenv("OCTREE_EDU_CACHE_GB", "0")
    assert (remembered("key", 1), remembered("key", 2)) == (1, 2)
