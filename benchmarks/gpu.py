"""Our CUDA kernels beside our PyTorch path and ocnn's Triton kernels: a layer, and a SegNet training step.

All three get the same trees, weights and precision, with their neighbor tables already built. Times cover
the forward and the backward pass; memory is the peak above what was allocated before the call.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import ocnn
import torch
from common import clouds, our_tree, race, store
from conv import both_passes
from peers import OcnnSegNet, ocnn_conv, ocnn_tree
from step import PARTS, stepper
from torch import Tensor

import octree_edu as oe
from octree_edu.models.base import label_loss

DEPTHS, CHANNELS = (5, 6, 7, 8, 9), (8, 16, 32, 64, 128, 256)
PRECISIONS = {
    "float32": torch.float32,
    "tf32": torch.float32,
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
METHOD = "triton" if DEVICE == "cuda" else "explicit_gemm"


def set_precision(precision: str) -> None:
    torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
    if METHOD == "triton":  # ocnn has a switch of its own, and it is on by default
        ocnn.nn.kernels.config.allow_tf32 = precision == "tf32"


def autocast(dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(DEVICE, dtype, enabled=dtype != torch.float32)


def peak_megabytes(run: Callable[[], object]) -> float | None:
    run()  # builds kernels, tunes them and allocates the optimizer's state
    if DEVICE == "cpu":
        return None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run()
    return round((torch.cuda.max_memory_allocated() - before) / 1e6, 1)


def compare(ours: Callable[[], object], theirs: Callable[[], object]) -> dict[str, float | None]:
    """Milliseconds and megabytes of all three. One that runs out of memory gets no figures."""

    def using(backend: str) -> None:
        os.environ["OCTREE_EDU_BACKEND"] = backend
        ours()

    # "cuda" forbids falling back, so the first column cannot time the PyTorch path by mistake.
    runners = {"kernels": partial(using, "cuda"), "pytorch": partial(using, "torch"), "ocnn": theirs}
    megabytes = {}
    for name, run in runners.items():
        with suppress(torch.OutOfMemoryError):
            megabytes[name] = peak_megabytes(run)
    ms = race({name: runners[name] for name in megabytes}, rounds=3)
    return {
        **{f"{name} ms": ms.get(name) for name in runners},
        "speed-up": round(ms["ocnn"] / ms["kernels"], 2) if {"ocnn", "kernels"} <= set(ms) else None,
        **{f"{name} MB": megabytes.get(name) for name in runners},
    }


def layer(tree: oe.Octree, theirs: Any, channels: int, dtype: torch.dtype) -> dict[str, float | None]:
    conv = oe.nn.Conv(channels, channels).to(DEVICE, dtype)
    peer = ocnn_conv(conv.weight, METHOD)
    assert peer.method == METHOD, "ocnn has fallen back from Triton"
    x = torch.randn(len(tree.finest), channels, device=DEVICE, dtype=dtype, requires_grad=True)
    os.environ["OCTREE_EDU_BACKEND"] = "cuda"
    with torch.no_grad():
        y = conv(x, tree.finest)
        assert (y - peer(x, theirs, tree.depth)).abs().max() < 0.02 * y.abs().max(), "the answers differ"
    del y
    return compare(
        partial(both_passes, conv, x, tree.finest), partial(both_passes, peer, x, theirs, tree.depth)
    )


def step(tree: oe.Octree, theirs: Any, dtype: torch.dtype) -> dict[str, float | None]:
    model = oe.models.SegNet(PARTS, tree.depth).to(DEVICE)
    peer = OcnnSegNet(model, METHOD)
    labels = tree.cell_labels()[tree.finest.occupied]
    signal = model.signal(tree).to(
        dtype
    )  # ocnn computes in the precision of its input, whatever autocast says

    @autocast(dtype)
    def our_loss() -> Tensor:
        return model.loss(tree)["loss"]

    @autocast(dtype)
    def their_loss() -> Tensor:
        x = ocnn.nn.octree_depad(peer.cell_features(signal, theirs), theirs, tree.depth)
        return label_loss(peer.head(x), labels)["loss"]

    return compare(stepper(model, our_loss), stepper(peer, their_loss))


def measure(depth: int, widths: list[int], precisions: list[str]) -> Iterator[dict[str, Any]]:
    shapes = clouds(depth, count=min(8, 2 ** (10 - depth)))  # fewer where deep, to fit a 16 GB card
    tree, theirs = our_tree(shapes, depth).to(DEVICE), ocnn_tree(shapes, depth, DEVICE)
    for precision in precisions:
        set_precision(precision)
        dtype = PRECISIONS[precision]
        about = {"depth": depth, "shapes": len(shapes), "nodes": len(tree.finest), "precision": precision}
        for channels in widths:
            yield {"what": f"{channels} channels", **about, **layer(tree, theirs, channels, dtype)}
        yield {"what": "SegNet step", **about, **step(tree, theirs, dtype)}


if __name__ == "__main__":
    # GPUs before sm_80 have no tensor cores for TF32 or bfloat16.
    modern = DEVICE == "cpu" or torch.cuda.get_device_capability() >= (8, 0)
    offered = list(PRECISIONS) if modern else ["float32", "float16"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depths", type=int, nargs="+", choices=range(3, 11), default=DEPTHS)
    parser.add_argument("--channels", type=int, nargs="+", default=CHANNELS)
    parser.add_argument("--precisions", nargs="+", choices=offered, default=offered)
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument("--store", action="store_true", help="write results/gpu.json")
    purpose.add_argument("--toy", action="store_true", help="one tiny case, to try this script without a GPU")
    options = parser.parse_args()
    if DEVICE == "cpu" and not options.toy:
        parser.error("torch finds no GPU. --toy tries the script on the CPU.")
    if options.toy:
        options.depths, options.channels = [3], [8]
    if DEVICE == "cpu":
        print("No GPU: both of our columns are the PyTorch path, and ocnn's is not Triton.")

    torch.manual_seed(0)
    rows = []
    for depth in options.depths:
        for row in measure(depth, options.channels, options.precisions):
            rows.append(row)
            print(f"depth {depth}, {row['precision']}, {row['what']}: speed-up {row['speed-up']}", flush=True)
    store("gpu", rows, ["ocnn", "triton"], data="built-in shapes", seed=0)
