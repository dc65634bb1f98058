import base64
import io

import numpy as np
import pandas
import plotly.graph_objects as go
import pytest
import torch

import octree_edu as oe
from octree_edu import viz


def test_lines_skip_gaps_and_keep_values_out_of_the_text_form():
    table = pandas.DataFrame({"loss": [3.0, 2.0, 1.0], "val_loss": [np.nan, 2.5, np.nan]})
    picture = viz.lines(torch.arange(3), table, xlabel="step", log="y")
    assert [(list(t.x), list(t.y)) for t in picture.figure.data] == [([0, 1, 2], [3, 2, 1]), ([1], [2.5])]
    assert picture.figure.layout.yaxis.type == "log"
    assert str(picture) == "lines of loss, val_loss against step"


def test_charts_side_by_side_have_their_own_axes_and_one_legend():
    bars = viz.bars(["a", "b"], {"ours": [1, 2], "dense": [3, 4]}, title="time")
    picture = oe.show(bars, bars, viz.heatmap([[1, 2]]), columns=2, titles=[None, "memory", None])
    figure = picture.figure
    assert [trace.xaxis for trace in figure.data[:5]] == ["x", "x", "x2", "x2", "x3"]
    assert [trace.name for trace in figure.data if trace.showlegend] == ["ours", "dense"]
    assert figure.layout.xaxis.domain[1] < figure.layout.xaxis2.domain[0]
    assert figure.layout.yaxis3.domain[1] < figure.layout.yaxis.domain[0]
    assert [line.split(":")[0] for line in str(picture).splitlines()] == [
        "time",
        "memory",
        "heat map of 1 x 2",
    ]


def test_a_signed_heatmap_is_centred_on_zero_with_row_0_on_top():
    layout = viz.heatmap(torch.tensor([[-1.0, 3.0]], requires_grad=True)).figure.layout
    assert (layout.coloraxis.cmin, layout.coloraxis.cmax, layout.yaxis.autorange) == (-3, 3, "reversed")


def test_images_fill_a_grid_row_by_row():
    Image = pytest.importorskip("PIL.Image")
    images = np.random.default_rng(0).integers(0, 256, (3, 4, 5, 3), dtype=np.uint8)
    source = viz.image(list(images / 255), columns=2).figure.data[0].source
    sheet = np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))))
    assert np.array_equal([sheet[:4, :5], sheet[:4, 7:12], sheet[6:10, :5]], images)


def test_any_figure_can_be_wrapped():
    picture = viz.Picture(go.Figure(go.Pie(values=[1, 2])), "a pie")
    assert picture._repr_mimebundle_()["text/plain"] == "a pie"
    with pytest.raises(ValueError, match="by itself"):
        oe.show(picture, picture)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: viz.lines([1, 2], [1]), "one value per x"),
        (lambda: viz.bars(["a"], [1, 2]), "each of 1 names"),
        (lambda: viz.heatmap([1, 2]), "matrix"),
        (lambda: viz.heatmap([[1, 2]], rows=["a", "b"]), "2 names"),
        (lambda: viz.image(np.zeros((2, 3, 8, 8))), "channels last"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
