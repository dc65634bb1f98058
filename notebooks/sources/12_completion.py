# %% [markdown]
# # 12 · Completion and closed surfaces
#
# **A scanner never sees everything. How can a network add what is missing, and not spoil what is there?**
#
# This is *completion*. Yao and Ma (2022, "the paper") use lesson 11's autoencoder for it, with a broken scan
# as the input and the whole shape as the target. You will see what that costs, and mend it with a few lines.
# Then you close the last gaps, the cracks between the patches, to get a solid that could be printed.
#
# You need keys from lessons 02 and 03, the U-Net of lesson 08, and the decoder and its scores from lesson 11.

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

import octree_edu as oe
from octree_edu import viz
from octree_edu.data.samples import Sample
from octree_edu.experiments import completion, shape_scores, shape_sets, shape_table
from octree_edu.geometry import Cube, knn
from octree_edu.geometry.partial import partial_scan
from octree_edu.models import guided
from octree_edu.tree import closing
from octree_edu.tree.features import cell_means

# %% [markdown]
# ## Partial scans
#
# Lesson 01's scanner looked from all sides and made no mistakes. `partial_scan` follows the paper in spoiling
# that: it takes only 3 to 5 views, cuts holes where a real scanner might meet a dark or shiny spot, and moves
# each point a little along its ray. Since we spoil the scan ourselves, we know the right answer for free.
#
# Call a true point *seen* if the scan comes within the F-score's threshold of it.


# %%
def covered(sample, answer):
    """(10000,) bool: the true points that an answer comes near, within 0.02 of the shape's diagonal."""
    return knn(shape_scores.points_of(answer), sample.points(seed=1))[0][:, 0] <= 0.02 * sample.diagonal


chair = Sample.built_in("chair", 1000)
scan = partial_scan(chair.mesh, seed=1, views=3)
seen = covered(chair, scan.points)
assert 0.5 < seen.float().mean() < 0.99

truth = viz.draw(oe.Cloud(chair.points(seed=1)), ~seen, parts=["seen", "unseen"])
titles = ["the scan", f"the true surface: {seen.float().mean():.0%} seen"]
oe.show(scan, truth, titles=titles, text="a partial scan, and what it missed", height=280)

# %% [markdown]
# ## What a code forgets
#
# Most of the answer is already in the input. Yet in an autoencoder all of it must pass through 128 numbers,
# where the scan fills thousands of cells. Training spends those numbers on the ways in which its shapes
# usually differ. So the code can say "a chair, so wide, with arms", but it has no words for what is new.
#
# Try lesson 11's **shipped autoencoder** on the easiest case, with nothing missing at all. Only, someone has
# left a ball on the seat.

# %%
surface = oe.scan(chair.mesh)
upward = surface.points[(surface.normals[:, 2] > 0.9) & (surface.points[:, :2].norm(dim=1) < 0.15)]
centre = upward[upward[:, 2].argmax()] + torch.tensor([0, -0.1, 0.2])
ball = trimesh.creation.icosphere(radius=0.2).apply_translation(centre.numpy())

given = oe.AdaptiveOctree.from_shape(chair.mesh + ball, depth=6, bounds=(-1, 1))
returned = oe.pretrained.network("autoencoder")(given)


def reached(points, tree):
    """The share of points (P, 3) that a tree's patches come near, at the scale of this chair."""
    return float((knn(tree.to_points().points, points)[0] < 0.02 * chair.diagonal).double().mean())


survives = reached(torch.tensor(ball.vertices[ball.vertices[:, 2] > float(centre[2])]), returned)
assert survives < 0.5  # of its upper half; the lower is near the seat anyway

titles = ["in", f"out: {survives:.0%} of the ball's top is there"]
oe.show(given, returned, titles=titles, text="a chair with a ball, before and after the code", height=280)

# %% [markdown]
# The network does not copy. It draws the nearest thing that it knows, and so it would redraw the seen part of
# a scan too, less well than the scanner did.
#
# ## Skip connections between two trees
#
# Lesson 08's U-Net had the cure: hand the encoder's features at each level straight to the decoder. There,
# both halves worked on one tree, so row 7 here was row 7 there. Now there are **two trees**. The decoder's
# has nodes in the holes, where the scan's has none, and lacks those under a large patch or a speck of noise.
#
# What the two share is space, and a **key** names a place. On paper, for one level of two quadtrees:
#
# | the scan's keys | 4 | 5 | 6 | 7 | 12 | 13 | 14 | 15 |
# |---|---|---|---|---|---|---|---|---|
# | its features | 10 | 20 | 30 | 40 | 50 | 60 | 70 | 80 |
#
# The decoder has keys 8 to 15. What should each of its nodes get? What would it get by row?
#
# Lesson 02's `find` does the look-up: a binary search, and one comparison. A key begins with its shape's
# place in the batch, so this works for batches as it stands.


# %%
def by_key(x, their_keys, keys):
    """Features x (M, C) at their_keys (M,), looked up at keys (N,): (N, C), 0 where there is no node."""
    rows = torch.searchsorted(their_keys, keys).clamp(max=len(their_keys) - 1)
    return x.index_select(0, rows) * (their_keys[rows] == keys)[:, None]


features = 10 * torch.arange(1, 9)[:, None]
print(by_key(features, torch.tensor([4, 5, 6, 7, 12, 13, 14, 15]), torch.arange(8, 16))[:, 0].tolist())

source, target = oe.Octree.from_shape(scan, depth=6, bounds=(-1, 1)).level(6), chair.patches.level(6)
x = torch.randn(len(source), 3)
assert torch.equal(by_key(x, source.keys, target.keys), guided.rows_at(x, source, target))

# %% [markdown]
# A zero is news too: it says that the scanner saw nothing here, and the node must go by its parent and its
# neighbors. Keys mean the same only **in the same cube**, which is why both trees have `bounds=(-1, 1)`.
#
# That is all that our `Completer` adds to lesson 11's decoder: before each level's convolution, it adds these
# *hints* to the features. There is no code. Its encoder stops at level 2, and the decoder starts from there.


# %%
def guidance(model, scan, fetch=by_key):
    """For the Octree of a scan: the decoder's first features, and a function from a level to its hints."""
    # Each cell's mean normal, and the mean place of its points, from -1 to 1 across the cell.
    means = cell_means(torch.cat([scan.normals, 2 * scan.offsets], 1), scan.point_rows, len(scan.finest))
    signal = torch.cat([means, scan.finest.occupied[:, None]], 1)  # (N, 7): which way, where, and whether
    found = model.encoder(scan, {scan.depth: signal})  # a dict from each depth to its features
    expected = model.kinds[0].repeat(scan.batch_size, 1)  # learned: what is usual in each cell of level 2
    x = model.start(found[2] + expected, scan.level(2))
    return x, lambda level: fetch(found[level.depth], scan.level(level.depth).keys, level.keys)


def loss(model, batch):
    scan, whole = batch
    x, hints = guidance(model, scan)
    return model.decoder.loss(x, whole, hints)  # lesson 11's losses, along the true tree


def samples(seeds):
    return [Sample.built_in(kind, seed, depth=5) for kind in ("chair", "table") for seed in seeds]


train, test = samples(range(7)), samples(range(1000, 1003))
pairs = [(completion.scan_cells(sample), sample.patches) for sample in train]

torch.manual_seed(0)
model = oe.models.Completer(depth=5)
assert torch.allclose(loss(model, pairs[0])["loss"], model.loss(pairs[0])["loss"], atol=1e-4)

# %% [markdown]
# Train it for real, on 14 scans. Then the paper's network gets the same scans and the same number of steps.

# %%
budget = shape_table.Budget("lesson", depth=5, steps=100, batch_size=4)
history = oe.fit(model, pairs, budget.steps, batch_size=budget.batch_size, loss=loss, learning_rate=0.005)
assert history["loss"].tail(20).mean() < 0.6 * history["loss"].iloc[0]

papers = completion.METHODS["Adaptive O-CNN"]
through_code = papers.trained(train, budget)

# %% [markdown]
# ## The table, row by row
#
# Lesson 11's rows return, and retrieval now searches with the scan. One row is new, and it is the one to
# beat: **the scan itself**, handed back untouched. A method that scores worse has done harm.


# %%
@torch.no_grad()
def completed(sample, fetch=by_key):
    tree = completion.scan_cells(sample)
    x, hints = guidance(model, tree, fetch)
    return model.decoder(x, tree.cubes, hints)


def scored(rows):
    """A table with the mean scores of each list of answers."""
    means = {name: pandas.DataFrame(map(shape_scores.score, row, test)).mean() for name, row in rows.items()}
    return pandas.DataFrame(means).T[["Chamfer", "F-score"]]


shapes = shape_sets.ShapeSet("ours", train, test)
rows = {name: completion.METHODS[name](shapes, budget) for name in ("always one shape", "retrieval")}
rows["the scan itself"] = [sample.scan.points for sample in test]
rows["through a code"] = list(papers.answers(through_code, test, budget))
rows["with skips"] = [completed(sample) for sample in test]
table = scored(rows)
assert table["F-score"]["with skips"] > table["F-score"][["through a code", "retrieval"]].max() + 0.1

charts = [viz.bars(table.index, table[name], title=name) for name in table]
oe.show(*charts, height=260, text="Chamfer distance and F-score of five rows")

# %% [markdown]
# After seconds of training, skips are about level with the scan, and the code is far behind. But one score
# hides that there are two jobs: to keep what was seen, and to add what was not. Measure the recall on each
# part of the true surface by itself.

# %%
names = ["the scan itself", "through a code", "with skips"]
found = {name: torch.cat(list(map(covered, test, rows[name]))) for name in names}
seen = found["the scan itself"]
recall = {
    part: [100 * found[name][mask].float().mean() for name in names]
    for part, mask in {"seen: kept": seen, "unseen: added": ~seen}.items()
}
_, by_code, by_skips = recall["seen: kept"]
assert by_skips > max(85, by_code + 10) and recall["unseen: added"][2] > 5

viz.bars(names, recall, ylabel="recall, %", height=220)

# %% [markdown]
# The code loses much of what it was shown. Skips keep nearly all of it, even on shapes that are new, because
# "put a patch where the points are" is a local rule, and every cell of every scan teaches it. Adding is
# harder: both miss much of what was unseen, and which does better changes with the scans. That takes knowing
# what chairs are like, and for that 14 shapes are few.
#
# ## Cut a hole, and watch it fill
#
# So we **switch to shipped weights**. `oe.complete` is the same network at depth 6, trained beforehand on
# some 500 built-in shapes, with a new scan at every step. It is also told the category. This chair is new to
# it.
#
# Click the scan to move the hole. The black points are withheld, and the patches in their place are orange.
#
# - Cut the middle of the seat, and then an edge. How large a hole can it fill?
# - Cut into an arm, and then take a whole leg. Which is harder, and why?

# %%
whole = partial_scan(chair.mesh, views=8, holes=0, resolution=64)
SEAT = tuple((centre - torch.tensor([0, 0, 0.2])).tolist())


def within(points, place, radius):
    return (points - torch.tensor(place)).norm(dim=1) < radius


def cut(place, radius=0.25):
    hole = within(whole.points, place, radius)
    patches = oe.complete(whole[~hole], "chair").to_patches()
    return oe.show(
        viz.overlay(whole[~hole], viz.draw(whole[hole], "black", size=2)),
        viz.draw(patches, within(patches.corners.mean(1), place, radius), parts=["seen", "filled in"]),
        titles=["the scan", "oe.complete"],
        text="a scan with a hole, and its completion",
        bounds=(-1, 1),
        eye=(0.7, -1.1, 1),
        height=340,
    )


hole = within(whole.points, SEAT, 0.25)
filled = oe.complete(whole[~hole], "chair")
assert reached(whole.points[hole], filled) > 0.8

viz.explore(cut, place=viz.Pick([round(x, 1) for x in SEAT], panel=0), radius=[r / 20 for r in range(3, 13)])

# %% [markdown]
# ## Break it
#
# First the mistake that the keys are there to prevent: give your own network its hints **by row**. It raises
# no error, so long as the sizes are made to fit. Then ask the shipped one for too much, and take away **half
# of the chair**.


# %%
def by_row(x, their_keys, keys):
    return x[torch.arange(len(keys)) % len(x)]


mixed_up = [completed(sample, by_row) for sample in test]
right, wrong = table["F-score"]["with skips"], scored({"by row": mixed_up})["F-score"]["by row"]
assert wrong < right - 0.15

half = whole[whole.points[:, 0] < 0]
other_half = whole.points[whole.points[:, 0] > 0.1]
guess = oe.complete(half, "chair")
regained = reached(other_half, guess)
assert regained < 0.5

oe.show(
    rows["with skips"][0],
    mixed_up[0],
    guess,
    titles=[f"by key: F-score {right:.2f}", f"by row: {wrong:.2f}", f"half a chair: {regained:.0%} regained"],
    text="hints by key, hints by row, and half a chair completed",
    height=260,
)

# %% [markdown]
# By row, one extra family early in the order shifts every hint after it to another place. And the shipped
# network does not think of a mirror, as you would. It fits its cube to what it is given, and takes half a
# chair for a narrow one. Whatever it adds is a guess, and must not pass for a measurement.
#
# ## Cracks
#
# Even a perfect answer is not a solid. Each patch is fitted alone, and nothing makes it meet its neighbors.
# The paper leaves that to later repair. Stitching edges of many sizes together is hard, so we ask another
# question, for any place $q$ in space: **how far in front of the surface is it?**
#
# Spread samples $p_i$ over the patches. Each has its own opinion, the height $n_i \cdot (q - p_i)$. Average
# them, with weights that fall off with distance. The result is a **signed field**, negative inside. It has no
# jumps, so one cannot get from inside to outside without crossing a zero: its zeros are a surface with no
# cracks.
#
# On paper, with lengths in finest cells: one sample is at (−1, 0), the other across a crack at (1, 0.4), and
# both face up. What are their two heights at $q$ = (0, 0.2), and what is the field?
#
# A **thin plate** (lesson 11) has air on both sides, so "behind it" does not mean inside. It gets a *slab* in
# place of heights: inside is all that lies within 0.75 cells of its samples.

# %%
SLAB = 0.75


def blend(places, points, normals, blur=1.2):
    """The field (Q,) at places (Q, dim), from the 16 nearest samples (S, dim) and their normals."""
    distances, near = knn(points, places, k=min(16, len(points)))  # (Q, K)
    heights = ((places[:, None] - points[near]) * normals[near]).sum(2)
    # Bell-curve weights, as in lesson 09, which softmax scales to add up to 1. blur is the bell's width.
    return ((-((distances / blur) ** 2)).softmax(1) * heights).sum(1)


def slab(places, points):
    return knn(points, places)[0][:, 0] - SLAB


two, up = torch.tensor([[-1, 0], [1, 0.4]]), torch.tensor([[0.0, 1], [0, 1]])
assert blend(torch.tensor([[0, 0.2]]), two, up).abs() < 1e-6

# The same step in 3D, against the library: as the top of a solid, and as a thin plate.
points = torch.from_numpy(np.random.default_rng(0).uniform(-3, 3, (100, 3)))
points[:, 2] = 0.4 * (points[:, 0] > 0)
normals = torch.tensor([0.0, 0, 1]).double().expand(100, 3)
places = (points + 0.6 * normals)[points[:, 0] > 0]
for thin, ours in ((False, blend(places, points, normals)), (True, slab(places, points))):
    field = closing.Field(points.numpy(), normals.numpy(), np.ones(100), np.full(100, thin))
    assert np.allclose(field(places.numpy(), filled=False), ours)

# %% [markdown]
# Here is a frying pan in 2D: seven badly fitted patches, and a thin one for the handle. Blue is inside, and
# the white line between blue and red is the closed surface. To join pan and handle we take the minimum of
# their fields, which is negative wherever either is.
#
# - Without the slab, what does the handle's one normal claim about the space under it?
# - Lower the blur, and raise it. What happens at the cracks, and what to the corners?

# %%
random = np.random.default_rng(3)
angles = 2 * np.pi * (np.arange(7)[:, None] + [0.08, 0.92]) / 7
rim = random.uniform(3.2, 4.2, (7, 2, 1)) * np.stack([np.cos(angles), np.sin(angles)], 2) - [2.5, 0]
starts, ends = torch.from_numpy(np.concatenate([rim, [[[6.5, 1], [1.2, 0.3]]]])).unbind(1)
outward = torch.nn.functional.normalize((ends - starts).flip(1) * torch.tensor([1, -1]))

along = torch.linspace(0, 1, 8).double()[:, None]
points = torch.lerp(starts[:, None], ends[:, None], along).flatten(0, 1)  # 8 samples on each patch
normals, thin = outward.repeat_interleave(8, 0), torch.arange(64) >= 56
coords = torch.cartesian_prod(torch.arange(64), torch.arange(8, 56))
places = (coords.double() + 0.5) / 4 - 8


def pan(blur=1.2):
    fields = {
        "planes alone": blend(places, points, normals, blur),
        "with a slab": blend(places, points[~thin], normals[~thin], blur).minimum(slab(places, points[thin])),
    }
    drawn = viz.segments(starts, ends, "black"), viz.arrows((starts + ends) / 2, outward, "black", width=1)
    cube = Cube((-8.0, -8.0), 16.0)
    panels = [viz.overlay(viz.cells(coords, 6, f.clamp(-1, 1), cube=cube), *drawn) for f in fields.values()]
    return oe.show(*panels, titles=list(fields), limits=(-1.5, 1.5), text="two signed fields", height=320)


viz.explore(pan, blur=[0.1, 0.3, 0.6, 1.2, 2, 4])

# %% [markdown]
# `to_mesh(watertight=True)` does this in 3D. A standard method, *marching cubes*, then reads the field at the
# corners of a grid, and puts triangles wherever the sign changes. It walks along the surface, so it never
# visits the volume. The slab is thick enough that no plate can slip between the grid's points.
#
# A mesh is *watertight* if every edge belongs to exactly two triangles. Then it has no gaps, and encloses a
# volume. Close the completed chair, and a sheet that is far thinner than a cell.

# %%
cracked, solid = filled.to_mesh(), filled.to_mesh(watertight=True)
assert not cracked.is_watertight
assert solid.is_watertight and solid.is_winding_consistent and solid.volume > 0
edge = filled.cubes[0].size / 2**6
assert knn(filled.to_points(50_000).points, torch.tensor(solid.vertices))[0].mean() < edge

sheet = trimesh.creation.box([1.43, 1.43, 0.005]).apply_translation([0, 0, 0.02])
plate = oe.AdaptiveOctree.from_shape(sheet, depth=5, bounds=(-1, 1))
closed = plate.to_mesh(watertight=True)
assert plate.to_patches().thin.all() and closed.is_watertight
print(f"a sheet {0.005 * 16:.2f} cells thick comes back {closed.extents[2] * 16:.1f} cells thick")

oe.show(
    cracked,
    solid,
    color="plain",
    titles=["patches", "closed"],
    text="patches, and the closed mesh",
    height=320,
)

# %% [markdown]
# The price is rounded edges, and thin parts that are thicker than they were. `solid.export("chair.stl")`
# saves it.
#
# ## The whole table
#
# We **switch to stored results**, measured on real shapes by the procedure that you followed above.
# `oe.reproduce("completion", preset="quick")` trains every row on built-in shapes, with no download.
# "Adaptive O-CNN" is the paper's network, "Uniform O-CNN" the same without early leaves, and "ours" has the
# skips.

# %%
measured = oe.results("completion", "laptop")
print(textwrap.fill(measured.attrs["about"], 105))
measured[["Chamfer", "table", "chair", "F-score", "code"]]

# %% [markdown]
# ## Did the paper's claim hold?
#
# The paper has no table for completion, so there is none to set beside ours. It shows cars at depth 7, and
# says that the adaptive network comes closer to the truth, while the uniform one leaves some holes open.

# %%
errors, f_scores = measured[["table", "chair"]], measured["F-score"]
assert (errors.loc["Adaptive O-CNN"] < errors.loc["Uniform O-CNN"]).all()
assert f_scores["Adaptive O-CNN"] > f_scores["Uniform O-CNN"]
assert (errors.loc["the scan itself"] < errors.loc["Adaptive O-CNN"]).all()
assert (errors.loc["ours"] < errors.loc["the scan itself"]).all()
assert f_scores["ours"] > f_scores["the scan itself"] > f_scores["Adaptive O-CNN"]

for name in ("Uniform O-CNN", "the scan itself", "ours"):
    ratio = measured.Chamfer[name] / measured.Chamfer["Adaptive O-CNN"]
    print(f"{name}: {ratio:.2f} times the Chamfer distance of Adaptive O-CNN")

# %% [markdown]
# **Adaptive beats uniform here too**, in both classes and by both scores. The gap is modest and rests on one
# seed, so take it as agreement and not as proof.
#
# **But both lose to doing nothing.** The untouched scan is closer to the truth than either, a comparison that
# the paper does not make. At this budget, what the code forgets outweighs what it fills in. The paper trained
# for far longer, which may change that.
#
# **Only the row with skips improves on its input.** It has the same kind of decoder, and the same losses.
# What changed is the way by which the scan reaches it.
#
# ## Exercise
#
# The nearest planes know little about a place that is far from all of them, as in the middle of a wide hole.
# So the library's field has a third part, the **winding number**. Stand at a place, and add up the angles
# under which you see the segments, each from its first end to its second, anticlockwise counting as positive.
# Divide by a full turn. A closed outline gives 1 inside and 0 outside, and a hole only blurs that.
#
# On paper: what is it at the centre of a square? And with one side missing? For two vectors $a$ and $b$, the
# angle from $a$ to $b$ is $\operatorname{atan2}(a_x b_y - a_y b_x,\; a \cdot b)$. `torch.atan2(y, x)` is the
# angle of the point (x, y), from −π to π.


# %%
def winding_number(segments, places):
    """Segments (L, 2, 2), each a first and a second end, and places (Q, 2), to winding numbers (Q,)."""
    raise NotImplementedError


oe.exercises.completion.check_winding_number(winding_number)

# %% [markdown]
# ## Recap
#
# - Completion has two jobs: **keep** what was seen, and **add** what was not. The row to beat is the scan
#   itself.
# - A short **code** redraws everything from memory, and so loses what the scan saw.
# - **Skip connections** between two trees go **by key**, in a shared cube, with zeros where the scan has no
#   node.
# - Blending the planes gives a **signed field**, whose zeros have no cracks. **Thin plates** get a slab.
#
# Next, lesson 13 takes away the scan too, and grows a shape from one picture.
