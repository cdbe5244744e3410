// A scan's objects and storeys, in words.

// The row that is chosen shows all that the table of objects has.
function objectRow(object, colour, onclick) {
  const fixed = (values, between) => values.map((value) => value.toFixed(2)).join(between);
  const place = `Storey ${object.storey}${object.room ? `, room ${object.room}` : ""}`;
  const row = make(
    "div",
    { className: "object", role: "option", tabIndex: 0, onclick },
    make(
      "div",
      { className: "about" },
      make(
        "div",
        { className: "title" },
        make("span", { className: "swatch", style: `background: ${colour}` }),
        nameTag(object.name),
        make("span", { className: "count" }, object.instance),
        make("span", { className: "share" }, object.reviewed ? "✓" : percent(object.confidence, 0)),
      ),
      make("div", { className: "note" }, `${fixed(object.size, " × ")} m`),
      make("div", { className: "note more" }, `${place}. ${counted(object.points, "point")}.`),
      make("div", { className: "note more" }, `At ${fixed(object.centre, ", ")}, heading ${Math.round(object.heading)}°.`),
    ),
  );
  row.onkeydown = ({ key, target }) => { if (key === " " && target === row) row.click(); };
  row.dataset.instance = object.instance;
  return row;
}

function describePlace(storeys, { storey, room }) {
  const heights = ({ floor_height: floor, room_height: height }) =>
    `Floor at ${(Math.round(100 * floor) / 100).toFixed(2)} m, ${height === null ? "no ceiling scanned" : `ceiling ${height.toFixed(2)} m above it`}.`;
  const own = storeys.flatMap(({ rooms }) => rooms).find((one) => one.room === room), level = storeys[storey];
  if (own) return `${own.area.toFixed(1)} m². ${heights(own)}`;
  if (level) return `${level.floor_area.toFixed(1)} m² in ${counted(level.rooms.length, "room")}. ${heights(level)}`;
  return storeys.length ? `${storeys.reduce((sum, one) => sum + one.floor_area, 0).toFixed(1)} m² on ${storeys.length} storeys.` : "";
}
