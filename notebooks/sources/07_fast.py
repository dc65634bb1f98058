# %% [markdown]
# # 07 · Making it fast
#
# **The convolution takes three lines. Why does the library spend hundreds on it?**
#
# Training spends most of its time there. In this lesson you find out how far those three lines are from what
# your machine can do, and narrow the gap in three steps. Then you read the *CUDA kernel*, the version for
# NVIDIA's GPUs, which is built on the same ideas.
#
# You need the neighbor table of lesson 03 and the convolution of lesson 05. You need no GPU and no compiler.
# No later lesson depends on this one. All times are measured as you run the cells, so your pictures will
# differ from the stored ones.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")

# %%
import timeit
from functools import partial

import torch

import octree_edu as oe
from octree_edu import viz

# %% [markdown]
# ## The limit
#
# Here are the three lines, on a batch of four shapes. They *gather* the 27 neighbors of each node into one
# long row, and multiply that by the weights. `agrees` will hold every faster version to the library's answer.

# %%
shapes = [oe.shapes.make(name, seed=0) for name in ("chair", "table", "car", "lamp")]
level = oe.Octree.batch([oe.Octree.from_shape(shape, depth=5) for shape in shapes]).level(5)


def plain(x, weight, level):
    """x (N, Cin) and weight (27, Cin, Cout) to (N, Cout)."""
    padded = torch.cat([x, x.new_zeros(1, x.shape[1])])  # a missing neighbor is -1: this last row
    gathered = padded[level.neighbors]  # (N, 27, Cin)
    return gathered.flatten(1) @ weight.flatten(0, 1)


def layer(inputs, outputs):
    """Random features and weights, scaled so that the results are near 1."""
    torch.manual_seed(0)
    return torch.randn(len(level), inputs), torch.randn(27, inputs, outputs) / (27 * inputs) ** 0.5


def agrees(convolve):
    x, weight = layer(5, 7)
    return torch.allclose(convolve(x, weight, level), oe.nn.convolve(x, weight, level), atol=1e-4)


assert agrees(plain)

# %% [markdown]
# Is that slow? A time alone cannot say: we need a yardstick. With C channels in and out, the layer does
# 27 · N · C² multiplications. Nothing multiplies faster than one large matrix product, so time one, and work
# out how long the layer would take at that pace. Call that the *limit*.


# %%
def milliseconds(function, *arguments):
    """The best of four calls. Other programs can only slow a call down, and the first one warms up."""
    return 1000 * min(timeit.repeat(partial(function, *arguments), number=1, repeat=4))


square = torch.randn(1024, 1024)
pace = 1024**3 / milliseconds(torch.matmul, square, square)  # multiplications in a millisecond


def limit(channels):
    return 27 * len(level) * channels**2 / pace


x, weight = layer(32, 32)
gathered = x[level.neighbors]
times = {
    "gather": milliseconds(lambda: x[level.neighbors]),
    "product": milliseconds(torch.matmul, gathered.flatten(1), weight.flatten(0, 1)),
    "limit": limit(32),
}
caption = f"With 32 channels, x is {x.nbytes / 1e6:.1f} MB. Gathered, it is {gathered.nbytes / 1e6:.0f} MB."
viz.bars(list(times), list(times.values()), ylabel="ms", caption=caption, text="time by part", height=280)

# %% [markdown]
# The gather multiplies nothing, yet it can cost several times as much as the product. It writes 27 copies of
# `x` to main memory, and the product then reads them all back. Processors are fast at arithmetic and slow at
# fetching, so most of making things fast is moving less data.
#
# ## Step 1: stay in the cache
#
# A processor keeps a few megabytes close at hand, in its *cache*. So gather only that much, use it at once,
# and go on to the next *chunk*. `x.index_select(0, rows)` helps too: it is `x[rows]`, but copies whole rows
# at a time. It takes no negative index, so the zero row moves to the front, and we add 1 to the table.


# %%
def in_chunks(x, table, work, megabytes=2):
    """Gather the rows of x that table (rows, K) names, a chunk at a time, and call work on each chunk."""
    padded = torch.cat([x.new_zeros(1, x.shape[1]), x])
    size = max(1, int(megabytes * 1e6) // (table.shape[1] * x[0].nbytes))
    chunks = (
        padded.index_select(0, rows.flatten()).unflatten(0, rows.shape) for rows in (table + 1).split(size)
    )
    return torch.cat([work(chunk) for chunk in chunks])


def chunked(x, weight, level, megabytes=2):
    return in_chunks(x, level.neighbors, lambda chunk: chunk.flatten(1) @ weight.flatten(0, 1), megabytes)


assert agrees(chunked)

# %% [markdown]
# ## Step 2: siblings share their neighbors
#
# On paper, in 1D: two siblings sit in cells 1 and 2. The first reads cells 0, 1, 2 and the second 1, 2, 3.
# That is six reads, of only four cells. The children of one node are a *family*, and the cells that any of
# them reads are the family's *block*. Fill in the table:
#
# | | siblings | reads, one by one | cells in the block |
# |---|---|---|---|
# | 1D | 2 | 6 | 4 |
# | 2D | 4 | | |
# | 3D | 8 | | |
#
# An octree always stores whole families, in adjacent rows, and `level.blocks` lists the rows of each block.
# Through a *tap*, one of the kernel's 27 places, a sibling reads the cell at its own corner plus the tap's
# step. Count both from 0, so that a corner is 0 or 1 along each axis, and a step 0, 1 or 2.
#
# Siblings, taps and a block's cells are all numbered x slowest. So their coordinates are the digits of their
# numbers, in base 2, 3 and 4. Sibling 5 is at (1, 0, 1), and tap 11 is the step (1, 0, 2). Their sum is
# (2, 0, 3), which is cell 2 · 16 + 0 · 4 + 3 = 35.


# %%
def cell_of(sibling, tap):
    corner = sibling // 4 * 16 + sibling // 2 % 2 * 4 + sibling % 2
    step = tap // 9 * 16 + tap // 3 % 3 * 4 + tap % 3
    return corner + step


siblings = torch.arange(8)[:, None]
seen = cell_of(siblings, torch.arange(27))  # (8, 27)
assert torch.equal(level.blocks[:, seen].flatten(0, 1), level.neighbors)
print(f"{seen.numel()} reads of {len(seen.unique())} cells")

# %% [markdown]
# The same function serves in 2D. The family in the black frame has a block of 16 cells. Move the tap: the
# four siblings read a 2 x 2 square that slides about in the block and never leaves it. Cell 15 has no node,
# so it reads as zero.

# %%
points = torch.cartesian_prod(torch.arange(3), torch.arange(3))[:-1] / 4 + 0.1
flat = oe.Octree.from_shape(oe.Cloud(points), depth=3, bounds=(0, 1)).level(3)
block = flat.blocks[3]
frame = viz.path(torch.tensor([[2, 2], [4, 2], [4, 4], [2, 4], [2, 2]]) / 8, color="black", width=4)
numbers = viz.labels((torch.cartesian_prod(torch.arange(4), torch.arange(4)) + 1.5) / 8, range(16), "black")
print("the block's rows:", block.tolist())


def reads(tap=0):
    cells = cell_of(torch.arange(4), tap)
    lit = viz.draw(flat, wire=True, highlight={"read through this tap": block[cells], "block": block})
    caption = f"Through tap {tap}, siblings 0 to 3 read cells {cells.tolist()}."
    return oe.show(viz.overlay(lit, frame, numbers), caption=caption, height=340)


viz.explore(reads, tap=range(9))

# %% [markdown]
# So gather each block once. To get all eight siblings from one product, give each its own copy of the
# kernel, shifted to its place in the block, with zeros in the cells that it cannot reach.


# %%
def by_blocks(x, weight, level):
    _, inputs, outputs = weight.shape
    shifted = weight.new_zeros(64, inputs, 8, outputs)
    # For every sibling and tap at once: shifted[seen[sibling, tap], :, sibling] = weight[tap].
    shifted[seen, :, siblings] = weight
    matrix = shifted.view(64 * inputs, 8 * outputs)
    return in_chunks(x, level.blocks, lambda blocks: blocks.flatten(1) @ matrix).view(-1, outputs)


assert agrees(by_blocks)

# %% [markdown]
# This gathers 64 rows a family where there were 216, but counting the zeros it does 8 · 64 = 512 small
# products where there were 216. Gathering grows with C and multiplying with C², so expect it to win with few
# channels and lose with many.
#
# ## Step 3: multiply less
#
# Back to 1D, with a block d = (1, 2, 4, 3) and a kernel w = (2, 1, 3). The two outputs take six
# multiplications: 2 + 2 + 12 = 16 and 4 + 4 + 9 = 17. *Winograd's* method takes four. Finish the table:
#
# | | from the block | from the kernel | product |
# |---|---|---|---|
# | m₀ | d₀ − d₂ = −3 | w₀ = 2 | −6 |
# | m₁ | d₁ + d₂ = | (w₀ + w₁ + w₂) / 2 = | |
# | m₂ | d₂ − d₁ = | (w₀ − w₁ + w₂) / 2 = | |
# | m₃ | d₁ − d₃ = | w₂ = | |
#
# The outputs are m₀ + m₁ + m₂ and m₁ − m₂ − m₃. Each of the three recipes is a small matrix:

# %%
INPUT = torch.tensor([[1.0, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
KERNEL = torch.tensor([[1.0, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
OUTPUT = torch.tensor([[1.0, 1, 1, 0], [0, 1, -1, -1]])

d, w = torch.tensor([1.0, 2, 4, 3]), torch.tensor([2.0, 1, 3])
m = (INPUT @ d) * (KERNEL @ w)
print("products:", m.tolist(), " outputs:", (OUTPUT @ m).tolist())

# %% [markdown]
# With single numbers that is a poor trade: two multiplications saved, many additions spent. But our d are
# rows of C channels and our w are C x C matrices, so an addition costs C and a product C². And the recipe
# works along x, then y, then z. `m.kron(m).kron(m)`, the *Kronecker product*, is the one matrix that applies
# `m` along all three. So in 3D, 4³ = 64 products do the work of 6³ = 216.


# %%
def winograd(x, weight, level):
    to_input, to_kernel, to_output = (m.kron(m).kron(m).to(x.dtype) for m in (INPUT, KERNEL, OUTPUT))
    # A matrix product over the taps: (64, 27) with (27, Cin, Cout).
    kernel = torch.tensordot(to_kernel, weight, 1)  # (64, Cin, Cout), once for all families

    def work(blocks):  # (f, 64, Cin)
        products = (to_input @ blocks).transpose(0, 1) @ kernel  # (64, f, Cout)
        return to_output @ products.transpose(0, 1)  # (f, 8, Cout)

    return in_chunks(x, level.blocks, work).flatten(0, 1)


assert agrees(winograd)

# %% [markdown]
# ## The race
#
# Guess first: which step wins with 4 channels, and which with 128? Can any of them beat the limit? The bars
# are times, so lower is better. The lines are speeds, so higher is.

# %%
steps = {
    "plain": plain,
    "chunks": chunked,
    "blocks": by_blocks,
    "Winograd": winograd,
    "library": oe.nn.convolve,
}
widths = [4, 8, 16, 32, 64, 128]
race = {name: [milliseconds(step, *layer(c, c), level) for c in widths] for name, step in steps.items()}
race["limit"] = [limit(c) for c in widths]
speed = {name: torch.tensor(race["limit"]) / torch.tensor(column) for name, column in race.items()}


def result(channels=32):
    times = [column[widths.index(channels)] for column in race.values()]
    return oe.show(
        viz.bars(list(race), times, ylabel="ms"),
        viz.lines(widths, speed, xlabel="channels", ylabel="speed (limit = 1)", log="x", mark=(channels, 1)),
        caption=f"With {channels} channels the library is {times[0] / times[-2]:.1f} times as fast as plain.",
        text=f"each step and the limit, with {channels} channels",
    )


viz.explore(result, channels=widths)

# %% [markdown]
# With few channels everything is far from the limit, because the time goes into gathering. With many,
# Winograd can pass it: the limit counted 216 products a family, and Winograd does 64.
#
# No step wins everywhere, so the library chooses: step 2's blocks for few channels (`nn/tiles.py`), and
# Winograd from 8 channels up (`nn/winograd.py`). It also skips the zeros in Winograd's matrices, which
# our code multiplies by.
#
# ## Break it
#
# First, the chunks. If small ones are good, are tiny ones better? Second, Winograd adds and subtracts eight
# cells before it multiplies, and trusts most of that to cancel afterwards. Does it, in `bfloat16`, whose
# 16-bit numbers keep only two or three digits?

# %%
x, weight = layer(32, 32)
sizes = [0.02, 0.1, 0.5, 2, 10, 50]
times = [milliseconds(chunked, x, weight, level, size) for size in sizes]

x, weight = (values.bfloat16() for values in layer(8, 8))
exact = plain(x.double(), weight.double(), level)
errors = [float((step(x, weight, level) - exact).norm() / exact.norm()) for step in (plain, winograd)]
assert errors[1] > 2 * errors[0]

oe.show(
    viz.lines(sizes, times, xlabel="MB in a chunk", ylabel="ms", log="x"),
    viz.bars(["plain", "Winograd"], [100 * error for error in errors], ylabel="error, %"),
    titles=["chunk size", "bfloat16"],
    text="time against chunk size; Winograd's error is over twice the plain one",
    height=300,
)

# %% [markdown]
# Every chunk costs a few calls from Python, and with tiny chunks those are all that you time. Huge chunks
# fall out of the cache again. As for Winograd, it rounds at every stage, where the plain sum is rounded once.
# In float32 nobody would notice, but GPUs are at their fastest in 16 bits. So on a GPU we keep the blocks and
# give up Winograd.
#
# ## The CUDA kernel
#
# A GPU runs one function, a *kernel*, in thousands of threads. (The word has nothing to do with the
# convolution's kernel, nor a *thread block* with a family's block.) Each of our steps has its counterpart
# there:
#
# | In this lesson | On the GPU |
# |---|---|
# | a chunk | a *thread block*: 128 threads that take 16 families |
# | the cache | *shared memory*: some tens of kB that those threads fill themselves |
# | `@` | a *tensor core*: a *warp* of 32 threads multiplies 16 rows by 8 columns in one instruction |
#
# Shared memory is too small for all channels, so a thread block walks through them a few at a time, and keeps
# its sums in *registers*, the few numbers that each thread holds for itself. It needs no zeros either: it
# reads the right cell for each tap. Here is one thread block in Python:


# %%
def thread_block(x, weight, level, first_family, step=8):
    rows = level.blocks[first_family : first_family + 16].T  # (64, 16): found once
    sums = x.new_zeros(8, rows.shape[1], weight.shape[2])  # in registers
    for first_input in range(0, x.shape[1], step):
        inputs = slice(first_input, first_input + step)
        blocks = torch.where(rows[..., None] >= 0, x[rows, inputs], 0)  # copied to shared memory
        weights = weight[:, inputs]  # and so are these
        for tap in range(27):
            for sibling in range(8):  # four warps take two each, at the same time
                sums[sibling] += blocks[cell_of(sibling, tap)] @ weights[tap]  # the tensor core
    return sums.transpose(0, 1).flatten(0, 1)


x, weight = layer(20, 8)
expected = oe.nn.convolve(x, weight, level)[8 * 32 : 8 * 48]
assert torch.allclose(thread_block(x, weight, level, first_family=32), expected, atol=1e-4)

# %% [markdown]
# And here is the same loop in the library's file `extensions/convolve.cu`. You need not read C++. Just find
# the two copies, the loop over the taps and `cell_of`. Skip what is under `FLIP` until the exercise.

# %%
from octree_edu.nn.cuda.compiler import source_folder

source = (source_folder() / "convolve.cu").read_text()
print(source[source.index("  Gather gather;") : source.index("#pragma unroll\n  for (int m")].rstrip())

# %% [markdown]
# Two lines have no counterpart in Python. All threads copy and all threads read, so they must wait for each
# other twice: in `finish_copies()` until the data is there, and in `__syncthreads()` until everyone is done
# with it. The gathered rows never reach the GPU's main memory.
#
# On an NVIDIA GPU, `oe.nn.Conv` compiles this file on first use, checks it against PyTorch, and runs it. If
# any of that fails, it warns and uses PyTorch. `octree-edu doctor` tells you what runs on your machine. The
# kernel has so far been tested only on a CPU that imitates a GPU, so we quote no speed for it.
#
# ## Exercise
#
# Training also needs the gradient of `x`. Autograd would *scatter*: each node adds a term to the rows of its
# 27 neighbors. That is slow, and on a GPU thousands of threads would fight over the same rows.
#
# But being neighbors is mutual: if m is to the left of n, then n is to the right of m. So each node can
# *gather* its own terms, and the gradient is just another convolution, with all the speed of this lesson.
# Which weights does it take? Work it out in 1D: if `y[n]` holds the term `x[m] @ weight[tap]`, then `x[m]`
# gets `grad[n] @ weight[tap].T`. Through which tap does m see n? Then call `oe.nn.convolve` once.


# %%
def input_gradient(grad, weight, level):
    """The gradient (N, Cin) of x, from the result's, grad (N, Cout). In 2D: weight is (9, Cin, Cout)."""
    raise NotImplementedError


oe.exercises.fast.check_input_gradient(input_gradient)

# %% [markdown]
# ## Recap
#
# - Measure against a **limit**. The plain convolution misses it because it moves too much data.
# - **Chunks** keep the gathered rows in the cache.
# - A **family** shares one **block**: 64 rows to gather where there were 216.
# - **Winograd** needs 64 products where there were 216. It pays with many channels, and in float32.
# - The **CUDA kernel** keeps blocks in shared memory and multiplies them on tensor cores.
#
# Next, lesson 08 spends this speed on a network that finds the parts of a shape.
