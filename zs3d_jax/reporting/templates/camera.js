// A camera looks at its `centre` from a `heading`, a `tilt` and a `distance`. One that `isPlan` looks straight down,
// with no perspective. Nothing is drawn more than `clear` in front of the centre, so that nothing hides what it flew to.
const FOCAL = 1.6;  // in heights of the canvas
const NEAR = 0.05;  // Nothing nearer to the eye is drawn.
const PLAN_HEIGHT = 200;  // A plan's depths are measured from this far above its centre.
const dot = (one, other) => one[0] * other[0] + one[1] * other[1] + one[2] * other[2];
const stepped = (point, direction, length) => point.map((value, axis) => value + length * direction[axis]);

function axesOf({ heading, tilt, isPlan }) {
  if (isPlan) return { right: [1, 0, 0], up: [0, 1, 0], back: [0, 0, 1] };
  const [cos, sin, flat, rise] = [Math.cos(heading), Math.sin(heading), Math.cos(tilt), Math.sin(tilt)];
  return { right: [-sin, cos, 0], up: [-cos * rise, -sin * rise, flat], back: [cos * flat, sin * flat, rise] };
}

// A camera on a canvas of that size. The matrix takes a point to X, Y, W and its depth: it is drawn at X / W and Y / W.
function lensOf(camera, width, height) {
  const { right, up, back } = axesOf(camera), { centre, distance, isPlan, clear } = camera, focal = FOCAL * height;
  const row = (direction, offset) => [...direction, offset - dot(direction, centre)];
  const depth = row(back.map((value) => -value), isPlan ? PLAN_HEIGHT : distance), scale = isPlan ? [0, 0, 0, distance] : depth;
  const onScreen = (direction, middle, length) => row(direction, 0).map((value, index) => middle * scale[index] + length * value);
  return {
    matrix: [onScreen(right, width / 2, focal), onScreen(up, height / 2, -focal), scale, depth],
    focal,
    near: isPlan ? NEAR : Math.max(NEAR, distance - clear),
    eye: isPlan ? null : stepped(centre, back, distance),
  };
}

// Pixels from the left and the top, and the depth.
function projected({ matrix }, point) {
  const [x, y, scale, depth] = matrix.map((row) => dot(row, point) + row[3]);
  return [x / scale, y / scale, depth];
}

// The distance from which all these points fit a canvas.
function distanceToFit(camera, points, width, height) {
  const { right, up, back } = axesOf(camera), focal = 1.1 * FOCAL * height;
  return points.reduce((most, point) => {
    const from = stepped(point, camera.centre, -1), aside = Math.max(Math.abs(dot(from, right)) / width, Math.abs(dot(from, up)) / height);
    return Math.max(most, 2 * focal * aside + (camera.isPlan ? 0 : dot(from, back)));
  }, 2 * NEAR);
}

// The camera that is a `share` of the way from one to another, turning the short way round.
function between(from, to, share) {
  const turn = Math.atan2(Math.sin(to.heading - from.heading), Math.cos(to.heading - from.heading));
  return {
    ...to,
    centre: stepped(from.centre, stepped(to.centre, from.centre, -1), share),
    heading: from.heading + share * turn,
    tilt: from.tilt + share * (to.tilt - from.tilt),
    distance: from.distance * (to.distance / from.distance) ** share,
  };
}
