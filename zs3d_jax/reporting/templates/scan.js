// The scan page: a 3D view and a plan of one storey or all, a legend, and the table of objects.
// `view` is plain JSON from `reporting.viewer.scan_view`. The live page adds hooks: `onPick(row, event)`,
// `onHover(row)`, and `onLegend(line, entry)` for each class's line.
const PLAN_CUT = 1.8;  // metres above the floor
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const CONFIDENCE_COLOURS = range(101).map((percentage) => {
  const step = Math.min(3, Math.floor(percentage / 25));
  return mixColours(VIRIDIS[step], VIRIDIS[step + 1], percentage / 25 - step);
});

// The heading from which some points are seen broadside, on the side that is nearer to `inside`.
function facing(xyz, rows, inside) {
  const [x, y] = middleOf(bounds(xyz, rows));
  let [product, difference] = [0, 0];
  for (const row of rows) {
    product += (xyz[3 * row] - x) * (xyz[3 * row + 1] - y);
    difference += (xyz[3 * row] - x) ** 2 - (xyz[3 * row + 1] - y) ** 2;
  }
  const across = Math.atan2(2 * product, difference) / 2 + Math.PI / 2;
  return Math.cos(across) * (inside[0] - x) + Math.sin(across) * (inside[1] - y) < 0 ? across + Math.PI : across;
}

function showScan(view, { onPick, onHover, onLegend } = {}) {
  const xyz = unpack(view.xyz, Float32Array), rows = range(xyz.length / 3);
  const halfSides = bounds(xyz, rows).map(([, high]) => high);
  const unpacked = (from) => ({ prediction: unpack(from.prediction, Uint16Array), confidence: unpack(from.confidence, Uint8Array) });
  const data = { ...unpacked(view), truth: unpack(view.truth, Uint16Array), rgb: unpack(view.rgb, Uint8Array) };
  const photo = data.rgb && Uint32Array.from(rows, (row) => packColour(data.rgb[3 * row], data.rgb[3 * row + 1], data.rgb[3 * row + 2]));
  const { storeys = [] } = view, storeyOf = unpack(view.storey, Uint16Array);
  const hidden = new Set(), colours = new Uint32Array(rows.length);
  let mode = "prediction", storey = 0, storeyRows, kept, selected, front = [];  // The storey is -1 for all of them.

  const labelling = () => (mode === "truth" ? "truth" : "prediction");
  const isOnStorey = (number) => storey < 0 || number === storey;
  const entryOf = (object) => view.classes.find(({ name }) => name === object.name);
  const listed = () => (view.objects ?? []).filter((object) => isOnStorey(object.storey) && entryOf(object) && !hidden.has(object.name));
  const cloud = cloudView(byId("plot"), xyz, { onPick, onHover, onTurn: () => byId("walls").checked && redraw() });
  const plan = planView(byId("plan"), halfSides, (x, y, event) => {
    if (onPick) return onPick(topRow(x, y), event);
    const footprint = ({ size }) => size[0] * size[1];
    select(listed().filter((object) => isInside(object, x, y)).sort((a, b) => footprint(a) - footprint(b))[0]);
    return byId("objects")?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "center" });
  });

  // About how far apart the points are, if a room holds half as much surface again as its shell.
  const [long, wide, tall] = halfSides, spacing = Math.sqrt(12 * (long * wide * (storeys.length || 1) + (long + wide) * tall) / rows.length);

  function topRow(x, y) {
    const near = kept.filter((row) => Math.hypot(xyz[3 * row] - x, xyz[3 * row + 1] - y) < 1.5 * spacing);
    return near.reduce((top, row) => (xyz[3 * row + 2] > xyz[3 * top + 2] ? row : top), near[0] ?? -1);
  }

  // Seen from outside, a room is a closed box: drop the front of each strip that faces the camera.
  function behindNearWalls(shown) {
    const [cos, sin] = [Math.cos(cloud.camera.heading), Math.sin(cloud.camera.heading)], reach = Math.hypot(long, wide) + 1;
    const depth = (row) => xyz[3 * row] * cos + xyz[3 * row + 1] * sin;
    const strip = (row) => Math.floor((xyz[3 * row + 1] * cos - xyz[3 * row] * sin + reach) / view.room.strip);
    const floor = (row) => (storeys[storeyOf?.[row]] ?? view.room).floor;
    const nearest = new Float64Array(Math.ceil(2 * reach / view.room.strip)).fill(-Infinity);
    for (const row of storeyRows) nearest[strip(row)] = Math.max(nearest[strip(row)], depth(row));
    return shown.filter((row) => xyz[3 * row + 2] < floor(row) || depth(row) < nearest[strip(row)] - view.room.depth);
  }

  function recolour() {
    const byClass = view.classes.map(({ colour }) => packColour(...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16))));
    const values = data[mode], table = mode === "confidence" ? CONFIDENCE_COLOURS : byClass;
    for (let row = 0; row < rows.length; row++) {
      colours[row] = mode === "rgb" ? photo[row] : table[values[row]];
      // The scan's own light and dark shows through a class's colour, so that things can be recognised.
      if (photo && table === byClass) colours[row] = dimmed(colours[row], Math.min(255, 165 + (photo[row] >> 9 & 127)));
    }
  }

  // What is in front keeps its colour. All else is pale, and in its true colour if the scan has one.
  function faded() {
    if (!front.length) return colours;
    const pale = (photo ?? colours).map((colour) => dimmed(colour, 150) + 0x666666);
    for (const row of front) pale[row] = colours[row];
    return pale;
  }

  function redraw() {
    const cut = byId("cut").valueAsNumber + 1e-4, size = byId("size").valueAsNumber, labels = data[labelling()];
    const isShown = view.classes.map(({ name }) => !hidden.has(name));
    kept = storeyRows.filter((row) => xyz[3 * row + 2] <= cut && isShown[labels[row]]);
    const boxes = listed()
      .filter((object) => object === selected || (byId("boxes").checked && object.low <= cut))
      .map((object) => ({ ...object, colour: entryOf(object).colour, selected: object === selected }));
    if (!byId("plan").hidden) {
      const colourOf = (row) => `rgb(${colours[row] & 255},${colours[row] >> 8 & 255},${colours[row] >> 16})`;
      const pixelsAMetre = Math.min(byId("plan").clientWidth / long, byId("plan").clientHeight / wide) / 2;
      const side = size * Math.min(8, Math.max(1.5, 1.5 * spacing * pixelsAMetre));
      const { outline = [], rooms = [] } = storeys.at(storey) ?? {};
      return plan.show({ xyz, rows: kept, colourOf, size: side, outlines: outline, rooms, boxes });
    }
    const lowest = Number(byId("cut").min);
    return cloud.show({
      rows: byId("walls").checked ? behindNearWalls(kept) : kept,
      colours: faded(),
      spacing: 1.9 * size * spacing,
      front,
      lines: boxes.map(boxLine),
      marks: view.marks?.filter(({ at, name }) => at[2] >= lowest - 0.01 && at[2] <= cut && !hidden.has(name)),
    });
  }

  function select(object) {
    selected = object;
    for (const line of document.querySelectorAll("#objects tbody tr")) {
      line.ariaSelected = Number(line.dataset.instance) === object?.instance;
    }
    redraw();
  }

  function listObjects() {
    const body = byId("objects")?.querySelector("tbody");
    body?.replaceChildren();
    for (const object of body ? listed() : []) {
      addObjectRow(body, object, entryOf(object).colour, () => select(object === selected ? undefined : object));
    }
    select(listed().includes(selected) ? selected : undefined);
  }

  function listClasses() {
    byId("legend").replaceChildren();
    view.classes.forEach((entry, index) => {
      const { name, colour, unseen } = entry, share = view.shares[labelling()][index];
      if (!share && index === view.classes.length - 1) return;
      const line = add(byId("legend"), onLegend ? "div" : "label");
      const onchange = () => { if (!hidden.delete(name)) hidden.add(name); listObjects(); };
      add(line, "input", { type: "checkbox", checked: !hidden.has(name), onchange, title: `Show ${name}` });
      add(line, "span", { className: "swatch" }).style.background = colour;
      addName(line, name, unseen);
      const count = (view.objects ?? []).filter((object) => object.name === name && isOnStorey(object.storey)).length;
      if (count && share) add(line, "span", { className: "count", textContent: `× ${count}`, title: "Objects" });
      add(line, "span", { className: "share", textContent: percent(share) });
      onLegend?.(line, entry);
    });
  }

  function refresh() {
    for (const button of byId("modes").children) button.ariaPressed = button.value === mode;
    byId("scale").hidden = mode !== "confidence";
    recolour();
    listClasses();
    listObjects();
  }

  function showStorey(number) {
    byId("storey").value = storey = number;
    storeyRows = storeyOf ? rows.filter((row) => isOnStorey(storeyOf[row])) : rows;
    const total = storeys.reduce((sum, { floor_area }) => sum + floor_area, 0);
    const measures = storey < 0 ? `${total.toFixed(1)} m² on ${storeys.length} storeys.` : storeys[storey] && describeStorey(storeys[storey]);
    Object.assign(byId("measures"), { textContent: measures, hidden: !measures });
    const box = bounds(xyz, storeyRows.length ? storeyRows : rows);
    cloud.look(middleOf(box).map((value, axis) => value - (axis === 2 ? 0.1 * radiusOf(box) : 0)), radiusOf(box));
    front = [];
    resetCut();
    refresh();
  }

  // A room opens just under its ceiling. Its plan is cut lower, under the beams and the lights.
  function resetCut() {
    const [min, max] = bounds(xyz, storeyRows)[2], { floor, cut } = storeys.at(storey) ?? view.room;
    Object.assign(byId("cut"), { min, max, value: byId("plan").hidden ? cut : Math.min(cut, floor + PLAN_CUT) });
  }

  function showAs(kind) {
    for (const button of byId("views").querySelectorAll("button")) button.ariaPressed = button.value === kind;
    byId("plan").hidden = kind !== "plan";
    byId("walls").disabled = kind === "plan";
  }

  // Turns the camera to some points, and draws them in front of the others.
  function focus(members) {
    if (members.length) {
      showAs("3d");
      if (storeyOf && !isOnStorey(storeyOf[members[0]])) showStorey(storeyOf[members[0]]);
      const box = bounds(xyz, members), heading = facing(xyz, members, middleOf(bounds(xyz, storeyRows)));
      cloud.look(middleOf(box), Math.max(1.9, 1.5 * radiusOf(box)), heading, 0.55);
    }
    front = members;
    redraw();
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
    hidden.clear();
    for (const entry of view.classes) if (!wanted(entry)) hidden.add(entry.name);
    refresh();
  };
  byId("all").onclick = showOnly(() => true);
  Object.assign(byId("only-unseen"), { onclick: showOnly((entry) => entry.unseen), hidden: !view.classes.some((entry) => entry.unseen) });
  byId("walls").checked = storeys.length > 0 || view.room.walls;
  for (const control of document.querySelectorAll("#cut, #walls, #size, #boxes")) control.oninput = redraw;
  showAs("3d");
  showStorey(0);

  return {
    xyz, data, cloud, focus, listClasses, redraw, resetCut,
    colours: faded,
    resetView: () => showStorey(storey),
    // Takes new labels, classes, marks or objects.
    update(next) {
      Object.assign(view, next);
      if (next.prediction) Object.assign(data, unpacked(next));
      refresh();
    },
  };
}
