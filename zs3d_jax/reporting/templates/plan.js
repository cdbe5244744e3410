// A scan from above, on a canvas that can be dragged and zoomed. It knows nothing of the rest of the page.
// `show` takes { xyz, rows, colourOf(row), size, outlines, rooms, boxes }, in metres. A box has `corners`, `colour`,
// `name` and `selected`, and a room has `room`, `area`, `outline` and `at`. `onPick(x, y, event)` is told where a click fell.
function planView(canvas, halfSides, onPick) {
  const context = canvas.getContext("2d");
  let scene, waiting, dragged = 0, zoom = 1, centre = [0, 0];

  const pixelsAMetre = () =>
    zoom * 0.86 * Math.min(canvas.clientWidth / (2 * halfSides[0] + 0.2), canvas.clientHeight / (2 * halfSides[1] + 0.2));
  const toPlan = ({ offsetX, offsetY }) => [
    centre[0] + (offsetX - canvas.clientWidth / 2) / pixelsAMetre(),
    centre[1] - (offsetY - canvas.clientHeight / 2) / pixelsAMetre(),
  ];

  function paint() {
    waiting = false;
    if (!scene || canvas.hidden) return;
    const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, pixelsAMetre()];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    const across = (x) => width / 2 + (x - centre[0]) * scale;
    const down = (y) => height / 2 - (y - centre[1]) * scale;
    const path = (rings) => {
      context.beginPath();
      for (const ring of rings) {
        ring.forEach(([x, y], index) => context[index ? "lineTo" : "moveTo"](across(x), down(y)));
        context.closePath();
      }
    };

    path(scene.outlines);
    context.fillStyle = "#f1f5f9";
    context.fill("evenodd");
    const { xyz } = scene, side = scene.size * Math.sqrt(zoom);
    for (const row of scene.rows) {
      context.fillStyle = scene.colourOf(row);
      context.fillRect(across(xyz[3 * row]) - side / 2, down(xyz[3 * row + 1]) - side / 2, side, side);
    }
    Object.assign(context, { strokeStyle: "#1f2933", lineWidth: 1, font: "12px system-ui, sans-serif", textAlign: "center" });
    context.stroke();
    path(scene.rooms.flatMap(({ outline }) => outline));
    context.stroke();
    for (const { corners, colour, selected } of scene.boxes) {
      path([corners]);
      for (const [strokeStyle, lineWidth] of selected ? [["#fff", 6], ["#000", 3]] : [["#1f2933", 3], [colour, 1.5]]) {
        Object.assign(context, { strokeStyle, lineWidth }).stroke();
      }
    }
    for (const { corners: [a, b, c], name, selected } of scene.boxes) {
      const fits = context.measureText(name).width < scale * Math.hypot(a[0] - b[0], a[1] - b[1]);
      if (fits || selected) write(name, across((a[0] + c[0]) / 2), down((a[1] + c[1]) / 2) + 4);
    }
    context.font = "bold 12px system-ui, sans-serif";
    for (const { room, area, at: [x, y] } of scene.rooms) {
      const fits = Math.sqrt(area) * scale > 60;  // In pixels: two short lines.
      write(fits ? `Room ${room}` : room, across(x), down(y) + (fits ? -3 : 4));
      if (fits) write(`${area.toFixed(1)} m²`, across(x), down(y) + 12);
    }
    canvas.dataset.rooms = scene.rooms.length;
    paintScale(scale, height);
  }

  function write(text, x, y) {
    Object.assign(context, { strokeStyle: "#fff", fillStyle: "#1f2933", lineWidth: 3, lineJoin: "round" });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }

  // The longest round length that is at most 160 pixels.
  function paintScale(scale, height) {
    const decade = 10 ** Math.floor(Math.log10(160 / scale));
    const metres = Number(([5, 2, 1].find((step) => step * decade * scale <= 160) * decade).toPrecision(1));
    write(`${metres} m`, 16 + metres * scale / 2, height - 24);
    context.fillRect(16, height - 18, metres * scale, 4);
    Object.assign(canvas.dataset, { scaleMetres: metres, scalePixels: metres * scale });
  }

  function repaint() {
    waiting ||= requestAnimationFrame(paint);
  }

  canvas.onpointerdown = ({ pointerId }) => { dragged = 0; canvas.setPointerCapture(pointerId); };
  canvas.onpointermove = ({ buttons, movementX, movementY }) => {
    if (!buttons) return;
    dragged += Math.hypot(movementX, movementY);
    centre = [centre[0] - movementX / pixelsAMetre(), centre[1] + movementY / pixelsAMetre()];
    repaint();
  };
  canvas.onclick = (event) => dragged < 4 && onPick(...toPlan(event), event);
  canvas.onwheel = (event) => {
    event.preventDefault();
    const before = toPlan(event);
    zoom = Math.min(200, Math.max(0.5, zoom * Math.exp(-event.deltaY / 500)));
    const after = toPlan(event);  // The place under the pointer stays there.
    centre = centre.map((value, axis) => value + before[axis] - after[axis]);
    repaint();
  };
  new ResizeObserver(repaint).observe(canvas);

  return {
    show(next) {
      // Higher points are painted last, as they would be seen from above.
      scene = { ...next, rows: [...next.rows].sort((a, b) => next.xyz[3 * a + 2] - next.xyz[3 * b + 2]) };
      paint();
    },
  };
}
