"""ShapeNetCore and its 3D-R2N2 renderings, on made-up folders and on the real samples."""

import numpy as np
import pytest
from PIL import Image

from octree_edu.data import r2n2, shapenet_core
from octree_edu.geometry.pictures import framed, load_picture

pytestmark = pytest.mark.filterwarnings("ignore:.* has only .* of the")

# As v2 has it: the origin, then 1 along x, 2 up, and 3 to the front.
TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 -3\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n"


@pytest.fixture
def root(tmp_path):
    """Chairs 0 to 9, of which 0 to 4 have a folder of renderings and 0 has pictures; and a bag."""
    for model in [*(f"03001627/{number}" for number in range(10)), "02773838/0"]:
        (tmp_path / "ShapeNetCore.v2" / model / "models").mkdir(parents=True)
        (tmp_path / "ShapeNetCore.v2" / model / "models/model_normalized.obj").write_text(TETRAHEDRON)
    (tmp_path / "ShapeNetCore.v2/03001627/without_a_mesh").mkdir()
    for number in range(5):
        (tmp_path / f"ShapeNetRendering/03001627/{number}/rendering").mkdir(parents=True)
    place = tmp_path / "ShapeNetRendering/03001627/0/rendering"
    for view in range(24):
        Image.new("RGBA", (5, 4), (view, 0, 0, 255)).save(place / f"{view:02}.png")
    (place / r2n2.CAMERAS).write_text("".join(f"{15 * view} 27 0 0.8 25\n" for view in range(24)))
    return tmp_path


def models(*args, **options):
    return "".join(path.parts[-3] for path in shapenet_core.files(*args, **options))


def test_the_first_four_fifths_are_for_training(root):
    assert len(shapenet_core.CATEGORIES) == 13 and shapenet_core.categories(root) == ["chair"]
    assert [models(root, "Chair", split) for split in ("train", "test")] == ["01234567", "89"]
    assert [models(root, "chair", split, renderings=root) for split in ("train", "test")] == ["0123", "4"]


def test_meshes_are_turned_upright_and_not_mirrored(root):
    mesh = shapenet_core.load(shapenet_core.files(root, "chair", "all")[0])
    assert mesh.vertices.tolist() == [[0, 0, 0], [-1, 0, 0], [0, 0, 2], [0, -3, 0]]
    assert mesh.volume == pytest.approx(1)


def test_views_come_in_order_with_our_angles(root):
    paths = shapenet_core.files(root, "chair", "all")
    assert r2n2.folder_of(root, paths[5]) is None
    pictures, angles = r2n2.views(r2n2.folder_of(root, paths[0]))
    assert pictures.shape == (24, 4, 5, 4) and pictures[:, 0, 0, 0].tolist() == list(range(24))
    assert angles[[0, 6, 12, 18]].tolist() == [[270, 27], [180, 27], [90, 27], [0, 27]]


def test_one_view_needs_no_other(root):
    place = root / "ShapeNetRendering/03001627/0/rendering"
    (place / "00.png").write_text("damaged")
    picture, angles = r2n2.view(place, 6)
    assert picture[0, 0].tolist() == [6, 0, 0, 255] and angles.tolist() == [180, 27]


def test_missing_shapes_are_named(root):
    with pytest.raises(ValueError, match="Choose from: airplane"):
        shapenet_core.files(root, "bag", "all")
    with pytest.raises(ValueError, match="has only: chair"):
        shapenet_core.files(root, "car", "all")
    with pytest.raises(ValueError, match="model_normalized.obj"):
        shapenet_core.find(root / "ShapeNetRendering")
    with pytest.raises(ValueError, match="shapenet_core.files"):
        r2n2.folder_of(root, root / "chair.obj")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("07.png", "", "07.png"), (r2n2.CAMERAS, "1 2\n", "1 cameras"), (r2n2.CAMERAS, "1 x\n" * 24, "Line 1")],
)
def test_damaged_renderings_are_refused(root, name, text, message):
    place = root / "ShapeNetRendering/03001627/0/rendering"
    (place / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        r2n2.views(place)


def test_a_real_chair_has_its_back_behind(real_data):
    paths = shapenet_core.files(real_data("ShapeNetCore.v2"), "chair", "all")
    chosen = [path for path in paths if path.parts[-3] == "88382b877be91b2a572f8e1c1caad99e"]
    mesh = shapenet_core.load(chosen[0])
    top = mesh.vertices[mesh.vertices[:, 2] > mesh.bounds[1, 2] - 0.1]
    assert mesh.extents.argmax() == 2 and top[:, 1].min() > mesh.bounds[:, 1].mean()


def test_a_real_car_shows_its_tail_lights_where_our_angles_put_them(real_data):
    root = r2n2.find(real_data("ShapeNetRendering"))
    pictures, angles = r2n2.views(next(root.glob("*/1a0bc9ab92c915167ae33d942430658c/rendering")))
    assert pictures.shape == (24, 137, 137, 4)
    assert (load_picture(pictures[0], 64).int() - framed(pictures[0], 64)).abs().float().mean() < 1
    red = (pictures[..., 0] > pictures[..., 1] + 40.0) & (pictures[..., 3] > 128)
    azimuth = np.radians(angles[:, 0])
    behind = np.sin(azimuth) > 0.3  # the tail is at +y, which a camera sees cos(azimuth) to its right
    sideways = [np.nonzero(view)[1].mean() - 68 for view in red[behind]]
    assert behind.sum() > 5 and np.corrcoef(sideways, np.cos(azimuth[behind]))[0, 1] > 0.9
    assert red[behind].sum((1, 2)).mean() > 2 * red[np.sin(azimuth) < -0.3].sum((1, 2)).mean()
