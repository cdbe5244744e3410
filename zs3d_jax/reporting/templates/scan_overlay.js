// What is drawn over a scan's points: named boxes, the plan, rooms' names, the clipping box, the ruler and the plan's scale.
const INK = "#1f2933";
const BOX_EDGES = [0, 1, 2, 3, 0, 4, 5, 1, 5, 6, 2, 6, 7, 3, 7, 4];  // Every edge, as one line.

const boxCorners = ({ corners, low, high }) => [low, high].flatMap((z) => corners.map(([x, y]) => [x, y, z]));

// A box from `bounds`, as the objects have theirs.
function turnedBox([[x0, x1], [y0, y1], [low, high]], heading = 0) {
  const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
  return { corners: [[x0, y0], [x1, y0], [x1, y1], [x0, y1]].map(([x, y]) => [cos * x - sin * y, sin * x + cos * y]), low, high };
}

// Draws in metres, on a context whose unit is the page's pixel.
function penFor(context, lens) {
  const written = [];
  Object.assign(context, { lineJoin: "round", lineCap: "round", textAlign: "center", textBaseline: "middle" });

  // Each stroke is a colour and a width.
  function line(points, ...strokes) {
    const places = points.map((point) => projected(lens, point));
    context.beginPath();
    places.forEach(([x, y, depth], index) => context[depth > NEAR && places[index - 1]?.[2] > NEAR ? "lineTo" : "moveTo"](x, y));
    for (const [strokeStyle, lineWidth] of strokes) Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }

  // Text that would cover earlier text is left out.
  function write(text, [x, y, depth = 1], weight = "") {
    context.font = `${weight} 12px system-ui, sans-serif`;
    const half = context.measureText(text).width / 2 + 2;
    if (depth < NEAR || written.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 13)) return;
    written.push({ x, y, half });
    Object.assign(context, { strokeStyle: "#fff", fillStyle: INK, lineWidth: 3 }).strokeText(text, x, y);
    context.fillText(text, x, y);
  }

  function box(one, ...strokes) {
    const corners = boxCorners(one);
    line(BOX_EDGES.map((corner) => corners[corner]), ...strokes);
  }

  return {
    box,
    object(object, colour, isChosen) {
      box(object, ...(isChosen ? [["#fff", 4], [INK, 2]] : [["#1f293399", 2.2], [colour, 1.2]]));
      const top = projected(lens, [...middleOf(range(2).map((axis) => [object.corners[0][axis], object.corners[2][axis]])), object.high]);
      write(`${object.name} ${object.instance}`, [top[0], top[1] - (lens.eye ? 10 : 0), top[2]], isChosen ? "bold" : "");
    },
    // A mark of the plan. A wall lets its points show through, so that they can still be edited.
    mark({ rings, colour, fill }, floor) {
      context.beginPath();
      for (const ring of rings) ring.forEach(([x, y], index) => context[index ? "lineTo" : "moveTo"](...projected(lens, [x, y, floor]).slice(0, 2)));
      if (fill) Object.assign(context, { fillStyle: `${fill}99` }).fill("evenodd");
      Object.assign(context, { strokeStyle: colour, lineWidth: 1.2 }).stroke();
    },
    room({ room, area, at }, floor) {
      const [x, y] = projected(lens, [...at, floor]), fits = Math.sqrt(area) * lens.focal / lens.matrix[2][3] > 60;  // pixels
      write(fits ? `Room ${room}` : room, [x, y - 7 * fits], "bold");
      if (fits) write(`${area.toFixed(1)} m²`, [x, y + 7], "bold");
    },
    ruler([from, to = from]) {
      for (const end of [from, to]) line([end, stepped(end, [1, 1, 1], 1e-4)], ["#fff", 10], [INK, 7]);
      line([from, to], ["#fff", 4], [INK, 2]);
      const [x, y, depth] = projected(lens, middleOf(range(3).map((axis) => [from[axis], to[axis]])));
      const [east, north, up] = stepped(to, from, -1), length = lens.eye ? Math.hypot(east, north, up) : Math.hypot(east, north);
      if (length) write(`${length.toFixed(2)} m`, [x, y - 12, depth], "bold");
      return length;
    },
    // The longest round length that is at most 160 pixels.
    scale(height) {
      const pixels = lens.focal / lens.matrix[2][3], decade = 10 ** Math.floor(Math.log10(160 / pixels));
      const metres = Number(([5, 2, 1].find((step) => step * decade * pixels <= 160) * decade).toPrecision(1));
      write(`${metres} m`, [16 + metres * pixels / 2, height - 28]);
      Object.assign(context, { fillStyle: INK }).fillRect(16, height - 18, metres * pixels, 4);
      return { scaleMetres: metres, scalePixels: metres * pixels };
    },
  };
}
