// The browser's half of canvas.py: one plot that is redrawn in place, and reports clicks.

function loadPlotly(source) {
  // Once for a page, and as a CommonJS module, which keeps it clear of the page's own module loader.
  if (!globalThis.octreeEduPlotly) {
    const [module, theirs] = [{ exports: {} }, globalThis.Plotly];
    new Function("module", "exports", "define", source)(module, module.exports);
    globalThis.octreeEduPlotly = module.exports;
    globalThis.Plotly = theirs;
  }
  return globalThis.octreeEduPlotly;
}

// The place under the pointer in a 2D panel, whether or not anything is drawn there.
function placeInPanel(plot, event) {
  for (const area of plot.querySelectorAll(".nsewdrag")) {
    const box = area.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
    if (shares.some((share) => share < 0 || share > 1)) continue;
    const number = area.dataset.subplot.match(/\d*$/)[0];
    const point = ["xaxis", "yaxis"].map((name, axis) => {
      const { range, type } = plot.layout[name + number];
      const value = range[0] + shares[axis] * (range[1] - range[0]);
      return type === "log" ? 10 ** value : value;
    });
    return { panel: (number || 1) - 1, point };
  }
}

// A point of a 3D panel, back in the coordinates that it had before it was centred, scaled and turned.
function placeInScene(plot, { x, y, z, data }) {
  const frame = plot.layout.meta?.frames?.[data.scene];
  if (!frame) return undefined;
  const point = frame.centre.map((centre, axis) => centre + frame.size * [x, y, z][frame.turn.indexOf(axis)]);
  return { panel: (data.scene.slice(5) || 1) - 1, point };
}

function reportClicks(plot, report) {
  let [start, hovered] = [null, undefined];
  plot.on("plotly_hover", ({ points }) => (hovered = placeInScene(plot, points[0])));
  plot.on("plotly_unhover", () => (hovered = undefined));
  // plotly covers the page while a button is down, so the release is caught on the window.
  plot.addEventListener("pointerdown", (press) => {
    start = { place: placeInPanel(plot, press) ?? hovered, x: press.clientX, y: press.clientY };
    const release = ({ clientX, clientY }) => {
      if (start.place && Math.hypot(clientX - start.x, clientY - start.y) < 4) report(start.place);
    };
    window.addEventListener("pointerup", release, { once: true, capture: true });
  });
}

// A page has about 16 WebGL contexts, for all its open notebooks. Garbage holds on to its own for a long time.
function discard(Plotly, plot) {
  const contexts = [...plot.querySelectorAll(".gl-container canvas")].map((each) => each.getContext("webgl"));
  Plotly.purge(plot);
  for (const context of contexts) context?.getExtension("WEBGL_lose_context")?.loseContext();
  plot.remove();
}

async function render({ model, el }) {
  const figure = await model.widget_manager.get_model(model.get("figure").replace("IPY_MODEL_", ""));
  const Plotly = loadPlotly(model.get("library"));
  const frame = el.appendChild(document.createElement("div"));
  const view = {};
  let [plot, keepCamera, drawn, lost, queue] = [null, null, null, false, Promise.resolve()];

  async function draw() {
    if (drawn === figure.get("value") && !lost) return; // a fast slider skips the figures in between
    drawn = figure.get("value");
    const { data, layout } = JSON.parse(drawn);
    keepCamera?.(layout);
    const fresh = !plot || lost;
    if (fresh) {
      if (plot) discard(Plotly, plot);
      [plot, lost] = [frame.appendChild(document.createElement("div")), false];
    }
    frame.style.height = plot.style.height = `${layout.height ?? 450}px`;
    await Plotly.react(plot, data, layout, model.get("options"));
    if (fresh) {
      keepCamera = linkCameras(Plotly, plot, view);
      reportClicks(plot, (place) => model.send(place));
    }
  }
  const later = (step) => () => (queue = queue.then(step).catch(console.error));
  const redraw = later(draw);
  figure.on("change:value", redraw);
  redraw();

  // When the browser has taken a context away, the plot is made anew as soon as the reader comes back to it.
  frame.addEventListener("webglcontextlost", () => (lost = true), { capture: true });
  frame.addEventListener("pointerenter", redraw);
  const sight = new IntersectionObserver((changes) => changes.at(-1).isIntersecting && redraw());
  sight.observe(frame);

  // The plot has no width until the notebook attaches it, and none while it is scrolled far away.
  const size = new ResizeObserver(later(() => plot.offsetWidth && Plotly.Plots.resize(plot)));
  size.observe(frame);
  return () => {
    figure.off("change:value", redraw);
    sight.disconnect();
    size.disconnect();
    later(() => discard(Plotly, plot))();
  };
}

export default { render };
