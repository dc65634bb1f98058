# %% [markdown]
# # 16 · The correspondence table
#
# **Here is a point on one chair. Where is the same point on another, and how good is your answer?**
#
# An answer for every point is a *map*. Lesson 14 made maps from part labels, and lesson 15 learned from those
# to describe a point by its views. Now you score maps, and fill in a table from a random guess upwards. Their
# paper, on correspondence, ends by naming its own faults: its views are redundant, and they lose how the
# surface hangs together. The last two rows mend those. Then you see which of its claims hold on real shapes.
#
# You need lessons 14 and 15, and the U-Net of lesson 08.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import textwrap
from itertools import permutations

import pandas
import torch
import trimesh

import octree_edu as oe
from octree_edu import matching, viz
from octree_edu.experiments import correspondence
from octree_edu.experiments.landmark_sets import LandmarkSet

# %% [markdown]
# ## One error, on paper
#
# A few points, the *landmarks*, have been marked on both shapes. A map sends the source's landmark somewhere
# on the target, and its error is the distance from there to the target's own landmark. That distance is
# *geodesic*: along the surface. The top and the underside of a seat are close through the wood, but nobody
# would call them the same place.
#
# Take a cube of edge 1. The truth is one corner, and the map answers with the opposite one. Through the cube
# that is √3. How far is it for an ant? Unfold two faces into a rectangle of 2 by 1, and draw the diagonal.
#
# The error should not depend on units, so it is divided by a size. **The paper's text says the area; its
# formula says the square root of the area.** Only one can be right. Blow the cube up and see which.

# %%
for edge in (1, 10):
    cube = trimesh.creation.box([edge] * 3)  # vertices 0 and 7 are opposite corners
    walk = 5**0.5 * edge
    print(f"edge {edge:2}: over the area {walk / cube.area:.3f}, over its root {walk / cube.area**0.5:.3f}")

    error = oe.metrics.GeodesicError(cube, truth=[0])
    assert abs(error.strict([7]) - walk / cube.area**0.5) < 0.02

# %% [markdown]
# ## The exam
#
# We train on 12 built-in chairs, and hold out three. Each of those is mapped to each other one: six maps.
# Every map gets three scores.
#
# - **Strict** is the mean error, as above.
# - **Symmetric** forgives a left foot that is sent to a right foot: the error is to the nearest landmark of
#   the same *group*, a set of look-alikes such as those two feet. On a square table, nothing else would be
#   fair.
# - **Coverage** is the share of the target that has a match nearby. You will see why we need it.
#
# The matchers read a `Surface`: 2,048 evenly spread points with normals, centred and scaled to one size.

# %%
chairs = LandmarkSet("quick", folder=None)
training, held_out = chairs.train("chair"), chairs.test("chair")[:3]
meshes = [each.mesh for each in held_out]  # bare: no labels, no landmarks
surfaces = [matching.Surface(mesh) for mesh in meshes]

marks = [list(each.marks.values()) for each in held_out]  # each landmark's vertex
groups = [[list(held_out[0].marks).index(name) for name in group] for group in held_out[0].groups]
errors = [oe.metrics.GeodesicError(mesh, own, groups) for mesh, own in zip(meshes, marks, strict=True)]
spread = [each.nearest_places(each.points[:256], each.normals[:256]) for each in surfaces]
table, maps = pandas.DataFrame(columns=["strict", "symmetric", "coverage"], dtype=float), {}


def add_row(name, match):
    """Score `match(i, j)`, which gives a vertex of chair j for each vertex of chair i."""
    maps[name] = {(i, j): match(i, j) for i, j in permutations(range(3), 2)}
    scores = [
        [
            errors[j].strict(found[marks[i]]).mean(),
            errors[j].symmetric(found[marks[i]]).mean(),
            oe.metrics.coverage(meshes[j], found[spread[i]]),
        ]
        for (i, j), found in maps[name].items()
    ]
    table.loc[name] = torch.tensor(scores).mean(0).tolist()


add_row("random vertex", lambda i, j: matching.random_map(surfaces[i], surfaces[j]))
assert table.loc["random vertex", "strict"] > 0.35

# %% [markdown]
# ## Rivals
#
# **PCA alignment** learns nothing. (PCA, *principal component analysis*, is the usual name for finding
# principal axes.) Lay the two shapes' axes on each other, in whichever of lesson 14's 24 ways fits best, and
# take the nearest vertex. A method that cannot beat these few lines is not worth its cost.

# %%
from octree_edu.matching.alignment import cube_turns, principal_axes


def pca_map(a, b):
    turns = principal_axes(a.points.numpy()).T @ cube_turns() @ principal_axes(b.points.numpy())
    turns = torch.from_numpy(turns).float()  # (24, 3, 3)
    gaps = torch.cdist(a.points[:512] @ turns, b.points[:512]).square()  # (24, 512, 512)
    best = (gaps.amin(1).mean(1) + gaps.amin(2).mean(1)).argmin()  # the least Chamfer distance
    return oe.geometry.knn(b.places, a.places @ turns[best])[1][:, 0]  # places: the mesh's vertices


add_row("PCA alignment", lambda i, j: pca_map(surfaces[i], surfaces[j]))
assert torch.equal(maps["PCA alignment"][0, 1], matching.pca_map(surfaces[0], surfaces[1]))

# %% [markdown]
# The paper has two rivals of its own, and we build something like each.
#
# - **Part prior**, after van Kaick et al. Each point has hand-made numbers, such as thickness and distances
#   along the surface. A small classifier guesses its part from them, and the point goes to the one that is
#   most alike in numbers and part.
# - **ZoomOut** stands in for a method that our copy of the paper does not identify. A surface can vibrate
#   like a drum, in patterns that bending does not change. It matches the two surfaces' slowest patterns, and
#   then ever faster ones. So it assumes that one shape is the other, bent but not stretched: *isometric*.

# %%
PARTS = len(oe.parts("chair"))
seen = [matching.Surface(mesh) for mesh in training]

torch.manual_seed(0)
prior = matching.PartPrior(PARTS)
history = oe.fit(prior, prior.examples(seen), steps=200, batch_size=4, progress=False)
hand_made = [prior.describe(each) for each in surfaces]
add_row("part prior", lambda i, j: matching.nearest_map(surfaces[i], surfaces[j], hand_made[i], hand_made[j]))

spectra = [matching.Spectrum(each) for each in surfaces]
add_row("ZoomOut", lambda i, j: matching.zoomout_map(spectra[i], spectra[j]))

# %% [markdown]
# ## A whole shape at once
#
# Lesson 15 drew every point's views anew, though neighbors see nearly the same. An octree network shares that
# work: one pass gives each point a vector. Ours reads the hand-made numbers, which no turn changes, and
# learns from the same registered pairs as the views did. Its loss is a multiple-choice test: each point must
# pick its partner out of *all* the points of the other shape. That is a cross-entropy, the "matching" curve.
# It also learns to name each point's part, and "parts" is its accuracy at that.

# %%
pairs = matching.training_pairs(training, points=1000, partners=2)
torch.manual_seed(0)
network = matching.ShapeDescriptor(PARTS)
history = oe.fit(network, matching.pair_examples(seen, pairs), 150, batch_size=2, augment=matching.turn_pair)

learned = [network.describe(each) for each in surfaces]  # unit vectors for the first 1,024 points
add_row("our descriptor", lambda i, j: matching.nearest_map(surfaces[i], surfaces[j], learned[i], learned[j]))
assert table.loc["our descriptor", "symmetric"] < 0.6 * table.loc["random vertex", "symmetric"]

# %% [markdown]
# **Click a point on the left chair.** The right one shows how similar each of its points is.
#
# - Pick a foot. How many places light up?
# - Pick the middle of the seat, then a corner. Which is easier to find again?
# - Switch to the hand-made numbers. What has training changed?

# %%
from torch.nn.functional import normalize

from octree_edu.geometry.geodesics import places_of

vertices = [places_of(mesh) for mesh in meshes]
owners = [each.nearest_points(each.places, each.place_normals, 1024)[1][:, 0] for each in surfaces]
kinds = {"learned": learned, "hand-made": [normalize(each[:1024, :-PARTS], dim=1) for each in hand_made]}
VIEW = {"eye": (1.0, -1.6, 0.8), "height": 300}


def similarity(point, descriptor=learned, target=1):
    vertex = (vertices[0] - torch.tensor(point)).norm(dim=1).argmin()
    # The dot product of two unit vectors is 1 if they are equal, and 0 at right angles.
    alike = descriptor[target] @ descriptor[0][owners[0][vertex]]  # (1024,): cosines
    dot = viz.draw(oe.Cloud(vertices[0][vertex, None]), "crimson", size=12)
    return oe.show(
        viz.overlay(meshes[0], dot),
        viz.draw(meshes[target], alike[owners[target]].clamp(min=0)),
        titles=["click a point", "similarity"],
        limits=(0, 1),
        text="a point on one chair, and its similarity to all points of another",
        **VIEW,
    )


viz.explore(similarity, point=viz.Pick((1.0, -1.0, -1.0), panel=0), descriptor=kinds, target=[1, 2])

# %% [markdown]
# ## From descriptors to a map
#
# A left leg looks just like a right leg, so each point tosses a coin. No better descriptor would cure that:
# the points must decide *together*.
#
# First, make them share. Here are the costs of sending three points (rows) to three others (columns). On its
# own, every row picks column 0. Which one-to-one choice is cheapest?
#
# | | 0 | 1 | 2 |
# |---|---|---|---|
# | **0** | 0.0 | 0.9 | 0.9 |
# | **1** | 0.1 | 0.2 | 0.9 |
# | **2** | 0.2 | 0.9 | 0.4 |
#
# *Sinkhorn's method* finds a soft answer, a **plan**: how much of each point goes to each other. Turn costs
# into weights, large where the cost is low. Then scale each column to sum to 1, then each row, and repeat. A
# crowded column gets scaled down, until those who can go elsewhere do. Watch the bright squares move from the
# first column to the diagonal.

# %%
from octree_edu.matching.regularised import Weights, transport

cost = torch.tensor([[0.0, 0.9, 0.9], [0.1, 0.2, 0.9], [0.2, 0.9, 0.4]])
plan = (-cost / 0.15).exp()
alone = plan / plan.sum(1, keepdim=True)
for _ in range(100):
    plan = plan / plan.sum(0, keepdim=True)
    plan = plan / plan.sum(1, keepdim=True)
assert torch.allclose(plan / 3, transport(cost, blur=0.15, slack=1, rounds=100), atol=1e-4)

charts = [
    viz.heatmap(each.round(decimals=2), title=name) for name, each in (("alone", alone), ("sharing", plan))
]
oe.show(*charts, limits=(0, 1), height=220, text="each row alone, and after Sinkhorn's method")

# %% [markdown]
# That covers the target. Two more costs make the map smooth. Both look at where the *other* points go:
#
# - **Paths.** Two points should be as far apart along the target as they were along the source.
# - **Bending.** Each neighborhood, normals and all, should move like a rigid piece. A rigid piece can turn,
#   but it can never become its mirror image. *This* is what tells left from right.
#
# These costs depend on the plan, and the plan on them, so we update the two in turn. Like closest points in
# lesson 14, that finds only a nearby minimum. So it starts from several turns of the whole shape, and keeps
# the result of least cost. This is the row "ours". In the bars, lower is better: compare it with "our
# descriptor", which has the same vectors.


# %%
def ours(i, j, **weights):
    return matching.regularised_map(surfaces[i], surfaces[j], learned[i], learned[j], Weights(**weights))


add_row("ours", ours)
assert table.loc["ours", "strict"] < 0.65 * table.loc["random vertex", "strict"]
assert table.loc["ours", "coverage"] > table.loc["our descriptor", "coverage"] + 0.1

viz.bars(table.index, table[["strict", "symmetric"]], ylabel="geodesic error", height=240)

# %% [markdown]
# ## Colour transfer
#
# Landmarks test a map at a few points. To see all of it, paint the target by position, and give each source
# vertex the colour of its match. A good map looks like the target's paint, stretched to fit.
#
# - Go through the methods. Speckle is a map that jumps; red on the wrong side is a mirror image.
# - Turn on stripes, which show small slips. Where does even the last row tear?
# - Try the other source. Twelve chairs are few, and an unfamiliar design can go wrong as a whole.


# %%
def paint(points, stripes=False):
    """A colour (V, 3) for each of points (V, 3)."""
    unit = (points - points.amin(0)) / (points.amax(0) - points.amin(0))
    return unit * (1 - 0.45 * stripes * (8 * unit[:, 2:]).floor().remainder(2))


def transfer(method="ours", source=0, stripes=False):
    colors = paint(vertices[1], stripes)
    return oe.show(
        viz.draw(meshes[1], colors),
        viz.draw(meshes[source], colors[maps[method][source, 1]]),
        titles=["target", f"source, by {method}"],
        text="the target's colours, carried to the source",
        **VIEW,
    )


viz.explore(transfer, method=list(maps), source=[0, 2], stripes=False)

# %% [markdown]
# ## Break it
#
# First break the matcher: take away the two costs that hold neighbors together, and leave only the sharing.
#
# Then break the *score*. Take our map, and reflect every match on the chair's right side over to its left.
# Half of the target is now never used. Guess what each of the three scores will say.

# %%
add_row("sharing only", lambda i, j: ours(i, j, paths=0, bending=0))


def folded(i, j):
    matches = vertices[j][maps["ours"][i, j]]
    return oe.geometry.knn(vertices[j], torch.cat([matches[:, :1].abs(), matches[:, 1:]], 1))[1][:, 0]


add_row("folded", folded)
broken = table.loc[["ours", "sharing only", "folded"]]
assert abs(broken.loc["folded", "symmetric"] - broken.loc["ours", "symmetric"]) < 0.02
assert broken.loc["folded", "coverage"] < 0.75 * broken.loc["ours", "coverage"]

oe.show(
    *[viz.draw(meshes[0], paint(vertices[1])[maps[name][0, 1]]) for name in broken.index],
    titles=list(broken.index),
    caption="Strict, symmetric, coverage. "
    + "; ".join(f"{name}: {a:.2f}, {b:.2f}, {c:.0%}" for name, (a, b, c) in broken.iterrows()),
    text="our map, the map with sharing only, and the folded map",
    **VIEW,
)

# %% [markdown]
# With sharing only, a point is split between its left and its right partner, and lands between them.
#
# The symmetric error does not notice the fold at all. Never report it alone.
#
# For shapes of your own we **switch to shipped weights**: `oe.match` is the last row, trained beforehand on
# more built-in shapes. It takes meshes or bare points, in any pose and any units.

# %%
plane, other = oe.shapes.make("airplane", seed=3), oe.shapes.make("airplane", seed=4)
points = oe.geometry.sample_surface(other, 8000).points
found = oe.match(oe.Cloud(1000 * points[:, [1, 2, 0]]), plane, "airplane")  # turned, and in millimetres
colors = paint(places_of(plane))
assert (places_of(plane)[found, 0] * points[:, 0] > 0).double().mean() > 0.8  # left went to left

oe.show(
    viz.draw(plane, colors),
    viz.draw(oe.Cloud(points), colors[found]),
    titles=["target", "bare points, drawn upright again"],
    text="an airplane's colours, carried to another's points",
    eye=(0.55, -0.78, 0.8),
    height=260,
)

# %% [markdown]
# ## The whole table
#
# From here on we **read stored results**. They add lesson 15's rows: the views with no training of ours, the
# trained descriptor, and the paper's whole method, which searches only within the predicted part.
# `oe.reproduce("correspondence")` measures the first table again, on built-in airplanes, chairs, lamps and
# vases. Those are no benchmark.

# %%
oe.results("correspondence", "quick")

# %% [markdown]
# The second is on real meshes, with landmarks placed by people. (`docs/data.md` says where to get them.)

# %%
rows = oe.results("correspondence", "laptop", detail=True)
print(textwrap.fill(rows.attrs["about"], 110))
correspondence.summary(rows)

# %% [markdown]
# A mean hides whether all matches are a little off, or a few are far off. The *error curve* shows the share
# of landmarks within each error. Higher is better.

# %%
curves = correspondence.curves(rows, "symmetric")
viz.lines(curves.index, curves, xlabel="symmetric error", ylabel="share of landmarks", height=300)

# %% [markdown]
# ## Which claims held?
#
# The paper's table is missing from our copy. Its text says that it beats both rivals in every class, by these
# amounts. They are **quoted**, and from other shapes than ours.

# %%
oe.results("correspondence", "published")

# %% [markdown]
# Here is the same difference as we measured it: each rival's symmetric error, less that of the paper's
# method. Above zero, the paper's method wins. One octopus, number 132, has landmarks that agree poorly with
# the others', so that class is also shown without it.

# %%
by_class = correspondence.per_class(rows, "symmetric")
gains = (
    by_class.loc[["part prior", "ZoomOut", "PCA alignment", "untrained views", "ours"]]
    - by_class.loc["views + parts"]
)
gains.round(3)

# %% [markdown]
# Last, how well lesson 15's recognition does, what describing a shape costs, and the strict error by class.

# %%
print(correspondence.figures(rows).to_string())
correspondence.per_class(rows, "strict")

# %% [markdown]
# These are one seed, five shapes a class, and far fewer and smaller views than the paper's. So they test its
# ideas on a laptop, and cannot refute its numbers.
#
# - **"Better than van Kaick in every class" did not hold.** Hand-made numbers with a part prior win in five
#   of the six classes.
# - **"Better than the other rival in every class" held in four of six**, against our stand-in for it.
# - **Predicted parts help.** They are worth much more than training the descriptor, which gains little over
#   ImageNet's features as they come. The whole method beats PCA alignment on the mean symmetric error, but
#   not on the strict one: it cannot tell left from right.
# - **The faults that the paper names are real.** Describing the whole shape at once is over 60 times as fast,
#   and with points that decide together it has under half the symmetric error.
#
# Our row has faults too. Some human shapes are matched back to front: that is a turn and no mirror image, so
# the bending cost allows it. On tables and octopuses the strict error is hardly better than chance, for any
# method: nothing says which leg is the first.
#
# ## Exercise
#
# Write the symmetric error. `distances[k, v]` is the distance from the target's landmark k to its vertex v.
# `matched[l]` is the vertex that the map gives for landmark l. Landmarks with the same number in `group` may
# be exchanged.
#
# On paper: three landmarks lie at 0, 4 and 10 along a line, in groups (0, 1, 0). Their matches lie at 9, 1
# and 10. What are the strict errors, and the symmetric ones?


# %%
def symmetric_error(distances, matched, group):
    """Distances (L, V), matches (L,) and groups (L,), to each match's error (L,)."""
    raise NotImplementedError


oe.exercises.correspondence.check_symmetric_error(symmetric_error)

# %% [markdown]
# ## Recap
#
# - A map is scored by **geodesic error** over the root of the area. The symmetric form forgives mirror
#   images, so it needs the **strict** form and **coverage** beside it.
# - Try the baseline that learns nothing. On the real chairs, **PCA alignment** beats the paper's method.
# - One pass of an octree network describes a **whole shape**. But a descriptor that sees left and right alike
#   cannot choose between them.
# - **Sinkhorn's method** makes points share the target. Keeping paths, and moving neighborhoods rigidly,
#   makes the map smooth and keeps left on the left.
#
# That completes the three papers. To go on, give `oe.match` two shapes of your own, and find where it fails.
