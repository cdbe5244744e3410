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

let camera = { eye: { x: 0.85, y: -1.2, z: view.kind === "scan" ? 1.2 : 0.7 }, center: { x: 0, y: 0, z: -0.1 } };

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

async function showScan() {
  const xyz = unpack(view.xyz, Float32Array);
  const rows = range(xyz.length / 3);
  const halfSides = range(3).map((axis) => bounds(rows.map((row) => xyz[3 * row + axis]))[1]);
  const data = {
    prediction: unpack(view.prediction, Uint16Array), truth: unpack(view.truth, Uint16Array),
    confidence: unpack(view.confidence, Uint8Array), rgb: unpack(view.rgb, Uint8Array),
  };
  const shown = view.classes.map(() => true);
  let mode = "prediction";

  // Seen from outside, a room is a closed box: drop its lid, and the front of each strip that faces the camera.
  function visibleRows() {
    const cut = byId("cut").valueAsNumber + 1e-4;
    const below = rows.filter((row) => xyz[3 * row + 2] <= cut);
    if (!byId("walls").checked) return below;
    const angle = Math.atan2(camera.eye.y - camera.center.y, camera.eye.x - camera.center.x);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    const depth = (row) => xyz[3 * row] * cos + xyz[3 * row + 1] * sin;
    const strip = (row) => Math.floor((xyz[3 * row + 1] * cos - xyz[3 * row] * sin) / view.room.strip);
    const nearest = new Map();
    for (const row of rows) nearest.set(strip(row), Math.max(nearest.get(strip(row)) ?? -Infinity, depth(row)));
    return below.filter((row) =>
      xyz[3 * row + 2] < view.room.floor || depth(row) < nearest.get(strip(row)) - view.room.depth);
  }

  function marker(kept, labels) {
    const size = byId("size").valueAsNumber;
    if (mode === "confidence") {
      return { size, color: kept.map((row) => data.confidence[row]), colorscale: "Viridis", cmin: 0, cmax: 100 };
    }
    if (mode === "rgb") return { size, color: kept.map((row) => `rgb(${data.rgb.subarray(3 * row, 3 * row + 3)})`) };
    return { size, color: kept.map((row) => view.classes[labels[row]].colour) };
  }

  const labelling = () => (mode === "truth" ? "truth" : "prediction");

  function redraw() {
    const labels = data[labelling()];
    const kept = visibleRows().filter((row) => shown[labels[row]]);
    return draw([trace(xyz, kept, marker(kept, labels))], halfSides);
  }

  function refresh() {
    for (const button of byId("modes").children) button.ariaPressed = button.value === mode;
    byId("scale").hidden = mode !== "confidence";
    byId("legend").replaceChildren();
    view.classes.forEach(({ name, colour, unseen }, index) => {
      const share = view.shares[labelling()][index];
      if (!share && index === view.classes.length - 1) return;
      const line = add(byId("legend"), "label");
      const onchange = ({ target }) => { shown[index] = target.checked; redraw(); };
      add(line, "input", { type: "checkbox", checked: shown[index], onchange });
      add(line, "span", { className: "swatch" }).style.background = colour;
      addName(line, name, unseen);
      add(line, "span", { className: "share", textContent: percent(share) });
    });
    return redraw();
  }

  const titles = { prediction: "Prediction", truth: "Truth", confidence: "Confidence", rgb: "RGB" };
  for (const [value, textContent] of Object.entries(titles)) {
    if (data[value]) add(byId("modes"), "button", { value, textContent, onclick: () => { mode = value; refresh(); } });
  }
  const showOnly = (wanted) => () => {
    view.classes.forEach((entry, index) => { shown[index] = wanted(entry); });
    refresh();
  };
  byId("all").onclick = showOnly(() => true);
  byId("only-unseen").onclick = showOnly((entry) => entry.unseen);
  Object.assign(byId("cut"), { min: -halfSides[2], max: halfSides[2], value: view.room.cut, onchange: redraw });
  Object.assign(byId("walls"), { checked: view.room.walls, onchange: redraw });
  Object.assign(byId("size"), { value: Math.min(5, Math.max(2, 900 / Math.sqrt(rows.length))), onchange: redraw });
  await refresh();
  followCamera(() => byId("walls").checked && redraw());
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

(view.kind === "scan" ? showScan : showShapes)();
