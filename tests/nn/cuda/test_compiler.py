"""NVRTC builds every kernel with no GPU present."""

import re
import shutil

import pytest
import torch

import octree_edu as oe
from octree_edu.nn.cuda import Unavailable, compiler
from octree_edu.nn.cuda.variants import Variant, all_variants


@pytest.mark.full
@pytest.mark.parametrize("arch", [75, 80, 90])
def test_every_kernel_compiles_and_stays_in_registers(nvrtc, shared_bytes, arch, monkeypatch):
    monkeypatch.setenv("CUDA_CACHE_DISABLE", "1")  # the driver's own cache would skip the assembler
    for variant in all_variants(arch, shared_bytes[arch]):
        code, log = compiler.compile_kernel(variant, arch)
        assert code.startswith(b"\x7fELF") and f"entry function '{variant.name}' for 'sm_{arch}'" in log
        # A stack frame would be an array that fell out of the registers, which is as slow as a spill.
        assert re.findall(r"(\d+) bytes (?:stack frame|spill)", log) == ["0"] * 3, f"{variant}: {log}"
        assert "warning" not in log, f"{variant}: {log}"


@pytest.mark.full
def test_the_cache_follows_the_source(nvrtc, tmp_path, monkeypatch):
    sources = shutil.copytree(compiler.source_folder(), tmp_path / "extensions")
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(compiler, "source_folder", lambda: sources)
    variant = Variant("neighbors", 3)
    code = compiler.machine_code(variant, 75)
    with monkeypatch.context() as patch:
        patch.setattr(compiler, "compile_kernel", lambda *_: pytest.fail("compiled again"))
        assert compiler.machine_code(variant, 75) == code
    assert code != compiler.machine_code(variant, 80) and code != compiler.machine_code(
        Variant("neighbors", 2), 75
    )

    for entry in oe.data.cache_folder().glob("kernel-*.npz"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert len(list(oe.data.cache_folder().iterdir())) == 3 and compiler.machine_code(variant, 75) == code

    with (sources / "family.cuh").open("a") as header:
        header.write("a student's typo\n")
    with pytest.raises(Unavailable, match=r"(?s)did not compile neighbors.*family\.cuh"):
        compiler.machine_code(variant, 75)


@pytest.mark.full
def test_an_architecture_newer_than_the_compiler(nvrtc):
    with pytest.raises(Unavailable, match="sm_990"):
        compiler.compile_kernel(Variant("neighbors", 3), 990)


def test_a_torch_without_cuda(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(Unavailable, match="not for CUDA"):
        compiler._nvrtc.__wrapped__()


def test_sources_are_found_in_a_wheel_and_in_a_checkout(tmp_path, monkeypatch):
    assert (compiler.source_folder() / "convolve.cu").is_file()
    package = tmp_path.resolve() / "octree_edu"
    monkeypatch.setattr(compiler, "__file__", str(package / "nn" / "cuda" / "compiler.py"))
    assert compiler.source_folder() == package.parent / "extensions"
    (package / "extensions").mkdir(parents=True)
    assert compiler.source_folder() == package / "extensions"


@pytest.mark.parametrize(("arch", "kilobytes"), [(75, 64), (80, 164), (86, 100), (90, 228)])
def test_every_tile_fits_in_shared_memory(arch, kilobytes):
    variants = all_variants(arch, 1024 * kilobytes)
    assert max(variant.shared_bytes for variant in variants) <= 1024 * (
        kilobytes - 1
    )  # the driver keeps 1 kB
