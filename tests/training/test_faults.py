"""Runs that are killed, and runs that meet each other's files."""

import multiprocessing
import os
import random as standard
import runpy
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
import trimesh
from safetensors.torch import load_file
from torch.optim.optimizer import register_optimizer_step_post_hook

import octree_edu as oe
from octree_edu.data import cached
from octree_edu.experiments import read_rows
from octree_edu.training import load_weights, save_weights

forks = pytest.mark.skipif(sys.platform != "linux", reason="forks, to save importing torch in each process")


def started(work):
    def alone():
        torch.set_num_threads(1)
        work()

    torch.optim.SGD([torch.zeros(1)])  # its imports take seconds: do them once, here
    process = multiprocessing.get_context("fork").Process(target=alone)
    process.start()
    return process


def exit_codes(*works):
    """Run them at once, each in a process."""
    processes = [started(work) for work in works]
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def die_in_write(number):
    """SIGKILL this process when it has written half of its nth file."""
    calls, rename = count(1), os.replace

    def dying(scratch, path):
        if next(calls) == number:
            os.truncate(scratch, os.path.getsize(scratch) // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        rename(scratch, path)

    os.replace = dying


@contextmanager
def signal_in_step(number, sent):
    steps = count(1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    try:
        with register_optimizer_step_post_hook(
            lambda *_: signal.raise_signal(sent) if next(steps) == number else None
        ):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def noisy(example, random):
    """It draws from every generator that a student might reach for."""
    return example + random.random() + np.random.rand() + standard.random() + torch.rand(3)


def small_network():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Linear(8, 1)
    )


def train(model, **options):
    def loss(model, batch):
        return (model(batch) - batch[:, :1]).square().mean()

    return oe.fit(
        model, list(torch.eye(3)), 12, loss=loss, augment=noisy, checkpoint_every=4, progress=False, **options
    )


def assert_same_weights(a, b):
    torch.testing.assert_close(a.state_dict(), b.state_dict(), rtol=0, atol=0)


@forks
def test_training_that_is_killed_twice_ends_like_an_unbroken_run_and_leaves_no_litter(tmp_path):
    path = tmp_path / "runs" / "run"

    def unbroken():
        train(model := small_network())
        save_weights(model, tmp_path / "whole")

    def killed_in_a_write():
        die_in_write(3)
        train(small_network(), checkpoint=path)

    def killed_in_a_step():
        with signal_in_step(6, signal.SIGKILL):
            train(small_network(), checkpoint=path)

    assert exit_codes(unbroken, killed_in_a_write) == [0, -signal.SIGKILL]
    assert len(list(path.parent.iterdir())) == 2 and load_weights(small_network(), path) == {"steps": 4}
    assert exit_codes(killed_in_a_step) == [-signal.SIGKILL]
    assert load_weights(small_network(), path) == {"steps": 8}
    assert exit_codes(lambda: train(small_network(), checkpoint=path)) == [0]
    load_weights(resumed := small_network(), path), load_weights(whole := small_network(), tmp_path / "whole")
    assert_same_weights(resumed, whole)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("step", [2, 7])
def test_a_cell_that_is_interrupted_and_run_again_ends_like_an_unbroken_one(tmp_path, step):
    expected = train(whole := small_network())
    model, state = small_network(), np.random.get_state()[1].copy()
    with pytest.raises(KeyboardInterrupt), signal_in_step(step, signal.SIGINT):
        train(model, checkpoint=tmp_path / "run")
    assert train(model, checkpoint=tmp_path / "run").equals(expected)
    assert_same_weights(model, whole)
    assert np.array_equal(np.random.get_state()[1], state)


@forks
def test_a_killed_cache_write_is_redone_and_swept_up_but_a_live_one_is_left(tmp_path, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(tmp_path))

    def killed():
        die_in_write(2)
        for key in (1, 2):
            cached("test", key, lambda: {"value": "first"})

    def again():
        assert [cached("test", key, lambda: {"value": "second"})["value"] for key in (1, 2)] == [
            "first",
            "second",
        ]

    assert exit_codes(killed) == [-signal.SIGKILL]
    (dead,) = tmp_path.glob(".*")
    words = dead.name.split("-")
    live = dead.with_name("-".join([*words[:3], str(os.getpid()), words[4]]))
    elsewhere, long_ago = (dead.with_name("-".join([*words[:2], digit * 8, *words[3:]])) for digit in "01")
    live.touch(), elsewhere.touch(), long_ago.touch(), os.utime(long_ago, (0, 0))
    assert exit_codes(again) == [0]
    assert set(tmp_path.glob(".*")) == {live, elsewhere}


@forks
def test_processes_share_a_cache_that_is_too_small(tmp_path, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_CACHE", str(tmp_path))
    monkeypatch.setenv("OCTREE_EDU_CACHE_GB", "0.00005")  # five entries

    def use():
        warnings.simplefilter("error")
        for key in np.random.default_rng().integers(12, size=150):
            assert (
                cached("test", key, lambda key=key: {"values": np.full(1000, key)})["values"] == key
            ).all()

    assert exit_codes(use, use, use) == [0, 0, 0]
    assert 0 < len(list(tmp_path.iterdir())) <= 5


@pytest.fixture
def boxes(tmp_path):
    """In ModelNet's layout, with class names that a spreadsheet or a page could take for code."""
    for number, name in enumerate(("=1+1", "@b & ü")):
        for seed, split in enumerate(("train", "train", "test")):
            (folder := tmp_path / "set" / name / split).mkdir(parents=True, exist_ok=True)
            trimesh.creation.box([1, 0.3 + number / 2, 0.5 + seed / 8]).export(folder / f"{seed}.off")
    return tmp_path / "set"


def scores(path):
    return read_rows(path).drop(columns=["seconds", "CPU seconds", "date"])


@forks
@pytest.mark.full
def test_a_killed_table_redoes_only_its_piece_and_two_runs_share_a_folder(boxes, tmp_path, monkeypatch):
    presets = oe.experiments.autoencoder.PRESETS
    monkeypatch.setitem(presets, "laptop", replace(presets["laptop"], depth=4, steps=110, batch_size=2))
    options = {"methods": ["retrieval", "Adaptive O-CNN"], "categories": ["=1+1", "@b & ü"]}

    def run(out):
        oe.reproduce("autoencoder", "laptop", boxes, tmp_path / out, **options)

    def stopped_at(step, out):
        with signal_in_step(step, signal.SIGKILL):
            run(out)

    assert exit_codes(lambda: run("shared"), lambda: run("shared"), lambda: stopped_at(105, "killed")) == [
        0,
        0,
        -9,
    ]
    shared, killed = (tmp_path / out / "autoencoder-laptop" for out in ("shared", "killed"))
    (finished,), (checkpoint,) = killed.glob("rows/*.json"), killed.glob("rows/*.checkpoint")
    written, spent = finished.stat().st_mtime_ns, oe.training.checkpoints.time_spent(checkpoint)
    assert exit_codes(lambda: stopped_at(11, "killed")) == [0]  # only 10 steps were left

    assert finished.stat().st_mtime_ns == written
    pandas.testing.assert_frame_equal(scores(killed / "table.json"), scores(shared / "table.json"))
    assert read_rows(killed / "table.json")["CPU seconds"].max() >= spent["CPU seconds"] > 0
    for folder in (shared, killed):
        assert sorted(path.suffix for path in folder.glob("rows/*")) == [".json", ".json", ".safetensors"]
    a, b = (next(folder.glob("rows/*.safetensors")) for folder in (shared, killed))
    torch.testing.assert_close(load_file(a), load_file(b), rtol=0, atol=0)
    assert load_weights(oe.models.Autoencoder(4), a)["method"] == "Adaptive O-CNN"


def test_names_stay_text_and_a_file_that_keeps_its_size_and_time_is_seen_to_change(boxes, tmp_path):
    def run():
        options = {"methods": "retrieval", "depths": 4, "detail": True}
        return oe.reproduce("classification", "laptop", boxes, tmp_path / "runs", **options)

    rows = run()
    assert rows["class"].tolist() == ["=1+1", "@b & ü"] and rows["right"].tolist() == [1, 1]
    assert "\n=1+1 " in oe.experiments.report("classification", rows)
    assert read_rows(tmp_path / "runs/classification-laptop/table.json").equals(rows)
    assert {path.suffix for path in (tmp_path / "runs").rglob("*.*")} == {
        ".json"
    }  # nothing for a spreadsheet

    path, other = (boxes / name / "test" / "2.off" for name in rows["class"])
    before = path.stat()
    path.write_bytes(other.read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and run()["right"].tolist() == [0, 1]


@pytest.mark.full
def test_a_new_python_finds_the_rows_and_the_cache_of_the_last(boxes, tmp_path):
    """No name may depend on an address, on the order of a set or on what else has been imported."""
    script = """
import sys
import octree_edu as oe
from octree_edu.data.fingerprints import code_fingerprint
if sys.argv[1] == "2":
    import octree_edu.matching, octree_edu.nn.cuda, octree_edu.geometry.background, octree_edu.data.r2n2
    oe.segment(oe.shapes.make("vase"), "vase")
oe.reproduce("autoencoder", "laptop", *sys.argv[2:], methods="retrieval", categories="=1+1")
for table in oe.experiments.tables.TABLES:
    print(code_fingerprint(oe.experiments.tables._module(table)))
"""
    seen = []
    for number in "12":
        environment = os.environ | {"PYTHONHASHSEED": number, "OCTREE_EDU_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", script, number, boxes, tmp_path / "runs"]
        printed = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
        seen.append((printed, set(tmp_path.glob("runs/*/rows/*")), set(tmp_path.glob("cache/patches-*"))))
    assert seen[0] == seen[1] and all(seen[0])


@pytest.mark.full
def test_every_network_of_every_table_resumes_bit_for_bit(tmp_path, monkeypatch):
    fit, paths = oe.fit, (tmp_path / str(number) for number in count())

    def three_times(model, data, steps=None, **options):
        options |= {"progress": False, "checkpoint_every": 2, "checkpoint": None}
        expected = fit(whole := deepcopy(model), data, 4, **options)
        options["checkpoint"] = path = next(paths)
        with pytest.raises(KeyboardInterrupt), signal_in_step(3, signal.SIGINT):
            fit(model, data, 4, **options)
        with signal_in_step(3, signal.SIGINT):  # only 2 steps are left
            assert fit(model, data, 4, **options).equals(expected)
        assert_same_weights(model, whole)
        path.unlink()

    monkeypatch.syspath_prepend(benchmarks := Path(__file__).parents[2] / "benchmarks")
    trainings = runpy.run_path(str(benchmarks / "preparation.py"))["trainings"]
    for name, module in list(sys.modules.items()):
        if name.startswith("octree_edu") and getattr(module, "fit", None) is fit:
            monkeypatch.setattr(module, "fit", three_times)
    done = [train() for _, _, train in trainings()]
    assert next(paths).name == str(len(done)) and len(done) >= 32
