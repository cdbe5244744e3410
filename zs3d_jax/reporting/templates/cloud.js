// Points in perspective, on a canvas that can be turned, zoomed and moved. It knows nothing of the rest of the page.
// Each pixel remembers its point, so a click finds exactly what was seen and new colours need no new projection.
// It needs no graphics card, and draws only when something changes.
//
// `show` takes { rows, colours, spacing, front, lines, marks }. `colours` has one packed colour for each point of
// `xyz`, and a point is a square `spacing` wide. Rows in `front` show through the others. A line has `points`,
// `width` and `colour`; a mark has `at` and `colour`.
// `onPick(row, event)` and `onHover(row)` get -1 where there is no point. `onTurn()` follows a move of the camera.
function cloudView(canvas, xyz, { onPick = () => {}, onHover = () => {}, onTurn = () => {} } = {}) {
  const FOCAL = 1.6;  // in heights of the canvas
  const MAX_POINT_PIXELS = 26;  // pixels across a point
  const REACH = 7;  // pixels that a click may miss a point by
  const VOTES = 21;  // pixels that decide which point was meant: a disc five across
  const context = canvas.getContext("2d");
  const camera = { centre: [0, 0, 0], heading: -0.97, tilt: 0.75, distance: 1 };
  let scene, image, depths, owners, light, waiting, isProjected, resting, dragged = 0;

  function axes() {
    const [cos, sin, flat, rise] = [Math.cos(camera.heading), Math.sin(camera.heading), Math.cos(camera.tilt), Math.sin(camera.tilt)];
    return { right: [-sin, cos, 0], up: [-cos * rise, -sin * rise, flat], back: [cos * flat, sin * flat, rise] };
  }

  // Pixels from the left and the top, and the distance ahead.
  function onScreen(point) {
    const along = (axis) => axis.reduce((sum, value, index) => sum + value * (point[index] - camera.centre[index]), 0);
    const { right, up, back } = axes(), depth = camera.distance - along(back), scale = FOCAL * canvas.height / depth;
    return [canvas.width / 2 + scale * along(right), canvas.height / 2 - scale * along(up), depth];
  }

  // The same sums as `onScreen`, written out because they run for every point.
  function splat(rows, nearer) {
    const { width, height } = canvas, { right: [rx, ry], up: [ux, uy, uz], back: [bx, by, bz] } = axes();
    const { centre: [cx, cy, cz], distance } = camera, { spacing } = scene, focal = FOCAL * height;
    for (let index = 0; index < rows.length; index++) {
      const row = rows[index], x = xyz[3 * row] - cx, y = xyz[3 * row + 1] - cy, z = xyz[3 * row + 2] - cz;
      const depth = distance - x * bx - y * by - z * bz;
      if (depth < 0.05 * distance) continue;
      const scale = focal / depth, side = Math.min(MAX_POINT_PIXELS, Math.max(2, Math.round(spacing * scale)));
      const left = Math.round((width - side) / 2 + scale * (x * rx + y * ry));
      const top = Math.round((height - side) / 2 - scale * (x * ux + y * uy + z * uz));
      const from = Math.max(0, left), to = Math.min(width, left + side), seen = depth * nearer;
      for (let line = Math.max(0, top); line < Math.min(height, top + side); line++) {
        for (let pixel = line * width + from; pixel < line * width + to; pixel++) {
          if (seen < depths[pixel]) { depths[pixel] = seen; owners[pixel] = row; }
        }
      }
    }
  }

  // Points have no normals, so light comes from the depths: a pixel is darker the farther it lies behind its
  // neighbours, which outlines every thing, and the more that its surface faces down or to the right.
  function project() {
    const { width, height } = canvas, { spacing } = scene, focal = FOCAL * height;
    depths.fill(Infinity);
    owners.fill(-1);
    splat(scene.rows, 1);
    splat(scene.front ?? [], 0.01);
    const steps = [-1, 1, -width, width], span = Math.min(MAX_POINT_PIXELS, Math.max(4, Math.round(2 * spacing * focal / camera.distance)));
    for (let pixel = 0; pixel < depths.length; pixel++) {
      if (owners[pixel] < 0) continue;
      const depth = depths[pixel], across = span * depth / focal;
      const isAtSide = (pixel + span) % width < 2 * span;  // where a step sideways would reach the next line
      let behind = 0;
      for (let step = isAtSide ? 2 : 0; step < 4; step++) behind += Math.max(0, depth - depthAt(pixel + 2 * steps[step]) - 1.5 * spacing);
      const right = isAtSide ? 0 : slope(pixel, span, across), down = slope(pixel, span * width, across);
      const facing = (0.8 - 0.35 * right - 0.5 * down) / Math.sqrt(1 + right * right + down * down);
      light[pixel] = 255 * (0.72 + 0.28 * Math.min(1, Math.max(0, facing + 0.1))) * (0.5 + 0.5 / (1 + 28 * behind / depth));
    }
  }

  // How fast the depth grows along a step, on whichever sides the same surface goes on.
  function slope(pixel, step, across) {
    const depth = depths[pixel], before = depth - depthAt(pixel - step), after = depthAt(pixel + step) - depth;
    const hasBefore = Math.abs(before) < 4 * across, hasAfter = Math.abs(after) < 4 * across;
    return (hasBefore && hasAfter ? (before + after) / 2 : hasBefore ? before : hasAfter ? after : 0) / across;
  }

  const depthAt = (pixel) => (pixel >= 0 && pixel < depths.length ? depths[pixel] : Infinity);

  function paint() {
    waiting = false;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!scene || !width || !height) return;
    if (image?.width !== width || image?.height !== height) {
      Object.assign(canvas, { width, height });
      image = context.createImageData(width, height);
      [depths, owners, light] = [Float32Array, Int32Array, Uint8Array].map((Type) => new Type(width * height));
      isProjected = false;
    }
    if (!isProjected) project();
    isProjected = true;
    const pixels = new Uint32Array(image.data.buffer), { colours } = scene;
    for (let pixel = 0; pixel < pixels.length; pixel++) {
      pixels[pixel] = owners[pixel] < 0 ? 0 : 0xff000000 | dimmed(colours[owners[pixel]], light[pixel]);
    }
    context.putImageData(image, 0, 0);
    paintOver();
  }

  function paintOver() {
    for (const { points, width, colour } of scene.lines ?? []) {
      const places = points.map(onScreen);
      if (places.some(([, , depth]) => depth <= 0)) continue;
      context.beginPath();
      for (const [x, y] of places) context.lineTo(x, y);
      Object.assign(context, { lineWidth: width, strokeStyle: colour, lineJoin: "round" }).stroke();
    }
    for (const { at, colour } of scene.marks ?? []) {
      const [x, y, depth] = onScreen(at);
      if (depth <= 0) continue;
      for (const [radius, fillStyle] of [[7, "#1f2933"], [6, "#fff"], [4, colour]]) {
        context.beginPath();
        context.arc(x, y, radius, 0, 2 * Math.PI);
        Object.assign(context, { fillStyle }).fill();
      }
    }
  }

  function repaint() {
    waiting ||= requestAnimationFrame(paint);
  }

  function moved() {
    isProjected = false;
    repaint();
    clearTimeout(resting);
    resting = setTimeout(onTurn, 200);
  }

  // Of the pixels nearest the pointer, the one of middle depth: a click does not slip through a gap between points.
  function rowAt({ offsetX, offsetY }) {
    const near = [];
    for (let y = Math.max(0, Math.round(offsetY) - REACH); y <= offsetY + REACH && y < canvas.height; y++) {
      for (let x = Math.max(0, Math.round(offsetX) - REACH); x <= offsetX + REACH && x < canvas.width; x++) {
        const pixel = y * canvas.width + x;
        if (owners?.[pixel] >= 0) near.push({ row: owners[pixel], depth: depths[pixel], away: Math.hypot(x - offsetX, y - offsetY) });
      }
    }
    const nearest = near.sort((a, b) => a.away - b.away).slice(0, VOTES).sort((a, b) => a.depth - b.depth);
    return nearest[nearest.length >> 1]?.row ?? -1;
  }

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = ({ pointerId }) => { dragged = 0; canvas.setPointerCapture(pointerId); };
  canvas.onpointerleave = () => onHover(-1);
  canvas.onclick = (event) => dragged < 5 && onPick(rowAt(event), event);
  canvas.onpointermove = (event) => {
    const { buttons, movementX, movementY } = event;
    if (!buttons) return onHover(rowAt(event));
    if ((dragged += Math.hypot(movementX, movementY)) < 5) return undefined;
    if (buttons === 1) {
      camera.heading -= movementX / 180;
      camera.tilt = Math.min(1.57, Math.max(-1.57, camera.tilt + movementY / 180));
    } else {
      const { right, up } = axes(), step = camera.distance / (FOCAL * canvas.height);
      camera.centre = camera.centre.map((value, axis) => value + step * (movementY * up[axis] - movementX * right[axis]));
    }
    return moved();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    const row = rowAt(event), factor = Math.exp(Math.sign(event.deltaY) * Math.min(0.25, Math.abs(event.deltaY) / 400));
    // The point under the pointer stays there.
    if (row >= 0) camera.centre = camera.centre.map((value, axis) => xyz[3 * row + axis] + factor * (value - xyz[3 * row + axis]));
    camera.distance *= factor;
    moved();
  };
  new ResizeObserver(repaint).observe(canvas);

  return {
    camera,
    onScreen,
    show(next) {
      const isSame = (one = [], other = []) => one.length === other.length && one.every((row, index) => row === other[index]);
      isProjected &&= next.spacing === scene.spacing && isSame(next.rows, scene.rows) && isSame(next.front, scene.front);
      scene = next;
      canvas.dataset.drawn = next.rows.length;
      paint();
    },
    recolour(colours) {
      if (scene) scene.colours = colours;
      repaint();
    },
    // Stands back until a ball of that radius fits. `show` then draws it.
    look(centre, radius, heading = -0.97, tilt = 0.75) {
      const narrow = Math.max(1, canvas.clientHeight / canvas.clientWidth || 1);
      isProjected = false;
      Object.assign(camera, { centre, heading, tilt, distance: 2.1 * FOCAL * narrow * (radius || 1) });
    },
  };
}
