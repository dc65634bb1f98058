"""A checkpoint as code in a notebook meets it: the same run resumes, and an edited one is refused."""

import pytest
import torch

import octree_edu as oe
from octree_edu.training.identity import identity

START = """
import types, numpy, pandas, torch
class Net(torch.nn.Linear):
    def loss(self, x):
        return self(x).square().sum() / x.shape[0]
data, loss = list(torch.eye(3)), None
"""
HONEST = {
    "a global named like an attribute": "shape = torch.rand(3)",
    "a network that keeps its output": """
class Net(Net):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.seen = []
    def forward(self, x):
        self.last = super().forward(x)
        self.seen.append(len(x))
        return self.last
""",
    "logs": """
values, curves, latest, counts = [], {"loss": []}, {}, {"calls": 0}
def loss(model, x):
    values.append(1), curves["loss"].append(1)
    latest["batch"] = x
    counts["calls"] += 1
    return model.loss(x)
""",
    "a closure": """
def make(weighted):
    import torch.nn.functional as F
    random, table = numpy.random.default_rng(0), pandas.DataFrame({"scale": [2.0]})
    if weighted:
        weight = 2
    return lambda model, x: F.relu(model.loss(x)) * (weight if weighted else table.scale[0] + random.random())
loss = make(False)
""",
    "a sparse tensor": "mix = torch.eye(3).to_sparse()\nloss = lambda model, x: model.loss((mix @ x.T).T)",
    "a data set that draws": """
class Noise:
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return torch.rand(3)
data = Noise()
""",
}
EDITED = {
    "a namespace": ("c = types.SimpleNamespace(w=1)\nloss = lambda model, x: c.w * model.loss(x)", "c.w = 2"),
    "a range": ("r = range(2)\nloss = lambda model, x: len(r) * model.loss(x)", "r = range(3)"),
    "a list, read beside an append": (
        "weights = [1]\ndef loss(model, x):\n    (terms := []).append(weights[0] * model.loss(x))\n"
        "    return sum(terms)",
        "weights = [2]",
    ),
    "a dict that is read and written": (
        "c = {'w': 1}\ndef loss(model, x):\n    c['x'] = 0\n    return c['w'] * model.loss(x)",
        "c['w'] = 2",
    ),
    "a sparse tensor": (HONEST["a sparse tensor"], "mix = 2 * mix"),
}


def notebook(cell):
    names = {"__name__": "__main__"}
    exec(f"{START}{cell}\nmodel = Net(3, 1)", names)
    return names


def train(names, path):
    return oe.fit(names["model"], names["data"], 2, loss=names["loss"], checkpoint=path, progress=False)


@pytest.mark.parametrize("name", HONEST)
def test_the_same_run_resumes_in_this_kernel_and_in_a_new_one(tmp_path, name):
    history = train(names := notebook(HONEST[name]), tmp_path / "run")
    for again in (names, notebook(HONEST[name])):
        assert train(again, tmp_path / "run").equals(history)


@pytest.mark.parametrize("name", EDITED)
def test_an_edited_setting_is_refused(tmp_path, name):
    cell, edit = EDITED[name]
    train(names := notebook(cell), tmp_path / "run")
    exec(edit, names)
    with pytest.raises(ValueError, match="your code or its settings"):
        train(names, tmp_path / "run")


def test_a_function_of_torch_is_known_without_its_address():
    assert identity(torch.relu) == identity(["<built-in method relu of type object"]) != identity(torch.sqrt)
