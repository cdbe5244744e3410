// Turns a lasso, a brush's stroke or a box into a stencil: a grid over the screen, whose cells say how deep the shape
// reaches there. The server applies it to every point of the scan, drawn or not.
const THROUGH = 65535;  // as in selecting.py
const MAX_CELLS = 300_000;  // which keeps a request under the server's limit
const MIN_THICKNESS = 0.02;  // metres behind what is seen that still count as its surface

// The same call draws the shape on the screen and in the stencil.
function paintStroke(context, { tool, path, radius }, colour) {
  const [[x, y], [toX, toY]] = [path[0], path.at(-1)];
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: 2 * radius, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  if (tool === "box") context.rect(x, y, toX - x, toY - y);
  else for (const place of [[x + 0.01, y], ...path]) context.lineTo(...place);
  if (tool === "brush") context.stroke();
  else context.fill();
}

// Nothing outside the canvas is taken, since it cannot be seen.
function stencilOf(stroke, scan, isThrough) {
  const margin = stroke.tool === "brush" ? stroke.radius : 0, { clientWidth, clientHeight } = byId("plot");
  const [[left, right], [top, bottom]] = [clientWidth, clientHeight].map((most, axis) => {
    const places = stroke.path.map((place) => place[axis]);
    return [Math.floor(Math.min(...places) - margin), Math.ceil(Math.max(...places) + margin)].map((end) => clamp(end, 0, most));
  });
  const side = Math.max(1 / devicePixelRatio, Math.sqrt((right - left) * (bottom - top) / MAX_CELLS));
  const [width, height] = [Math.floor((right - left) / side), Math.floor((bottom - top) / side)];
  if (!width || !height) return undefined;
  const context = make("canvas", { width, height }).getContext("2d");
  context.setTransform(1 / side, 0, 0, 1 / side, -left / side, -top / side);
  paintStroke(context, stroke, "#000");
  const { data } = context.getImageData(0, 0, width, height), grow = byId("size").valueAsNumber;
  const reaches = new Float32Array(width * height).map((_, cell) => {
    if (data[4 * cell + 3] < 128) return 0;
    const [row, depth] = scan.cloud.seenAt(left + side * (cell % width + 0.5), top + side * (Math.floor(cell / width) + 0.5));
    // A point's disc hides its neighbours on a slope, so the surface is a few discs thick.
    return isThrough || row < 0 ? Infinity : depth + MIN_THICKNESS + 3 * grow * scan.points.sizes[row];
  });
  const step = reaches.reduce((most, reach) => (reach < Infinity ? Math.max(most, reach) : most), 1) / (THROUGH - 2);
  const bytes = new Uint8Array(new Uint16Array(reaches.length).map((_, cell) => Math.min(THROUGH, Math.ceil(reaches[cell] / step))).buffer);
  const letters = range(Math.ceil(bytes.length / 8192)).map((part) => String.fromCharCode(...bytes.subarray(8192 * part, 8192 * (part + 1))));
  return { frame: [left, top, side, step], width, depths: btoa(letters.join("")) };
}
