"""A wheel of the package as it is installed, but without the assignments' sources, which hold the solutions.

It is packed by hand because an installed package has no pyproject.toml to build from.
"""

import base64
import hashlib
import io
import zipfile
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

from ... import __version__

PACKAGE = Path(__file__).parents[2]
WHEEL = f"octree_edu-{__version__}-py3-none-any.whl"


def zipped(files: Mapping[str, bytes]) -> bytes:
    """A zip without dates, so that the same files always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            packed = name.endswith((".whl", ".safetensors"))
            archive.writestr(entry, content, zipfile.ZIP_STORED if packed else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def student_wheel(lessons: Path) -> bytes:
    paths = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*") if path.is_file()}
    if lessons.parent != PACKAGE:  # a checkout keeps these beside the package
        paths |= {f"lessons/{path.name}": path for path in lessons.glob("*.ipynb")}
        paths |= {f"extensions/{path.name}": path for path in PACKAGE.parent.glob("extensions/*.cu*")}
    files = {
        f"octree_edu/{name}": paths[name].read_bytes()
        for name in sorted(paths)
        if not name.startswith("lessons/assignments/")
        and "__pycache__" not in name
        and "/." not in f"/{name}"
    }

    installed = distribution("octree_edu")
    lines = ["Metadata-Version: 2.1", "Name: octree_edu", f"Version: {__version__}"]
    for field in ("Summary", "Requires-Python", "Provides-Extra", "Requires-Dist"):
        lines += [f"{field}: {value}" for value in installed.metadata.get_all(field, [])]
    about = {
        "METADATA": "\n".join(lines) + "\n",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: octree-edu\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\noctree-edu = octree_edu.cli:main\n",
    }
    about |= {path.name: path.read_text("utf-8") for path in installed.files or [] if path.name == "LICENSE"}
    folder = f"octree_edu-{__version__}.dist-info"
    files |= {f"{folder}/{name}": text.encode() for name, text in about.items()}
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    return zipped(files | {f"{folder}/RECORD": "".join([*record, f"{folder}/RECORD,,\n"]).encode()})


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
