"""The kernels against PyTorch. Each test runs on the host shim (``full``) and on a real GPU (``gpu``)."""

import pytest
import torch

import octree_edu as oe
from octree_edu.nn import torch_conv
from octree_edu.nn.cuda.variants import all_variants
from octree_edu.tree import Level

DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)


def make_level(dim, *families, shapes=2):
    """A level for each count, with that many nodes of the one above split, at random."""
    torch.manual_seed(sum(families))
    level = Level.root(shapes, dim)
    for count in families:
        level = level.subdivide(torch.randperm(len(level)) < count)
    return level


def both_passes(convolve, x, weight, grad, level):
    x, weight = x.detach().requires_grad_(), weight.detach().requires_grad_()
    y = convolve(x, weight, level)
    return y.detach(), *torch.autograd.grad(y, (x, weight), grad)


def compare(kernels, level, inputs, outputs, dtype, tolerance=None):
    """All three results against the plain gather in float64. Returns the largest relative error."""
    shapes = (len(level), inputs), (3**level.dim, inputs, outputs), (len(level), outputs)
    values, device = [torch.randn(shape).to(dtype) for shape in shapes], kernels.gpu.device
    found = both_passes(oe.nn.convolve, *(value.to(device) for value in values), level.to(device))
    expected = both_passes(oe.nn.reference.convolve, *(value.double() for value in values), level)
    errors = []
    for ours, exact in zip(found, expected, strict=True):
        assert (ours.dtype, ours.device, ours.shape) == (dtype, device, exact.shape) and ours.is_contiguous()
        errors.append(float((ours.cpu() - exact).abs().max() / exact.abs().max()))
        # The sums are float32, so in half precision only the last rounding shows.
        assert errors[-1] < (tolerance or max(1e-5, torch.finfo(dtype).eps))
    return max(errors)


def test_every_variant_passes_its_self_check(kernels):
    variants = all_variants(kernels.gpu.arch, kernels.gpu.shared_bytes)
    for variant in variants:
        kernels.load(variant)
    assert set(kernels.loaded) == set(variants)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("families", [(2,), (1,), (2, 7, 20, 50, 150, 129), (2, 5, 0, 0)], ids=str)
def test_neighbors(kernels, dim, families):
    level = make_level(dim, *families)
    assert torch.equal(kernels.around(level.to(kernels.gpu.device)).cpu(), level.family_neighbors.T)


@DTYPES
@pytest.mark.parametrize(
    ("dim", "families", "inputs", "outputs"),
    [
        (3, (1,), 1, 1),
        (3, (2, 16), 8, 16),
        (3, (2, 9, 17), 3, 70),
        (3, (2, 9, 15), 41, 19),
        (3, (2, 11, 40, 163), 5, 7),  # more groups than the shim's GPU holds at once
        (2, (2, 7, 20, 33), 19, 35),
    ],
    ids=str,
)
def test_ragged_sizes(kernels, dtype, dim, families, inputs, outputs):
    compare(kernels, make_level(dim, *families), inputs, outputs, dtype)


@DTYPES
@pytest.mark.parametrize("families", [(2, 0), (2, 0, 0)], ids=str)
def test_empty_levels(kernels, dtype, families):
    level = make_level(3, *families).to(kernels.gpu.device)
    values = [torch.ones(shape).to(level.device, dtype) for shape in [(0, 3), (27, 3, 5), (0, 5)]]
    y, grad_x, grad_weight = both_passes(oe.nn.convolve, *values, level)
    assert (y.shape, grad_x.shape) == ((0, 5), (0, 3))
    assert torch.equal(grad_weight, torch.zeros_like(values[1]))


def test_tf32_follows_torchs_switch(kernels, request):
    level = make_level(3, 2, 9)
    compare(kernels, level, 12, 12, torch.float32)
    torch.set_float32_matmul_precision("high")
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    error = compare(kernels, level, 12, 12, torch.float32, tolerance=3e-3)
    assert (error > 1e-5) == (kernels.gpu.arch >= 80)  # older GPUs have no TF32


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast(kernels, dtype):
    level = make_level(3, 2, 9).to(kernels.gpu.device)
    conv, x = oe.nn.Conv(3, 8).to(level.device), torch.randn(len(level), 3, device=level.device)
    with torch.autocast(level.device.type, dtype):
        y = conv(x, level)
    y.sum().backward()  # this gradient is one number, expanded
    _, expected = torch_conv.backward(x, conv.weight, torch.ones_like(y).float(), level, False, True)
    assert y.dtype == dtype
    torch.testing.assert_close(
        y.float(), torch_conv.forward(x, conv.weight.detach(), level), atol=0.03, rtol=0
    )
    torch.testing.assert_close(conv.weight.grad, expected, atol=0.15, rtol=0.02)


def test_views_that_start_anywhere(kernels):
    level = make_level(3, 2, 9).to(kernels.gpu.device)
    x = torch.randn(len(level) * 8 + 1, device=level.device)[1:].view(-1, 8)
    weight = torch.randn(27 * 64 + 3, device=level.device)[3:].view(27, 8, 8)
    expected = oe.nn.reference.convolve(x, weight, level)
    torch.testing.assert_close(oe.nn.convolve(x, weight, level), expected, atol=1e-4, rtol=1e-4)


@DTYPES
def test_a_nan_reaches_its_neighbors_only(kernels, dtype):
    level = make_level(3, 2, 9).to(kernels.gpu.device)
    x = torch.ones(len(level), 3, dtype=dtype, device=level.device)
    x[0] = torch.nan
    y = oe.nn.convolve(x, x.new_ones(27, 3, 2), level)
    assert torch.equal(y.isnan().any(1), (level.neighbors == 0).any(1))


@pytest.mark.gpu
@DTYPES
@pytest.mark.parametrize("kernels", ["real"], indirect=True)
@pytest.mark.parametrize("channels", [(4, 8), (32, 32), (100, 130)], ids=str)
def test_a_level_that_fills_the_gpu(kernels, dtype, channels):
    compare(kernels, make_level(3, 2, 16, 100, 700, 4001), *channels, dtype)


@pytest.mark.gpu
@pytest.mark.parametrize("kernels", ["real"], indirect=True)
def test_launches_wait_their_turn_on_a_side_stream(kernels):
    level = make_level(3, 2, 9).to(kernels.gpu.device)
    x, weight = torch.zeros(len(level), 8, device=level.device), torch.ones(27, 8, 8, device=level.device)
    oe.nn.convolve(x, weight, level)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)  # on any other stream, the kernel would run before x is filled
        y = oe.nn.convolve(x.fill_(1), weight, level)
    torch.cuda.synchronize()
    assert torch.equal(y[:, 0], 8.0 * (level.neighbors >= 0).sum(1))
