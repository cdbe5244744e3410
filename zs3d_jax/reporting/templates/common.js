"use strict";
// What every page uses. A user's names are only ever set as text, never as HTML.
const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
// A colour as one number, in the order of a canvas's bytes.
const packColour = (red, green, blue) => red | green << 8 | blue << 16;
const fromHex = (colour) => packColour(...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)));
const dimmed = (colour, light) => (colour & 0xff00ff) * light >>> 8 & 0xff00ff | (colour & 0xff00) * light >>> 8 & 0xff00;  // light / 256
const mixColours = (low, high, share) => packColour(...low.map((value, channel) => value + share * (high[channel] - value)));

function unpack(text, Type) {
  if (text === undefined) return undefined;
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return new Type(bytes.buffer);
}

function unpackColours(text) {
  const bytes = unpack(text, Uint8Array);
  return bytes && new Uint32Array(bytes.length / 3).map((_, row) => packColour(bytes[3 * row], bytes[3 * row + 1], bytes[3 * row + 2]));
}

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const add = (parent, tag, properties, ...children) => parent.appendChild(make(tag, properties, ...children));
const nameTag = (name) => make("span", { className: "name", title: name }, name);

// Shows which of a group's buttons has that value.
function press(group, value) {
  for (const button of group.querySelectorAll("button[value]")) button.setAttribute("aria-pressed", button.value === String(value));
}

function rowsWhere(count, isWanted) {
  const rows = new Uint32Array(count);
  let found = 0;
  for (let row = 0; row < count; row++) if (isWanted(row)) rows[found++] = row;
  return rows.subarray(0, found);
}

const pointAt = (xyz, row) => [...xyz.subarray(3 * row, 3 * row + 3)];

// The least and the greatest coordinate of those rows, along axes that are turned by `heading`.
function bounds(xyz, rows, heading = 0) {
  const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
  return [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]].map(([x, y, z]) => {
    let [low, high] = [Infinity, -Infinity];
    for (const row of rows) {
      const along = x * xyz[3 * row] + y * xyz[3 * row + 1] + z * xyz[3 * row + 2];
      if (along < low) low = along;
      if (along > high) high = along;
    }
    return [low, high];
  });
}

const middleOf = (box) => box.map(([low, high]) => (low + high) / 2);
const radiusOf = (box) => Math.hypot(...box.map(([low, high]) => high - low)) / 2;
