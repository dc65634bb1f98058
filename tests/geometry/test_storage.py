import numpy as np
import pytest

from octree_edu.geometry.storage import load_arrays, replacing, save_arrays


@pytest.mark.parametrize("compress", [True, False])
def test_arrays_come_back_and_numpy_reads_them(tmp_path, compress):
    path = tmp_path / "new folder" / "thing"
    save_arrays(path, "Thing", {"keys": np.array([2**62, -1]), "name": "Stühle"}, compress)
    arrays = load_arrays(path, "Thing")
    assert {name: part.tolist() for name, part in arrays.items()} == {"keys": [2**62, -1], "name": "Stühle"}
    with np.load(path, allow_pickle=False) as plain:
        assert plain["version"] == 1


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("ne")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"kind": "Other", "version": 1}, "holds Other; expected Thing"),
        ({"points": [1]}, "nothing written by octree_edu"),
        ({"kind": "Thing", "version": 2}, "version 2.*Upgrade"),
        ({"kind": "Thing", "version": 1, "pickled": np.array([{}])}, "damaged or is no stored Thing"),
    ],
)
def test_foreign_files_are_refused(tmp_path, contents, message):
    np.savez(tmp_path / "file.npz", **contents)
    with pytest.raises(ValueError, match=message):
        load_arrays(tmp_path / "file.npz", "Thing")


def test_a_file_cut_short_is_refused(tmp_path):
    path = tmp_path / "file.npz"
    save_arrays(path, "Thing", {"keys": np.arange(100)})
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="file.npz is damaged"):
        load_arrays(path, "Thing")
