"""The ``octree-edu`` command. Each subcommand imports what it needs, so that --help is instant."""

import argparse
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import __version__

OUTPUTS = (".html", ".ply", ".obj", ".glb", ".npz")
TOUR = "00_tour.ipynb"


def lessons_folder() -> Path:
    """Inside the package in a wheel; beside it in a checkout."""
    package = Path(__file__).parent
    return package / "lessons" if (package / "lessons").is_dir() else package.parent / "notebooks"


def write_missing(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files that the folder lacks. Those that it has in another form are kept, and named."""
    kept = []
    for name, content in files.items():
        target = folder / name
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        elif target.read_bytes() != content:
            kept.append(name)
    if kept:
        print(f"Kept your {', '.join(kept)}. Rename or delete one to get a fresh copy.", flush=True)


def lab(args: argparse.Namespace) -> int:
    folder = args.dir.expanduser().resolve()
    write_missing(folder, {path.name: path.read_bytes() for path in sorted(lessons_folder().glob("*.ipynb"))})
    # The address is given, so that no configuration file opens the server to the network.
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", f"--ServerApp.root_dir={folder}"]
    command += [f"--LabApp.default_url=/lab/tree/{TOUR}", *args.jupyter]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container, where there is no other user
        command.append("--allow-root")
    if os.name == "posix":  # JupyterLab takes this process's place, and so gets Ctrl-C itself
        os.execv(sys.executable, command)
    return subprocess.call(command)


def build(args: argparse.Namespace) -> int:
    source, out = args.file.expanduser(), args.out.expanduser()
    suffix = out.suffix.lower()
    if suffix not in OUTPUTS:
        raise ValueError(f"Cannot write {out}: end its name with one of {' '.join(OUTPUTS)}.")
    if out.exists() and source.exists() and out.samefile(source):
        raise ValueError(f"{out} is the input file. Choose another name for the output.")
    if args.watertight and (args.uniform or suffix == ".npz"):
        raise ValueError("--watertight makes a mesh from patches. It goes with neither --uniform nor .npz.")

    from .geometry import load, save_mesh
    from .tree import AdaptiveOctree, Octree

    shape = load(source, args.columns, args.decimal)
    tree = (Octree if args.uniform else AdaptiveOctree).from_shape(shape, args.depth)
    closed = tree.to_mesh(watertight=True) if args.watertight and isinstance(tree, AdaptiveOctree) else None
    if suffix == ".npz":
        tree.save(out)
    elif suffix == ".html":
        from .viz import show

        titles = [source.name, f"{tree.num_nodes:,} nodes to depth {tree.depth}"]
        result = tree if closed is None else closed
        show(shape, result, titles=titles, text=f"{source.name}: {tree}", up=args.up).save(out)
    else:
        save_mesh(tree.to_mesh() if closed is None else closed, out)
    print(f"Wrote {out}: {tree}")
    return 0


def reproduce(args: argparse.Namespace) -> int:
    from . import experiments
    from .training.team import is_writer

    names = ("methods", "categories", "steps", "seed", "repeats", "split", "meshes", "depths")
    options = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    rows = experiments.reproduce(args.table, args.preset, args.data, args.out, detail=True, **options)
    if is_writer():
        print(experiments.report(args.table, rows))
    return 0


def assignments(args: argparse.Namespace) -> int:
    from .exercises.course.handout import course_files, course_seed

    folder = args.dir.expanduser()
    write_missing(folder, course_files(lessons_folder(), course_seed(folder, args.seed)))
    print(f"Hand out {folder / 'students'}: the notebooks, and a wheel without solutions.")
    print(f"Keep {folder / 'instructor'} private: the solutions, the autograders and their seed.")
    return 0


def download(args: argparse.Namespace) -> int:
    from . import data

    data.download(args.name, args.data)
    return 0


def doctor(args: argparse.Namespace) -> int:
    from .doctor import report

    print(report())
    return 0


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="octree-edu", description="A course on 3D deep learning with octrees.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    sub = commands.add_parser(
        "lab",
        help="copy the lessons to a folder and start JupyterLab",
        epilog="Options after -- go to JupyterLab: octree-edu lab course -- --no-browser",
    )
    sub.set_defaults(run=lab)
    sub.add_argument("dir", nargs="?", type=Path, default=Path("octree-lessons"), help="default: %(default)s")

    sub = commands.add_parser("build", help="turn a mesh or point file into a tree")
    sub.set_defaults(run=build)
    sub.add_argument("file", type=Path)
    sub.add_argument("-o", "--out", type=Path, required=True, help=" ".join(OUTPUTS))
    sub.add_argument("--depth", type=int, default=7, help="default: %(default)s")
    sub.add_argument("--uniform", action="store_true", help="cubes of one size in place of plane patches")
    sub.add_argument("--watertight", action="store_true", help="close the cracks between patches")
    sub.add_argument("--up", choices=list("xyz"), default="z", help="the upward axis of a page (default: z)")
    sub.add_argument("--columns", help='the columns of an ambiguous point file, as "id x y z"')
    sub.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="its decimal mark: . or ,")

    sub = commands.add_parser("reproduce", help="train a table's rows and print it")
    sub.set_defaults(run=reproduce)
    sub.add_argument(
        "table",
        help="segmentation, classification, cost, autoencoder, completion, single-image or correspondence",
    )
    sub.add_argument("--preset", default="quick", choices=["quick", "laptop", "paper"], help="default: quick")
    sub.add_argument("--data", type=Path, help="the data set's folder (default: $OCTREE_EDU_DATA)")
    sub.add_argument("--out", type=Path, default=Path("runs"), help="keeps finished rows (default: runs)")
    sub.add_argument("--methods", nargs="+", help="only these rows")
    sub.add_argument("--categories", nargs="+", help="only these classes")
    sub.add_argument("--steps", type=int, help="training steps, in place of the preset's")
    sub.add_argument("--seed", type=int, help="the first seed (default: 0)")
    sub.add_argument("--repeats", type=int, help="seeds for every class, in place of the preset's")
    sub.add_argument("--split", help='"validation" scores training shapes; "official" is ShapeNetPart\'s own')
    sub.add_argument("--meshes", type=Path, help="for the paper preset: the ShapeNetCore folder")
    sub.add_argument("--depths", type=int, nargs="+", help="for classification and cost: only these depths")

    sub = commands.add_parser("assignments", help="make the students' notebooks and their autograders")
    sub.set_defaults(run=assignments)
    sub.add_argument("dir", type=Path, help="gets the folders students and instructor")
    sub.add_argument("--seed", type=int, help="decides the hidden cases (default: a random one, kept in DIR)")

    sub = commands.add_parser("download", help="fetch a public data set")
    sub.set_defaults(run=download)
    sub.add_argument(
        "name", help="princeton, modelnet10, modelnet40 or coseg; for others it says where to go"
    )
    sub.add_argument("--data", type=Path, help="the folder of data sets (default: $OCTREE_EDU_DATA)")

    commands.add_parser("doctor", help="what is installed and which back end runs").set_defaults(run=doctor)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    cut = words.index("--") if words[:1] == ["lab"] and "--" in words else len(words)
    args = parser().parse_args(words[:cut], argparse.Namespace(jupyter=words[cut + 1 :]))
    try:
        return args.run(args)
    except (ValueError, OSError) as error:
        print(f"octree-edu: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
