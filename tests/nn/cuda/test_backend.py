"""Choosing a back end, the path to the driver, and what happens when something on it is wrong."""

import ctypes
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

import octree_edu as oe
from octree_edu import doctor
from octree_edu.nn import backend, torch_conv
from octree_edu.nn.cuda import Unavailable, compiler, driver


def make_tree(depth=3):
    torch.manual_seed(0)
    points = torch.randn(12, 3)
    return oe.Octree.from_shape(oe.Cloud(points, points, torch.arange(12) % 2), depth)


def convolve_and_compare(dtype=torch.float32):
    """Both passes, twice, must be right whichever back end runs. Returns what was warned."""
    level = make_tree().finest
    x = torch.randn(len(level), 8, dtype=dtype, requires_grad=True)
    weight = torch.randn(27, 8, 8, dtype=dtype, requires_grad=True)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        results = []
        for convolve in (oe.nn.reference.convolve, oe.nn.convolve, oe.nn.convolve):
            y = convolve(x, weight, level)
            results.append((y, *torch.autograd.grad(y, (x, weight), x.detach())))
            close = 0.02 if dtype == torch.float16 else 1e-4
            torch.testing.assert_close(results[-1], results[0], rtol=close, atol=10 * close)
    return [str(warning.message) for warning in said]


@pytest.fixture
def old_gpu(monkeypatch):
    """The CPU, passed off as a GTX 1080."""
    chosen = backend.GpuBackend(torch.device("cpu"))
    card = SimpleNamespace(name="GTX 1080", major=6, minor=1)
    monkeypatch.setattr(backend, "gpu_backend", lambda device: chosen)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    monkeypatch.delenv("OCTREE_EDU_BACKEND", raising=False)
    return card


@pytest.mark.parametrize("device", ["cpu", "mps", "xpu"])
def test_other_devices_use_pytorch(device):
    assert backend.choose(SimpleNamespace(device=torch.device(device)), None) is torch_conv


def test_each_gpu_has_its_own_back_end(monkeypatch):
    monkeypatch.delenv("OCTREE_EDU_BACKEND", raising=False)
    chosen = [backend.choose(SimpleNamespace(device=torch.device("cuda", i)), None) for i in (0, 1, 0)]
    assert chosen[0] is chosen[2] and [each.device.index for each in chosen] == [0, 1, 0]


def test_an_old_gpu_falls_back_and_says_why_once(old_gpu):
    [said] = convolve_and_compare()
    assert "GTX 1080 is sm_61" in said and "octree-edu doctor" in said


def test_rocm_falls_back(old_gpu, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    [said] = convolve_and_compare()
    assert "ROCm" in said


def test_a_missing_driver_falls_back(old_gpu, monkeypatch, tmp_path):
    old_gpu.major = 8
    monkeypatch.setattr(driver, "LIBRARY", str(tmp_path / "absent"))
    [said] = convolve_and_compare()
    assert "driver did not load" in said


def test_the_setting(old_gpu, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_BACKEND", "torch")
    assert convolve_and_compare() == []
    monkeypatch.setenv("OCTREE_EDU_BACKEND", "cuda")
    with pytest.raises(Unavailable, match="forbids the PyTorch path.*sm_61"):
        convolve_and_compare()
    monkeypatch.setenv("OCTREE_EDU_BACKEND", "gpu")
    with pytest.raises(ValueError, match="auto, torch, cuda, not 'gpu'"):
        convolve_and_compare()


@pytest.mark.full
def test_float64_falls_back_and_leaves_the_kernels_on(emulate):
    chosen = emulate(90)
    [said] = convolve_and_compare(torch.float64)
    assert "no kernels for torch.float64" in said
    assert convolve_and_compare() == []
    assert {variant.name for variant in chosen.kernels.loaded} == {"neighbors", "convolve", "weight_gradient"}


@pytest.mark.full
def test_a_launch_from_another_thread_is_on_torchs_stream(emulate, shim):
    def work():
        return convolve_and_compare(), shim.driver.pushed_contexts()

    emulate(90)
    with ThreadPoolExecutor(1) as pool:  # as autograd does it: a thread with no CUDA context
        assert pool.submit(work).result() == ([], 0)
    assert ctypes.c_void_p.in_dll(shim.driver, "last_stream").value == shim.stream


@pytest.mark.full
def test_the_self_check_leaves_the_users_random_numbers_alone(emulate):
    chosen, level = emulate(90), make_tree().finest
    before = torch.get_rng_state()
    with torch.inference_mode():
        oe.nn.convolve(torch.ones(len(level), 8), torch.ones(27, 8, 8), level)
    assert len(chosen.kernels.loaded) == 2 and torch.equal(torch.get_rng_state(), before)


@pytest.mark.full
@pytest.mark.parametrize(
    ("processors", "outputs", "width"), [(2, 8, 8), (1, 20, 32), (2, 200, 64), (13, 200, 16)]
)
def test_tiles_narrow_until_every_processor_has_work(emulate, processors, outputs, width):
    chosen, level = emulate(90, processors), make_tree(2).finest
    oe.nn.convolve(torch.ones(len(level), 1), torch.ones(27, 1, outputs), level)
    assert [variant.width for variant in chosen.kernels.loaded if variant.name == "convolve"] == [width]


@pytest.mark.full
def test_a_network_gets_the_same_gradients(emulate, monkeypatch):
    tree = make_tree()
    model = oe.models.SegNet(2, depth=3)
    expected = torch.autograd.grad(model.loss(tree)["loss"], list(model.parameters()))
    emulate(90)
    monkeypatch.setenv("OCTREE_EDU_BACKEND", "cuda")
    found = torch.autograd.grad(model.loss(tree)["loss"], list(model.parameters()))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.full
@pytest.mark.parametrize(
    ("file", "right", "wrong", "reason"),
    [
        ("family.cuh", "tap / 3 % 3 * 4", "tap / 3 % 3 * 3", "convolve .* disagrees"),
        ("neighbors.cu", "counted[row] - 1", "counted[row]", "neighbors .* disagrees"),
        ("convolve.cu", "(TAPS - 1 - tap)", "(tap)", "flipped. disagrees"),  # the backward pass only
        (
            "tile.cuh",
            "mma_float16_k16(c, a, b)",
            "mma_float16_k16(c, {a[0], a[2], a[1], a[3]}, b)",
            "disagrees",
        ),
        ("tile.cuh", "  wait_for_copies();", "", "convolve .* disagrees"),
        ("weight_gradient.cu", "__syncthreads();", "", "weight_gradient .* disagrees"),
        ("convolve.cu", "family < families &&", "family <= families &&", "illegal memory access"),
    ],
    ids=["index", "table", "flip", "registers", "wait", "barrier", "bounds"],
)
def test_a_planted_error_is_caught_and_never_used(emulate, monkeypatch, tmp_path, file, right, wrong, reason):
    sources = shutil.copytree(compiler.source_folder(), tmp_path / "extensions")
    text = (sources / file).read_text()
    assert text.count(right) == 1
    (sources / file).write_text(text.replace(right, wrong))
    monkeypatch.setattr(compiler, "source_folder", lambda: sources)
    chosen = emulate(90)
    [said] = convolve_and_compare(torch.float16)
    assert chosen.failure in said
    monkeypatch.setenv("OCTREE_EDU_BACKEND", "cuda")  # as in test_kernels.py, which would therefore fail
    with pytest.raises(Unavailable, match=reason):
        convolve_and_compare(torch.float16)


@pytest.mark.full
def test_the_doctor_tries_the_kernels(emulate):
    chosen = emulate(75)
    assert doctor.try_kernels(chosen.device).startswith("CUDA kernels")
    assert {variant.precision for variant in chosen.kernels.loaded} == {"float32", "float16", "bfloat16"}
