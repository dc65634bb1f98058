"""Every layer, in values and gradients, against dense torch on the same cells."""

import pytest
import torch
import torch.nn.functional as F

import octree_edu as oe
from octree_edu.nn import tiles, winograd
from octree_edu.nn.norm import BatchNorm

DIMS = pytest.mark.parametrize("dim", [2, 3])


def make_trees(dim, depth=4):
    torch.manual_seed(dim)
    clouds = [oe.Cloud((torch.randn(count, dim) * 0.6).clamp(-1, 1)) for count in (25, 7)]
    return oe.Octree.batch([oe.Octree.from_shape(cloud, depth, bounds=(-1, 1)) for cloud in clouds])


def dense(x, level):
    grid = x.new_zeros(2, *[2**level.depth] * level.dim, x.shape[1])
    return grid.index_put((level.batch, *level.coords.T), x).movedim(-1, 1)


def sparse(grid, level):
    return grid.movedim(1, -1)[level.batch, *level.coords.T]


def dense_weight(weight, width, dim):
    """(Cin, Cout, width, ...)."""
    return weight.unflatten(0, [width] * dim).movedim((-2, -1), (0, 1))


def assert_same(ours, expected, inputs):
    grad = torch.randn_like(expected)
    pairs = zip(
        torch.autograd.grad(ours, inputs, grad), torch.autograd.grad(expected, inputs, grad), strict=True
    )
    for a, b in [(ours, expected), *pairs]:
        torch.testing.assert_close(a, b, rtol=1e-4, atol=2e-5 * float(b.detach().abs().max()))


@DIMS
@pytest.mark.parametrize("channels", [(1, 1), (3, 8), (9, 17), (33, 40), (128, 130)])
@pytest.mark.parametrize("depth", [0, 1, 3])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_conv(dim, channels, depth, dtype):
    level = make_trees(dim).level(depth)
    conv = oe.nn.Conv(*channels, dim=dim).to(dtype)
    x = torch.randn(len(level), channels[0], dtype=dtype, requires_grad=True)
    weight = dense_weight(conv.weight, 3, dim).transpose(0, 1)

    def expected(x):
        return sparse(getattr(F, f"conv{dim}d")(dense(x, level), weight.clone(), padding=1), level)

    assert conv.bias is None
    assert_same(conv(x, level), expected(x), [x, conv.weight])
    assert_same(conv(x.detach(), level), expected(x.detach()), [conv.weight])
    assert_same(oe.nn.convolve(x, conv.weight.detach(), level), expected(x), [x])
    assert_same(oe.nn.reference.convolve(x, conv.weight, level), expected(x), [x, conv.weight])


@DIMS
@pytest.mark.parametrize("channels", [(5, 3), (8, 8), (12, 20), (128, 128)])
def test_many_ragged_chunks(dim, channels, monkeypatch):
    monkeypatch.setattr(tiles, "CPU_CHUNK", 30_000)
    monkeypatch.setattr(winograd, "CHUNK", 20)
    torch.manual_seed(0)
    level = oe.Octree.from_shape(oe.Cloud(torch.rand(300, dim)), 6).finest
    conv, x = oe.nn.Conv(*channels, dim=dim), torch.randn(len(level), channels[0], requires_grad=True)
    assert_same(
        conv(x, level).relu_(), oe.nn.reference.convolve(x, conv.weight, level).relu(), [x, conv.weight]
    )


@DIMS
@pytest.mark.parametrize(("kind", "stride"), [("Conv", 2), ("Deconv", 1), ("Deconv", 2)])
def test_strides_and_transposes(dim, kind, stride):
    fine = make_trees(dim).finest
    other = fine if stride == 1 else fine.parent
    source, target = (fine, other) if kind == "Conv" else (other, fine)
    layer = getattr(oe.nn, kind)(3, 5, dim=dim, stride=stride, bias=True)
    torch.nn.init.normal_(layer.bias)
    x = torch.randn(len(source), 3, requires_grad=True)
    weight = dense_weight(layer.weight, 4 - stride, dim)
    if kind == "Conv":
        grid = getattr(F, f"conv{dim}d")(dense(x, source), weight.transpose(0, 1), layer.bias, stride)
    else:
        grid = getattr(F, f"conv_transpose{dim}d")(dense(x, source), weight, layer.bias, stride, 2 - stride)
    assert_same(layer(x, fine), sparse(grid, target), [x, layer.weight, layer.bias])


@DIMS
def test_pooling_and_its_inverses(dim):
    level = make_trees(dim).finest
    x = torch.randn(len(level), 5, requires_grad=True)
    pooled, switches = oe.nn.max_pool(x, level)
    grid, indices = getattr(F, f"max_pool{dim}d")(dense(x, level), 2, return_indices=True)
    assert_same(pooled, sparse(grid, level.parent), [x])

    y = torch.randn_like(pooled, requires_grad=True)
    grid = getattr(F, f"max_unpool{dim}d")(dense(y, level.parent), indices, 2)
    assert_same(oe.nn.max_unpool(y, switches, level), sparse(grid, level), [y])
    grid = F.interpolate(dense(y, level.parent), scale_factor=2)
    assert_same(oe.nn.upsample(y, level), sparse(grid, level), [y])


@DIMS
@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("depth", [2, 4])
def test_values_at_points(dim, mode, depth):
    trees = make_trees(dim)
    level = trees.level(depth)
    x = torch.randn(len(level), 3, dtype=torch.float64, requires_grad=True)
    points = torch.rand(2, 300, dim, dtype=torch.float64) * 2.2 - 1.1

    def sample(values):
        where = points.flip(-1).view(2, 300, *[1] * (dim - 1), dim)
        found = F.grid_sample(dense(values, level), where, mode.replace("lin", "bilin"), align_corners=False)
        return found.flatten(2).mT.flatten(0, 1)

    ours = oe.nn.values_at(x, trees, points.flatten(0, 1), depth, torch.arange(600) // 300, mode)
    assert_same(ours, sample(x) / sample(torch.ones_like(x)).clamp(min=1e-30), [x])


@DIMS
def test_a_level_without_nodes(dim):
    above = make_trees(dim).finest
    level = above.subdivide(torch.zeros_like(above.occupied))
    block = oe.nn.Block(oe.nn.Conv(3, 4, dim=dim))
    pooled, switches = oe.nn.max_pool(block(torch.zeros(0, 3), level), level)
    assert pooled.shape == (len(above), 4) and not pooled.any()
    assert oe.nn.max_unpool(pooled, switches, level).shape == (0, 4)
    assert oe.nn.Deconv(4, 2, dim=dim, stride=2)(pooled, level).shape == (0, 2)
    pooled.sum().backward()
    assert not block.layer.weight.grad.any() and block.norm.running_mean.isfinite().all()


def test_autocast_computes_in_half_precision_and_keeps_float32_gradients():
    level = make_trees(3).finest
    conv, x = oe.nn.Conv(8, 8), torch.randn(len(level), 8)
    with torch.autocast("cpu", torch.bfloat16):
        y = conv(x, level)
    y.sum().backward()
    assert (y.dtype, conv.weight.grad.dtype) == (torch.bfloat16, torch.float32)
    torch.testing.assert_close(y.float(), conv(x, level), atol=0.03, rtol=0.03)


def test_mismatches_show_both_sides():
    level = make_trees(3).finest
    wrong = torch.zeros(5, 3)
    for call in (oe.nn.Conv(3, 4), oe.nn.Conv(3, 4, stride=2), oe.nn.Deconv(3, 4), oe.nn.max_pool):
        with pytest.raises(ValueError, match=rf"\(5, 3\).*{len(level)} nodes"):
            call(wrong, level)
    with pytest.raises(ValueError, match=rf"\(5, 3\).*{len(level.parent)} nodes"):
        oe.nn.Deconv(3, 4, stride=2)(wrong, level)
    with pytest.raises(ValueError, match=r"\(N, 4\).*, 3\)"):
        oe.nn.Conv(4, 4)(torch.zeros(len(level), 3), level)
    with pytest.raises(ValueError, match="dim=3"):
        oe.nn.Conv(3, 4, dim=2)(torch.zeros(len(level), 3), level)


@pytest.mark.parametrize("channels", [1, 8, 15])
def test_batch_norm_of_narrow_rows_equals_torchs(channels):
    torch.manual_seed(channels)
    ours, theirs = BatchNorm(channels), torch.nn.BatchNorm1d(channels).double()
    ours.weight.data.normal_()
    ours.bias.data.normal_()
    theirs.load_state_dict(ours.state_dict())
    x = 3 * torch.randn(2000, channels) + 5 + (torch.arange(2000) % 4)[:, None]  # siblings differ
    grad = torch.randn(2000, channels) + 0.1 * x
    results = []
    for layer, dtype in ((ours, torch.float32), (theirs, torch.float64)):
        given = x.to(dtype).clone().requires_grad_()
        y = layer(given).relu_()
        y.backward(grad.to(dtype))
        results.append([y, given.grad, layer.weight.grad, layer.bias.grad, *layer.buffers()])
    for found, expected in zip(*results, strict=True):
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4, check_dtype=False)
