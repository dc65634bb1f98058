# %% [markdown]
# # 11 · The decoder and the autoencoder table
#
# **How can a network draw a tree, when it does not know how many nodes the tree will have?**
#
# So far the tree was given, and the network filled in its rows. Now the tree is the answer. Lesson 10's
# encoder, with a head on top, squeezes a shape into a *code* of 128 numbers. A *decoder* must grow the shape
# again from the code alone: unlike lesson 08's, it has no switches and no tree to return to. Together they
# are an *autoencoder*, which needs no labels: each shape is its own target. You will write the decoder of Yao
# and Ma (2022, "the paper") and its losses, train it, and measure how well it does, as the paper's Table 1
# did.
#
# You need patches from lesson 04, deconvolution from lesson 05 and the encoder from lesson 10.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import textwrap
from dataclasses import replace

import pandas
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, normalize

import octree_edu as oe
from octree_edu import viz
from octree_edu.data.samples import Sample
from octree_edu.experiments import shape_scores, shape_sets, shape_table
from octree_edu.models import decoder as library

# %% [markdown]
# ## Three states
#
# Every shape has the same 64 cells at level 2, so the decoder starts there. It asks one question of each
# node, and the question has three answers:
#
# - **empty**: no surface here. Stop.
# - **keep**: one plane fits well. Say which plane, and stop. The node is a leaf.
# - **split**: no plane fits. Make the children, and ask them.
#
# So a tree of unknown size is a series of small classifications, in which each level's answers decide the
# next level's rows. Here are the right answers for a fish. On paper: the titles count each level's states. Do
# they add up from level to level? How many nodes must depth 6 have?

# %%
EMPTY, KEEP, SPLIT = 0, 1, 2
STATES = ["empty", "keep", "split"]
COLOURS = ["#dddddd", viz.PALETTE[0], viz.PALETTE[1]]

fish = oe.AdaptiveOctree.from_shape(oe.shapes.outline("fish", count=4000), depth=6, bounds=(-1, 1))


def nodes(tree, depth, state, **style):
    """The cells of one level that are in this state, as a layer to draw."""
    coords = tree.level(depth).coords[tree.states(depth) == state]
    return viz.cells(coords, depth, COLOURS[state], cube=tree.cubes[0], **style)


def census(tree, depth):
    counts = tree.states(depth).bincount(minlength=3).tolist()
    return f"depth {depth}: " + ", ".join(f"{n} {name}" for n, name in zip(counts, STATES, strict=True))


panels = [viz.overlay(*(nodes(fish, depth, state) for state in range(3))) for depth in (3, 4, 5)]
titles = [census(fish, depth) for depth in (3, 4, 5)]
oe.show(
    *panels,
    titles=titles,
    caption="Grey: empty. Blue: keep. Orange: split.",
    text="\n".join(titles),
    bounds=(-1, 1),
)

# %% [markdown]
# ## What a node says
#
# A small *head* (linear, batch norm, ReLU, linear), shared by all nodes of a level, turns a node's features
# into 8 free numbers. We must turn those into something legal:
#
# - Three **scores**, one for each state. Nothing is kept above depth 4, and nothing is split at the last.
# - Three for the **normal** $n$, scaled to length 1.
# - One for $s$, the plane's distance $d^*$ from the cell's centre in half diagonals. `tanh`, an S-shaped
#   curve, holds it between −1 and 1, which is the paper's bound $|d^*| < \frac{\sqrt3}{2} h_l$ for a cell of
#   edge $h_l$.
# - One that says **thin**. That is our addition, and we come to it below.


# %%
def read(output, depth, last):
    """A head's output (N, 8) to scores (N, 3), planes (N, 4) and a score for "thin" (N,)."""
    scores, normals, s, thin = output.split([3, 3, 1, 1], dim=1)
    barred = torch.tensor([False, depth < 4, depth == last])
    # A huge negative score becomes a probability of 0 in the softmax.
    return scores - 1e4 * barred, torch.cat([normalize(normals, dim=1), s.tanh()], 1), thin[:, 0]


# %% [markdown]
# Lesson 04 showed that this bound does not keep a plane in its cell. How often does it fail in 3D? A plane
# cuts a cell if there are corners on both of its sides. Try many planes, within the bound and beyond it.

# %%
HALF_DIAGONAL = 3**0.5 / 2  # of a cell with edge 1
CORNERS = torch.cartesian_prod(*[torch.tensor([-0.5, 0.5])] * 3)


def cuts(planes):
    heights = planes[:, :3] @ CORNERS.T + planes[:, 3:] * HALF_DIAGONAL  # (N, 8)
    return (heights.amin(1) < 0) & (heights.amax(1) > 0)


s = (torch.arange(-1500, 1500) + 0.25) / 1000
for name, direction in {"a face": [1.0, 0, 0], "an edge": [1.0, 1, 0], "a corner": [1.0, 1, 1]}.items():
    planes = torch.cat([normalize(torch.tensor([direction])).expand(len(s), 3), s[:, None]], 1)
    cutting = cuts(planes)
    assert torch.equal(cutting, oe.tree.planes.Planes.of(planes).clip()[1] > 0)
    assert not cutting[s.abs() >= 1].any()  # necessary
    missing = (~cutting[s.abs() < 1]).float().mean()  # but not sufficient
    print(f"n points at {name:8}: cuts up to s = {s[cutting].max():.2f}; {missing:3.0%} of legal planes miss")

# %% [markdown]
# No plane beyond the bound cuts the cell, so the bound is **necessary**, and forbids no right answer. But it
# is **not sufficient**, and it is loosest for the upright and level faces of furniture. The exact bound, from
# lesson 04's exercise, depends on $n$. A leaf whose plane misses its cell has no patch, and leaves a hole.
#
# ## Two losses
#
# The **structure loss** is the mean cross-entropy of a level's states. The **patch loss** is the mean, over
# its true leaves, of
#
# $$0.2\,|n - n'|^2 + (s - s')^2,$$
#
# where the primes mark the prediction. Both are *means within a level*, summed over the levels. So the 64
# nodes of level 2, where one mistake can cost a whole leg, weigh as much as the thousands at the bottom.
#
# The paper writes $d^*$ where we have $s$. To see why we do not, price one mistake, a plane that is a quarter
# of its cell off, at each depth of a tree that spans −1 to 1. Compare it with a slight tilt.

# %%
tilt = 0.2 * (2 * torch.tensor(5.0).deg2rad().sin()) ** 2  # |n - n'| is the chord of 10 degrees
print(f"a normal that is 10 degrees off costs {tilt:.4f} at every depth")
for depth in range(4, 8):
    edge = 2 / 2**depth
    off = edge / 4
    in_s = off / (edge * HALF_DIAGONAL)
    print(f"depth {depth}: a quarter cell costs {off**2:.6f} in d*, and {in_s**2:.3f} in s")

# %% [markdown]
# In $d^*$, the price falls 4 times with each level, and at depth 7 it is a 400th of the tilt's. The network
# would learn the normals and hardly bother to place the planes. In $s$, a mistake costs the same everywhere.
#
# ### Thin plates
#
# Where a cell holds both sides of a plate, there is no outside: $(n, s)$ and $(-n, -s)$ are equally right.
# Lesson 04 fixed the sign by making the largest component of $n$ positive. But any such rule must jump
# somewhere. These two plates differ by 2 degrees, and get opposite normals:
#
# $$n = (0.72, -0.69, 0) \qquad\text{and}\qquad n = (-0.69, 0.72, 0).$$
#
# A network cannot tell them apart, so it gives both one answer. On paper: which unit vector is nearest to
# both? The cure is to charge a thin leaf for the nearer of its two signs.


# %%
def patch_loss(planes, truth, thin):
    """The mean cost of planes (L, 4) against the true ones (L, 4). Where thin (L,), either sign will do."""
    weights = torch.tensor([0.2, 0.2, 0.2, 1])
    same, flipped = (planes - truth) ** 2 @ weights, (planes + truth) ** 2 @ weights
    return torch.where(thin, torch.minimum(same, flipped), same).sum() / max(1, len(planes))


def facing(degrees):
    radians = torch.tensor(degrees).deg2rad()
    return torch.stack([radians.cos(), radians.sin(), 0 * radians, 0 * radians], 1)


plates, angles, curves = facing([-44.0, 134.0]), list(range(-135, 226, 5)), {}
for name, thin in {"the paper's loss": False, "either sign": True}.items():
    trials = [(facing([angle, angle]), plates, torch.tensor([thin, thin])) for angle in angles]
    curves[name] = torch.stack([patch_loss(*trial) for trial in trials])
    assert torch.allclose(curves[name], torch.stack([library.plane_loss(*trial) for trial in trials]))
    print(
        f"{name}: the best answer is {abs(angles[curves[name].argmin()] % 180 - 135)} degrees off the plates"
    )

viz.lines(angles, curves, xlabel="direction of the predicted normal, degrees", ylabel="loss", height=220)

# %% [markdown]
# The paper's loss is nearly flat here, and what it likes best is a patch *at right angles* to the plate. Ours
# has its valleys at the plate's two normals. The head's eighth number learns which leaves are thin, since
# lesson 12 must know that to close the surface.
#
# ## The decoder
#
# One step down is a deconvolution, which hands each split node's features to its children, then a convolution
# among neighbors, then the head. We borrow those layers from the library's model, and write the logic.
#
# A choice of state has no gradient, and an untrained network would grow nonsense, whose nodes have no true
# plane to compare with. So **training follows the true tree**, whatever the network says. Each level is then
# an ordinary task on known rows: name each state, and come close to each plane.


# %%
def step(net, x, level):
    """From the features of the level above to this level's (N, C), and what its nodes say."""
    name = str(level.depth)
    if level.depth > 2:
        x = net.down[name](x, level)
    x = net.mix[name](x, level)
    return x, *read(net.heads[name](x), level.depth, net.depth)


def losses(model, batch):
    given, truth = batch
    x = model.decoder.start(model.encoder(given))  # codes (B, 128), spread to features (B * 64, C)
    structure = patches = plates = 0
    for level in truth.levels[2:]:
        x, scores, planes, thin = step(model.decoder.levels, x, level)
        states = truth.states(level.depth)
        structure = structure + cross_entropy(scores, states)
        if (leaves := states == KEEP).any():
            is_thin = truth.thin(level.depth)[leaves]
            patches = patches + patch_loss(planes[leaves], truth.signal(level.depth)[leaves], is_thin)
            # The cross-entropy of a yes-or-no question, from a single score.
            plates = plates + binary_cross_entropy_with_logits(thin[leaves], is_thin.float())
    return {"loss": structure + patches + 0.1 * plates, "structure": structure, "planes": patches}


def samples(seeds):
    """Chairs and tables. A Sample makes each form of its shape on first use: .patches, .points(), .mesh."""
    return [Sample.built_in(kind, seed, depth=5) for kind in ("chair", "table") for seed in seeds]


train, test = samples(range(8)), samples(range(1000, 1003))
trees = [sample.patches for sample in train]

torch.manual_seed(0)
model = oe.models.Autoencoder(depth=5)
pair = (oe.AdaptiveOctree.batch(trees[::5]),) * 2
for name, value in losses(model, pair).items():
    assert torch.allclose(value, model.loss(pair)[name], atol=1e-4)

# %% [markdown]
# Train it for real, with your own loss, on 16 shapes.

# %%
history = oe.fit(model, trees, steps=150, batch_size=4, loss=losses, learning_rate=0.004)
assert history["loss"].tail(20).mean() < 0.5 * history["loss"].iloc[0]

# %% [markdown]
# To decode there is no true tree, and the network **follows its own answers**. A node is occupied if keep and
# split *together* are likelier than not. The top score would be the wrong test: with probabilities
# (0.4, 0.3, 0.3) the network does believe in a surface, and only doubts how flat it is.


# %%
@torch.no_grad()
def grow(model, code, threshold=0.5, tamper=lambda level, occupied: occupied):
    """A code (1, 128) to an AdaptiveOctree. `tamper` is for breaking it later."""
    net, x = model.decoder.levels, model.decoder.start(code)
    level = library.full_level(1, depth=2, dim=3, device="cpu")
    signals = [torch.zeros(1, 4), torch.zeros(8, 4)]  # levels 0 and 1 have no planes
    while True:
        x, scores, planes, _ = step(net, x, level)
        chances = scores.softmax(1)
        # replace makes a copy of the level, with one field changed.
        level = replace(level, occupied=tamper(level, 1 - chances[:, EMPTY] > threshold))
        signals.append(planes)
        if level.depth == net.depth:
            return oe.AdaptiveOctree(level, trees[0].cubes, signals)
        level = level.subdivide(level.occupied & (chances[:, SPLIT] > chances[:, KEEP]))


seen, unseen = train[0].patches, test[0].patches
ours, theirs = grow(model, model.encoder(unseen)), model(unseen)
assert all(torch.equal(ours.states(depth), theirs.states(depth)) for depth in range(2, 6))
assert torch.allclose(ours.signal(5), theirs.signal(5), atol=1e-5)

titles = ["a training chair", "decoded", "a new chair", "decoded"]
oe.show(seen, model(seen), unseen, ours, titles=titles, text=", ".join(titles), height=240)

# %% [markdown]
# Compare each chair with its decoding. The network has begun to learn its 16 shapes by heart, but they are
# too few to teach what chairs can be. For a closer look we **switch to shipped weights**: the same network at
# depth 6, trained beforehand on some 500 built-in shapes. None of the shapes below was among them.
#
# ## Watch it grow
#
# On the left are one level's decisions, and on the right all the patches kept so far.
#
# - At which depth can you first tell that it is a chair?
# - Which parts are kept at depth 4, and which are split to the end?

# %%
shipped = oe.pretrained.network("autoencoder").requires_grad_(False)
originals = {kind: Sample.built_in(kind, 1000).patches for kind in ("chair", "table", "airplane", "car")}
originals["another chair"] = Sample.built_in("chair", 1001).patches
codes = {name: shipped.encoder(tree) for name, tree in originals.items()}
decoded = {name: grow(shipped, code) for name, code in codes.items()}


def watch(shape="chair", depth=4, empty=False):
    tree = decoded[shape]
    cells = [nodes(tree, depth, KEEP), nodes(tree, depth, SPLIT)]
    cells += [nodes(tree, depth, EMPTY, wire=True)] if empty else []
    so_far = oe.AdaptiveOctree(tree.level(depth), tree.cubes, tree.signals[: depth + 1])
    kept = replace(so_far, finest=replace(so_far.finest, occupied=tree.states(depth) == KEEP))
    return oe.show(
        viz.overlay(*cells),
        viz.draw(kept, COLOURS[KEEP]) if depth >= 4 else viz.cells([[0, 0, 0]], 0, wire=True),
        titles=["blue: keep, orange: split", "patches so far" if depth >= 4 else "no patches before depth 4"],
        caption=census(tree, depth),
        text="one level's states, and the patches so far",
        height=320,
    )


viz.explore(watch, shape=list(decoded), depth=range(2, 7), empty=False)

# %% [markdown]
# ## Walk between two codes
#
# A code is a point in a space of 128 dimensions, the *latent space*, and the decoder answers at any point of
# it. Two trees cannot be averaged, for they do not even have the same rows. Two codes can.
#
# - From one chair to the other, is every stop a chair?
# - On the way to the airplane, where does it fall apart? Nothing in the loss asks for sense between shapes.


# %%
def walk(to="table", share=0.5):
    between = grow(shipped, torch.lerp(codes["chair"], codes[to], share))
    titles = ["chair", f"{share:.0%} of the way", to]
    return oe.show(decoded["chair"], between, decoded[to], titles=titles, text=", ".join(titles), height=280)


viz.explore(walk, to=list(codes)[1:], share=[tenth / 10 for tenth in range(11)])

# %% [markdown]
# ## Break it
#
# In training, a wrong answer had no consequences: the true tree went on regardless. Now it has. Overrule just
# one of the thousands of decisions, at level 2. Then leave them all alone, but ask for more certainty.

# %%
chair = decoded["chair"]
fullest = chair.locate(chair.to_points().points, depth=2).mode().values  # the row with the most surface
broken = {
    "one wrong 'empty' at depth 2": grow(
        shipped,
        codes["chair"],
        tamper=lambda level, occupied: occupied & ((level.depth > 2) | (level.keys != fullest)),
    ),
    "occupied only if 80% sure": grow(shipped, codes["chair"], threshold=0.8),
}
left = {name: tree.to_patches().areas.sum() / chair.to_patches().areas.sum() for name, tree in broken.items()}
assert max(left.values()) < 0.97

titles = [f"{name}: {share:.0%} of the area is left" for name, share in left.items()]
oe.show(*broken.values(), titles=titles, text=", ".join(broken), height=280)

# %% [markdown]
# **Empty is final.** A needless split can be mended one level down, by calling the children empty, but a
# dropped node has no children to mend it. And a patch at depth 6 must survive five decisions in a row. Where
# the network is unsure which of two cells holds the surface, it may drop both.
#
# ## Two scores
#
# A table must compare patches, voxels and points, so every answer is turned into points. For each point of
# the answer, find the gap to the nearest true point, and the other way round.
#
# - The **Chamfer distance** is the mean squared gap one way, plus that the other way. Lower is better. (The
#   paper's formula is printed incomplete, so we follow the program of Wang et al., 2018.)
# - **Precision** is the share of the answer that is within a threshold of the truth, and **recall** the share
#   of the truth within it of the answer. The **F-score** is twice their product over their sum, so it is high
#   only if both are. Higher is better.
#
# On paper, with a threshold of 0.5: the truth is (0, 0), (1, 0), (2, 0), (3, 0). One answer is *blurred*,
# with every point 1 too high. The other is exact, but has a *stray* fifth point at (3, 5). Which is better?


# %%
def compare(answer, truth, threshold):
    """The Chamfer distance and the F-score of points (A, dim) against points (T, dim)."""
    made_up, missed = oe.geometry.knn(truth, answer)[0], oe.geometry.knn(answer, truth)[0]  # the gaps
    precision, recall = (float((gaps <= threshold).double().mean()) for gaps in (made_up, missed))
    chamfer = float(made_up.square().mean() + missed.square().mean())
    return chamfer, 2 * precision * recall / max(precision + recall, 1e-9)


line = torch.tensor([[0.0, 0], [1, 0], [2, 0], [3, 0]])
answers = {"blurred": line + torch.tensor([0, 1]), "stray": torch.cat([line, torch.tensor([[3, 5]])])}
for name, points in answers.items():
    chamfer, f_score = compare(points, line, 0.5)
    assert (
        abs(chamfer - oe.chamfer(points, line)) + abs(f_score - oe.metrics.f_score(points, line, 0.5)) < 1e-5
    )
    print(f"{name}: Chamfer {chamfer:.1f}, F-score {f_score:.2f}")

# %% [markdown]
# They disagree. Chamfer is ruled by the worst points, and forgives a blur. The F-score counts what is right,
# and does not care how wrong the rest is. So we report both.
#
# Chamfer also grows with the *square* of the scale, and falls as points are added. A figure means nothing
# without those two. Ours: the true shape's bounding box has a diagonal of 1, there are 10,000 points a side,
# Chamfer is multiplied by 1000, and the threshold is 0.02.
#
# ## The table, row by row
#
# Three rows need no network, and give the learned one its meaning:
#
# - The **sampling floor** is the true surface, sampled a second time. Even that does not score 0.
# - **Always one shape** ignores its input, and answers with the training shape that overlaps the rest most.
# - **Retrieval** answers with the training shape that overlaps the *input* most. It is pure memory.


# %%
def overlaps(a, b):
    """(len(a), len(b)): the intersection over union of two lists of samples, by their cells of depth 4."""
    a, b = (torch.stack([shape_table.voxels(each.patches) for each in part]).float() for part in (a, b))
    both = a @ b.T
    return both / (a.sum(1)[:, None] + b.sum(1) - both)


def score(answer, sample):
    points, truth = shape_scores.points_of(answer), sample.points(seed=1)
    chamfer, f_score = compare(points / sample.diagonal, truth / sample.diagonal, 0.02)
    return {"Chamfer": 1000 * chamfer, "F-score": f_score}


rows = {
    "sampling floor": test,
    "always one shape": [train[overlaps(train, train).mean(1).argmax()]] * len(test),
    "retrieval": [train[index] for index in overlaps(test, train).argmax(1)],
    "your autoencoder": [model(sample.patches) for sample in test],
}
shapes, budget = shape_sets.ShapeSet("ours", train, test), shape_table.Budget("lesson", 5, 150, 4)
assert rows["always one shape"] == shape_table.constant(shapes, budget)
assert rows["retrieval"] == shape_table.retrieved(shapes, budget)
assert abs(score(ours, test[0])["Chamfer"] - shape_scores.score(ours, test[0])["Chamfer"]) < 1e-3

table = pandas.DataFrame(
    {name: pandas.DataFrame(map(score, row, test)).mean() for name, row in rows.items()}
).T
assert table.Chamfer["sampling floor"] < table.Chamfer["your autoencoder"] < table.Chamfer["always one shape"]

charts = [viz.bars(table.index, table[name], title=name) for name in table]
oe.show(*charts, height=260, text="Chamfer distance and F-score of four rows")

# %% [markdown]
# Six test shapes settle nothing, but they show how to read a learned row: between the floor and the constant,
# and *against retrieval*. A network that does not beat retrieval has shown no more than a good memory.
#
# ## The whole table
#
# The other rows take minutes each, so we **switch to stored results**, measured by this same procedure on
# real shapes. `oe.reproduce("autoencoder", preset="quick")` trains them all on built-in shapes, with no
# download. The first three below are the paper's rivals, from earlier work. In the results, "table" and
# "chair" are the Chamfer distance on that class, and "code" is the code's length.
#
# | Row | Its decoder makes | Its loss |
# |---|---|---|
# | PointSetGen | a fixed number of points | Chamfer |
# | AtlasNet | small squares, each bent by a network | Chamfer |
# | OctGen | a uniform octree of plain voxels | structure |
# | Adaptive O-CNN | patches: the paper's, and yours | structure and patch |
# | ours | patches, from a code with 4 numbers in each cell of level 3 | structure and patch |


# %%
def captioned(frame):
    """Say what a table is, before it is shown."""
    print(textwrap.fill(frame.attrs["about"], 105))
    return frame


measured = oe.results("autoencoder", "laptop")
captioned(measured)[["Chamfer", "table", "chair", "F-score", "code"]]

# %% [markdown]
# And the paper's Table 1. It has other shapes, an unknown scale and far longer training. **Compare the order
# of the rows, never the numbers across the tables.**

# %%
published = oe.results("autoencoder", "published")
captioned(published)

# %% [markdown]
# ## Which claims held?
#
# Set the paper's method against each rival by Chamfer distance, once in its table and once in ours.

# %%
PAPERS = "Adaptive O-CNN"
for rival in ("PointSetGen", "AtlasNet"):
    for column in ("Chamfer", "table", "chair"):
        there, here = (
            "wins" if t[column][PAPERS] < t[column][rival] else "loses" for t in (published, measured)
        )
        name = column.replace("Chamfer", "mean")
        print(f"against {rival:11} on {name:5}: {there:5} in the paper, {here} here")

chamfer, f_score = (measured[name].drop("sampling floor") for name in ("Chamfer", "F-score"))
assert chamfer["AtlasNet"] < chamfer[PAPERS] < chamfer[["PointSetGen", "OctGen", "retrieval"]].min()
assert f_score.drop("ours").idxmax() == PAPERS
assert chamfer.idxmin() == f_score.idxmax() == "ours"

# %% [markdown]
# - **Better than PointSetGen: held.** The gap on tables is next to nothing, though, and PointSetGen is scored
#   on only 2,500 points, which counts against it.
# - **Better than AtlasNet: not by Chamfer distance,** the paper's own score. Even the classes are the other
#   way round. By F-score the patches are a little ahead. That fits what you saw on paper: AtlasNet is trained
#   on Chamfer, and so avoids strays, while a tree that drops a leg pays dearly for it.
# - **Patches beat plain voxels** (OctGen), which the paper claims only for pictures. They beat retrieval too.
#
# Our own row leads on both scores, but its code is 16 times as long, so that is no fair race. It suggests
# that the limit lies in the code, more than in the patches. All of this is one seed and minutes of training,
# which neither proves nor refutes a result at full size.
#
# ## Exercise
#
# `grow` trusts the network. An untrained one may split everything, which at depth 7 is two million nodes for
# each shape. So the library has a cap. Write the decision with one.
#
# The *candidates* are the nodes that `grow` would split. Each split adds 8 nodes, and at most `room` nodes
# may be added. If not all fit, split the candidates with the highest probability of a split.
#
# On paper: which are split if the probabilities are (0.4, 0.25, 0.35), (0.1, 0.2, 0.7) and (0.6, 0, 0.4), and
# the room is 100? And if it is 15?


# %%
def choose_splits(scores, room):
    """Scores (N, 3) for empty, keep and split, and a count of nodes, to a mask (N,): which to split."""
    raise NotImplementedError


oe.exercises.decoder.check_choose_splits(choose_splits)

# %% [markdown]
# ## Recap
#
# - The decoder grows a tree by calling each node **empty, keep or split**. Training follows the true tree,
#   and decoding follows its own, where "empty" is final.
# - `tanh` bounds the plane, which is **necessary but not sufficient** for it to cut its cell.
# - The **structure loss** is a cross-entropy and the **patch loss** a squared error, each a mean per level.
#   The patch loss uses $s$, so that all depths count, and ignores the sign of a **thin** plate.
# - **Chamfer distance** punishes strays, and the **F-score** punishes blur. Read a learned row against the
#   floor, a constant and **retrieval**.
#
# Next, lesson 12 gives the encoder a broken scan and asks for the whole shape, and closes the cracks.
#
# If your instructor hands out the assignments, you are ready for number 5, on the decoder's loss, Chamfer
# distance and F-score.
