import html
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import octree_edu as oe
from octree_edu import viz
from octree_edu.training import progress
from octree_edu.viz import curve, widgets
from octree_edu.viz.picture import PLOTLY_MIME
from octree_edu.viz.widgets import WIDGET_MIME


@pytest.fixture(autouse=True)
def live(monkeypatch):
    monkeypatch.delenv("OCTREE_EDU_PLAIN", raising=False)
    monkeypatch.setattr(widgets, "version", lambda name: "8.0")  # so that these run with ipywidgets 7 too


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
    assert html.unescape(problem.value) == "KeyError: 'five'" and problem.layout.display != "none"
    row.children[0].index = 0
    assert problem.value == "" and caption(canvas).startswith("2")


def test_a_live_explorer_carries_a_plain_figure_with_the_same_text_form(monkeypatch):
    explorer = viz.explore(view, count=range(2, 5))
    live, _ = explorer._repr_mimebundle_()
    monkeypatch.setenv("OCTREE_EDU_PLAIN", "1")
    plain = explorer._repr_mimebundle_()
    assert set(live) == {WIDGET_MIME, *plain} and set(plain) == {"text/plain", PLOTLY_MIME}
    assert live["text/plain"] == plain["text/plain"]
    assert plain["text/plain"].startswith("Explorer of count = 3 (3 options)\n")


@pytest.mark.parametrize(
    "name, stand_in",
    [("find_spec", lambda name: name != "anywidget"), ("version", lambda name: "7.7.1")],
    ids=["no anywidget", "ipywidgets 7 away from Colab"],
)
def test_the_plain_figure_is_chosen_where_widgets_cannot_work(name, stand_in, monkeypatch):
    monkeypatch.setattr(widgets, name, stand_in)
    bundle = viz.explore(view, count=range(2, 5))._repr_mimebundle_()
    assert WIDGET_MIME not in bundle and len(bundle[PLOTLY_MIME]["layout"]["sliders"][0]["steps"]) == 3


def test_the_plain_figure_steps_through_each_control():
    explorer = viz.explore(view, count=range(2, 6), word=["a", "b"], loud=False)
    figure, seen = explorer.plain().figure, []
    slider = figure.layout.sliders[0]
    for step in slider.steps:
        (trace,) = (each for each, shown in zip(figure.data, step.args[0]["visible"], strict=True) if shown)
        seen.append((step.label, trace.y[0], step.args[1]["annotations"][0]["text"]))
    assert seen == [  # 5 raises an error, and is left out
        ("count = 2", 2, "2 a False None"),
        ("count = 3", 3, "3 a False None"),
        ("count = 4", 4, "4 a False None"),
        ("word = a", 3, "3 a False None"),
        ("word = b", 3, "3 b False None"),
        ("loud = False", 3, "3 a False None"),
        ("loud = True", 3, "3 a True None"),
    ]
    assert slider.active == 1 and [trace.y[0] for trace in figure.data if trace.visible] == [3]


def test_the_plain_figure_clicks_on_points_that_are_drawn():
    points, asked = [(float(x), 2.0 * x) for x in range(1, 50)], []

    def look(place):
        asked.append(place)
        return oe.Cloud(points)

    steps = viz.explore(look, place=viz.Pick((0, 0))).plain().figure.layout.sliders[0].steps
    assert len(steps) == len(set(asked)) > 4 and set(asked[1:]) <= set(points)


def test_a_heavy_picture_gets_fewer_steps(monkeypatch):
    monkeypatch.setattr("octree_edu.viz.explorer.PLAIN_BYTES", 1)
    assert len(viz.explore(view, count=range(1, 5)).plain().figure.layout.sliders[0].steps) == 2


def test_columns_make_a_grid_unless_they_are_a_control():
    grid = viz.explore(view, count=range(2, 5), loud=False, columns=2).widget.children[0]
    assert grid.layout.grid_template_columns.startswith("repeat(2,") and len(grid.children) == 2
    assert viz.explore(lambda columns: view(columns), columns=[1, 2]).values == {"columns": 1}
    with pytest.raises(ValueError, match="columns"):
        viz.explore(view, loud=False, columns=0)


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


def test_without_widgets_a_curve_still_grows(displayed, monkeypatch):
    monkeypatch.setenv("OCTREE_EDU_PLAIN", "1")
    monkeypatch.setattr(curve, "REPLACE_EVERY", 0)
    live = viz.LiveCurve(4)
    live.update([{"step": 1, "loss": 0.5}])
    first, second = displayed
    assert WIDGET_MIME not in first and first[PLOTLY_MIME]["data"] != second[PLOTLY_MIME]["data"]


def test_fit_in_a_notebook_prints_nothing_and_closes_its_curve_on_an_error(displayed, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_in_notebook", lambda: True)
    with pytest.raises(ValueError, match="nan"):
        oe.fit(torch.nn.Linear(1, 1), [torch.ones(1)], 20, loss=lambda model, x: model(x).mean() * np.nan)
    assert PLOTLY_MIME in displayed[-1] and capsys.readouterr() == ("", "")
