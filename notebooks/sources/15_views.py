# %% [markdown]
# # 15 · Multi-view descriptors and recognition
#
# **A new shape comes with no labels. How can a network tell that this point is a wing tip, like that one?**
#
# It gives each point a *descriptor*: a vector that is alike for corresponding points, and different for
# others. Matching is then a search for the nearest vector. Lesson 14's paper does not feed its network
# geometry at all. It takes *photographs* of the point, since networks for images are good already. You will
# place the cameras, train on lesson 14's pairs, and mend two more slips in the paper.
#
# You need lesson 14, the cameras and trunk of lesson 13, and segmentation from lesson 08.


# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import numpy as np
import torch
import trimesh

import octree_edu as oe
from octree_edu import matching, viz
from octree_edu.matching import views
from octree_edu.models.trunks import on_white

# %% [markdown]
# ## Where can a camera stand?
#
# Not just anywhere: from above, the wing hides its own underside. So try 150 directions, and send a ray from
# the point along each. Those that hit nothing can see the point. (The 150, and the 128 further down, are from
# Huang et al., whose method the paper uses. The paper's own text does not give them.)

# %%
airplanes = [oe.shapes.make("airplane", seed) for seed in range(11)]
mesh = airplanes[0]
cloud = matching.spread_sample(mesh, 200)
seen = matching.PointViews(mesh, cloud, size=48)
caster, directions = oe.geometry.RayCaster(mesh), views.sphere_directions(150)


def visible(point, normal):
    """Which of the directions (150,) see a point (3,) with an outward normal (3,)."""
    free = directions @ normal > 0
    start = point + views.LIFT * seen.radius * normal  # just above the surface, or the ray hits it at once
    free[caster.cast(start, directions).rays] = False
    return free


for row in range(len(cloud)):
    assert (visible(cloud.points[row].numpy(), cloud.normals[row].numpy()) == seen.visible(row)).all()

# %% [markdown]
# That leaves up to 75 directions, and neighbors among them see nearly the same. The paper keeps 3, by
# **K-medoids**. Start with any K = 3 directions, the *medoids*. Group each direction with its nearest medoid,
# make the most central member of each group its new medoid, and repeat. (The better-known *k-means* takes
# each group's mean. But the mean of two free directions may point straight at the body.)
#
# Along each of the 3 stand cameras at 0.25, 0.5 and 0.75 of the shape's radius, for detail and for context.
# And since nobody knows which way is up, each picture comes in 4 quarter turns. That makes **36 views**. The
# paper's have 227 × 227 pixels; these have 48 × 48.
#
# **Click a point.** Every two rows of pictures are one direction, from near to far. The point is in the very
# middle.
#
# - Click where the wing meets the body. What happens to the fan of free directions?
# - Click the middle of the wing. Could *you* tell from the nearest views where you are?


# %%
def pictures(batch, **settings):
    return viz.image(on_white(batch).permute(0, 2, 3, 1), **settings)


def point_views(point):
    row = int((cloud.points - torch.tensor(point)).norm(dim=1).argmin())
    place, free = cloud.points[row].numpy(), directions[seen.visible(row)]
    eyes = np.array([camera.eye for camera in seen.cameras(row)])
    scene = viz.overlay(
        viz.draw(mesh, "plain"),
        viz.segments(np.tile(place, (len(free), 1)), place + 0.15 * free, color="orange"),
        viz.segments(np.tile(place, (9, 1)), eyes, color="crimson"),
        viz.draw(oe.Cloud(eyes), "crimson", size=7),
    )
    titles = ["free directions, and 9 cameras", "36 views"]
    sheet = pictures(seen[row], columns=6)
    return oe.show(scene, sheet, titles=titles, text=", ".join(titles), eye=(0.6, -0.9, 0.7), height=380)


assert seen[0].shape == (36, 4, 48, 48)
viz.explore(point_views, point=viz.Pick((0.15, 0.0, 0.1), panel=0))

# %% [markdown]
# ## From 36 pictures to one vector, on paper
#
# One image network, the *trunk*, turns each view into features. Say there are three views and three features:
#
# | | sharp corner | thin edge | round body |
# |---|---|---|---|
# | view 1 | 0.9 | 0.2 | 0.0 |
# | view 2 | 0.1 | 0.8 | 0.1 |
# | view 3 | 0.0 | 0.3 | 0.4 |
#
# On another airplane the same views may come in any order, so we cannot just lay the rows end to end. **View
# pooling** keeps each column's maximum: did *any* view see a sharp corner? Work it out, and check that
# swapping two rows changes nothing. A linear map then makes 128 numbers of it.
#
# The paper's trunk is AlexNet, a CNN that was trained on ImageNet, a set of a million photographs. To train
# in seconds, ours is a small CNN that starts from nothing, with very few views. With so little to learn from,
# it also helps to subtract the features' mean and to fix the vector's length. At length 1/√2, two vectors at
# right angles are 1 apart.

# %%
from torch.nn.functional import normalize

print(matching.VIEW_SETTINGS["quick"].summary.replace(") ", ")\n"))
torch.manual_seed(0)
network = matching.ViewDescriptor("quick").eval()


def descriptor(pictures):
    """A point's views (V, 4, 24, 24) to its descriptor (128,)."""
    features = network.pooled.trunk(pictures).flatten(1)  # (V, 576)
    pooled = features.amax(0)
    return normalize(network.reduce(pooled - network.mean), dim=0) / 2**0.5


all_36 = matching.PointViews(mesh, cloud, size=24)[5]
assert torch.allclose(descriptor(all_36), network(all_36[None])[0], atol=1e-4)
assert torch.allclose(descriptor(all_36), descriptor(all_36[torch.randperm(36)]), atol=1e-4)
assert torch.allclose(descriptor(all_36), descriptor(all_36.rot90(1, (2, 3))), atol=1e-4)

# %% [markdown]
# ## Pull and push
#
# There is no right answer for a single descriptor, only for two. So the *same* network reads both points of a
# pair (it is called **Siamese**), and the loss looks at the distance $D$ between the results. Pulling
# partners together is not enough: a constant would do that perfectly. Other pairs must be pushed apart, until
# they are a *margin* of 1 away. This is the **contrastive loss**, with $C$ the set of matching pairs:
#
# $$L = \sum_{(a, b) \in C} D^2 \;+\; \sum_{(a, c) \notin C} \max(1 - D,\, 0)^2$$
#
# **First slip: the paper prints $\in C$ under both sums.** Then a true match is both pulled and pushed, and
# nothing acts on any other pair. Where does it come to rest?


# %%
def contrastive(a, b, matches):
    """Descriptors (N, C) and (N, C), and whether each pair (N,) is a match."""
    distance = (a - b).norm(dim=1)
    return torch.where(matches, distance**2, (1 - distance).relu() ** 2).mean()


a, b, matches = torch.randn(64, 8) / 4, torch.randn(64, 8) / 4, torch.arange(64) < 32
assert torch.allclose(contrastive(a, b, matches), matching.contrastive_loss(a, b, matches))

distance = torch.linspace(0, 1.3, 131)
pull, push = distance**2, (1 - distance).relu() ** 2
print(f"as printed, a true match is cheapest at D = {distance[(pull + push).argmin()]:.2f}")
costs = {"a match": pull, "another pair": push, "a match, as printed": pull + push}
viz.lines(distance, costs, xlabel="D", ylabel="loss", height=220)

# %% [markdown]
# ## Train it
#
# `train_descriptor` registers eight labelled airplanes with each other. In each step it draws 32 matching
# pairs and 32 others, as the paper does. The second curve is how often a point's partner is nearer to it than
# a random point is. Guessing gives one half. It starts well above that, because the library first solves for
# the linear map directly, with no training steps; the steps then train the trunk as well.

# %%
training, held_out = airplanes[:8], airplanes[8:]
history = matching.train_descriptor(network, [training], steps=300)
assert history["partner nearer"].iloc[-30:].mean() > 0.7

# %% [markdown]
# Now two airplanes that it has never seen. **Click a point on the left one.** The right one is bright where
# the descriptors are near.
#
# - Click a wing tip. Does the other wing light up too?
# - Compare the untrained network. Even random features tell a tip from a flat patch. What can they not tell?

# %%
untrained = matching.UntrainedDescriptor("quick")
matchers = {"trained": matching.ViewMatcher(network), "untrained": matching.ViewMatcher(untrained)}
described = {name: [matcher.describe(each) for each in held_out] for name, matcher in matchers.items()}
VIEW = {"eye": (0.55, -0.78, 0.8), "height": 260}


def nearness(point, descriptor="trained"):
    source, target = described[descriptor][:2]
    row = (source.sample.points - torch.tensor(point)).norm(dim=1).argmin()
    gaps = (target.descriptors - source.descriptors[row]).norm(dim=1)
    dot = viz.draw(oe.Cloud(source.sample.points[row, None]), "crimson", size=12)
    return oe.show(
        viz.overlay(source.mesh, dot),
        viz.draw(target.mesh, (1 - gaps / gaps.max())[target.rows]),
        titles=["click a point", "nearness of descriptors"],
        limits=(0, 1),
        text="a point on one airplane, and how near each descriptor of another is",
        **VIEW,
    )


viz.explore(nearness, point=viz.Pick((0.9, 0.2, 0.0), panel=0), descriptor=list(matchers))

# %% [markdown]
# ## Recognition: the same idea, for a whole shape
#
# Before it matches, the paper asks what it is looking at. That network (Su et al., 2015) also pools views,
# but of the whole shape. For upright shapes, 12 cameras stand in a ring. For shapes in any pose there are 20
# directions, in 4 turns each.
#
# **Second slip: the paper puts those cameras on the 20 vertices of an icosahedron.** That is the solid of a
# 20-sided die. Count its vertices. The strip below shows the ring of 12.

# %%
solid = trimesh.creation.icosahedron()
print(f"an icosahedron has {len(solid.vertices)} vertices and {len(solid.faces)} faces")
assert np.allclose(views.rig_directions(80), normalize(torch.tensor(solid.triangles_center), dim=1))

pictures(matching.shape_views(oe.shapes.make("chair"), rig=12, size=96), columns=6, height=240)

# %% [markdown]
# So they belong at the centres of its faces. The pooled features become a *code*, from which one layer names
# the class. The paper adds a **fusion layer**, which says whether two shapes are of one class, but does not
# describe it. Ours reads `(a - b).abs()` and `a * b` of the two codes, so the order of the two cannot matter.
#
# Here is its verdict on every two of nine new shapes. Look for three bright squares along the diagonal, one
# for each class.

# %%
shapes = {name: [oe.shapes.make(name, seed) for seed in range(11)] for name in ("chair", "vase")}
shapes["airplane"] = airplanes
torch.manual_seed(0)
recognizer = matching.Recognizer(list(shapes), "quick")
history = matching.train_recognizer(
    recognizer, {name: each[:8] for name, each in shapes.items()}, steps=60, progress=False
)

new = {name: each[8:] for name, each in shapes.items()}
scores = matching.recognition_accuracy(recognizer, new)
assert min(scores.values()) > 0.7

codes = torch.stack([recognizer.encode(each) for group in new.values() for each in group])
same = recognizer.same(codes[:, None], codes).sigmoid().detach()
names = [f"{name} {number}" for name in new for number in range(3)]
caption = ", ".join(f"{name} {value:.0%}" for name, value in scores.items())
text = "the probability that two shapes are of one class"
viz.heatmap(same.round(decimals=1), rows=names, columns=names, caption=caption, text=text, height=300)

# %% [markdown]
# ## Narrow the search
#
# If two shapes are of one class, that class's segmentation network names their parts. A point then looks for
# its match only within the same part. These are *predicted* parts: the matcher never sees a true label. For
# them we **switch to shipped weights**, those of `oe.segment`.
#
# We score by *landmarks*, named points that every built-in airplane has, such as the nose and the wing tips:
# how far is each match from the right landmark, or from its mirror twin? Lesson 16 does this properly. The
# pictures are lesson 14's colour transfer: the same spot should have the same colour on all three.


# %%
def segment(mesh, category, points):
    dense = matching.spread_sample(mesh, 2000)
    return oe.segment(dense, category)[oe.geometry.knn(dense.points, points)[1][:, 0]]


matchers["trained, within parts"] = matching.ViewMatcher(network, recognizer, segment)
described["trained, within parts"] = [matchers["trained, within parts"].describe(each) for each in held_out]


def error(matcher, shapes):
    """The mean distance from a landmark's match to the nearest landmark of its group, over six maps."""
    gaps = []
    for i, j in [(i, j) for i in range(3) for j in range(3) if i != j]:
        found, places = matcher.match(shapes[i], shapes[j]), held_out[j].vertices
        ours, theirs = oe.shapes.landmarks(held_out[i]), oe.shapes.landmarks(held_out[j])
        for group in oe.shapes.symmetries("airplane"):
            twins = places[[theirs[name] for name in group]]
            gaps += [np.linalg.norm(twins - places[int(found[ours[name]])], axis=1).min() for name in group]
    return np.mean(gaps)


errors = {name: error(matcher, described[name]) for name, matcher in matchers.items()}
assert errors["trained, within parts"] < errors["untrained"]

places = torch.tensor(held_out[1].vertices)
colors = (places - places.amin(0)) / (places.amax(0) - places.amin(0))
maps = {name: matchers[name].match(*described[name][:2]) for name in ("trained", "trained, within parts")}
oe.show(
    viz.draw(held_out[1], colors),
    *[viz.draw(held_out[0], colors[found]) for found in maps.values()],
    titles=["target", *maps],
    caption="Errors: " + "; ".join(f"{name} {value:.2f}" for name, value in errors.items()),
    text="the target's colours, carried to the source without and with parts",
    **VIEW,
)

# %% [markdown]
# The parts stop a wing from going to the tail. But the colours are patchy, and left and right get mixed up:
# every point chooses alone, and knows nothing of where its neighbors went.
#
# ## Break it
#
# **Take the push away.** Train a second network only to pull partners together. Guess what its loss will be,
# and how far apart the descriptors of *different* points will end.


# %%
def pull_only(model, triples):
    point, partner = model(triples[:, :2].flatten(0, 1)).unflatten(0, (-1, 2)).unbind(1)
    return (point - partner).square().sum(1).mean()


torch.manual_seed(0)
lazy = matching.ViewDescriptor("quick")
history = matching.train_descriptor(lazy, [training[:3]], steps=80, loss=pull_only, progress=False)

sample = matching.spread_sample(held_out[0], 100)
spread = {
    name: float(torch.pdist(model.describe(held_out[0], sample)).mean())
    for name, model in {"pull and push": network, "pull only": lazy}.items()
}
assert history["loss"].iloc[-1] < 0.05 and spread["pull only"] < spread["pull and push"] / 2

viz.bars(list(spread), list(spread.values()), ylabel="mean D between any two points", height=200)

# %% [markdown]
# The loss is close to 0, and the network has learned to call all points the same. This is *collapse*, and the
# margin is there to prevent it.
#
# ## Exercise
#
# We took K-medoids on trust. Write one round of it. Give each member to its nearest medoid. Then, in each
# group, make the member with the least total distance to the others *of that group* the new medoid.
#
# On paper: members lie at 0, 1, 5, 10, 11 and 15 on a line, and the medoids are those at 0 and 15. Where are
# they after one round? Where would k-means put its centres?


# %%
def better_medoids(distances, medoids):
    """Distances (D, D) between members, and the medoids' indices (K,), to the new indices (K,)."""
    raise NotImplementedError


oe.exercises.views.check_better_medoids(better_medoids)

# %% [markdown]
# ## Recap
#
# - A point is described by its **views**: 3 free directions chosen by K-medoids, 3 distances and 4 turns.
# - **View pooling** takes a maximum, so the order of the views does not matter.
# - A **Siamese** network learns from pairs. The **contrastive loss** pulls partners together and pushes
#   *other* pairs a margin apart. Without the push it collapses.
# - **Recognition** pools views of the whole shape. The class picks a segmentation network, and predicted
#   parts narrow the search.
# - Neighboring points are photographed again and again, and each is matched alone.
#
# Next, lesson 16 scores all this on real shapes, and mends those last two faults.
#
# If your instructor hands out the assignments, you are ready for number 6, on registration and contrastive
# descriptors.
