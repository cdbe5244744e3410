// The scan page: a 3D view or a plan of a storey or a room, with a legend, a clipping box, a ruler and a list of objects.
// `view` is plain JSON from `reporting.viewer.scan_view`. The live page passes the `hooks` of `cloudView`, and also
// `onLegend(line, entry)`, `onObject(row, object)`, `onVisit(object)`, `onFilter()` and `over(context, pen)`.
const PLAN_CUT = 1.8;  // metres above the floor: under the beams and the lights
const MIN_VISIT = 1.6;  // metres: a small thing is shown with at least so much around it
const MIN_SEEN = 4;  // Of every fourth pixel each way. Fewer are a glimpse between the points of a wall.
const FRAMED = 4000;  // The view is fitted to so many points. They come in a random order.
const CLIP_MARGIN = 0.01;  // metres, so that no point of the whole scan lies outside a box that is fully open

function showScan(view, hooks = {}) {
  const { storeys } = view, hidden = new Set(), filter = { storey: 0, room: 0, heading: view.heading };
  const canvas = byId("plot"), ends = [...document.querySelectorAll("[data-end]")].sort((a, b) => a.dataset.end - b.dataset.end);
  let points = { ...unpackPoints(view), ...unpackLabels(view) }, mode = "prediction", shown, visited, marked = {}, ruler, measured;

  const labelling = () => (mode === "truth" ? "truth" : "prediction");
  const shareOf = (entry) => (mode === "truth" ? entry.true_share : entry.share);
  const everyObject = () => (view.objects ?? []).filter((object) => view.classes[object.label]);
  const objectsHere = () => everyObject().filter((object) => isWithin(filter, object.storey, object.room));
  const placeRows = () => rowsWhere(points.count, (row) => isWithin(filter, points.storey[row], points.room[row]));
  const objectRows = ({ instance }) => rowsWhere(points.count, (row) => points.instance[row] === instance);
  // A doorway or a window that is a hole has no points of its own.
  const rowsAround = (object, box = boxCorners(object)) => rowsWhere(points.count, (row) => Math.hypot(...stepped(pointAt(points.xyz, row), box[0].map((one, axis) => (one + box[6][axis]) / 2), -1)) < Math.hypot(...object.size) / 2);
  const listed = () => objectsHere().filter(({ name }) => !hidden.has(name)).sort((a, b) => a.confidence - b.confidence);

  const cloud = cloudView(canvas, {
    ...hooks,
    isDrawing: (event) => !ruler && hooks.isDrawing?.(event),
    onHover(row, event) {
      if (ruler?.length === 1 && row >= 0) measured = [ruler[0], pointAt(points.xyz, row)];
      if (ruler) cloud.show({});
      hooks.onHover?.(ruler ? -1 : row, event);
    },
    onPick(row, event) {
      if (!ruler) return hooks.onPick ? hooks.onPick(row, event) : visit(everyObject().find(({ instance }) => instance === points.instance[row]), false);
      if (row >= 0) measured = ruler = [...(ruler.length === 1 ? ruler : []), pointAt(points.xyz, row)];
      return cloud.show({});
    },
  });

  // A thing behind a wall gets no box.
  function seenObjects() {
    const seen = {};
    for (let y = 2; y < canvas.clientHeight; y += 4) {
      for (let x = 2; x < canvas.clientWidth; x += 4) {
        const instance = points.instance[cloud.seenAt(x, y)[0]];
        if (instance) seen[instance] = (seen[instance] ?? 0) + 1;
      }
    }
    return everyObject().filter(({ instance }) => seen[instance] >= MIN_SEEN);
  }

  function over(context) {
    const pen = penFor(context, cloud.lens()), level = storeys.at(filter.storey), { isPlan } = cloud.camera;
    const rooms = isPlan ? level?.rooms.filter(({ room }) => isWithin(filter, filter.storey, room)) ?? [] : [];
    const boxed = byId("boxes")?.checked ? seenObjects().filter((object) => object !== visited) : [];
    const marks = isPlan ? view.plans?.at(filter.storey) ?? [] : [];
    for (const mark of marks) pen.mark(mark, level.floor);
    if (isPlan) Object.assign(canvas.dataset, pen.scale(canvas.clientHeight));
    canvas.dataset.measured = measured ? pen.ruler(measured) : "";
    if (visited) pen.object(visited, INK, true);
    for (const room of rooms) pen.room(room, level.floor);
    for (const object of boxed) pen.object(object, view.classes[object.label].colour, false);
    if (byId("clipping").open) pen.box(turnedBox(filter.clip, filter.heading), ["#3b6ea5", 1.5]);
    Object.assign(canvas.dataset, { rooms: rooms.length, marks: marks.length, boxes: boxed.length });
    hooks.over?.(context, pen);
  }

  function relight() {
    const lit = (visited || marked.rows) && new Uint8Array(points.count);
    for (const row of visited ? objectRows(visited) : []) lit[row] = OUTLINED;
    for (const row of marked.rows ?? []) lit[row] = marked.way;
    cloud.show({ lit, stripe: marked.stripe, isFaded: Boolean(visited || marked.isFaded) });
  }

  function refilter() {
    filter.clip = range(3).map((axis) => [ends[2 * axis].valueAsNumber - CLIP_MARGIN, ends[2 * axis + 1].valueAsNumber + CLIP_MARGIN]);
    const rows = shownRows(points, points[labelling()], view.classes.map(({ name }) => hidden.has(name)), filter);
    // The same rows need no new projection, which makes an edit show at once.
    if (rows.length !== shown?.length || rows.some((row, index) => row !== shown[index])) shown = rows;
    // The object that is visited stays whole, even where it stands against a near wall.
    const facing = visited ? points.facing.map((own, row) => (points.instance[row] === visited.instance ? 0 : own)) : points.facing;
    const { xyz, sizes } = points;
    cloud.show({ xyz, sizes, rows: shown, grow: byId("size").valueAsNumber, facing: byId("walls").checked ? facing : undefined, over });
  }

  function listClasses() {
    const here = objectsHere(), order = hooks.order?.() ?? view.classes.toSorted((a, b) => !shareOf(a) - !shareOf(b));
    byId("legend").replaceChildren();
    for (const entry of order.filter((one) => shareOf(one) || hooks.onLegend || one !== view.classes.at(-1))) {
      const { name, colour, unseen } = entry, count = here.filter((object) => object.name === name).length;
      const onchange = () => { if (!hidden.delete(name)) hidden.add(name); refresh(); hooks.onFilter?.(); };
      const line = add(
        byId("legend"),
        hooks.onLegend ? "div" : "label",
        { className: shareOf(entry) ? "" : "empty" },
        make("input", { type: "checkbox", checked: !hidden.has(name), onchange, title: `Show ${name}` }),
        make("span", { className: "swatch", style: `background: ${colour}` }),
        nameTag(name),
        unseen ? make("span", { className: "unseen" }, "unseen") : "",
        count ? make("span", { className: "count", title: counted(count, "object") }, `× ${count}`) : "",
        make("span", { className: "share" }, percent(shareOf(entry))),
      );
      hooks.onLegend?.(line, entry);
    }
  }

  function listObjects() {
    byId("objects")?.replaceChildren(...listed().map((object) => {
      const row = objectRow(object, view.classes[object.label].colour, () => visit(object === visited ? undefined : object));
      row.setAttribute("aria-selected", object === visited);
      hooks.onObject?.(row, object);
      return row;
    }));
  }

  function refresh() {
    press(byId("modes"), mode);
    byId("scale").hidden = mode !== "confidence";
    cloud.show({ colours: pointColours(points, mode, view.classes) });
    for (const step of [refilter, relight, listClasses, listObjects]) step();
  }

  // A room opens just under its ceiling, and its plan lower.
  function openClip() {
    const rows = placeRows(), box = rows.length ? bounds(points.xyz, rows, filter.heading) : [[0, 0], [0, 0], [0, 0]];
    ends.forEach((end, index) => Object.assign(end, { min: box[index >> 1][0] - 0.05, max: box[index >> 1][1] + 0.05 }));
    ends.forEach((end, index) => { end.value = index % 2 ? end.max : end.min; });
    const { floor, cut } = storeys.at(filter.storey) ?? view.shell;
    byId("cut").value = cloud.camera.isPlan ? Math.min(cut, floor + PLAN_CUT) : cut;
    refilter();
  }

  function setPlace(storey, room) {
    Object.assign(filter, { storey, room });
    const rooms = (storey < 0 ? storeys : storeys.slice(storey, storey + 1)).flatMap((one) => one.rooms);
    byId("room").replaceChildren(new Option("All rooms", 0), ...rooms.map((one) => new Option(`Room ${one.room}`, one.room)));
    Object.assign(byId("room"), { value: room, hidden: rooms.length < 2 });
    byId("storey").value = storey;
    byId("measures").textContent = describePlace(storeys, filter);
    openClip();
    refresh();
    hooks.onFilter?.();
  }

  function resetView(flies = true) {
    const rows = (shown.length ? shown : placeRows()).subarray(0, FRAMED), centre = middleOf(bounds(points.xyz, rows));
    if (rows.length) cloud.look({ centre, heading: filter.heading - 1.1, tilt: 0.85 }, Array.from(rows, (row) => pointAt(points.xyz, row)), flies);
  }

  function showAs(kind) {
    press(byId("views"), kind);
    byId("walls").disabled = cloud.camera.isPlan = kind === "plan";
    openClip();
    resetView(false);
    hooks.onFilter?.();
  }

  // Goes to some points, and shows whatever storey, room or height they are in.
  function flyTo(rows) {
    if (!rows.length) return;
    const { xyz } = points, isOne = (field) => rows.every((row) => field[row] === field[rows[0]]);
    if (!rows.some((row) => isWithin(filter, points.storey[row], points.room[row])) || !isOne(points.storey)) {
      setPlace(isOne(points.storey) ? points.storey[rows[0]] : -1, 0);
    }
    const box = bounds(xyz, rows), centre = middleOf(box), isShown = new Uint8Array(points.count);
    for (const row of shown) isShown[row] = 1;
    if (rows.filter((row) => isShown[row]).length < rows.length / 2) {
      openClip();
      byId("cut").value = Math.max(byId("cut").valueAsNumber, box[2][1]);
      refilter();
    }
    const first = rows[rows.length >> 1], room = rowsWhere(points.count, (row) => points.room[row] === points.room[first]);
    const around = box.map(([low, high], axis) => [-1, 1].map((side) => centre[axis] + side * Math.max(MIN_VISIT, 1.3 * (high - low)) / 2));
    const heading = headingTo(xyz, rows, middleOf(bounds(xyz, room))), isSmall = radiusOf(box) < MIN_VISIT;
    cloud.look({ centre, heading, tilt: isSmall ? 0.55 : 0.85, clear: radiusOf(box) + MIN_VISIT / 2 }, boxCorners(turnedBox(around)), true);
  }

  function visit(object, flies = true) {
    visited = object;
    if (object && flies) flyTo(object.points ? objectRows(object) : rowsAround(object));
    if (!object && cloud.camera.clear < Infinity) cloud.move({ clear: Infinity });
    if (object) showTab("objects");
    for (const step of [refilter, relight, listObjects]) step();
    byId("objects")?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
    hooks.onVisit?.(object);
  }

  function showTab(name) {
    press(byId("tabs"), name);
    for (const panel of document.querySelectorAll("[data-tab]")) panel.hidden = panel.dataset.tab !== name;
  }

  function measure(isOn) {
    [ruler, measured] = [isOn ? [] : undefined, undefined];
    byId("ruler").setAttribute("aria-pressed", isOn);
    cloud.show({});
    hooks.onFilter?.();
  }

  const showOnly = (isWanted) => () => {
    hidden.clear();
    for (const entry of view.classes) if (!isWanted(entry)) hidden.add(entry.name);
    refresh();
    hooks.onFilter?.();
  };
  const goTo = (storey, room) => { visit(); setPlace(storey, room); resetView(); };
  for (const [value, title] of Object.entries({ prediction: "Labels", truth: "Truth", confidence: "Confidence", rgb: "RGB" })) {
    if (points[value]) add(byId("modes"), "button", { value, onclick: () => { mode = value; refresh(); } }, title);
  }
  for (const button of byId("views").children) button.onclick = () => showAs(button.value);
  for (const button of byId("tabs").children) button.onclick = () => showTab(button.value);
  for (const control of [...ends, byId("walls"), byId("size")]) control.oninput = () => { refilter(); hooks.onFilter?.(); };
  byId("storey").append(...storeys.map((_, value) => new Option(`Storey ${value}`, value)), new Option("All storeys", -1));
  Object.assign(byId("storey"), { hidden: storeys.length < 2, onchange: ({ target }) => { goTo(Number(target.value), 0); target.blur(); } });
  byId("room").onchange = ({ target }) => {
    const room = Number(target.value), storey = storeys.findIndex(({ rooms }) => rooms.some((one) => one.room === room));
    goTo(room ? storey : filter.storey, room);
    target.blur();
  };
  byId("reset").onclick = () => goTo(filter.storey, filter.room);
  byId("ruler").onclick = () => measure(!ruler);
  byId("clipping").ontoggle = () => cloud.show({});
  byId("boxes")?.addEventListener("input", () => cloud.show({}));
  byId("all").onclick = showOnly(() => true);
  byId("none").onclick = showOnly(() => false);
  Object.assign(byId("only-unseen"), { onclick: showOnly((entry) => entry.unseen), hidden: !view.classes.some((entry) => entry.unseen) });
  byId("walls").checked = storeys.length > 0 || view.shell.walls;
  showTab(byId("tabs").firstElementChild.value);
  setPlace(0, 0);
  showAs("3d");

  return {
    cloud, filter, hidden, flyTo, visit, listed, listClasses, listObjects, measure, openClip, showAs,
    get points() { return points; },
    get visited() { return visited; },
    get isMeasuring() { return Boolean(ruler); },
    // Lights `rows` in a `way`, perhaps with a `stripe` colour, and with all else `isFaded`.
    mark(next) {
      if (next.rows === marked.rows && next.way === marked.way && next.stripe === marked.stripe) return;
      marked = next;
      relight();
    },
    // Takes new classes and objects, with new labels or wholly new points.
    update(parts, nextPoints) {
      Object.assign(view, parts);
      if (nextPoints.xyz) [shown, marked] = [undefined, {}];
      points = { ...points, ...nextPoints };
      visited = everyObject().find(({ instance }) => instance === visited?.instance);
      refresh();
    },
  };
}
