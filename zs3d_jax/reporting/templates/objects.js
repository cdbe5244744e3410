// A scan's objects: their boxes, and the rows of their table.

// Every edge of a box, as one line.
function boxLine({ corners, low, high, selected }) {
  const points = [0, 1, 2, 3, 0, 4, 5, 1, 5, 6, 2, 6, 7, 3, 7, 4].map((step) => [...corners[step % 4], step < 4 ? low : high]);
  return { points, width: selected ? 3 : 1, colour: selected ? "#000" : "#1f293399" };
}

// Whether a place is in a box's footprint, or so near that a click on a thin door counts.
function isInside({ corners }, x, y) {
  return corners.every(([fromX, fromY], index) => {
    const [alongX, alongY] = [corners[(index + 1) % 4][0] - fromX, corners[(index + 1) % 4][1] - fromY];
    return alongX * (y - fromY) - alongY * (x - fromX) >= -0.08 * Math.hypot(alongX, alongY);
  });
}

function addObjectRow(body, object, colour, onclick) {
  const line = add(body, "tr", { tabIndex: 0, onclick });
  line.onkeydown = ({ key }) => { if (key === "Enter") line.click(); };
  line.dataset.instance = object.instance;
  const title = add(line, "td");
  add(title, "span", { className: "swatch" }).style.background = colour;
  addName(title, object.name, false);
  const fixed = (values, between) => values.map((value) => value.toFixed(2)).join(between);
  for (const textContent of [
    object.instance, object.storey, object.room || "", fixed(object.size, " × "), fixed(object.centre, ", "),
    `${Math.round(object.heading)}°`, object.points.toLocaleString("en"), `${Math.round(100 * object.confidence)}%`,
  ]) add(line, "td", { className: "number", textContent });
}

function describeStorey({ floor_area, floor_height, room_height, rooms }) {
  const ceiling = room_height === null ? "no ceiling scanned" : `ceiling ${room_height.toFixed(2)} m above it`;
  return `${floor_area.toFixed(1)} m² in ${rooms.length} room${rooms.length === 1 ? "" : "s"}. Floor at ${(Math.round(100 * floor_height) / 100).toFixed(2)} m, ${ceiling}.`;
}
