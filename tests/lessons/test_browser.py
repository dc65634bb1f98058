"""What nbval cannot see: whether anything reaches the screen."""

import nbformat
import numpy as np
import pytest

import octree_edu as oe

pytestmark = pytest.mark.full

EXPLORER = """
import octree_edu as oe

def view(count=1, place=None):
    color = [0] if count == 1 else "#e69f00"  # blue by its label, then plain orange
    column = oe.viz.cells([[1, 1, z] for z in range(count)], 2, color)
    return oe.show(column, column, oe.Cloud([[0, 0], [10, 10]]), caption=f"at {place[0]:.0f}, {place[1]:.0f}")

oe.viz.explore(view, count=range(1, 5), place=oe.viz.Pick((0, 0), panel=2))
"""
# The cameras that WebGL really uses, which can differ from those in the layout.
EYES = "plot => ['scene', 'scene2'].map(name => Object.values(plot._fullLayout[name]._scene.getCamera().eye))"
# As on a busy laptop, where anywidget's time limit for starting a widget runs out.
TOO_SLOW = "() => { AbortSignal.timeout = () => ({ addEventListener: (_, expire) => expire() }) }"
CROWD = "void (window.crowd = [...Array(16)].map(() => new OffscreenCanvas(9, 9).getContext('webgl')))"

NAME = '<b>b</b><a href="b">a</a> &amp; $x^2$ \\(y\\) %{meta} *m*.obj'
NAMED = f"""
import octree_edu as oe
from octree_edu import viz

name = {NAME!r}

def view(**values):
    if values[name]:
        raise ValueError(name)
    return oe.show(
        viz.bars([name], {{name: [1], "other": [2]}}, ylabel=name),
        viz.lines([name, "other"], [1, 2]),
        viz.heatmap([[1.0]], rows=[name]),
        viz.labels([[0, 0]], [name]),
        oe.Cloud([[0, 0]], labels=[1]),
        parts=[name] * 2, titles=[name] + [None] * 4, caption=name, columns=1, height=70,
    )

viz.explore(view, **{{name: False}}, file=[name, "other"])
"""


def running(script, folder, code, first="null"):
    cells = [nbformat.v4.new_code_cell(code)]
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata=script("build").METADATA), folder / "a.ipynb"
    )
    return script("browse").running(folder / "a.ipynb", first)


def drag(page, plot):
    box = plot.locator(".gl-container > div").first.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y, steps=4)
    page.evaluate("async () => { for (let _ = 0; _ < 10; _++) await new Promise(requestAnimationFrame) }")
    page.mouse.up()


def test_an_explorer_draws_follows_its_controls_and_keeps_the_camera(script, painted, tmp_path):
    browse = script("browse")
    with running(script, tmp_path, EXPLORER, TOO_SLOW) as page:
        plot = page.locator(".js-plotly-plot")
        plot.get_by_text("at 0, 0").wait_for()
        browse.settle(page)
        scene = plot.locator(".gl-container > div").first
        blue, orange = painted(scene)
        assert blue > 0.01 and orange == 0

        start = plot.evaluate(EYES)
        drag(page, plot)
        browse.settle(page)
        turned = plot.evaluate(EYES)
        assert not np.allclose(turned[0], start[0], atol=0.1) and np.allclose(*turned, atol=0.02)

        assert browse.photograph(page, tmp_path / "shots")[0] == []  # leaves the slider at its end
        assert painted(scene)[0] == 0 and painted(scene)[1] > 2 * blue
        assert np.allclose(plot.evaluate(EYES), turned, atol=0.02)

        area = plot.locator(".nsewdrag").bounding_box()
        page.mouse.click(area["x"] + 0.78 * area["width"], area["y"] + 0.69 * area["height"])
        browse.settle(page)
        assert plot.get_by_text("at 8, 3").count() == 1

        # Too many 3D panels elsewhere: the browser takes ours away, and they come back with the pointer.
        page.mouse.move(0, 0)
        page.evaluate(CROWD)
        browse.settle(page)
        assert browse.blank_panels(plot, plot.screenshot()) == 2
        plot.hover()
        browse.settle(page)
        assert painted(scene)[1] > 2 * blue and np.allclose(plot.evaluate(EYES), turned, atol=0.02)
    assert (tmp_path / "shots" / "cell00_2_slider1-end.png").exists()


def test_names_stay_text_in_figures_hover_labels_and_widgets(script, tmp_path):
    with running(script, tmp_path, NAMED) as page:
        explorer = page.locator(".octree-edu-explorer")
        explorer.locator(".legendtext").first.wait_for()
        for place, count in {
            ".annotation-text": 2,  # title and caption
            ".legendtext": 2,  # series and part
            ".ytitle": 1,
            ".xtick": 1,
            ".x2tick": 1,
            ".y3tick": 1,
            ".textpoint": 1,
            "option": 1,
            ".widget-html-content": 1,  # the checkbox's name
        }.items():
            texts = [text.replace("\xa0", " ") for text in explorer.locator(place).all_text_contents()]
            assert texts.count(NAME) == count, (place, texts)

        explorer.locator(".bars .point").first.hover(force=True)
        assert NAME in explorer.locator(".hovertext .nums").text_content()
        assert NAME in explorer.locator(".hovertext .name").text_content()

        explorer.locator("input[type=checkbox]").click()
        script("browse").settle(page)
        assert explorer.locator(".octree-edu-problem").text_content().strip() == f"ValueError: {NAME}"
        assert explorer.locator("b, mjx-container, a[*|href='b']").count() == 0


def test_a_saved_page_renders_offline_and_keeps_text_as_text(script, painted, tmp_path):
    from playwright.sync_api import sync_playwright

    name = '</script><a href="b">&amp;</a> $x$.obj'
    oe.show(oe.shapes.make("vase"), titles=name, color="#0072b2").save(tmp_path / "page.html", title=name)
    with sync_playwright() as playwright:
        page = script("browse").launch(playwright).new_page(offline=True)
        page.set_default_timeout(script("browse").PATIENCE * 1000)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator(".annotation-text").text_content() == page.title() == name
        assert painted(page.locator("#picture"))[0] > 0.02
        assert page.locator("a[*|href='b']").count() == 0
    assert (requests, errors) == ([(tmp_path / "page.html").as_uri()], [])
