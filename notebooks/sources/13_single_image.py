# %% [markdown]
# # 13 · Shape from one image, and its table
#
# **A picture shows one side of a chair, and no distances at all. Where can a network get the rest from?**
#
# You will build a camera, and see what it throws away. Then you train four decoders to put that back, and
# find out how much of their answer is seen and how much remembered. The lesson ends with Table 2 of Yao and
# Ma (2022, "the paper"), measured again.
#
# You need patches from lesson 04, and the decoder, its rivals and its two scores from lesson 11.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import textwrap

import numpy as np
import pandas
import torch
import trimesh
from torch.nn.functional import adaptive_avg_pool2d, grid_sample, normalize

import octree_edu as oe
from octree_edu import viz
from octree_edu.data.samples import Sample
from octree_edu.experiments import shape_scores, single_image
from octree_edu.geometry import Camera, knn, render
from octree_edu.geometry.renderer import towards

# %% [markdown]
# ## A camera, on paper
#
# A *pinhole camera* is an eye and three directions: right, down and forward. Measure a point from the eye
# along each, and divide the first two by the third. That is its *place* in the picture.
#
# Put the eye at (0, −5, 0), looking at the origin with z up. Then right is x, down is −z and forward is y.
#
# | point | right, down, forward | place |
# |---|---|---|
# | (1, 0, 1) | 1, −1, 5 | (0.2, −0.2) |
# | (1, −1, −2) | | |
# | (2, 5, 2) | | |
#
# ## A camera, in five lines


# %%
def project(points, eye):
    """The places (P, 2) of points (P, 3), for an upright camera at eye (3,) that looks at the origin."""
    forward = normalize(-eye, dim=0)
    # The cross product of two vectors is at right angles to both.
    right = normalize(torch.linalg.cross(forward, torch.tensor([0.0, 0, 1])), dim=0)
    down = torch.linalg.cross(forward, right)
    seen = (points - eye) @ torch.stack([right, down, forward]).T
    return seen[:, :2] / seen[:, 2:]


paper = torch.tensor([[1.0, 0, 1], [1, -1, -2], [2, 5, 2]])
for x, y in project(paper, torch.tensor([0.0, -5, 0])):
    print(f"({x:.2f}, {y:.2f})")

# %% [markdown]
# The renderer works the other way round. It shoots a ray through each pixel, as lesson 01's scanner did, and
# shades what it hits. So the two must agree: any point on a pixel's ray projects to that pixel's centre, and
# the projected surface covers the pixels that were hit.
#
# Our eye stands 5 units away, at two angles: its *azimuth*, around z and starting from x, and its *elevation*
# above the horizon. It sees 40° across.


# %%
def eye_at(azimuth, elevation):
    return torch.from_numpy(5 * towards(float(azimuth), float(elevation))).float()


def photograph(mesh, eye, size=128, field=40):
    """An RGBA picture (4, size, size), uint8. Its last channel, the outline, is 0 where nothing was hit."""
    return torch.from_numpy(render(mesh, [Camera(eye.numpy(), field=field)], size)[0]).permute(2, 0, 1)


def pixels(*pictures, **settings):
    """Draw RGBA pictures (4, H, W) in front of a white wall."""
    return viz.image(
        [(1 + (each[:3] / 255 - 1) * each[3] / 255).permute(1, 2, 0) for each in pictures], **settings
    )


chair = Sample.built_in("chair", seed=1008, depth=4)  # a mesh, and its points, patches and views
eye, edge = eye_at(-55, 20), np.tan(np.radians(40 / 2))  # places run from -edge to edge
steps = edge * ((2 * torch.arange(128) + 1) / 128 - 1)
centres = torch.cartesian_prod(steps, steps).flip(1)  # (128 * 128, 2): row after row, each (x, y)

rays = torch.from_numpy(Camera(eye.numpy()).rays(128))
assert torch.allclose(project(eye + 3 * rays, eye), centres, atol=1e-5)

picture, places = photograph(chair.mesh, eye), project(chair.points(), eye)
hit = centres[picture[3].flatten() > 0]
assert oe.metrics.f_score(places, hit, threshold=2 * edge / 128) > 0.97  # within a pixel of each other

# %% [markdown]
# Training needs pairs of a picture and its shape, and a renderer makes them for free. As in the paper, each
# shape is seen from 24 sides, on a transparent background. Each view is cut out around the object and shrunk
# to 64 × 64. Whichever view goes in, the same shape must come out: upright, with its front towards −y.

# %%
views, angles = chair.views()  # (24, 4, 64, 64), and each camera's azimuth and elevation (24, 2)
pixels(*views, columns=8, height=280)

# %% [markdown]
# ## What one picture cannot tell
#
# The first and last of our three points had the same place: they lie on one ray. Dividing by the distance
# loses it. So slide every vertex of the chair along its own ray, as far as you like, and the outline stays
# the same.

# %%
vertices = torch.tensor(chair.mesh.vertices).float()


def slid(factors):
    """The chair, with each vertex's distance from the eye multiplied by its factor (V, 1)."""
    return trimesh.Trimesh(eye + factors * (vertices - eye), chair.mesh.faces, process=False)


suspects = {
    "the chair": chair.mesh,
    "smaller and nearer": slid(0.8),
    "warped": slid(1 + 0.12 * vertices[:, :1] - 0.12 * vertices[:, 2:]),
}
panels = []
for name, mesh in suspects.items():
    front, side = photograph(mesh, eye), photograph(mesh, eye_at(35, 5))
    assert (front[3] != picture[3]).float().mean() < 0.001
    panels.append(pixels(front, side, title=name))

oe.show(*panels, caption="Each from our eye, and from the side.", height=150)

# %% [markdown]
# - **Size** is lost altogether. So all our shapes are scaled to fit the same cube.
# - **Distance** leaves only hints, such as the slightly different shading of the warped chair.
# - **The far side** is hidden.
#
# You still see a chair, because you know that chairs stand straight and are symmetric. Such knowledge is a
# *prior*, and a network must get its own from the training shapes.
#
# ## One code, four decoders
#
# Take lesson 11's autoencoder, and swap its encoder for an ordinary image CNN, the *trunk*. It ends in the
# same code of 128 values, so any decoder fits behind it. We try the four of lesson 11's table.
# **PointSetGen** and **AtlasNet** make points, and train on the Chamfer distance. **OctGen** grows an octree
# of plain voxels, and **Adaptive O-CNN** one with a plane in each leaf.
#
# We have seconds, so all is small: 9 shapes, 500 points, and depth 4. No leaf may stop before depth 4, so
# here the two trees differ in their planes alone.

# %%
from octree_edu.models.autoencoder import EncoderDecoder, PictureEncoder, TreeDecoder
from octree_edu.models.baselines import AtlasNet, PointSetGen
from octree_edu.models.trunks import Trunk

KINDS = ("chair", "table", "airplane")
training = [Sample.built_in(kind, seed, depth=4) for seed in range(3) for kind in KINDS]
unseen = [chair] + [Sample.built_in(kind, seed=1000, depth=4) for kind in KINDS[1:]]

torch.manual_seed(0)
decoders = {
    "PointSetGen": PointSetGen(count=500),
    "AtlasNet": AtlasNet(patches=25),
    "OctGen": TreeDecoder(depth=4, adaptive=False, planes=False),
    "Adaptive O-CNN": TreeDecoder(depth=4),
}
models = {name: EncoderDecoder(PictureEncoder(Trunk("small")), each) for name, each in decoders.items()}

photos, atlas = {"picture": views[:2]}, models["AtlasNet"].eval()
codes = atlas.encoder(photos)
points = atlas.decoder(codes)
assert torch.equal(points, atlas(photos))  # that is the whole network
print(*[tuple(each.shape) for each in (views[:2], codes, points)], sep=" → ")

# %% [markdown]
# Each decoder trains with its own copy of the encoder, and so learns a code that suits it. All get the same
# shapes and the same number of steps. At each step, a shape shows a random one of its views.


# %%
def to_points(sample, random):
    picture = sample.views()[0][random.integers(24)]
    return {"picture": picture}, sample.points()[random.integers(10_000, size=500)]


def to_tree(sample, random):
    return to_points(sample, random)[0], sample.patches


curves = []
for name, model in models.items():
    pair = to_tree if isinstance(model.decoder, TreeDecoder) else to_points
    history = oe.fit(model, training, 160, batch_size=4, augment=pair, learning_rate=0.002, progress=False)
    loss = history["loss"]
    assert loss[-20:].mean() < 0.6 * loss[:5].mean()
    curves.append(viz.lines(history["step"], loss, xlabel="step", title=name))

oe.show(*curves, height=140, text="four falling losses, each on its own scale")

# %% [markdown]
# ## A rival that learns nothing
#
# *Retrieval* finds the training picture that looks most like the input, and hands back that picture's shape.
# Its answer is always a perfect piece of work, though perhaps the wrong one. A network that cannot beat it
# has only learned to recognise.

# %%
from octree_edu.experiments.shape_sets import ShapeSet


def thumbnails(pictures):
    """Pictures (B, 4, H, W) to unit vectors (B, 512): brightness and outline at 16 x 16."""
    # Shrink by averaging. Of two unit vectors, the dot product is 1 if they are equal, and less if not.
    return normalize(adaptive_avg_pool2d(pictures[:, 2:] / 255, 16).flatten(1))


album = torch.stack([thumbnails(sample.views()[0]) for sample in training])  # (9, 24, 512)


def retrieve(picture):
    return training[int((album @ thumbnails(picture[None])[0]).amax(1).argmax())]


quick = single_image.PRESETS["quick"]
recalled = [retrieve(single_image.photo(sample, quick)["picture"]) for sample in unseen]
assert recalled == single_image.retrieved(ShapeSet("the lesson's", training, unseen), quick)

# %% [markdown]
# ## Turn the input
#
# Five of these six answers were made just now, from our 9 shapes. For the last we **switch to shipped
# weights**: `oe.reconstruct` was trained beforehand, at depth 6, on about 500 built-in shapes and for far
# longer. It shows where this leads, and is no fair rival.
#
# - This is a training shape. Take an unseen one: is the answer that shape, or one that was trained on?
# - Turn the view. The answer should stand still. From which side does it change most?
# - What does a decoder of points do where it is unsure? And a decoder of trees?


# %%
@torch.no_grad()
def answers(picture):
    """Each method's shape for one picture (4, 64, 64)."""
    found = {"retrieval": retrieve(picture)}
    for name, model in models.items():
        made = model({"picture": picture[None]})
        found[name] = made[0] if isinstance(made, torch.Tensor) else made
    return found | {"oe.reconstruct": oe.reconstruct(picture.permute(1, 2, 0))}


def still(mesh):
    """A photograph in place of a 3D panel: a browser can keep only so many of those."""
    return pixels(photograph(mesh, eye, size=160, field=32)) if len(mesh.faces) else pixels(0 * picture)


def turn(shape=training[0], view=20):
    picture = shape.views()[0][view]
    found = answers(picture)
    voxels = found["OctGen"].finest
    panels = {
        "the input": pixels(picture),
        "the truth": still(shape.mesh),
        "retrieval, from our 9": still(found["retrieval"].mesh),
        "oe.reconstruct, shipped": still(found["oe.reconstruct"].to_mesh()),
        "PointSetGen, trained here": viz.draw(oe.Cloud(found["PointSetGen"]), size=2),
        "AtlasNet, trained here": viz.draw(oe.Cloud(found["AtlasNet"]), size=1.5),
        "OctGen, trained here": viz.cells(voxels.coords[voxels.occupied], 4, cube=found["OctGen"].cubes[0]),
        "Adaptive, trained here": found["Adaptive O-CNN"],
    }
    frame = {"bounds": (-1, 1), "eye": (0.8, -1.15, 0.55)}
    return oe.show(*panels.values(), titles=list(panels), color="plain", text="\n".join(panels), **frame)


choices = {f"unseen {sample.category}": sample for sample in unseen}
choices |= {f"training {sample.category} {index // 3}": sample for index, sample in enumerate(training)}
viz.explore(turn, shape=choices, view=range(24))

# %% [markdown]
# With 9 shapes, the networks are little more than a blurred retrieval, and may even pick the wrong kind.
# More shapes help, but one fault stays: all that the decoder knows has passed through 128 numbers. A thin
# leg that is plain to see must be written into the code, and read out again in the right place.
#
# ## Let each point look at the picture
#
# Here we go beyond the paper. A point in space can find its own place in the picture, with `project`, and
# read what is there. PyTorch's `grid_sample` does the reading, blending the four nearest pixels. It wants
# places from −1 to 1, so we repeat the cut that framed the view.
#
# Try it with no network, and read only the outline. A point that falls outside it cannot belong to the
# shape. And if the shape is symmetric, its mirror image cannot either: a second view, for free.

# %%
from octree_edu.models.sight import Sight, true_cameras

VIEW = 20
camera = eye_at(*angles[VIEW])
low, high = project(chair.points(), camera).aminmax(dim=0)
middle, reach = (low + high) / 2, (high - low).max() / 2 / 0.9  # the object fills 0.9 of its frame


def look_up(maps, points):
    """What maps (C, H, W) hold where points (P, 3) are seen: (P, C)."""
    places = (project(points, camera) - middle) / reach
    return grid_sample(maps[None], places[None, None], align_corners=False)[0, :, 0].T


outline, mirror = views[VIEW, 3:] / 255, torch.tensor([-1, 1, 1])
grid = torch.cartesian_prod(*[(torch.arange(32) + 0.5) / 16 - 1] * 3)  # the cells' centres at depth 5
direct, mirrored = look_up(outline, grid), look_up(outline, grid * mirror)

sight = Sight(None, [outline[None]] * 2, true_cameras(angles[VIEW, None], chair.points()[None]), None)
assert torch.allclose(torch.cat([direct, mirrored], 1), sight.look_up(0, grid, fine=True)[:, :2], atol=1e-3)
assert (look_up(outline, chair.points()) > 0.1).float().mean() > 0.98  # the true surface is spared

left = {"inside the outline": direct > 0.1, "and so is its mirror image": (direct > 0.1) & (mirrored > 0.1)}
oe.show(
    pixels(views[VIEW]),
    *[viz.voxels(kept.view(32, 32, 32)) for kept in left.values()],
    titles=["the picture", *[f"{name}: {kept.float().mean():.0%}" for name, kept in left.items()]],
    text="the picture, and the cells that are left: " + ", ".join(left),
    eye=(1.5, -0.4, 0.8),
)

# %% [markdown]
# Most of the cube is ruled out, and nothing has been learned yet. Our two networks, each a row of the final
# table, read learned features beside the outline, and decide for themselves how far to trust the mirror
# images.
#
# - **Ours, as patches** (`oe.models.Lifter`) is the adaptive decoder, in which every node adds what it looks
#   up to its features. This is the network behind `oe.reconstruct`.
# - **Ours** (`oe.models.Refiner`) lets AtlasNet sketch the points. Each then looks up its features, shares
#   them with its neighbors by octree convolutions, and moves.
#
# There is a catch: we used the true camera, and a photograph comes without one. So both networks learn to
# guess it. That takes the training views' cameras as extra labels, which the other rows do not use. Here are
# the **shipped** network's guesses for our chair:

# %%
from octree_edu.pretrained.generation import grey

lifter = oe.pretrained.network("reconstruct")
with torch.no_grad():
    guessed = lifter.eye({"picture": torch.stack([grey(each) for each in views])}).cameras[:, 0].rad2deg()

miss = (guessed - angles[:, 0] + 180) % 360 - 180
assert miss.abs().median() < 15

azimuths = {"true": angles[:, 0], "guessed": angles[:, 0] + miss}
viz.lines(range(24), azimuths, xlabel="view", ylabel="azimuth, degrees", height=180, text="true and guessed")

# %% [markdown]
# Most guesses are close, but one can be far out: a square seat looks much the same after a quarter turn.
#
# ## Scoring, with and without ICP
#
# A good chair in a slightly wrong pose gets a bad Chamfer distance. So the paper first aligns each answer to
# the truth, by *iterating closest points* (ICP): pair each point with the nearest true one, find the turn and
# shift that fit those pairs best, and repeat. (You will write that best turn in lesson 14.)
#
# To see what ICP forgives, hand in the true chair, turned.


# %%
def icp(points, truth, rounds=20):
    """Points (P, 3), turned and shifted onto truth (Q, 3)."""
    for _ in range(rounds):
        partners = truth[knn(truth, points)[1][:, 0]]
        # procrustes finds the best turn and shift for these pairs; [1] is the moved points.
        moved = trimesh.registration.procrustes(points, partners, reflection=False, scale=False)[1]
        points = torch.from_numpy(moved).float()
    return points


def turned(points, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ torch.tensor([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]).float()


answer, truth = (chair.points()[:4000] / chair.diagonal).split([1000, 3000])
assert (icp(turned(answer, 15), truth) - shape_scores.aligned(turned(answer, 15), truth)).abs().max() < 0.02

turns = range(0, 181, 15)
plain = [1000 * oe.chamfer(turned(answer, degrees), truth) for degrees in turns]
aligned = [1000 * oe.chamfer(icp(turned(answer, degrees), truth), truth) for degrees in turns]
assert aligned[1] < 0.6 * plain[1] and aligned[-1] > 3 * aligned[1]

both = {"as it is": plain, "after ICP": aligned}
viz.lines(turns, both, xlabel="turn, degrees", ylabel="Chamfer × 1000", height=200, text=", ".join(both))

# %% [markdown]
# ICP mends a small turn, and gets stuck after a large one. It also looks at the truth, which a user never
# has. And it only pulls the answer towards the truth, while the Chamfer distance counts both ways, so it can
# even make a score worse. We therefore report both.
#
# Now we can make a table of our own: one view of each unseen shape, with the library's `score`. As in lesson
# 11, a shape's diagonal counts as 1, and the F-score asks how much lies within 0.02, both ways.


# %%
def table(samples, with_icp):
    rows = [
        {"method": name} | shape_scores.score(made, sample, with_icp)
        for sample in samples
        for name, made in answers(sample.views()[0][VIEW]).items()
    ]
    return pandas.DataFrame(rows).groupby("method", sort=False).mean()


known, new = table(training[:3], with_icp=False), table(unseen, with_icp=True)
assert known["Chamfer"].idxmin() == "retrieval"  # it has those very shapes
assert known["Chamfer"][list(models)].mean() < new["Chamfer"][list(models)].mean()
assert new["F-score"]["oe.reconstruct"] > 0.45

bars = {
    "training shapes": known["Chamfer"],
    "unseen": new["Chamfer"],
    "unseen, after ICP": new["Chamfer (ICP)"],
}
viz.bars(list(new.index), bars, ylabel="Chamfer × 1000", height=220, text="six methods: " + ", ".join(bars))

# %% [markdown]
# The gap between training shapes and unseen ones is the part of the answer that was remembered. (The shipped
# network has met neither group.) Mind what is scored, too: OctGen by the centres of its large voxels, and
# PointSetGen by only 500 points. And three shapes cannot rank the methods. Larger tables follow below.
#
# ## Your own picture
#
# Put a picture's path in `FILE`. It should show one upright object from a little above, on a plain or
# transparent background. JPEG or PNG, grey or colour, and any size will do. The **shipped** network knows
# only our built-in airplanes, cars, chairs, lamps, octopuses, tables and vases. Without a file, we render a
# brown table in front of a blue wall.

# %%
from octree_edu.geometry.pictures import load_picture, open_picture

FILE = None  # for example "my_chair.jpg"

if FILE is None:
    shot = photograph(oe.shapes.make("table", seed=1001), eye_at(-60, 25), size=320).permute(1, 2, 0) / 255
    wood, wall = torch.tensor([[1.0, 0.65, 0.35], [0.75, 0.85, 0.95]])
    photo = torch.where(shot[..., 3:] > 0, shot[..., :3] * wood, wall)[30:, :].numpy()
else:
    photo = open_picture(FILE)
    photo.thumbnail((1024, 1024))

result = oe.reconstruct(photo)  # it takes a path, too. Save with result.to_mesh().export("mine.obj")
assert FILE is not None or len(result.to_patches()) > 100

titles = ["the picture", "what the network is given", "its answer"]
given = grey(load_picture(photo, 64))
oe.show(viz.image(np.asarray(photo)[..., :3]), pixels(given), result, titles=titles, text=", ".join(titles))

# %% [markdown]
# If the answer is poor, look at the middle panel first: a shadow or a patterned floor may have been taken for
# part of the object.
#
# ## Break it
#
# Every training picture showed a known kind of thing, upright, from a little above. Break each of those
# promises. Then leave the picture alone, and tilt the guessed camera by 45°, so that the nodes look in the
# wrong places. Guess first: will the network ever say that it does not know?

# %%
misled = oe.pretrained.network("reconstruct")
error = torch.tensor([0, np.pi / 4, 0, 0, 0])  # a camera's second number is its elevation
# A hook changes a layer's output each time that it runs. Here the layer is the one that guesses cameras.
misled.eye.register_forward_hook(lambda eye, photos, sight: sight._replace(cameras=sight.cameras + error))

ring = trimesh.creation.torus(0.75, 0.2)
trials = {
    "intact": (lifter, picture, chair.mesh),
    "a ring": (lifter, photograph(ring, eye), ring),
    "upside down": (lifter, picture.flip(1, 2), chair.mesh),
    "from below": (lifter, photograph(chair.mesh, eye_at(-55, -40)), chair.mesh),
    "wrong camera": (misled, picture, chair.mesh),
}
panels, f_scores = [], {}
for name, (network, shown, true) in trials.items():
    framed = load_picture(shown.permute(1, 2, 0), 64)
    with torch.no_grad():
        made = network({"picture": grey(framed)[None]})
    f_scores[name] = oe.metrics.f_score(made, true, threshold=0.02 * true.scale)
    drawn = photograph(made.to_mesh(), eye, field=32) if len(made.to_patches()) else 0 * shown
    panels.append(pixels(shown, drawn, columns=1, title=f"{name}: {f_scores[name]:.2f}"))

assert f_scores["intact"] > 0.15 + max(f_scores["upside down"], f_scores["from below"])
oe.show(*panels, columns=5, height=310, caption="Inputs, answers and F-scores.", text=", ".join(trials))

# %% [markdown]
# It never says so. It answers with the nearest thing that it knows, or with scraps, and nothing warns you.
# The prior that fills in the far side also overrules what is plain to see. The wrong camera does less harm:
# the code still says "chair", and only what is looked up has moved.
#
# ## The table, step by step
#
# The full table is what you just did, with more shapes and more steps. It takes minutes a row, so we **switch
# to stored results**. First on built-in shapes, which shows that the code works and is no benchmark.
# `oe.reproduce("single-image", preset="quick")` trains it again.
#
# Two rows frame the rest. *Always one shape* ignores the picture. The *sampling floor* scores the true
# surface against itself, sampled twice.


# %%
def captioned(frame):
    """Say what a table is, before it is shown."""
    print(textwrap.fill(frame.attrs["about"], 105))
    return frame


SCORES = ["Chamfer", "Chamfer (ICP)", "F-score", "F-score (ICP)"]
built_in = oe.results("single-image", "quick")
captioned(built_in)[SCORES]

# %% [markdown]
# Then on real shapes, with the `laptop` preset. Here the trunk is ResNet-18, a standard image CNN that has
# already learned from photographs, as in the paper.

# %%
real = oe.results("single-image", "laptop")
captioned(real)[[*SCORES, "code"]]

# %% [markdown]
# Read its F-scores one step at a time.
#
# 1. **Look at the picture at all.** Retrieval more than doubles the score of a constant answer.
# 2. **Decode a tree from the code.** With voxels or with patches, this does not reach retrieval.
# 3. **Let the nodes look at the picture.** Now the same kind of decoder passes retrieval.
# 4. **Decode points.** PointSetGen's few, blurred points score low, but AtlasNet passes retrieval too.
# 5. **Let those points look, and move.** That is the best row, by all four scores.
#
# Steps 3 and 5 change more than one thing: our rows also have more layers, take longer, and train on cameras.
# And on the small built-in set, retrieval's F-score without ICP is still the best of all methods.

# %%
STEPS = ["always one shape", "retrieval", "OctGen", "Adaptive O-CNN", "ours, as patches"]
STEPS += ["PointSetGen", "AtlasNet", "ours"]
f = real["F-score"]
assert f["retrieval"] > 2 * f["always one shape"]
assert f[["OctGen", "Adaptive O-CNN", "PointSetGen"]].max() < f["retrieval"]
assert f["retrieval"] < f[["ours, as patches", "AtlasNet"]].min()
assert {*real.loc[STEPS, SCORES[:2]].idxmin(), *real.loc[STEPS, SCORES[2:]].idxmax()} == {"ours"}
assert built_in.loc[STEPS, "F-score"].idxmax() == "retrieval"

viz.bars(STEPS, f[STEPS], ylabel="F-score on real shapes", height=220)

# %% [markdown]
# ### Beside the published one
#
# The paper has other shapes, a scale that it does not state, and far longer training. **Compare the order
# within a column, never the numbers across columns.** All three are Chamfer distances after ICP.

# %%
published = captioned(oe.results("single-image", "published"))
ours = {"built-in": built_in["Chamfer (ICP)"], "ModelNet10": real["Chamfer (ICP)"]}
pandas.DataFrame({"published": published["Chamfer"]} | ours).loc[published.index].round(2)

# %% [markdown]
# ### Which claims held?
#
# Each of the paper's claims compares two numbers, so we can ask the stored tables.


# %%
def claims(rows):
    after = rows["Chamfer (ICP)"]
    papers = ["PointSetGen", "AtlasNet", "Adaptive O-CNN"]
    return {
        "patches beat PointSetGen": after["Adaptive O-CNN"] < after["PointSetGen"],
        "patches beat AtlasNet": after["Adaptive O-CNN"] < after["AtlasNet"],
        "patches beat OctGen's voxels": after["Adaptive O-CNN"] < after["OctGen"],
        "AtlasNet beats PointSetGen": after["AtlasNet"] < after["PointSetGen"],
        "ICP lowers the distance": (after < rows["Chamfer"])[papers].all(),
    }


held = pandas.DataFrame({"built-in": claims(built_in), "ModelNet10": claims(real)})
assert all(held[column].tolist() == [False, False, True, True, True] for column in held)

cars = shape_scores.per_class(oe.results("single-image", "quick", detail=True), "Chamfer (ICP)")["car"]
assert cars["OctGen"] < cars["Adaptive O-CNN"] and f["Adaptive O-CNN"] < f["OctGen"] + 0.01
assert (1 - real["Chamfer (ICP)"] / real["Chamfer"])[published.index].between(0.15, 0.3).all()
held

# %% [markdown]
# - **The main claim did not hold here.** The paper puts patches first of its three rows, and we find them
#   last. A likely cause: the point decoders train on the very distance that is scored, and can hedge with a
#   blur. A tree must decide, and a leg that it drops at a coarse level is gone for good.
# - **Patches beat voxels, but only just,** and with one seed that may be luck. They gain no F-score on the
#   real shapes. The paper compared them on cars, and on our built-in cars the voxels won.
# - **AtlasNet beats PointSetGen**, as published.
# - **ICP helps.** The paper says slightly. On our real shapes it takes off about a fifth to a quarter.
#
# This does not refute the paper. We trained for 1,200 steps, where the method's first release took 350,000.
# And the paper's largest lead is on cars, which ModelNet10 lacks; on tables, it too has PointSetGen ahead.
# `preset="paper"` runs the full experiment, if you have ShapeNet and GPUs.

# %% [markdown]
# ## Exercise
#
# We took `grid_sample` on trust. Write it. A place is (x, y), and −1 and 1 are the *edges* of the picture:
# (−1, −1) is the top left corner of the top left pixel. A pixel's value belongs to its centre. Between
# centres, blend the four pixels around the place, each weighted by (1 − its distance in x) × (1 − its
# distance in y), measured in pixels. A pixel outside the picture counts as 0.
#
# On paper: a 2 × 2 map has the rows (0, 4) and (8, 12). What is read at (−½, −½), (0, 0), (¼, −½) and (1, ½)?


# %%
def bilinear(maps, places):
    """What maps (C, H, W) hold at places (P, 2): (P, C). Do not call grid_sample."""
    raise NotImplementedError


oe.exercises.single_image.check_bilinear(bilinear)

# %% [markdown]
# ## Recap
#
# - A **pinhole camera** divides by distance. Size, distance and the far side are lost, and a **prior** must
#   supply them.
# - A picture's **code** fits any decoder: points, bent squares, voxels or patches.
# - **Retrieval** is the row to beat. Score on unseen shapes, or you measure memory.
# - With a guessed camera, a point in space can **look up** its own features in the picture.
# - **ICP** forgives a small error of pose, by looking at the truth. Report the score without it too.
# - After minutes of training, the paper's lead for patches did not appear. Looking at the picture helped.
#
# That completes Yao and Ma's paper. Next, lesson 14 bends one shape onto another, to find which points belong
# together.
