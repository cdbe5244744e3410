// Points or a mesh on a canvas that can be turned, zoomed and moved. It knows nothing of the rest of the page, and
// draws only when something changes: roughly while the camera moves, and at the screen's own resolution once it rests.
//
// `show` takes any of: `xyz`; `faces`, or the `rows` to draw with their radii as `sizes`, a factor `grow` and their walls'
// `facing`; `colours` and `lit` for each point or face, `stripe` and `isFaded`; and `over(context)`, which draws on top.
// `onPick(row, event)` and `onHover(row, event)` get -1 where there is no point. `onRest()` follows a move of the camera.
// If `isDrawing(event)`, a drag goes to `onStroke(path, event, isDone)`. If `onWheel(event)`, the wheel does not zoom.
function cloudView(canvas, { onPick, onHover, onRest, isDrawing, onStroke, onWheel } = {}) {
  const REACH = 6;  // pixels that a click may miss a point by
  const VOTES = 13;  // pixels that decide which point was meant
  const SLIP = 5;  // pixels that a click may move by
  const REST = 120, FLIGHT = 350;  // milliseconds
  const MOVING_POINTS = 120_000, MOVING_PIXELS = 400_000, MAX_PIXELS = 6_000_000;
  const OVERLAY = 1, COLOURS = 2, GEOMETRY = 3;  // How much must be drawn again.
  const context = canvas.getContext("2d"), scene = {}, rasters = new Map();
  const camera = { centre: [0, 0, 0], heading: 0, tilt: 0, distance: 1, isPlan: false, clear: Infinity };
  let raster, stale = 0, resting, flight, framing, path, dragged = 0;

  const lens = () => lensOf(camera, canvas.clientWidth, canvas.clientHeight);

  function rasterFor(isMoving) {
    const { clientWidth, clientHeight } = canvas, most = isMoving ? MOVING_PIXELS : MAX_PIXELS;
    const ratio = Math.min(devicePixelRatio, Math.sqrt(most / (clientWidth * clientHeight)));
    const [width, height] = [clientWidth, clientHeight].map((side) => Math.ceil(side * ratio)), known = rasters.get(isMoving);
    if (known?.width !== width || known.height !== height) rasters.set(isMoving, makeRaster(width, height, height / clientHeight));
    return rasters.get(isMoving);
  }

  function paint() {
    const level = stale;
    stale = 0;
    if (!level || !scene.xyz || !canvas.clientWidth || !canvas.clientHeight) return;
    if (level === GEOMETRY || !raster) {
      if (framing) camera.distance = distanceToFit(camera, framing, canvas.clientWidth, canvas.clientHeight);
      raster = rasterFor(Boolean(resting));
      if (canvas.width !== raster.width || canvas.height !== raster.height) Object.assign(canvas, { width: raster.width, height: raster.height });
      const drawn = project(raster, lensOf(camera, raster.width, raster.height), scene, resting ? MOVING_POINTS : Infinity);
      if (!resting) canvas.dataset.drawn = drawn;
    }
    if (level >= COLOURS) colourIn(raster, scene);
    context.putImageData(raster.image, 0, 0);
    context.setTransform(raster.ratio, 0, 0, raster.ratio, 0, 0);
    scene.over?.(context);
    canvas.setAttribute("aria-busy", Boolean(resting));
  }

  function repaint(level) {
    if (!stale) requestAnimationFrame(paint);
    stale = Math.max(stale, level);
    canvas.setAttribute("aria-busy", true);
  }

  function rest() {
    clearTimeout(resting);
    resting = undefined;
    repaint(GEOMETRY);
    paint();
    onRest?.();
  }

  function move(to) {
    cancelAnimationFrame(flight);
    framing = undefined;
    Object.assign(camera, to);
    clearTimeout(resting);
    resting = setTimeout(rest, REST);
    repaint(GEOMETRY);
  }

  function pixelAt(x, y) {
    const [column, line] = [Math.floor(x * raster.ratio), Math.floor(y * raster.ratio)];
    return column >= 0 && column < raster.width && line >= 0 && line < raster.height ? line * raster.width + column : -1;
  }

  // Of the pixels nearest the pointer, the one of middle depth: a click does not slip through a gap between points.
  function rowAt({ offsetX, offsetY }) {
    const near = [];
    if (stale === GEOMETRY && !resting) paint();
    for (let y = -REACH; raster && y <= REACH; y++) {
      for (let x = -REACH; x <= REACH; x++) {
        const pixel = pixelAt(offsetX + x, offsetY + y), row = raster.owners[pixel];
        if (row >= 0) near.push({ row, depth: raster.depths[pixel], away: Math.hypot(x, y) });
      }
    }
    const nearest = near.sort((a, b) => a.away - b.away).slice(0, VOTES).sort((a, b) => a.depth - b.depth);
    return nearest[nearest.length >> 1]?.row ?? -1;
  }

  // How far the camera's centre is from what lies that many pixels from the middle of the canvas.
  function shiftOf(x, y) {
    const { right, up } = axesOf(camera), side = camera.distance / lens().focal;
    return stepped(stepped([0, 0, 0], right, x * side), up, -y * side);
  }

  let last;  // The pointer's latest place in a drag.
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerleave = (event) => onHover?.(-1, event);
  canvas.onclick = (event) => dragged < SLIP && event.detail < 2 && onPick?.(rowAt(event), event);
  canvas.onpointerdown = (event) => {
    [dragged, last] = [0, [event.offsetX, event.offsetY]];
    canvas.setPointerCapture(event.pointerId);
    if (event.button || !isDrawing?.(event)) return;
    if (resting) { cancelAnimationFrame(flight); rest(); }
    [dragged, path] = [SLIP, [last]];
    onStroke(path, event, false);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (path) onStroke(event.type === "pointerup" ? path : [], event, true);
    path = last = undefined;
  };
  canvas.onpointermove = (event) => {
    if (!last) return onHover?.(resting ? -1 : rowAt(event), event);
    const [x, y] = [event.offsetX - last[0], event.offsetY - last[1]];
    last = [event.offsetX, event.offsetY];
    if (path) return onStroke(path = [...path, last], event, false);
    if ((dragged += Math.hypot(x, y)) < SLIP) return undefined;
    if (camera.isPlan || event.buttons & 2 || event.shiftKey) return move({ centre: stepped(camera.centre, shiftOf(x, y), -1) });
    return move({ heading: camera.heading - x / 180, tilt: clamp(camera.tilt + y / 180, -1.57, 1.57) });
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (path || onWheel?.(event)) return;
    const factor = Math.exp(Math.sign(event.deltaY) * Math.min(0.25, Math.abs(event.deltaY) / 400)), row = scene.faces ? -1 : rowAt(event);
    // What is under the pointer stays there, and the camera then turns about its depth.
    const depth = row < 0 || camera.isPlan || camera.clear < Infinity ? camera.distance : projected(lens(), pointAt(scene.xyz, row))[2];
    const aside = shiftOf(event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2);
    const ahead = stepped(camera.centre, axesOf(camera).back, camera.distance - depth);
    if (depth * factor > 4 * NEAR) move({ centre: stepped(ahead, aside, (1 - factor) * depth / camera.distance), distance: depth * factor });
  };
  new ResizeObserver(() => repaint(GEOMETRY)).observe(canvas);

  return {
    camera,
    lens,
    show(next) {
      const isNew = (keys) => keys.some((key) => key in next && next[key] !== scene[key]);
      repaint(isNew(["xyz", "rows", "grow", "facing"]) ? GEOMETRY : isNew(["colours", "lit", "stripe", "isFaded"]) ? COLOURS : OVERLAY);
      Object.assign(scene, next);
    },
    // Goes to a camera, at the distance from which these points fit.
    look(to, points, flies = false) {
      const from = { ...camera }, start = performance.now(), goal = { ...camera, clear: Infinity, ...to };
      goal.distance = distanceToFit(goal, points, canvas.clientWidth || 1, canvas.clientHeight || 1);
      const isDirect = !flies || goal.isPlan !== from.isPlan || matchMedia("(prefers-reduced-motion)").matches;
      (function fly() {
        const share = isDirect ? 1 : Math.min(1, (performance.now() - start) / FLIGHT);
        move(between(from, goal, share * share * (3 - 2 * share)));
        if (share < 1) flight = requestAnimationFrame(fly);
        else framing = points;
      })();
      if (isDirect) rest();
    },
    move,
    // The point that is drawn at a pixel of the page, or -1, and its depth.
    seenAt(x, y) {
      const pixel = pixelAt(x, y);
      return [raster.owners[pixel] ?? -1, raster.depths[pixel]];
    },
  };
}
