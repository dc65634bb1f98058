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
