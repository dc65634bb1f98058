"""The public data sets: where each comes from, whose work it is, and on what terms.

The addresses are quoted from public sources. None has been tried, and we know no checksums.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Archive(NamedTuple):
    """Its folder that holds ``pattern``, however deep, becomes ``place`` in the set's folder."""

    url: str
    pattern: str
    place: str = ""


@dataclass(frozen=True)
class Source:
    """reader: its module. folder: its name in the data folder. archives: none if a person must fetch it."""

    title: str
    reader: str
    folder: str
    credit: str
    terms: str
    page: str
    archives: tuple[Archive, ...] = ()

    def by_hand(self, root: Path | None) -> str:
        place = root / self.folder if root else f"a folder named {self.folder}"
        return f"Get it from {self.page} and unpack it as {place}."


RESEARCH = "For research and teaching. We know of no licence: ask its authors before you pass it on."
MODELNET = "For academic research only. The models' own authors hold their copyright."
SHAPENET = "ShapeNet's terms (see shapenet.org): for non-commercial research and education only."
MESHES = "Meshes: Giorgi, Biasotti and Paraboschi 2007"

_PRINCETON = "https://people.cs.umass.edu/~kalo/papers/LabelMeshes/labeledDb.7z"
_COSEG = "http://irc.cs.sdu.edu.cn/~yunhai/public_html/ssl/data"


def _modelnet(version: int, url: str) -> Source:
    name, archive = f"ModelNet{version}", Archive(url, "[!.]*/train/[!.]*.off")
    return Source(name, "modelnet", name, "Wu et al. 2015", MODELNET, url, (archive,))


SOURCES = {
    "princeton": Source(
        "The labelled Princeton Segmentation Benchmark",
        "princeton",
        "princeton",
        f"{MESHES}. Labels: Kalogerakis, Hertzmann and Singh 2010",
        RESEARCH,
        _PRINCETON,
        (Archive(_PRINCETON, "[!.]*/[!.]*_labels.txt"),),
    ),
    "landmarks": Source(
        "Landmarks on the Princeton meshes",
        "landmarks",
        "landmarks",
        f"Kim, Lipman and Funkhouser 2011. {MESHES}",
        RESEARCH,
        "http://www.cs.princeton.edu/~vk/CorrsCode/Benchmark/ (the folder watertight_shrec07/Corrs)",
    ),
    "modelnet10": _modelnet(10, "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip"),
    "modelnet40": _modelnet(40, "http://modelnet.cs.princeton.edu/ModelNet40.zip"),
    "coseg": Source(
        "COSEG",
        "coseg",
        "COSEG",
        "Wang et al. 2012",
        RESEARCH,
        f"{_COSEG}/CLASS/shapes.zip and gt.zip",
        tuple(
            Archive(f"{_COSEG}/{name}/{part}.zip", pattern, f"{name}/{part}")
            for name in ("Candelabra", "Chair", "Lampes", "Vases")
            for part, pattern in (("shapes", "[!.]*.off"), ("gt", "[!.]*.seg"))
        ),
    ),
    "bhcp": Source(
        "BHCP",
        "bhcp",
        "BHCP",
        "Kim et al. 2013",
        RESEARCH,
        "http://www.vovakim.com/projects/CorrsTmplt/doc_data.html",
    ),
    "shapenet-part": Source(
        "ShapeNetPart",
        "shapenet_part",
        "ShapeNetPart",
        "Yi et al. 2016",
        SHAPENET,
        "https://huggingface.co/datasets/wangps/shapenet_segmentation",
    ),
    "shapenet-core": Source(
        "ShapeNetCore v2",
        "shapenet_core",
        "ShapeNetCore.v2",
        "Chang et al. 2015",
        SHAPENET,
        "https://shapenet.org (with an account)",
    ),
    "shapenet-renderings": Source(
        "The 3D-R2N2 renderings",
        "r2n2",
        "ShapeNetRendering",
        "Choy et al. 2016",
        SHAPENET,
        "http://cvgl.stanford.edu/data2/ShapeNetRendering.tgz",
    ),
}
