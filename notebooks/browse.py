"""Run a lesson in JupyterLab in headless Chromium, move every control, and save screenshots.

    python notebooks/browse.py 01 --out shots

nbval cannot see a blank canvas; this can. It works on a copy, so the stored notebook does not change.
"""

import argparse
import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import nbformat
import psutil
from jupyter_server.serverapp import list_running_servers
from PIL import Image
from playwright.sync_api import sync_playwright

FOLDER = Path(__file__).resolve().parent
PATIENCE = 900  # seconds for any one step
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # draw the cells that are off screen too
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
IDLE = "() => jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
RUN_ALL = "void jupyterapp.commands.execute('notebook:run-all-cells').finally(() => (watch.ran = true))"
# Counts what the kernel sends, and keeps track of the requests that it has not finished.
WATCH = """() => {
    const watch = (window.watch = { bytes: 0, waiting: new Set() });
    const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
    kernel.anyMessage.connect((_, { msg, direction }) => {
        if (direction === "send" && msg.header.msg_type === "comm_msg") watch.waiting.add(msg.header.msg_id);
        if (msg.content.execution_state === "idle") watch.waiting.delete(msg.parent_header.msg_id);
        if (direction === "recv") watch.bytes += JSON.stringify(msg.content).length;
    });
}"""
# A slider sends its last value only once the one before has been answered, hence the loop.
SETTLED = """async () => {
    for (let calm = 0; calm < 3; calm = watch.waiting.size ? 0 : calm + 1) {
        await new Promise((go) => (watch.waiting.size ? setTimeout(go, 20) : requestAnimationFrame(go)));
    }
}"""
# Keeps track of the page's WebGL contexts: a browser takes the oldest away when there are too many.
CONTEXTS = """{
    window.contexts = [];
    const getContext = HTMLCanvasElement.prototype.getContext;
    HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
        const context = getContext.call(this, kind, ...rest);
        if (context && kind.includes("webgl")) contexts.push(new WeakRef(context));
        return context;
    };
}"""
LOST = """output => contexts.map((each) => each.deref())
    .filter((context) => context?.isContextLost() && output.contains(context.canvas)).length"""
SLOW = 500  # ms of processor time for a move, in the kernel and the page together


def launch(playwright):
    """Headless Chromium, the system's if there is one, with WebGL drawn on the processor."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    return playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@contextmanager
def jupyterlab(folder):
    """Serve a folder on localhost, with none of the user's settings. Yields the address and its token."""
    token, private = secrets.token_hex(24), folder / ".jupyter"
    for name, settings in SETTINGS.items():
        path = private / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", "--allow-root"]
    command += ["--expose-app-in-browser", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--ServerApp.websocket_ping_interval=0"]  # or a busy page is cut off, and loses messages
    environment = {"JUPYTER_TOKEN": token, "JUPYTER_CONFIG_DIR": private, "JUPYTER_RUNTIME_DIR": private}
    with (private / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=log, stderr=log)
    try:
        while not (servers := list(list_running_servers(str(private)))):
            if server.poll() is not None:
                raise RuntimeError(f"JupyterLab did not start:\n{(private / 'log').read_text()}")
            time.sleep(0.3)
        yield servers[0]["url"], token
    finally:
        server.terminate()
        server.wait()


@contextmanager
def running(notebook, first="null"):
    """The page of a notebook file in JupyterLab, after the JavaScript ``first`` and Run All."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        blank = nbformat.read(notebook, as_version=4)
        for cell in blank.cells:
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
        nbformat.write(blank, Path(folder) / "lesson.ipynb")
        with jupyterlab(Path(folder)) as (url, token):
            page = launch(playwright).new_page(viewport={"width": 1100, "height": 900})
            page.set_default_timeout(PATIENCE * 1000)
            page.on("pageerror", lambda error: print(f"browser error: {error}"))
            page.add_init_script(CONTEXTS)
            page.goto(f"{url}doc/tree/lesson.ipynb?token={token}")
            page.wait_for_function(f"() => window.jupyterapp && ({IDLE})()", polling=500)
            page.evaluate(WATCH)
            page.evaluate(first)
            page.evaluate("jupyterapp.shell.collapseLeft()")
            page.evaluate(RUN_ALL)
            page.wait_for_function("watch.ran", polling=500)
            yield page


def settle(page):
    """Wait until the kernel has answered every move, and the page has drawn the answer."""
    page.evaluate(SETTLED)


def kernel():
    """The process of the one kernel that ``running`` has started."""
    children = psutil.Process().children(recursive=True)
    alive = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return next(child for child in alive if "ipykernel_launcher" in child.cmdline())


def meter(page):
    """A function that reads the running totals of what moves cost.

    Processor times hold on a busy machine, and leave out WebGL, which a graphics card would do.
    """
    session, process = page.context.new_cdp_session(page), kernel()
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read():
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        return {
            "kernel ms": 1000 * sum(process.cpu_times()[:2]),
            "page ms": 1000 * metrics["TaskDuration"],
            "kB": page.evaluate("watch.bytes") / 1000,
            "clock ms": 1000 * time.monotonic(),
        }

    return read


def moves(page, explorer):
    """A name and a function for each move that tries an explorer's controls."""
    for number, handle in enumerate(explorer.locator(".noUi-handle").all(), 1):
        handle.focus()
        for key in ("Home", "End"):
            yield f"slider{number}-{key.lower()}", partial(page.keyboard.press, key)
    for number, menu in enumerate(explorer.locator("select").all(), 1):
        following = menu.evaluate("menu => (menu.selectedIndex + 1) % menu.length")
        yield f"menu{number}", partial(menu.select_option, index=following)
    for number, box in enumerate(explorer.locator("input[type=checkbox]").all(), 1):
        box.focus()
        yield f"checkbox{number}", partial(page.keyboard.press, "Space")
    if explorer.get_by_text("Click the picture").count():
        panels = [found.bounding_box() for found in explorer.locator(".nsewdrag, .gl-container > div").all()]
        panel = min(panels, key=lambda box: (box["y"] // 50, box["x"]))  # the first on the page, 2D or 3D
        page.mouse.move(panel["x"] + 0.5 * panel["width"], panel["y"] + 0.55 * panel["height"], steps=3)
        settle(page)
        yield "click", lambda: (page.mouse.down(), page.mouse.up())


def blank_panels(output, png):
    """How many of an output's 3D panels show nothing in its screenshot."""
    shot, corner, count = Image.open(io.BytesIO(png)), output.bounding_box(), 0
    for panel in output.locator(".gl-container > div").all():
        box = panel.bounding_box()
        x, y = box["x"] - corner["x"], box["y"] - corner["y"]
        inside = shot.crop((x + 10, y + 30, x + box["width"] - 10, y + box["height"] - 10))
        count += inside.getcolors(1) is not None
    return count


def photograph(page, out):
    """Save each picture and table, and each explorer after each move. Returns the faults and the costs."""
    out.mkdir(parents=True, exist_ok=True)
    faults = page.locator("[data-mime-type='application/vnd.jupyter.error']").all_inner_texts()
    faults += page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts()
    costs, read = [], meter(page)

    def shoot(output, name):
        png = output.screenshot(path=out / f"{name}.png")
        if blank := max(blank_panels(output, png), output.evaluate(LOST)):
            faults.append(f"{name}: {blank} blank 3D panels")
        problems = output.locator(".octree-edu-problem").all_text_contents()
        faults.extend(f"{name}: {problem}" for problem in problems if problem.strip())

    for number, cell in enumerate(page.locator(".jp-CodeCell").all()):
        output = cell.locator(".jp-OutputArea").first
        if not cell.locator(".js-plotly-plot, .octree-edu-explorer, .plot-img, .dataframe").count():
            continue
        output.scroll_into_view_if_needed()
        output.locator(".main-svg, .plot-img, .dataframe").first.wait_for(state="attached")
        settle(page)
        shoot(output, f"cell{number:02}")
        for explorer in cell.locator(".octree-edu-explorer").all():
            for step, (name, move) in enumerate(moves(page, explorer), 1):
                before = read()
                move()
                settle(page)
                cost = {unit: round(total - before[unit]) for unit, total in read().items()}
                costs.append({"cell": number, "move": name} | cost)
                shoot(explorer, f"cell{number:02}_{step}_{name}")
    return faults, costs


def report(costs):
    for cost in costs:
        slow = "  slow" * (cost["kernel ms"] + cost["page ms"] > SLOW)
        amounts = "".join(f"{amount:7} {unit}" for unit, amount in list(cost.items())[2:])
        print(f"cell {cost['cell']:2} {cost['move']:13}{amounts}{slow}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lesson", help="the start of a lesson's name, such as 01, or an .ipynb file")
    parser.add_argument("--out", type=Path, default=Path("runs/screenshots"), help="the folder for the PNGs")
    options = parser.parse_args()
    given = Path(options.lesson)
    found = [given] if given.is_file() else sorted(FOLDER.glob(f"{given.name}*.ipynb"))
    if len(found) != 1:
        sys.exit(
            f"{len(found)} notebooks start with {options.lesson!r}. Name exactly one, and build it first."
        )
    out = options.out / found[0].stem
    with running(found[0]) as page:
        faults, costs = photograph(page, out)
    report(costs)
    print(f"The screenshots are in {out}.")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
