// Turn all 3D panels of a plot together. Returns a function that gives a new layout the reader's camera.
// view.camera holds that camera as JSON, so that it can outlive the plot.
function linkCameras(Plotly, plot, view = {}) {
  const scenes = (layout) => Object.keys(layout).filter((name) => /^scene\d*$/.test(name));
  plot.on("plotly_relayout", (change) => {
    if (Object.keys(change).some((key) => key.includes(".camera."))) view.camera = null; // the reset button
    const moved = Object.keys(change).find((key) => key.endsWith(".camera"));
    if (!moved || JSON.stringify(change[moved]) === view.camera) return; // the echo of our own relayout
    view.camera = JSON.stringify(change[moved]);
    const others = scenes(plot.layout).filter((name) => `${name}.camera` !== moved);
    if (others.length) {
      const cameras = others.map((name) => [`${name}.camera`, JSON.parse(view.camera)]);
      Plotly.relayout(plot, Object.fromEntries(cameras));
    }
  });
  return (layout) => {
    if (view.camera) for (const name of scenes(layout)) layout[name].camera = JSON.parse(view.camera);
  };
}
