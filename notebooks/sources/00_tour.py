# %% [markdown]
# # 00 · The tour
#
# **How does a neural network learn from a 3D shape?**
#
# This page runs through the whole story in a few minutes. A mesh becomes points, the points become a tree of
# cells, and the cells become flat patches. Then a network learns to find the parts of a chair, and a table
# says how well it did. You need not follow every line: each step has a lesson of its own, in which you write
# it yourself.
#
# Choose **Run ▸ Run All Cells**, then read from the top. Drag any 3D picture to turn it. You need basic
# PyTorch, and no GPU or download.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import textwrap

import torch

import octree_edu as oe
from octree_edu import viz

# %% [markdown]
# ## A shape, ours or yours
#
# The tour runs on a built-in chair. To take **your own file** along, put its path in `FILE` and run all cells
# again. Or upload it first: drag it into the list of files on the left, and then its bare name is its path.
# Meshes (OBJ, OFF, PLY, STL, GLB) and files of points (XYZ, CSV, PCD, NPY and more) both work, in any units.
#
# A mesh is a list of triangles, and no two artists would cut a chair alike. So we first *scan* it: shoot rays
# from all sides, and keep each point that they hit, with its *normal*, the direction in which the surface
# faces. The colours on the right are those directions. (Lesson 01)

# %%
FILE = None  # for example "my_chair.obj", or r"C:\scans\chair.ply"
KIND = "chair"  # or airplane, car, lamp, octopus, table, vase: used at the end, to find its parts
UP = "z"  # try "y" if your shape lies on its back in the pictures

shape = oe.shapes.make("chair", seed=0) if FILE is None else oe.load(FILE)
cloud = oe.scan(shape, resolution=192)

oe.show(shape, cloud, color=["plain", "normal"], titles=["the shape", "its scan"], up=UP, height=320)

# %% [markdown]
# ## From points to an octree
#
# Image networks work because pixels lie on a grid. So put the shape in a cube, and cut the cube into *cells*.
# But a surface is thin, and nearly all of a fine grid would be air. An **octree** halves the cube along each
# axis, and then halves again *only the cells that hold some of the shape*. The number of halvings is its
# *depth*.
#
# Try it on paper, along one axis that runs from 0 to 1. At depth 3 there are 2³ = 8 cells, and a point's cell
# is its place times 8, rounded down. Which cells do 0.30, 0.35 and 0.90 occupy?
#
# Just two: cells 2 and 7. The code does the same along three axes, and finds exactly the occupied cells of
# the library's octree. (Lessons 02 and 03)

# %%
tree = oe.Octree.from_shape(cloud, depth=6)

unit = tree.cubes[0].to_unit(cloud.points)  # (P, 3): the points, with the cube scaled to run from 0 to 1
cells = (unit * 64).long().clamp(0, 63).unique(dim=0)  # (N, 3): each occupied cell, once

level = tree.level(6)
assert cells.tolist() == sorted(level.coords[level.occupied].tolist())
print(f"The shape occupies {len(cells) / 64**cloud.dim:.0%} of the grid with 64 cells a side.")

# %% [markdown]
# ## From cells to patches
#
# The octree skips the air, but still spends hundreds of tiny cubes on a flat seat. An **adaptive octree**
# fits a small plane in each cell, a *patch*, and stops halving wherever the patch already fits. Pale patches
# are large, and dark ones small. A *node* is a cell that a tree stores, at any depth. (Lesson 04)
#
# Move the slider. Where do the patches keep getting smaller? And how does the saving change with depth?

# %%
depths = range(4, 8)
uniform = {depth: oe.Octree.from_shape(cloud, depth) for depth in depths}
adaptive = {depth: oe.AdaptiveOctree.from_shape(shape, depth) for depth in depths}


def both_trees(depth=6):
    return oe.show(
        viz.draw(uniform[depth], "plain"),
        adaptive[depth],
        titles=[
            f"octree: {uniform[depth].num_nodes:,} nodes",
            f"patches: {adaptive[depth].num_nodes:,} nodes",
        ],
        caption=f"A full grid would have {2 ** (cloud.dim * depth):,} cells.",
        text="the shape as cubes and as patches",
        up=UP,
    )


viz.explore(both_trees, depth=depths)

# %% [markdown]
# To keep the patches, in your file's own units, run
# `oe.geometry.save_mesh(adaptive[7].to_mesh(), "patches.ply")`.
#
# ## A network
#
# On a grid, a *convolution* mixes each cell with its neighbors, and *pooling* merges eight cells into one.
# Both work on an octree too, at the cost of its nodes only. `SegNet` stacks them. It reads the normal in each
# cell, and gives each cell a score for each part: seat, back, leg and arm. (Lessons 05 to 08)
#
# It starts from random weights and trains now, on 16 built-in chairs whose parts are known. Six more chairs
# are *held out*: it is scored on them (the "validation" curves), but never learns from them. Watch the loss,
# its measure of being wrong, fall.

# %%
PARTS = oe.parts("chair")
chairs = [oe.scan(oe.shapes.make("chair", seed), resolution=48) for seed in range(1, 23)]
training, held_out = chairs[:16], chairs[16:]

torch.manual_seed(0)
model = oe.models.SegNet(parts=len(PARTS), depth=5)
history = oe.fit(
    model, training, steps=100, batch_size=4, augment=oe.data.Jitter(), validation=held_out, validate_every=20
)
assert history["val_accuracy"].iloc[-1] > 0.7

# %% [markdown]
# Here it is at work on the held-out chairs. Step through them: does it go wrong in the middle of a part, or
# where two parts meet? Which part is hardest?

# %%
RED, GREY = torch.tensor([[0.75, 0.05, 0.1], [0.85, 0.85, 0.85]])


def predict(chair):
    """The most probable part (P,) at each point of a cloud."""
    return model.probabilities(chair, chair.points).argmax(1)


def compare(chair):
    guess = predict(chair)
    wrong = guess != chair.labels
    return oe.show(
        chair,
        viz.draw(chair, guess, parts=PARTS),
        viz.draw(chair, torch.where(wrong[:, None], RED, GREY)),
        parts=PARTS,
        titles=["truth", "prediction", f"errors: {wrong.float().mean():.0%} of the points"],
        text="a chair's true parts, the predicted ones, and the errors",
    )


viz.explore(lambda chair: compare(held_out[chair]), chair=range(len(held_out)))

# %% [markdown]
# ## A table
#
# A picture can be picked to flatter, so papers give a table. *Accuracy* is the share of points with the right
# part. It hardly notices a small part, so **IoU** (intersection over union) scores each part by itself and
# then averages: of the points that the truth *or* the network calls "leg", what share do *both* call "leg"?
# (Lesson 09)
#
# A score means little without something to beat. The cheapest rival gives every point the commonest label.


# %%
def scores(method):
    """Accuracy and IoU in percent, as means over the held-out chairs."""
    pairs = [(method(chair), chair.labels) for chair in held_out]
    each = [[oe.metrics.accuracy(*pair), oe.metrics.iou(*pair, len(PARTS))] for pair in pairs]
    return 100 * torch.tensor(each).mean(0)


commonest = torch.cat([chair.labels for chair in training]).bincount().argmax()
table = {
    "commonest label": scores(lambda chair: commonest.expand(len(chair))),
    "your network": scores(predict),
}
assert (table["your network"] > table["commonest label"] + 15).all()

viz.bars(["accuracy", "IoU"], table, ylabel="%", height=220)

# %% [markdown]
# Built-in chairs are cleaner than real ones, so that is no benchmark. The next table is **stored, not
# computed here**. It comes from the same steps on real meshes, with more methods and longer training.
# `O-CNN(5)`, an *octree convolutional neural network* of depth 5, has the design that you just trained.
# Lesson 09 explains the other rows and the second IoU, why the deeper network is not ahead, and how to
# measure them yourself.

# %%
measured = oe.results("segmentation", "laptop")
print(textwrap.fill(measured.attrs["about"], 105))
measured[["accuracy", "IoU", "IoU (present)"]]

# %% [markdown]
# ## Break it
#
# Has the network learned what a chair is? Turn one upside down.

# %%
upright = held_out[0]
half_turn = torch.tensor([1, -1, -1])
upside_down = oe.Cloud(upright.points * half_turn, upright.normals * half_turn, upright.labels)

before, after = (oe.metrics.accuracy(predict(each), each.labels) for each in (upright, upside_down))
assert after < before - 0.2
compare(upside_down)

# %% [markdown]
# It has learned something more like "legs are at the bottom". A network knows only what its training shapes
# showed it, and the table gave no warning, because the held-out chairs stood upright too.
#
# ## The parts of your shape
#
# Your file may lie any way up, so it needs a sturdier network. Here we **switch to shipped weights**, which
# come with the library: `oe.segment` was trained beforehand, for much longer, and first turns each shape to a
# standard pose. It too has seen only built-in shapes, so expect mistakes on an unusual one.

# %%
found = oe.segment(shape, KIND)  # a part for each face of a mesh, or each point of a cloud
again = oe.segment(upside_down, "chair")
assert oe.metrics.accuracy(again, upside_down.labels) > 0.75

oe.show(
    viz.draw(shape, found, parts=oe.parts(KIND)),
    viz.draw(upside_down, again, parts=PARTS),
    titles=[f"the {KIND} from the top of this page", "the chair that fooled our network"],
    text="the parts that the shipped network finds in both",
    up=UP,
    height=320,
)

# %% [markdown]
# ## Exercise
#
# An octree is a stack of grids, each twice as coarse as the one below. Climb one step. Given the occupied
# cells of one depth, find those of the depth above, each once, in any order.
#
# On paper first: at depth 3, our points 0.30, 0.35 and 0.90 occupied cells 2 and 7. Which do they occupy at
# depth 2, where there are four cells? Could you have told from the 2 and the 7 alone?
#
# Replace the `raise` line by your code, and run the cell with Shift+Enter.


# %%
def coarser(cells):
    """Occupied cells (N, 3), as whole numbers, to the occupied cells (fewer, 3) of the depth above."""
    raise NotImplementedError


oe.exercises.tour.check_coarser(coarser)

# %% [markdown]
# ## Recap
#
# - A **scan** turns a mesh into points with normals.
# - An **octree** keeps the cells near the surface and skips the air. **Patches** also skip the flat parts.
# - A network can **convolve and pool** on the tree as it would on an image.
# - A **table** needs held-out shapes and a rival, and speaks only for shapes like its own.
#
# The lessons are meant to be read in order, from 01. They rebuild three papers, and test their claims:
#
# - **The segmentation paper**, by Yang, Li, Han, Han and Tao, finds parts with an octree (lessons 08 and 09).
# - **The patch paper**, by Yao and Ma (2022), reads and writes shapes as patches (04, and 10 to 13).
# - **The correspondence paper** finds the same point on two shapes (14 to 16). Our copy names no authors.
#
# You need not read them. Each lesson says which one it means by "the paper", and what you need from it.
#
# A finished lesson keeps up to 1 GB of memory until its kernel is shut down, and Binder stops at 2 GB. So
# there, choose **Kernel > Shut Down All Kernels** before you open the next one.
#
# | To learn about | Go to |
# |---|---|
# | scans, grids and trees | [01](01_shapes.ipynb), [02](02_quadtrees.ipynb), [03](03_octrees.ipynb) |
# | patches | [04](04_patches.ipynb) |
# | layers and a first network | [05](05_convolution.ipynb), [06](06_network.ipynb) |
# | making them fast | [07](07_fast.ipynb) |
# | parts, and the table | [08](08_segmentation.ipynb), [09](09_crf.ipynb) |
# | networks that read and write patches | [10](10_encoder.ipynb), [11](11_decoder.ipynb) |
# | whole shapes from scans and pictures | [12](12_completion.ipynb), [13](13_single_image.ipynb) |
# | matching two shapes | [14](14_registration.ipynb), [15](15_views.ipynb), [16](16_correspondence.ipynb) |
