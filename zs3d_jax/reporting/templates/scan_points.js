// A scan's drawn points: how they are unpacked, which of them are shown, and in what colours.
const MIN_SPACING = 0.001;  // as in viewer.py
const MIN_FLATNESS = 0.75;  // In plan, 0 is round and 1 a line. This is about three times as long as wide.
const NO_LABEL = 0xcfcfcf;
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const CONFIDENCE_COLOURS = range(101).map((percentage) => {
  const step = Math.min(3, Math.floor(percentage / 25));
  return mixColours(VIRIDIS[step], VIRIDIS[step + 1], percentage / 25 - step);
});

const unpackLabels = (view) => ({
  prediction: unpack(view.prediction, Uint16Array),
  confidence: unpack(view.confidence, Uint8Array),
  instance: unpack(view.instance, Uint32Array),
  truth: unpack(view.truth, Uint16Array),
});

// `view` is from `viewer.points_view`.
function unpackPoints(view) {
  const steps = unpack(view.xyz, Uint16Array), spacings = unpack(view.spacing, Uint8Array);
  const radii = range(256).map((spacing) => MIN_SPACING * 2 ** (spacing / 16));
  return {
    count: spacings.length,
    xyz: new Float32Array(steps.length).map((_, index) => view.low[index % 3] + view.step * steps[index]),
    sizes: new Float32Array(spacings.length).map((_, row) => radii[spacings[row]]),
    facing: unpack(view.facing, Uint8Array),
    storey: unpack(view.storey, Uint8Array),
    room: unpack(view.room, Uint16Array),
    rgb: unpackColours(view.rgb),
  };
}

// The storey is -1 for all of them, and the room 0.
const isWithin = ({ storey, room }, ownStorey, ownRoom) => (storey < 0 || ownStorey === storey) && (!room || ownRoom === room);

// As `selecting.shown` does on the server. The clipping box is turned by `heading`.
function shownRows({ count, xyz, storey, room }, labels, isHidden, filter) {
  const [cos, sin] = [Math.cos(filter.heading), Math.sin(filter.heading)], [[x0, x1], [y0, y1], [z0, z1]] = filter.clip;
  return rowsWhere(count, (row) => {
    const x = cos * xyz[3 * row] + sin * xyz[3 * row + 1], y = cos * xyz[3 * row + 1] - sin * xyz[3 * row], z = xyz[3 * row + 2];
    const isInside = x >= x0 && x <= x1 && y >= y0 && y <= y1 && z >= z0 && z <= z1;
    return isInside && !isHidden[labels[row]] && isWithin(filter, storey[row], room[row]);
  });
}

function pointColours(points, mode, classes) {
  if (mode === "rgb") return points.rgb;
  const table = mode === "confidence" ? CONFIDENCE_COLOURS : [...classes.map(({ colour }) => fromHex(colour)), NO_LABEL];
  const values = points[mode], photo = mode !== "confidence" && points.rgb, colours = new Uint32Array(points.count);
  for (let row = 0; row < colours.length; row++) {
    // The scan's own light and dark shows through a class's colour, so that things can be recognised.
    colours[row] = photo ? dimmed(table[values[row]], Math.min(255, 175 + (photo[row] >> 9 & 127))) : table[values[row]];
  }
  return colours;
}

// The heading from which to look at some points: from the side of `inside`, and nearly broadside if they are flat.
function headingTo(xyz, rows, inside) {
  const [x, y] = middleOf(bounds(xyz, rows)), inwards = Math.atan2(inside[1] - y, inside[0] - x);
  let [product, difference, sum] = [0, 0, 0];
  for (const row of rows) {
    const [east, north] = [xyz[3 * row] - x, xyz[3 * row + 1] - y];
    [product, difference, sum] = [product + 2 * east * north, difference + east ** 2 - north ** 2, sum + east ** 2 + north ** 2];
  }
  if (Math.hypot(product, difference) < MIN_FLATNESS * sum) return inwards;
  const across = Math.atan2(product, difference) / 2 + Math.PI / 2, side = Math.cos(across - inwards) < 0 ? across + Math.PI : across;
  return side + 0.3 * Math.sign(Math.sin(inwards - side));
}
