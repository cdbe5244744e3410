"use strict";
// What every 3D page uses. Names reach a page through textContent only.
const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
// A colour as one number, in the order of a canvas's bytes.
const packColour = (red, green, blue) => red | green << 8 | blue << 16;
const dimmed = (colour, light) => (colour & 0xff00ff) * light >>> 8 & 0xff00ff | (colour & 0xff00) * light >>> 8 & 0xff00;  // light / 256
const mixColours = (low, high, share) => packColour(...low.map((value, channel) => value + share * (high[channel] - value)));

function unpack(text, Type) {
  if (text === undefined) return undefined;
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return new Type(bytes.buffer);
}

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addName(parent, name, unseen) {
  add(parent, "span", { className: "name", textContent: name, title: name });
  if (unseen) add(parent, "span", { className: "unseen", textContent: "unseen" });
}

// The least and the greatest coordinate of those rows, for each axis.
function bounds(xyz, rows) {
  return range(3).map((axis) => {
    let [low, high] = [Infinity, -Infinity];
    for (const row of rows) {
      low = Math.min(low, xyz[3 * row + axis]);
      high = Math.max(high, xyz[3 * row + axis]);
    }
    return [low, high];
  });
}

const middleOf = (box) => box.map(([low, high]) => (low + high) / 2);
const radiusOf = (box) => Math.hypot(...box.map(([low, high]) => high - low)) / 2;

function showShapes(view) {
  const picker = byId("picker"), xyz = new Float32Array(Math.max(...view.shapes.map((shape) => shape.xyz.length)));
  const cloud = cloudView(byId("plot"), xyz);

  function show() {
    const shape = view.shapes[picker.value];
    if (!shape) return;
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
    const points = unpack(shape.xyz, Int16Array), rows = range(points.length / 3);
    xyz.set(points);
    const [low, high] = bounds(xyz, rows)[2];
    const shades = shape.unseen ? [[122, 46, 0], [255, 174, 87]] : [[18, 48, 92], [111, 177, 238]];
    const colours = rows.map((row) => mixColours(...shades, (xyz[3 * row + 2] - low) / (high - low || 1)));
    cloud.look([0, 0, 0], radiusOf(bounds(xyz, rows)), -0.95, 0.45);
    cloud.show({ rows, colours, spacing: rows.length > 1000 ? 700 : 1000 });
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
    show();
  }

  picker.onchange = show;
  byId("filter").oninput = list;
  list();
}
