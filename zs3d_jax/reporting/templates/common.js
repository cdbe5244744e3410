"use strict";
// What every page uses. A user's names are only ever set as text, never as HTML.
const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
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

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const add = (parent, tag, properties) => parent.appendChild(make(tag, properties));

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
