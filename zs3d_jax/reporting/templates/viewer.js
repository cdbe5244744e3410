"use strict";
// Names reach the page through textContent only: plotly would read markup in its labels.
const byId = (id) => document.getElementById(id);
const view = JSON.parse(byId("view").textContent);
const plot = byId("plot");
const range = (count) => Array.from({ length: count }, (_, index) => index);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const unpack = (text, Type) => text === undefined ? undefined
  : new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addName(parent, name, unseen) {
  add(parent, "span", { className: "name", textContent: name, title: name });
  if (unseen) add(parent, "span", { className: "unseen", textContent: "unseen" });
}

function bounds(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function trace(xyz, rows, marker) {
  const [x, y, z] = range(3).map((axis) => Float32Array.from(rows, (row) => xyz[3 * row + axis]));
  return { type: "scatter3d", mode: "markers", hoverinfo: "skip", x, y, z, marker };
}

let camera = { eye: view.kind === "scan" ? { x: 0.65, y: -0.95, z: 1.15 } : { x: 0.85, y: -1.2, z: 0.7 }, center: { x: 0, y: 0, z: -0.1 } };

// The box is fixed, so that hiding a class moves nothing else.
function draw(traces, halfSides) {
  const scale = 0.72 / Math.hypot(...halfSides);
  const scene = { camera, aspectmode: "manual", aspectratio: {}, dragmode: "turntable", hovermode: false };
  [..."xyz"].forEach((axis, index) => {
    const half = halfSides[index] + 0.02 / scale;
    scene[`${axis}axis`] = { visible: false, range: [-half, half] };
    scene.aspectratio[axis] = 2 * half * scale;
  });
  const layout = { scene, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } };
  return Plotly.react(plot, traces, layout, { displayModeBar: false, responsive: true });
}

async function showShapes() {
  const picker = byId("picker");

  function show() {
    const shape = view.shapes[picker.value];
    if (!shape) return undefined;
    byId("label").replaceChildren();
    addName(byId("label"), shape.label, shape.unseen);
    byId("scores").replaceChildren();
    for (const textContent of shape.facts) add(byId("scores"), "div", { textContent });
    for (const [name, score, unseen] of shape.scores) {
      const line = add(byId("scores"), "div", { className: "score" });
      line.style.background = `linear-gradient(90deg, ${unseen ? "#fbc794" : "#b5d0ec"} ${100 * score}%, #eef1f5 0)`;
      addName(line, name, unseen);
      add(line, "span", { className: "share", textContent: percent(score) });
    }
    const xyz = unpack(shape.xyz, Int16Array);
    const rows = range(xyz.length / 3);
    const halfSides = range(3).map((axis) => Math.max(1, ...rows.map((row) => xyz[3 * row + axis])));
    const colorscale = shape.unseen ? [[0, "#7a2e00"], [1, "#ffae57"]] : [[0, "#12305c"], [1, "#6fb1ee"]];
    const marker = { size: rows.length > 1000 ? 3.5 : 5, color: rows.map((row) => xyz[3 * row + 2]), colorscale };
    return draw([trace(xyz, rows, marker)], halfSides);
  }

  function list() {
    picker.replaceChildren();
    view.shapes.forEach(({ file, label }, value) => {
      // The end of a long path tells files apart.
      const textContent = `${file.length > 26 ? `…${file.slice(-25)}` : file} → ${label}`;
      const wanted = `${file} ${label}`.toLowerCase().includes(byId("filter").value.toLowerCase());
      if (wanted) add(picker, "option", { value, textContent, title: file });
    });
    picker.selectedIndex = 0;
    return show();
  }

  picker.onchange = show;
  byId("filter").oninput = list;
  await list();
  followCamera(() => {});
}

function followCamera(moved) {
  let waiting;
  plot.on("plotly_relayout", (change) => {
    if (!change["scene.camera"]) return;
    camera = change["scene.camera"];
    clearTimeout(waiting);
    waiting = setTimeout(moved, 200);
  });
  plot.dataset.ready = "true";
}
