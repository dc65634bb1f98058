"""Downloads, from a server on this machine that stands in for every set's own."""

import io
import multiprocessing
import os
import stat
import sys
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import py7zr
import pytest
from filelock import FileLock

from octree_edu.data import archives, coseg, download, modelnet, princeton
from octree_edu.data.sources import SOURCES

pytestmark = pytest.mark.filterwarnings("ignore:.* has only .* of the", "ignore:.*use of fork")

MESH = "OFF\n4 4 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 2 1\n3 0 1 3\n3 0 3 2\n3 1 2 3\n"
MODELNET = {f"ModelNet10/chair/{name}.off": MESH for name in ("test/c3", "train/c1", "train/c2")}


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def seven_zipped(files, link=None):
    file = io.BytesIO()
    with py7zr.SevenZipFile(file, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 0}]) as archive:
        for name, content in files.items():
            archive.writestr(content, "stand-in")
            archive.header.files_info.files[-1]["filename"] = name  # writestr would refuse some
        if link:
            archive.write(link, "link")
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    """Answers with server.files[name], for the last name that ends the path. ``cut`` stops half-way."""

    def do_GET(self):
        self.server.asked.append(self.path)
        name = next((name for name in reversed(self.server.files) if self.path.endswith(name)), None)
        if name is None:
            return self.send_error(404)
        body, cut = self.server.files[name], self.server.cut.get(name)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
        if cut:
            cut()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """No test here can reach a real address: all are replaced."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.cut = [], {}
        server.files = {
            "ModelNet10.zip": zipped({"__MACOSX/ModelNet10/chair/train/._c1.off": "", **MODELNET}),
            "shapes.zip": zipped({f"shapes/{n}.off": MESH for n in range(4)}),
            "gt.zip": zipped({f"{n}.seg": "1\n2\n2\n1\n" for n in range(4)}),
        }
        here = f"http://127.0.0.1:{server.server_port}"
        for name, source in SOURCES.items():
            local = tuple(a._replace(url=here + urlsplit(a.url).path) for a in source.archives)
            monkeypatch.setitem(SOURCES, name, replace(source, archives=local))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("OCTREE_EDU_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "Daten für 椅子"


def files_in(folder):
    return sorted(
        p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file() and p.suffix != ".lock"
    )


def test_a_zip_arrives_with_terms_and_progress_and_only_once(server, root, monkeypatch, capsys):
    monkeypatch.setenv("OCTREE_EDU_DATA", str(root))
    assert download("ModelNet10") == root / "ModelNet10" == modelnet.find()
    assert files_in(root) == list(MODELNET)
    shown = capsys.readouterr()
    assert "Wu et al." in shown.out and "academic research only" in shown.out and "100%" in shown.err
    (root / "ModelNet10/chair/train/c1.off").write_text("edited")
    with pytest.warns(match="only 3 of the 4,899"):
        assert download("modelnet10") == root / "ModelNet10"
    assert len(server.asked) == 1 and (root / "ModelNet10/chair/train/c1.off").read_text() == "edited"


def test_a_7z_gets_the_layout_that_its_reader_wants(server, root):
    files = {
        "a/LabeledDB_new/Cup/24.off": MESH,
        "a/LabeledDB_new/Cup/24_labels.txt": "body\n1 2 3\nhandle\n4\n",
    }
    server.files["labeledDb.7z"] = seven_zipped(files)
    download("princeton", root)
    assert princeton.read(root, "cup", "test")[0].face_attributes["label"].tolist() == [0, 0, 0, 1]


def test_nothing_is_fetched_without_an_address_or_a_free_place(server, root):
    (root / "COSEG").mkdir(parents=True)
    (root / "COSEG/notes.txt").write_text("mine")
    for name, folder, message in [
        ("shapenet-core", root, r"shapenet\.org.*ShapeNetCore\.v2"),
        ("landmarks", None, "cs.princeton.edu.*named landmarks"),
        ("imagenet", root, "Choose from: princeton"),
        ("modelnet10", None, "OCTREE_EDU_DATA"),
        ("modelnet10", root / "COSEG/notes.txt", "Cannot write"),
        ("coseg", root, "in the way"),
    ]:
        with pytest.raises(ValueError, match=message):
            download(name, folder)
    with FileLock(root / ".downloads/modelnet10.lock"), pytest.raises(ValueError, match="Another process"):
        download("modelnet10", root)
    assert server.asked == [] and files_in(root) == ["COSEG/notes.txt"]


LINK = zipfile.ZipInfo("ModelNet10/link")
LINK.external_attr = (stat.S_IFLNK | 0o777) << 16
FAULTS = {
    "page": (b"\n<!DOCTYPE html><p>Please sign in", "a web page"),
    "empty": (b"", "cut short"),
    "truncated": (zipped(MODELNET)[:-40], "cut short"),
    "corrupt": (zipped(MODELNET).replace(b"c1.off", b"c9.off", 1), "damaged"),
    "other content": (zipped({"README": "moved"}), "holds no files like"),
    "parent": (zipped({**MODELNET, "../../../../escaped": ""}), "outside the folder"),
    "backslashes": (zipped({**MODELNET, "..\\escaped": ""}), "outside the folder"),
    "drive": (zipped({**MODELNET, "C:/escaped": ""}), "outside the folder"),
    "link": (zipped({**MODELNET, LINK: "../.."}), "a link"),
    "too large": (zipped({**MODELNET, "zeros": bytes(20_000)}), "unpacks to over"),
}


@pytest.mark.parametrize("name", [*FAULTS, "absolute", "not found", "broken off"])
def test_a_faulty_answer_is_named_and_leaves_nothing(server, root, monkeypatch, name):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10_000)
    good = server.files.pop("ModelNet10.zip")
    faults = FAULTS | {
        "absolute": (zipped({**MODELNET, str(root.parent / "escaped"): ""}), "outside the folder"),
        "not found": (None, "404"),
        "broken off": (good, "broke off"),
    }
    body, message = faults[name]
    server.files = {} if body is None else {"ModelNet10.zip": body}
    server.cut = {"ModelNet10.zip": lambda: None} if name == "broken off" else {}
    with pytest.raises(ValueError, match=f"ModelNet10.zip: .*{message}.*by hand"):
        download("modelnet10", root)
    assert files_in(root.parent) == []
    server.files, server.cut = {"ModelNet10.zip": good}, {}
    download("modelnet10", root)
    assert files_in(root) == list(MODELNET)


@pytest.mark.skipif(sys.platform == "win32", reason="makes a link")
def test_a_faulty_7z_is_refused_too(server, root, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    for body, message in [
        (seven_zipped({"../../../../escaped": "x"}), "outside the folder"),
        (seven_zipped({}, link=tmp_path / "link"), "a link"),
        (seven_zipped({"Cup/24.off": MESH})[:-20], "cut short"),
    ]:
        server.files["labeledDb.7z"] = body
        with pytest.raises(ValueError, match=message):
            download("princeton", root)
    assert files_in(root) == [] and sorted(os.listdir(tmp_path)) == [root.name, "link"]


def kill_when(reached, work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    try:
        assert reached.wait(300)
    finally:
        process.kill()
        process.join()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_killed_download_redoes_only_the_archive_that_it_was_in(server, root):
    over = threading.Event()
    server.files["Lampes/gt.zip"] = server.files["gt.zip"]
    reached = multiprocessing.Event()
    server.cut["Lampes/gt.zip"] = lambda: (reached.set(), over.wait())
    kill_when(reached, download, "coseg", root)
    over.set()
    with pytest.raises(ValueError, match="octree-edu download coseg"):
        coseg.classes(root)

    server.asked, server.cut = [], {}
    download("coseg", root)
    assert [path.split("data/")[1] for path in server.asked] == [
        "Lampes/gt.zip",
        "Vases/shapes.zip",
        "Vases/gt.zip",
    ]
    assert coseg.classes(root) == ["candelabra", "chair", "lampes", "vases"] and len(files_in(root)) == 32
    assert coseg.read(root, "lampes", "test")[0].face_attributes["label"].tolist() == [0, 1, 1, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_killed_unpacking_is_redone_without_fetching_again(server, root):
    reached = multiprocessing.Event()

    def stall(members, *_, **__):
        yield from members[:3]
        reached.set()
        time.sleep(600)

    def stalled_download():
        archives.tqdm = stall
        download("modelnet10", root)

    kill_when(reached, stalled_download)
    assert sum(name.endswith("/c1.off") for name in files_in(root)) == 1
    with pytest.raises(ValueError, match="octree-edu download modelnet10"):
        modelnet.find(root)
    download("modelnet10", root)
    assert files_in(root) == list(MODELNET) and len(server.asked) == 1
