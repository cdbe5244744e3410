// The scan page: a 3D view and a plan of one storey or all, a legend, and the table of objects.
// `view` is plain JSON from `reporting.viewer.scan_view`.
const PLAN_CUT = 1.8;  // metres above the floor
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function confidenceColour(percentage) {
  const step = Math.min(3, Math.floor(percentage / 25)), share = percentage / 25 - step;
  return `rgb(${VIRIDIS[step].map((low, channel) => Math.round(low + share * (VIRIDIS[step + 1][channel] - low)))})`;
}

// Every edge of the boxes, as one line with a break between boxes.
function boxTrace(boxes, width, color) {
  const [x, y, z] = [[], [], []];
  for (const { corners, low, high } of boxes) {
    for (const step of [0, 1, 2, 3, 0, 4, 5, 1, 5, 6, 2, 6, 7, 3, 7, 4]) {
      x.push(corners[step % 4][0]), y.push(corners[step % 4][1]), z.push(step < 4 ? low : high);
    }
    for (const axis of [x, y, z]) axis.push(null);
  }
  return { type: "scatter3d", mode: "lines", hoverinfo: "skip", x, y, z, line: { width, color } };
}

// Whether a place is in a box's footprint, or so near that a click on a thin door counts.
function isInside({ corners }, x, y) {
  return corners.every(([fromX, fromY], index) => {
    const [alongX, alongY] = [corners[(index + 1) % 4][0] - fromX, corners[(index + 1) % 4][1] - fromY];
    return alongX * (y - fromY) - alongY * (x - fromX) >= -0.08 * Math.hypot(alongX, alongY);
  });
}

function describeStorey({ floor_area, floor_height, room_height }) {
  const ceiling = room_height === null ? "no ceiling scanned" : `ceiling ${room_height.toFixed(2)} m above it`;
  return `${floor_area.toFixed(1)} m². Floor at ${floor_height.toFixed(2)} m, ${ceiling}.`;
}

async function showScan(view) {
  const xyz = unpack(view.xyz, Float32Array);
  const rows = range(xyz.length / 3);
  const halfSides = range(3).map((axis) => bounds(rows.map((row) => xyz[3 * row + axis]))[1]);
  const data = {
    prediction: unpack(view.prediction, Uint16Array), truth: unpack(view.truth, Uint16Array),
    confidence: unpack(view.confidence, Uint8Array), rgb: unpack(view.rgb, Uint8Array),
  };
  const { storeys = [], objects = [] } = view, storeyOf = unpack(view.storey, Uint16Array);
  const shown = view.classes.map(() => true);
  let mode = "prediction", storey = 0, selected;  // The storey is -1 for all of them.

  const labelling = () => (mode === "truth" ? "truth" : "prediction");
  const isOnStorey = (number) => storey < 0 || number === storey;
  const storeyRows = () => (storeyOf ? rows.filter((row) => isOnStorey(storeyOf[row])) : rows);
  const listed = () => objects.filter((object) => isOnStorey(object.storey) && shown[object.label]);
  const plan = planView(byId("plan"), halfSides, (x, y) => {
    const footprint = ({ size }) => size[0] * size[1];
    select(listed().filter((object) => isInside(object, x, y)).sort((a, b) => footprint(a) - footprint(b))[0]);
    byId("objects")?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "center" });
  });

  // Seen from outside, a room is a closed box: drop the front of each strip that faces the camera.
  function behindNearWalls(kept) {
    const angle = Math.atan2(camera.eye.y - camera.center.y, camera.eye.x - camera.center.x);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    const depth = (row) => xyz[3 * row] * cos + xyz[3 * row + 1] * sin;
    const strip = (row) => Math.floor((xyz[3 * row + 1] * cos - xyz[3 * row] * sin) / view.room.strip);
    const floor = (row) => (storeys[storeyOf?.[row]] ?? view.room).floor;
    const nearest = new Map();
    for (const row of storeyRows()) nearest.set(strip(row), Math.max(nearest.get(strip(row)) ?? -Infinity, depth(row)));
    return kept.filter((row) => xyz[3 * row + 2] < floor(row) || depth(row) < nearest.get(strip(row)) - view.room.depth);
  }

  function colourOf(row) {
    if (mode === "confidence") return confidenceColour(5 * Math.round(data.confidence[row] / 5));
    if (mode === "rgb") return `rgb(${data.rgb.subarray(3 * row, 3 * row + 3)})`;
    return view.classes[data[mode][row]].colour;
  }

  function redraw() {
    const cut = byId("cut").valueAsNumber + 1e-4, size = byId("size").valueAsNumber, labels = data[labelling()];
    let kept = storeyRows().filter((row) => xyz[3 * row + 2] <= cut && shown[labels[row]]);
    const boxes = listed()
      .filter((object) => object === selected || (byId("boxes").checked && object.low <= cut))
      .map((object) => ({ ...object, colour: view.classes[object.label].colour, selected: object === selected }));
    if (!byId("plan").hidden) {
      const outlines = storeys.at(storey)?.outline ?? [];
      return plan.show({ xyz, rows: kept, colourOf, size, outlines, boxes });
    }
    if (byId("walls").checked) kept = behindNearWalls(kept);
    const lines = [boxTrace(boxes, 2, "#1f2933"), boxTrace(boxes.filter((box) => box.selected), 8, "#000")];
    // Plotly is far quicker with a trace for each colour than with a colour for each point.
    const points = mode === "rgb"
      ? [trace(xyz, kept, { size, color: kept.map(colourOf) })]
      : Array.from(Map.groupBy(kept, colourOf), ([color, members]) => trace(xyz, members, { size, color }));
    return draw([...points, ...lines.filter(({ x }) => x.length)], halfSides);
  }

  function select(object) {
    selected = object;
    for (const line of document.querySelectorAll("#objects tbody tr")) {
      line.ariaSelected = Number(line.dataset.instance) === object?.instance;
    }
    return redraw();
  }

  function listObjects() {
    const body = byId("objects")?.querySelector("tbody");
    body?.replaceChildren();
    for (const object of listed()) {
      const line = add(body, "tr", { tabIndex: 0, onclick: () => select(object === selected ? undefined : object) });
      line.onkeydown = ({ key }) => { if (key === "Enter") line.click(); };
      line.dataset.instance = object.instance;
      const title = add(line, "td");
      add(title, "span", { className: "swatch" }).style.background = view.classes[object.label].colour;
      addName(title, object.name, false);
      const fixed = (values, between) => values.map((value) => value.toFixed(2)).join(between);
      for (const textContent of [
        object.instance, object.storey, fixed(object.size, " × "), fixed(object.centre, ", "),
        `${Math.round(object.heading)}°`, object.points.toLocaleString("en"), `${Math.round(100 * object.confidence)}%`,
      ]) add(line, "td", { className: "number", textContent });
    }
    return select(listed().includes(selected) ? selected : undefined);
  }

  function refresh() {
    for (const button of byId("modes").children) button.ariaPressed = button.value === mode;
    byId("scale").hidden = mode !== "confidence";
    byId("legend").replaceChildren();
    view.classes.forEach(({ name, colour, unseen }, index) => {
      const share = view.shares[labelling()][index];
      if (!share && index === view.classes.length - 1) return;
      const line = add(byId("legend"), "label");
      const onchange = ({ target }) => { shown[index] = target.checked; listObjects(); };
      add(line, "input", { type: "checkbox", checked: shown[index], onchange });
      add(line, "span", { className: "swatch" }).style.background = colour;
      addName(line, name, unseen);
      const count = objects.filter((object) => object.label === index && isOnStorey(object.storey)).length;
      if (count) add(line, "span", { className: "count", textContent: `× ${count}` });
      add(line, "span", { className: "share", textContent: percent(share) });
    });
    return listObjects();
  }

  function showStorey(number) {
    storey = number;
    const total = storeys.reduce((sum, { floor_area }) => sum + floor_area, 0);
    const measures = storey < 0 ? `${total.toFixed(1)} m² on ${storeys.length} storeys.` : storeys[storey] && describeStorey(storeys[storey]);
    Object.assign(byId("measures"), { textContent: measures, hidden: !measures });
    resetCut();
    return refresh();
  }

  // A room opens just under its ceiling. Its plan is cut lower, under the beams and the lights.
  function resetCut() {
    const [min, max] = bounds(storeyRows().map((row) => xyz[3 * row + 2]));
    const { floor, cut } = storeys.at(storey) ?? view.room;
    Object.assign(byId("cut"), { min, max, value: byId("plan").hidden ? cut : Math.min(cut, floor + PLAN_CUT) });
  }

  function showAs(kind) {
    for (const button of byId("views").querySelectorAll("button")) button.ariaPressed = button.value === kind;
    byId("plan").hidden = kind !== "plan";
    byId("walls").disabled = kind === "plan";
  }

  const titles = { prediction: "Prediction", truth: "Truth", confidence: "Confidence", rgb: "RGB" };
  for (const [value, textContent] of Object.entries(titles)) {
    if (data[value]) add(byId("modes"), "button", { value, textContent, onclick: () => { mode = value; refresh(); } });
  }
  for (const button of byId("views").querySelectorAll("button")) button.onclick = () => { showAs(button.value); resetCut(); redraw(); };
  storeys.forEach((_, value) => add(byId("storey"), "option", { value, textContent: `Storey ${value}` }));
  add(byId("storey"), "option", { value: -1, textContent: "All storeys" });
  Object.assign(byId("storey"), { hidden: storeys.length < 2, onchange: ({ target }) => showStorey(Number(target.value)) });
  const showOnly = (wanted) => () => {
    view.classes.forEach((entry, index) => { shown[index] = wanted(entry); });
    refresh();
  };
  byId("all").onclick = showOnly(() => true);
  Object.assign(byId("only-unseen"), { onclick: showOnly((entry) => entry.unseen), hidden: !view.classes.some((entry) => entry.unseen) });
  byId("walls").checked = storeys.length > 0 || view.room.walls;
  byId("size").value = Math.min(5, Math.max(1.5, 700 / Math.sqrt(rows.length)));
  for (const control of document.querySelectorAll("#cut, #walls, #size, #boxes")) control.onchange = redraw;
  showAs("3d");
  await showStorey(0);
  followCamera(() => byId("walls").checked && redraw());
}
