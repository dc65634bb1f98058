from collections import UserList
from copy import deepcopy

import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu.data import Jitter
from octree_edu.training import batches, load_weights, save_weights
from octree_edu.training.recipes import Recipe


def circles(count=6):
    """2D clouds whose upper halves are part 1."""
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    ring = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return [oe.Cloud(ring * [1, 0.5 + index / 10], ring, ring[:, 1] > 0) for index in range(count)]


def network(seed=0):
    torch.manual_seed(seed)
    return oe.models.UNet(2, depth=3, dim=2, width=4)


def assert_same_weights(a, b):
    torch.testing.assert_close(a.state_dict(), b.state_dict(), rtol=0, atol=0)


def test_fit_finds_the_least_squares_line():
    x = torch.linspace(-1, 1, 16)[:, None]
    y = 3 * x - 1 + torch.sin(9 * x)
    model = torch.nn.Linear(1, 1)
    oe.fit(
        model,
        list(zip(x, y, strict=True)),
        steps=200,
        batch_size=16,
        loss=lambda model, batch: (model(batch[0]) - batch[1]).square().mean(),
        learning_rate=0.1,
        weight_decay=0,
        progress=False,
    )
    assert [model.weight.item(), model.bias.item()] == pytest.approx(
        np.polyfit(x[:, 0], y[:, 0], 1), abs=0.01
    )


def test_history_validation_and_progress():
    model, seen = network(), []
    history = oe.fit(
        model,
        circles(),
        45,
        batch_size=2,
        validation=circles(3),
        validate_every=20,
        progress=lambda h: seen.append(len(h)),
    )
    assert list(history["step"]) == list(range(1, 46))
    assert list(history.dropna()["step"]) == [20, 40, 45]
    assert seen == [10, 20, 30, 40, 45]
    assert history["val_accuracy"].iloc[-1] > 0.9
    assert not model.training


def test_the_seed_fixes_the_run_and_spares_the_callers_generator():
    models = [network() for _ in range(3)]
    before = torch.get_rng_state()
    for model, seed in zip(models, (0, 0, 1), strict=True):
        oe.fit(model, circles(), 5, batch_size=2, augment=Jitter(), seed=seed, progress=False)
    assert torch.equal(torch.get_rng_state(), before)
    assert_same_weights(models[0], models[1])
    assert not torch.equal(models[0].head.weight, models[2].head.weight)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_an_interrupted_run_ends_like_an_unbroken_one(tmp_path, optimizer):
    settings = {"batch_size": 2, "augment": Jitter(), "optimizer": optimizer, "checkpoint_every": 7}
    whole = network()
    expected = oe.fit(whole, circles(), 24, progress=False, **settings)

    def interrupt(history):
        if len(history) == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        oe.fit(network(), circles(), 24, checkpoint=tmp_path / "run", progress=interrupt, **settings)
    resumed, seen = network(seed=5), []
    found = oe.fit(
        resumed,
        circles(),
        24,
        checkpoint=tmp_path / "run",
        progress=lambda h: seen.append(len(h)),
        **settings,
    )
    assert seen[0] == 20  # it went on from step 14
    assert_same_weights(resumed, whole)
    assert found.equals(expected)


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"steps": 4}, {"data": circles(5)}, {"augment": Jitter(5)}, {"batch_size": 3}]
)
def test_another_runs_checkpoint_is_refused_and_kept(tmp_path, change):
    path = tmp_path / "run"
    settings = {"data": circles(), "steps": 2, "batch_size": 2, "checkpoint": path, "progress": False}
    oe.fit(network(), **settings)
    stored = path.read_bytes()
    with pytest.raises(ValueError, match=f"differs in: {next(iter(change))}"):
        oe.fit(network(), **settings | change)
    assert path.read_bytes() == stored


def test_threads_add_up_gradients_in_one_order():
    def loss(model, batch):
        return (model.weight[torch.randint(4, (8192,))] * torch.randn(8192, 64)).square().mean()

    threads, first = torch.get_num_threads(), torch.nn.Embedding(4, 64)
    second = deepcopy(first)
    torch.set_num_threads(2)
    try:
        for model in (first, second):
            oe.fit(model, [0], 4, loss=loss, optimizer="sgd", learning_rate=10, device="cpu", progress=False)
    finally:
        torch.set_num_threads(threads)
    assert_same_weights(first, second)
    assert not torch.are_deterministic_algorithms_enabled()


def test_only_what_is_the_same_every_time_is_kept(monkeypatch):
    class Drawing(oe.models.UNet):
        def tree_of(self, shape):
            return super().tree_of(shape[torch.randperm(len(shape))[:20]])

    def kept(data, model):
        examples = batches.Examples(data, model)
        return [examples.get(index) is examples.get(index) for index in range(2)]

    assert kept(circles(), network()) == [True, True]
    assert (
        kept(circles(), Drawing(2, depth=3, dim=2)) == kept(UserList(circles()), network()) == [False, False]
    )
    oe.fit(first := network(), circles(), 8, validation=circles(2), progress=False)
    monkeypatch.setattr(batches, "KEPT_BYTES", 1000)
    assert kept(circles(), network()) == [True, False]
    oe.fit(second := network(), circles(), 8, validation=circles(2), progress=False)
    assert_same_weights(first, second)


CELL = """
import torch
import octree_edu as oe
SCALE, config, log = 2, {"power": 2}, []
def helper(x):
    return x + 1
class Net(torch.nn.Module):
    def __init__(self, shift=0):
        super().__init__()
        self.layer, self.shift = torch.nn.Linear(1, 1), shift
    @torch.enable_grad()
    def loss(self, batch):
        log.append(len(batch))
        return (helper(self.layer(batch) * SCALE) + self.shift).pow(config["power"]).mean()
    def read(self, path):
        return torch.tensor([float(open(path).read())])
model = Net()
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (".mean()", ".sum()", "your code"),
        ("x + 1", "x + 2", "your code"),
        ("= 2,", "= 3,", "your code"),
        ('"power": 2', '"power": 4', "your code"),
        ("model = Net()", "model = Net(shift=1)", "your code"),
        ("model = Net()", "model = Net(); model.layer.bias.requires_grad_(False)", "frozen weights"),
        ("model = Net()", "model = Net(); open(data[0], 'w').write('7')", "the data's files"),
        ("model = Net()", "# a comment, and another's first weights\nmodel = Net(); log.append(5)", None),
    ],
)
def test_an_edited_cell_never_resumes_the_old_run(tmp_path, old, new, cause):
    def run(cell):
        exec(cell, names := {"__name__": "__main__", "data": [str(tmp_path / "number")]})
        return oe.fit(names["model"], names["data"], 2, checkpoint=tmp_path / "run", progress=False)

    (tmp_path / "number").write_text("1")
    first = run(CELL)
    if cause is None:
        assert run(CELL.replace(old, new)).equals(first)
    else:
        with pytest.raises(ValueError, match=f"differs in: {cause}"):
            run(CELL.replace(old, new))


def test_edited_package_code_is_refused_but_an_upgrade_resumes(tmp_path, monkeypatch):
    settings = {"data": circles(), "steps": 2, "checkpoint": tmp_path / "run", "progress": False}
    first = oe.fit(network(), **settings)
    monkeypatch.setattr(oe.tree.features, "CANCELLED", 0.5)
    with pytest.raises(ValueError, match="differs in: the package's code"):
        oe.fit(network(), **settings)
    monkeypatch.setattr(oe.training.identity, "__version__", "9.0")
    with pytest.warns(UserWarning, match="another release") as caught:
        assert oe.fit(network(), **settings).equals(first)
    assert caught[0].filename == __file__


def test_other_validation_shapes_keep_the_training_and_get_their_own_score(tmp_path):
    settings = {"data": circles(), "steps": 4, "validate_every": 2, "progress": False}
    oe.fit(network(), validation=circles(1), checkpoint=tmp_path / "run", **settings)
    found = oe.fit(network(seed=1), validation=circles(4), checkpoint=tmp_path / "run", **settings)
    expected = oe.fit(network(), validation=circles(4), **settings)
    assert found.iloc[-1].equals(expected.iloc[-1]) and found["val_loss"].count() == 1


def test_a_run_that_failed_at_once_does_not_block_its_repair(tmp_path):
    with pytest.raises(ValueError, match="no labels"):
        oe.fit(network(), [oe.Cloud(np.eye(2), np.eye(2))], 2, checkpoint=tmp_path / "run", progress=False)
    assert len(oe.fit(network(), circles(), 2, checkpoint=tmp_path / "run", progress=False)) == 2


def test_weights_come_back_and_a_misfit_changes_nothing(tmp_path):
    first, second, other = network(0), network(1), oe.models.UNet(3, depth=3, dim=2, width=4)
    save_weights(first, tmp_path / "w", steps=3)
    assert load_weights(second, tmp_path / "w") == {"steps": 3}
    assert_same_weights(first, second)
    untouched = deepcopy(other)
    with pytest.raises(ValueError, match="head.bias"):
        load_weights(other, tmp_path / "w")
    assert_same_weights(other, untouched)
    (tmp_path / "w").write_bytes(b"not weights")
    with pytest.raises(ValueError, match="damaged"):
        load_weights(second, tmp_path / "w")


def test_the_papers_recipe_divides_its_rate_by_ten_each_quarter():
    recipe = Recipe.named("sgd", None, None)
    assert [recipe.rate(step, 8) for step in range(0, 8, 2)] == pytest.approx([0.1, 0.01, 0.001, 0.0001])
    assert recipe.optimizer(network().parameters()).defaults["momentum"] == 0.9


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps": 0}, "steps must be"),
        ({"seed": -1}, "seed must be"),
        ({"data": []}, "at least 1 example"),
        ({"data": circles(1)[0]}, r"such as \[shape\]"),
        ({"data": [oe.Cloud(np.eye(2), np.eye(2))]}, "no labels"),
        ({"data": [oe.Cloud(np.eye(2), np.eye(2), [0, 7])]}, "from 0 to 7"),
        ({"optimizer": "lion"}, "adamw"),
        ({"loss": lambda model, tree: model(tree).sum() * torch.nan}, "became nan at step 1"),
    ],
)
def test_bad_input_names_the_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        oe.fit(network(), **{"data": circles(), "steps": 2, "progress": False} | change)
