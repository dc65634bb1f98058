// Turn all 3D panels of a plot together. Returns a function that gives a new layout the reader's camera.
function linkCameras(Plotly, plot) {
  let camera = null;
  const scenes = (layout) => Object.keys(layout).filter((name) => /^scene\d*$/.test(name));
  plot.on("plotly_relayout", (change) => {
    const moved = Object.keys(change).find((key) => key.endsWith(".camera"));
    if (!moved || JSON.stringify(change[moved]) === camera) return; // the echo of our own relayout
    camera = JSON.stringify(change[moved]);
    const others = scenes(plot.layout).filter((name) => `${name}.camera` !== moved);
    if (others.length) {
      Plotly.relayout(plot, Object.fromEntries(others.map((name) => [`${name}.camera`, JSON.parse(camera)])));
    }
  });
  return (layout) => {
    if (camera) for (const name of scenes(layout)) layout[name].camera = JSON.parse(camera);
  };
}
