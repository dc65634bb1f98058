# %% [markdown]
# # 14 · Part-guided registration
#
# **Someone has marked the legs, seat and back of two chairs. Can that tell us which *point* is which?**
#
# From here to lesson 16, "the paper" is the course's third, on *correspondence*: finding the same point on
# another shape. Our copy names no authors; the method follows Huang et al. (2017).
#
# The paper's network needs thousands of matching points to learn from, and nobody will click on that many.
# But part labels are cheap. So it bends each part of one shape onto the same part of another, and calls the
# points that meet a pair. This is *registration*. Nothing is learned in this lesson: it makes the training
# data for the next.
#
# You need the principal axes of lesson 04 and the part labels of lesson 08. ICP, from lesson 13, helps.


# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
from itertools import permutations, product

import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.matching import register, spread_sample

# %% [markdown]
# ## Two shapes, and evenly spread points
#
# We take 1,000 points from each mesh, each with its face's label. The *source* A will be bent onto the
# *target* B. Shapes from the wild come in any pose, so we lay A on its side. We also run the library's
# `register` now, and spend the lesson taking its result apart.

# %%
CATEGORIES = ["octopus", "airplane", "chair"]
meshes = {name: [oe.shapes.make(name, seed) for seed in (0, 1)] for name in CATEGORIES}
clouds = {}
for name, pair in meshes.items():
    upright, target = (spread_sample(mesh, 1000) for mesh in pair)
    # Passing the axes round, (x, y, z) to (z, x, y), is a turn.
    on_its_side = oe.Cloud(upright.points[:, [2, 0, 1]], upright.normals[:, [2, 0, 1]], upright.labels)
    clouds[name] = on_its_side, target
results = {name: register(*pair) for name, pair in clouds.items()}

a, b = clouds["octopus"]
found = results["octopus"]
VIEW = {"height": 260}
oe.show(a, b, titles=["source A", "target B"], parts=oe.parts("octopus"), **VIEW)

# %% [markdown]
# **First slip: the paper says that it samples 10 points.** It also gives every point 6 neighbors within its
# own part, so a part needs at least 7 points. Count them. Huang et al. take 10,000.

# %%
for count in (10, 1000):
    sizes = clouds["airplane"][0][:count].labels.bincount()
    assert (sizes[sizes > 0] >= 7).all() == (count == 1000)
    print(
        f"{count:4} points: every part of the airplane has 7 or more: {bool((sizes[sizes > 0] >= 7).all())}"
    )

# %% [markdown]
# ## Box to box
#
# First a rough fit. Put an *oriented box* round a part: its sides run along the part's principal axes. To
# carry A's box onto B's, measure each point from 0 to 1 along the sides of the first box, and put it at the
# same three numbers in the second. Try it on one of the octopus's arms (the part called "leg"). The colour
# runs from one end of the arm to the other.


# %%
def box(points):
    """A corner (3,) and three sides (3, 3) of the oriented box round points (P, 3)."""
    # cov is lesson 04's matrix of spreads, up to a factor.
    axes = torch.linalg.eigh(torch.cov(points.T)).eigenvectors.T  # rows; the longest is last
    low, high = (points @ axes.T).aminmax(dim=0)
    return low @ axes, (high - low)[:, None] * axes


def shaded(points, values):
    """A layer of points (P, 3), from blue where values (P,) is least to orange where it is most."""
    share = ((values - values.min()) / (values.max() - values.min()))[:, None]
    blue, orange = torch.tensor([[0, 0.3, 0.7], [1, 0.35, 0]])
    return viz.draw(oe.Cloud(points), blue + share * (orange - blue))


# register numbers the connected pieces of each part, with the same number in A and B. More on that below.
arm = found.pieces_a[a.labels == 1][0]  # one arm, and its partner
arm_a, arm_b = a.points[found.pieces_a == arm], b.points[found.pieces_b == arm]
(corner_a, sides_a), (corner_b, sides_b) = box(arm_a), box(arm_b)
# A point is corner + inside @ sides, so the inverse finds its three numbers.
inside = (arm_a - corner_a) @ sides_a.inverse()  # (P, 3)
assert inside.min() > -1e-9 and inside.max() < 1 + 1e-9

other_way = torch.stack([inside[:, 0], 1 - inside[:, 1], 1 - inside[:, 2]], 1)  # half a turn inside the box
panels = [
    viz.overlay(viz.draw(oe.Cloud(arm_b), "lightgrey"), shaded(moved, inside[:, 2]))
    for moved in (corner_b + inside @ sides_b, corner_b + other_way @ sides_b)
]
oe.show(*panels, titles=["one way", "another way"], text="one arm in its partner's box, in two ways", **VIEW)

# %% [markdown]
# Both fill the grey arm's box, and one of them puts the tip at the shoulder. An eigenvector has no sign, and
# two sides of about equal length may swap. How many ways are there to lay a box on a box? The three sides can
# come in 6 orders, and each can point 2 ways. As a matrix, a way has the *determinant* 1 if it is a turn, and
# −1 if it mirrors.

# %%
orders, signs = permutations(range(3)), product([1.0, -1.0], repeat=3)
ways = torch.stack([torch.diag(torch.tensor(sign))[list(order)] for order, sign in product(orders, signs)])
print(f"{len(ways)} ways, of which {int((ways.det() < 0).sum())} are mirror images")

# %% [markdown]
# The paper does not say how to choose. Nor does it say what to do when one label covers eight arms: a single
# box round all of them would match no arm to an arm. `register` makes three decisions.
#
# 1. **One turn for the whole shape**, the one that brings like labels closest. It is never a mirror image, so
#    left stays left.
# 2. **Pieces.** Each label is split into connected pieces. Starting from the body, a piece is paired with the
#    one that is attached at the same place.
# 3. **A box for each piece**, laid the way that fits the surface, keeps the joints in place, and turns least.
#
# Partners have the same colour here. Where two arms touch, they count as one piece, and get two partners.

# %%
assert (found.pieces_b[found.a_to_b] == found.pieces_a).all()
oe.show(
    oe.Cloud(found.turned, labels=found.pieces_a),
    oe.Cloud(b.points, labels=found.pieces_b),
    titles=["A, turned as a whole", "B"],
    text="the pieces of both shapes, and which belong together",
    **VIEW,
)

# %% [markdown]
# ## Offsets, on paper
#
# A box cannot bend. So now each point $a$ gets an *offset* $o(a)$ of its own, and pays two prices: for
# staying away from B, and for moving differently from its *neighbors* $N(a)$, here the 6 nearest points of
# its piece. As in lesson 09, the total is an *energy*. The second sum is the *stiffness*.
#
# $$E = \sum_a \operatorname{dist}^2(a + o(a),\, B) \;+\; \sum_a \sum_{a' \in N(a)} \|o(a) - o(a')\|^2$$
#
# Try three points in a chain, which move only up or down. Their closest points on B are 0, 4 and 0 above
# them. Count each of the two links once:
#
# $$E = o_0^2 + (o_1 - 4)^2 + o_2^2 \;+\; (o_0 - o_1)^2 + (o_1 - o_2)^2$$
#
# What does $o = (0, 0, 0)$ cost, and what does $(0, 4, 0)$? Find something cheaper. By symmetry $o_0 = o_2$.
#
# At the least energy, its derivative by each offset is 0. For $o_0$ that says $o_0 + (o_0 - o_1) = 0$, a
# *linear* equation. Call (0, 4, 0) the *pull*, and let the matrix $D$ take the difference along each link.
# Then the three equations are $(I + D^T\!D)\,o = \text{pull}$.

# %%
pull = torch.tensor([0.0, 4, 0])
D = torch.tensor([[1.0, -1, 0], [0, 1, -1]])
best = torch.linalg.solve(torch.eye(3) + D.T @ D, pull)

for o in (0 * pull, pull, best):
    energy = (o - pull).square().sum() + (D @ o).square().sum()
    print(f"offsets {o.round(decimals=2).tolist()} cost {energy:.0f}")

# %% [markdown]
# ## Offsets, in a dozen lines
#
# The bump has spread to its neighbors. But once the points have moved, other points of B may be closest. So
# take turns: find the closest points, solve, and again, as ICP does. Neither step can raise the energy. The
# matrix never changes, so we invert it once. (It is nearly all zeros, and the library saves time by storing
# only the rest: a *sparse* matrix.)


# %%
def deform(points, pieces, target, target_pieces, iterations=10):
    """Points (A, 3), already in their boxes, moved onto a target (B, 3). Each stays within its piece."""
    # Adding 1000 to the distance between different pieces keeps them from ever being nearest.
    apart = torch.cdist(points, points) + 1e3 * (pieces[:, None] != pieces)
    near = apart.topk(7, largest=False).indices[:, 1:]  # (A, 6): the nearest of all is the point itself
    identity = torch.eye(len(points)).double()
    links = identity[near].sum(1)  # (A, A): 1 where the column is a neighbor of the row
    links = links + links.T
    # D'D has each point's number of links on its diagonal, and minus the links between two points elsewhere.
    solve = (identity + links.sum(1).diag() - links).inverse()  # the last two terms are D'D

    offsets = torch.zeros_like(points)
    for _ in range(iterations):
        gaps = torch.cdist(points + offsets, target) + 1e3 * (pieces[:, None] != target_pieces)
        offsets = solve @ (target[gaps.argmin(1)] - points)
    return points + offsets


bare = register(oe.Cloud(a.points, labels=a.labels), oe.Cloud(b.points, labels=b.labels))
assert torch.allclose(deform(bare.path[0], bare.pieces_a, b.points, bare.pieces_b), bare.path[-1], atol=1e-3)

# %% [markdown]
# We left the normals out for that comparison. Given normals, the library also prefers a closest point that
# faces the same way, so the top of a wing is not pulled to the underside. And it solves the same problem from
# B to A, as the paper does. The energy is the sum of the two.
#
# **Step through it.** Step −1 is the turned shape, step 0 the boxes, and the rest are iterations.
#
# - Which step does most of the work? Is it the same for the octopus and the airplane?
# - Only one of the airplanes has engines. What becomes of them?


# %%
def deformation(category="octopus", step=0):
    (source, target), result = clouds[category], results[category]
    moved = result.turned if step < 0 else result.path[step]
    shapes = viz.overlay(viz.draw(target, "lightgrey"), shaded(moved, source.points.norm(dim=1)))
    now = max(step, 0)
    curve = viz.lines(range(11), result.energies, xlabel="iteration", mark=(now, float(result.energies[now])))
    titles = ["A on its way to B (grey)", "energy"]
    return oe.show(shapes, curve, titles=titles, text="the deformation and its energy", height=300)


assert all((result.energies.diff() <= 1e-6).all() for result in results.values())
viz.explore(deformation, category=CATEGORIES, step=range(-1, 11))

# %% [markdown]
# ## Colour transfer
#
# Each point's partner is the closest point at the end: `a_to_b`. To see all the pairs at once, paint B by
# position, and give every point of A its partner's colour. A part that B lacks has the partner −1. It is
# grey here, and is left out of training.


# %%
def painted(category, result):
    """A's mesh, drawn upright, in the colours of its partners; and B's mesh in its own."""
    (source, target), (first, second) = clouds[category], meshes[category]
    colors = (target.points - target.points.amin(0)) / (target.points.amax(0) - target.points.amin(0))
    carried = torch.where(result.a_to_b[:, None] >= 0, colors[result.a_to_b], 0.7)
    rows_a = oe.geometry.knn(source.points[:, [1, 2, 0]], torch.tensor(first.vertices))[1][:, 0]
    rows_b = oe.geometry.knn(target.points, torch.tensor(second.vertices))[1][:, 0]
    return viz.draw(first, carried[rows_a]), viz.draw(second, colors[rows_b])


def transfer(category="airplane"):
    panels = painted(category, results[category])
    return oe.show(*panels, titles=["A", "B"], text="B's colours, carried to A", eye=(0.6, -0.9, 0.8), **VIEW)


viz.explore(transfer, category=CATEGORIES)

# %% [markdown]
# ## Break it
#
# To score a registration we need the truth. So make B by bending A ourselves: then point k belongs to point
# k. Now take away one thing at a time. Guess first which matters most.
#
# - **No offsets:** stop after the boxes.
# - **No stiffness:** drop the second sum, so each point jumps straight to its closest.
# - **No labels:** the whole octopus is one part.
#
# Besides the error we count how many of B's points get a partner at all.

# %%
x, y, z = b.points.T
angle = 0.6 * (x**2 + y**2)  # a swirl, stronger towards the tips
swirled = torch.stack([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos(), z], 1)


def scores(labels=b.labels, **settings):
    partners = register(
        oe.Cloud(b.points, labels=labels), oe.Cloud(swirled, labels=labels), **settings
    ).a_to_b
    return float((swirled[partners] - swirled).norm(dim=1).mean()), len(partners.unique()) / len(b)


trials = {
    "intact": scores(),
    "no offsets": scores(iterations=0),
    "no stiffness": scores(stiffness=0),
    "no labels": scores(labels=0 * b.labels),
}
errors, used = zip(*trials.values(), strict=True)
assert errors[0] == min(errors) and used[0] > used[2]

charts = [
    viz.bars(list(trials), errors, title="mean error"),
    viz.bars(list(trials), used, title="share of B used"),
]
oe.show(*charts, height=220, text="error and coverage: " + ", ".join(trials))

# %% [markdown]
# Without stiffness the energy is 0 after one step, yet the map is no better than with no offsets: each point
# keeps the first partner that it found. A low energy is not a good map. And closest points only ever find a
# *nearby* answer, which is why the labels and the boxes must bring each arm near its partner first.
#
# Even intact, the pairs are not the truth. Nothing stops a point from sliding along the surface. The paper
# names this among its own faults, and the next lesson has to learn from such pairs.
#
# ## Exercise
#
# We took the turn of the whole shape on trust. Its core is this: given pairs of points, both sets centred on
# 0, which rotation `R` brings `a @ R` closest to `b`? The *singular value decomposition*,
# `U, S, Vh = torch.linalg.svd(a.T @ b)`, writes a matrix as `U @ S.diag() @ Vh`: a turn, a stretch along the
# axes by the *singular values* `S`, and another turn. Leave out the stretch, and `U @ Vh` is the best fit.
# But either turn may also mirror, and so may the fit. If its determinant, `.det()`, is −1, negate the column
# of `U` that has the least singular value, the last, and multiply again.
#
# On paper: `a.T @ b` is diagonal, with entries (5, 3, −1). Then `S` is (5, 3, 1), `Vh` is the identity, and
# `U` is the identity with its last 1 made −1. What is the best fit, and what is the best rotation?


# %%
def best_turn(a, b):
    """The rotation (3, 3) that brings centred points a (P, 3) closest to their partners b (P, 3)."""
    raise NotImplementedError


oe.exercises.registration.check_best_turn(best_turn)

# %% [markdown]
# ## Recap
#
# - **Registration** turns cheap part labels into dense pairs of points.
# - Each part first goes from **box to box**. A box can lie in 24 ways without mirroring, and a label may
#   cover many pieces. The rest of the shape decides both.
# - **Offsets** then trade closeness against smoothness. Finding closest points and solving a sparse linear
#   system take turns, and the energy never rises.
# - The pairs are good enough to learn from, but they are not the truth.
#
# Next, lesson 15 learns from them to match shapes that have no labels.
