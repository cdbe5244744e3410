// Draws points or triangles with no graphics card. Each pixel remembers its owner, which is a point or a face. So a click
// finds exactly what was seen, and new colours need no new projection.
const MAX_RADIUS = 14;  // of a point, in the page's pixels
const HEADINGS = 255;  // as in cutaway.py
const OUTLINED = 1, STRIPED = 2;  // The ways in which an owner can be lit.
const [FACING_X, FACING_Y] = [Math.cos, Math.sin].map(
  (part) => Float32Array.from(range(HEADINGS + 1), (facing) => facing && part((facing - 1) * 2 * Math.PI / HEADINGS)),
);

// `ratio` is how many of its pixels there are to one of the page's.
function makeRaster(width, height, ratio) {
  const [depths, owners, light] = [Float32Array, Int32Array, Uint8Array].map((Type) => new Type(width * height));
  return { width, height, ratio, depths, owners, light, image: new ImageData(width, height) };
}

// Draws the first `count` rows, and returns how many of them face the eye. `grow` scales their `sizes`.
function drawPoints({ width, height, ratio, depths, owners }, { matrix, focal, near, eye }, { xyz, rows, sizes, facing }, count, grow) {
  const [[x0, x1, x2, x3], [y0, y1, y2, y3], [w0, w1, w2, w3], [d0, d1, d2, d3]] = matrix;
  const ownDepths = new Float32Array(xyz.length / 3), walls = eye && facing, [eyeX, eyeY] = eye ?? [0, 0];
  let drawn = 0;
  for (let index = 0; index < count; index++) {
    const row = rows[index], x = xyz[3 * row], y = xyz[3 * row + 1], z = xyz[3 * row + 2];
    if (walls && (eyeX - x) * FACING_X[walls[row]] + (eyeY - y) * FACING_Y[walls[row]] < 0) continue;
    drawn++;
    const depth = ownDepths[row] = d0 * x + d1 * y + d2 * z + d3, scale = 1 / (w0 * x + w1 * y + w2 * z + w3);
    if (depth < near) continue;
    const across = (x0 * x + x1 * y + x2 * z + x3) * scale - 0.5, down = (y0 * x + y1 * y + y2 * z + y3) * scale - 0.5;
    const radius = clamp(grow * sizes[row] * focal * scale, 0.8, MAX_RADIUS * ratio), square = radius * radius;
    if (across < -radius || across > width + radius) continue;
    // A point bulges towards the eye, so neighbours meet half way and none smears over another.
    const bulge = grow * sizes[row] / square, last = Math.min(height - 1, Math.floor(down + radius));
    for (let line = Math.max(0, Math.ceil(down - radius)); line <= last; line++) {
      const rise = (line - down) * (line - down), half = Math.sqrt(square - rise), end = Math.min(width - 1, Math.floor(across + half));
      for (let column = Math.max(0, Math.ceil(across - half)); column <= end; column++) {
        const pixel = line * width + column, seen = depth + bulge * (rise + (column - across) * (column - across));
        if (seen < depths[pixel]) { depths[pixel] = seen; owners[pixel] = row; }
      }
    }
  }
  for (let pixel = 0; pixel < depths.length; pixel++) if (owners[pixel] >= 0) depths[pixel] = ownDepths[owners[pixel]];
  return drawn;
}

function drawFaces({ width, height, depths, owners }, { matrix, near }, { xyz, faces }) {
  // Each vertex's place, and the inverse of its depth, which changes evenly across a face on the screen.
  const along = ([x, y, z, offset], row) => x * xyz[3 * row] + y * xyz[3 * row + 1] + z * xyz[3 * row + 2] + offset;
  const inverses = new Float32Array(xyz.length / 3).map((_, row) => 1 / along(matrix[3], row));
  const [xs, ys] = [0, 1].map((axis) => inverses.map((inverse, row) => along(matrix[axis], row) * inverse - 0.5));
  for (let face = 0; face < faces.length / 3; face++) {
    const a = faces[3 * face], b = faces[3 * face + 1], c = faces[3 * face + 2];
    const x = xs[a], y = ys[a], bx = xs[b] - x, by = ys[b] - y, cx = xs[c] - x, cy = ys[c] - y, area = bx * cy - by * cx;
    if (!area || Math.min(1 / inverses[a], 1 / inverses[b], 1 / inverses[c]) < near) continue;
    const left = Math.max(0, Math.ceil(x + Math.min(0, bx, cx))), right = Math.min(width - 1, x + Math.max(0, bx, cx));
    const last = Math.min(height - 1, y + Math.max(0, by, cy));
    for (let line = Math.max(0, Math.ceil(y + Math.min(0, by, cy))); line <= last; line++) {
      for (let column = left; column <= right; column++) {
        const toB = ((column - x) * cy - (line - y) * cx) / area, toC = ((line - y) * bx - (column - x) * by) / area;
        if (toB < -1e-6 || toC < -1e-6 || toB + toC > 1 + 1e-6) continue;
        const pixel = line * width + column, depth = 1 / ((1 - toB - toC) * inverses[a] + toB * inverses[b] + toC * inverses[c]);
        if (depth < depths[pixel]) { depths[pixel] = depth; owners[pixel] = face; }
      }
    }
  }
  return faces.length / 3;
}

// Points have no normals, so light comes from the depths: a pixel is darker the farther it lies behind its
// neighbours, which outlines every thing, and the more that its surface faces down or to the right.
function shade({ width, ratio, depths, owners, light }, { matrix, focal, eye }, sizes, grow) {
  const depthAt = (pixel) => (pixel >= 0 && pixel < depths.length ? depths[pixel] : Infinity);
  const rim = Math.round(1.5 * ratio), strength = sizes ? 0.3 : 0.6;

  // How fast the depth grows along a step, on whichever sides the same surface goes on.
  function slope(pixel, step, length) {
    const depth = depths[pixel], before = depth - depthAt(pixel - step), after = depthAt(pixel + step) - depth;
    const hasBefore = Math.abs(before) < 5 * length, hasAfter = Math.abs(after) < 5 * length;
    return (hasBefore && hasAfter ? (before + after) / 2 : hasBefore ? before : hasAfter ? after : 0) / length;
  }

  for (let pixel = 0; pixel < depths.length; pixel++) {
    if (owners[pixel] < 0) continue;
    const depth = depths[pixel], side = (eye ? depth : matrix[2][3]) / focal, size = sizes ? grow * sizes[owners[pixel]] : 0;
    const span = sizes ? Math.round(clamp(5 * size / side, 3 * ratio, 40 * ratio)) : 1;
    const isAtSide = (pixel + span + rim) % width < 2 * (span + rim);  // where a step sideways would reach the next line
    const sideways = isAtSide ? Infinity : Math.min(depths[pixel - rim], depths[pixel + rim]);
    const behind = Math.max(0, depth - Math.min(sideways, depthAt(pixel - rim * width), depthAt(pixel + rim * width)) - 3 * size - 6 * side);
    const right = isAtSide ? 0 : slope(pixel, span, span * side), down = slope(pixel, span * width, span * side);
    const facing = clamp((0.8 - 0.35 * right - 0.5 * down) / Math.sqrt(1 + right * right + down * down) + 0.1, 0, 1);
    light[pixel] = 255 * (1 - strength + strength * facing) * (0.5 + 0.5 / (1 + 40 * behind / (side * focal)));
  }
}

// Of many points, it draws the first `most`, and makes them larger. Returns how many points or faces face the eye.
function project(raster, lens, scene, most) {
  raster.depths.fill(Infinity);
  raster.owners.fill(-1);
  const count = Math.min(most, scene.rows?.length ?? 0), grow = (scene.grow ?? 1) * Math.sqrt(scene.rows?.length / count);
  const drawn = scene.faces ? drawFaces(raster, lens, scene) : drawPoints(raster, lens, scene, count, grow);
  shade(raster, lens, scene.sizes, grow);
  return drawn;
}

// What is lit has a dark edge. Stripes mark what an edit would take, since no class's colour can be mistaken for them.
function colourIn({ width, height, ratio, owners, light, image }, { colours, lit, stripe = 0xff2fd0, isFaded }) {
  const pixels = new Uint32Array(image.data.buffer), edge = Math.round(ratio), band = 1 / (4 * ratio);
  const isDark = (pixel) => !(owners[pixel] >= 0 && lit[owners[pixel]]);
  for (let line = 0, pixel = 0; line < height; line++) {
    for (let column = 0; column < width; column++, pixel++) {
      const owner = owners[pixel];
      if (owner < 0) { pixels[pixel] = 0; continue; }
      const way = lit ? lit[owner] : 0;
      let colour = dimmed(way === STRIPED ? ((line + column) * band & 1 ? stripe : 0xffffff) : colours[owner], light[pixel]);
      if (!way && isFaded) colour = dimmed(colour, 130) + 0x7c7c7c;
      if (way && (isDark(pixel - edge) || isDark(pixel + edge) || isDark(pixel - edge * width) || isDark(pixel + edge * width))) colour = 0x33291f;
      pixels[pixel] = 0xff000000 | colour;
    }
  }
}
