import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.training import progress
from octree_edu.viz import curve
from octree_edu.viz.explorer import WIDGET_MIME
from octree_edu.viz.picture import PLOTLY_MIME


@pytest.fixture(autouse=True)
def live(monkeypatch):
    monkeypatch.delenv("OCTREE_EDU_PLAIN", raising=False)


def view(count=3, word="a", loud=False, place=None):
    if count == 5:
        raise KeyError("five")
    return viz.bars(["n"], [count], caption=f"{count} {word} {loud} {place}")


def caption(canvas):
    return json.loads(canvas.figure.value)["layout"]["annotations"][0]["text"]


def test_each_control_redraws_the_same_canvas():
    explorer = viz.explore(
        view, count=range(2, 6), word={"A": "a", "B": "b"}, loud=False, place=viz.Pick((0, 0), 1)
    )
    row, _, canvas = explorer.widget.children
    slider, menu, box, _ = row.children
    assert caption(canvas) == "3 a False (0, 0)"
    slider.index, menu.value, box.value = 2, "B", True
    canvas._handle_custom_msg({"panel": 1, "point": [1, 2]}, [])
    canvas._handle_custom_msg({"panel": 0, "point": [8, 9]}, [])
    assert caption(canvas) == "4 b True (1, 2)"
    assert str(explorer.at(count=2)).endswith("2 b True (1, 2)")


def test_an_error_is_shown_until_the_next_good_move():
    row, problem, canvas = viz.explore(view, count=range(2, 6)).widget.children
    row.children[0].index = 3
    assert problem.value == "KeyError: 'five'" and problem.layout.display != "none"
    row.children[0].index = 0
    assert problem.value == "" and caption(canvas).startswith("2")


def test_the_plain_fallback_has_the_same_text_form(monkeypatch):
    explorer = viz.explore(view, count=range(2, 5))
    live = explorer._repr_mimebundle_()
    monkeypatch.setenv("OCTREE_EDU_PLAIN", "1")
    plain = explorer._repr_mimebundle_()
    assert WIDGET_MIME in live and set(plain) == {"text/plain", PLOTLY_MIME}
    assert live["text/plain"] == plain["text/plain"]
    assert plain["text/plain"].startswith("Explorer of count = 3 (3 options)\n")


@pytest.mark.parametrize("default", [0.3, 1, 1.0])
def test_a_default_finds_its_option_despite_rounding(default):
    explorer = viz.explore(lambda x=default: oe.Cloud([[x, 0]]), x=torch.linspace(0, 1, 11))
    assert explorer.widget.children[0].children[0].index == round(10 * default)


@pytest.mark.parametrize(
    "control, message",
    [([], "must be"), (4, "must be"), ("abc", "must be"), ([1, 2], "default"), ([3, 3], "same")],
)
def test_bad_controls_name_their_cause(control, message):
    with pytest.raises(ValueError, match=message):
        viz.explore(view, count=control)


@pytest.fixture
def displayed(monkeypatch):
    """What a notebook would be sent: the first display, then each replacement."""
    sent = []

    def display(bundle, **_):
        sent.append(bundle)
        return SimpleNamespace(update=lambda picture: sent.append(picture._repr_mimebundle_()))

    monkeypatch.setattr("IPython.display.display", display)
    return sent


def test_a_curve_grows_and_ends_as_a_plain_figure(displayed, monkeypatch):
    monkeypatch.setattr(curve, "REDRAW_EVERY", 0)
    history = [{"step": step, "loss": 1 / step} for step in range(1, 5)]
    history[1] |= {"val_loss": 0.7, "val_accuracy": 0.9}
    live = viz.LiveCurve(4)
    live.update(history[:2])
    bar, _, canvas, _ = live._widgets
    assert bar.value == 2 and len(json.loads(canvas.figure.value)["data"]) == 4
    live.update(history)
    live.close()
    first, last = displayed
    assert WIDGET_MIME in first and PLOTLY_MIME in last and first["text/plain"] == last["text/plain"]
    assert [list(trace.y) for trace in live.picture.figure.data] == [
        [1, 1 / 2, 1 / 3, 1 / 4],
        [0.7],
        [],
        [0.9],
    ]
    # The same series has the same colour in every chart, even where it is alone.
    assert len({trace.line.color for trace in live.picture.figure.data[1::2]}) == 1


def test_fit_in_a_notebook_prints_nothing_and_closes_its_curve_on_an_error(displayed, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_in_notebook", lambda: True)
    with pytest.raises(ValueError, match="nan"):
        oe.fit(torch.nn.Linear(1, 1), [torch.ones(1)], 20, loss=lambda model, x: model(x).mean() * np.nan)
    assert PLOTLY_MIME in displayed[-1] and capsys.readouterr() == ("", "")
