// Editing a scan. What an edit would take is striped first, and the edit names that very preview by its token.
function scanEditor() {
  const STEPS = ["region", "surface", "object", "whole"];  // as in selecting.py
  const FLASH = 1200, DETAIL_DELAY = 400;  // milliseconds
  // `hover`, `selection` and `flash` are previews. `offers` has its `list`, and once it is shown, the `lit` preview.
  let scan, drawn, chosenId, tool = "click", step = 1, hover, selection, flash, offers, stroke;
  let pointer = { row: -1 }, isAsking, isTurning, doubts = 0, wheeled = 0, detailing, fetched, wasHidden = [];

  const page = {
    get scan() { return scan; }, get drawn() { return drawn; }, get chosen() { return entryOf(chosenId); }, get selection() { return selection; },
  };
  const review = objectReview(page);
  const hiddenIds = () => state.classes.filter(({ name }) => scan.hidden.has(name)).map(({ id }) => id);
  const isMarked = (bits, row) => bits[row >> 3] >> (row & 7) & 1;

  function withRows(preview) {
    const bits = unpack(preview.marks, Uint8Array);
    return { ...preview, bits, rows: rowsWhere(scan.points.count, (row) => isMarked(bits, row)) };
  }

  const previewOf = async (kind, more) => withRows(await ask(kind, { drawn, ...more }));

  function viewNow(hidden = hiddenIds()) {
    const { matrix, near, eye } = scan.cloud.lens(), { storey, room, clip, heading } = scan.filter, { clientWidth, clientHeight } = byId("plot");
    const walls = { eye: byId("walls").checked ? eye : null, visited: scan.visited?.instance ?? -1 };
    return { matrix, near: [near], size: [clientWidth, clientHeight], hidden, storey, room, clip, heading: [heading], ...walls };
  }

  function describe({ count, labels }) {
    const parts = labels.slice(0, 3).map(([label, own]) => `${labels[1] ? `${own < count / 100 ? "<1%" : percent(own / count, 0)} ` : ""}${state.classes[label].name}`);
    return `${counted(count, "point")}: ${parts.join(", ")}`;
  }

  function hint() {
    const name = page.chosen && `“${page.chosen.name}”`, apply = action(`Label ${name} (Enter)`, commit, { className: "primary" });
    if (scan.isMeasuring) return ["Click two points to measure between them."];
    if (selection) return [describe(selection), name ? apply : " Choose a class for them.", action("Clear", cancel)];
    if (offers?.lit) {
      const { list, isSingle } = offers, skip = action("Skip (N)", nextOffer);
      const text = isSingle ? `Like it? ${describe(offers.lit)}. ${list.length - 1} more.` : `${list.length} more like it. ${describe(offers.lit)}`;
      apply.textContent = `${isSingle ? "Accept" : "Accept all"} (Enter)`;
      return [text, apply, isSingle ? skip : action("One at a time (N)", nextOffer), action("Dismiss", cancel)];
    }
    if (hover) return [`${describe(hover)}. ${name ? `Click to label the ${STEPS[step]} ${name}.` : "Choose a class to change it."}`];
    if (offers) return [action(`${offers.list.length} more like it (K)`, showOffers, { className: "primary" })];
    if (tool !== "click") return ["Drag to select, and with Alt to deselect. Hold Space to turn."];
    return [name ? `Point at what should be ${name}. [ and ] take less or more.` : "Choose a class on the left, then point at the scan."];
  }

  function render() {
    const striped = selection ?? offers?.lit ?? (page.chosen && hover), outlined = flash ?? hover;
    const stripe = page.chosen && fromHex(page.chosen.colour);
    scan.mark(striped ? { rows: striped.rows, way: STRIPED, stripe } : { rows: outlined?.rows, way: OUTLINED, isFaded: Boolean(flash) });
    byId("hint").replaceChildren(...hint().map((part) => (part.nodeType ? part : make("span", { className: "name" }, part))));
    press(byId("tools"), tool);
    press(byId("steps"), step);
    [byId("steps").hidden, byId("limits").hidden, byId("brush").hidden] = [tool !== "click", tool === "click", tool !== "brush"];
    document.body.classList.toggle("picking", tool !== "click" || Boolean(page.chosen));
  }

  function choose(entry) {
    chosenId = entry?.id;
    if (entry) keyed.add(entry.id);
    offers = undefined;
    scan.listClasses();
    scan.listObjects();
    document.querySelector(".class[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    render();
  }

  function select(preview) {
    [selection, offers] = [preview?.count ? preview : undefined, undefined];
    scan.listObjects();
    render();
  }

  // Only one question is under way, and it is for the pointer's latest place.
  async function preview() {
    const { row } = pointer, asked = () => [step, drawn, state.history.version, ...hiddenIds()].join();
    if (hover && (row < 0 || tool !== "click" || hover.asked !== asked())) { hover = undefined; render(); }
    if (isAsking || waitingFor || row < 0 || tool !== "click" || (hover && (hover.row === row || isMarked(hover.bits, row)))) return;
    const own = { row, asked: asked() };
    isAsking = true;
    const found = await previewOf("click", { item: row, step, hidden: hiddenIds() }).catch(complain);
    isAsking = false;
    if (!found) return;
    hover = { ...found, ...own };
    preview();
    render();
  }

  const label = ({ token }) => !waitingFor && edit("label", { name: chosenId, selections: [token] });

  async function labelAndOffer(taken, like) {
    if (!await label(taken)) return;
    const { version } = state.history, name = chosenId, found = await ask("alike", { step: like, hidden: hiddenIds() }).catch(complain);
    if (found?.length && version === state.history.version && name === chosenId && !selection) offers = { list: found };
    render();
  }

  // A click on something that is not lit yet changes nothing.
  function onPick(row, { shiftKey, altKey }) {
    if (row < 0) return;
    const isLit = hover && isMarked(hover.bits, row), object = state.objects.find(({ instance }) => instance === scan.points.instance[row]);
    if (altKey) choose(state.classes[scan.points.prediction[row]]);
    else if (isLit && (shiftKey || selection)) inTurn(async () => select(await previewOf("selection", { selections: [hover, selection ?? hover].map(({ token }) => token) })));
    else if (!page.chosen) scan.visit(object, false);
    else if (isLit && !offers?.lit) labelAndOffer(hover, step);
    pointer.row = row;
    preview();
  }

  function onStroke(path, event, isDone) {
    const own = { tool, path, radius: byId("radius").valueAsNumber }, subtracts = event.altKey || event.shiftKey;
    stroke = isDone ? undefined : own;
    pointer.at = path.at(-1);
    scan.cloud.show({});
    const stencil = isDone && path.length && stencilOf(own, scan, byId("depth").value === "through"), only = byId("from").value;
    if (!stencil) return;
    const view = viewNow(only ? state.classes.map(({ id }) => id).filter((id) => id !== only).concat(hiddenIds()) : undefined);
    inTurn(async () => {
      const selections = selection ? [selection.token] : [], keeps = byId("keeps").checked && !subtracts;
      select(await previewOf("shape", { view, stencil, selections, subtracts, keeps_set: keeps }));
      if (!selection && !subtracts) say(`Nothing there can be selected${keeps ? ". What you have set is left out, unless you untick “Spare mine”" : ""}.`);
    });
  }

  function over(context, pen) {
    const { partner } = review, radius = byId("radius").valueAsNumber;
    context.setLineDash([5, 5]);
    if (partner && scan.visited && !selection) pen.object(partner, INK, false);
    context.setLineDash([]);
    if (stroke) paintStroke(context, stroke, "#3b6ea566");
    if (stroke && tool !== "brush") Object.assign(context, { strokeStyle: INK, lineWidth: 1 }).stroke();
    if (tool !== "brush" || !pointer.at) return;
    context.beginPath();
    context.arc(...pointer.at, radius, 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: INK, lineWidth: 1 }).stroke();
  }

  function lightOffers(next) {
    return inTurn(async () => {
      const lit = next.list.length && await previewOf("selection", { selections: next.list.slice(0, next.isSingle ? 1 : undefined).map(({ token }) => token) });
      offers = lit ? { ...next, lit } : undefined;
      if (scan.visited) scan.visit();
      if (lit) scan.flyTo(lit.rows);
      render();
    });
  }

  const showOffers = () => offers && lightOffers({ list: offers.list });
  const nextOffer = () => lightOffers({ list: offers.list.slice(offers.isSingle ? 1 : 0), isSingle: true });

  async function commit() {
    const before = offers;
    if (!page.chosen) return;
    if (selection) labelAndOffer(selection, 2);
    else if (offers?.lit && await label(offers.lit) && before.isSingle) lightOffers({ list: before.list.slice(1), isSingle: true });
  }

  const nextDoubtful = () => inTurn(async () => {
    const found = await previewOf("doubt", { rank: doubts++, hidden: hiddenIds() });
    if (scan.visited) scan.visit();
    select(found);
    scan.flyTo(found.rows);
    say(found.count ? `The model is ${percent(found.confidence, 0)} sure of this. Label it, or press N for the next.` : "No large surface is in doubt.");
  });

  function cancel() {
    if (scan.isMeasuring) scan.measure(false);
    else if (selection || offers) select();
    else if (scan.visited) scan.visit();
    else choose();
  }

  function useTool(next) {
    tool = next;
    scan.measure(false);
  }

  // Less or more: of a brush's width, or of what a click takes.
  function resize(by) {
    if (tool === "brush") byId("radius").value *= 1.25 ** by;
    else step = clamp(step + by, 0, STEPS.length - 1);
    onFilter();
  }

  function onWheel({ shiftKey, deltaX, deltaY, timeStamp }) {
    // A trackpad sends many events for one push.
    if (shiftKey && timeStamp - wheeled > 150) { wheeled = timeStamp; resize(-Math.sign(deltaY || deltaX)); }
    return shiftKey;
  }

  function onFilter() {
    if (!scan) return;
    // What was chosen while a class showed may hold points that are now out of sight.
    if (hiddenIds().some((id) => !wasHidden.includes(id))) select();
    wasHidden = hiddenIds();
    preview();
    render();
    scan.cloud.show({});
    onRest();
  }

  // Of a scan that is too large to draw whole, the page fetches more of the points in sight.
  function onRest() {
    clearTimeout(detailing);
    if (!scan || state.scene.total <= scan.points.count) return;
    detailing = setTimeout(async () => {
      const view = viewNow(), own = JSON.stringify(view), fresh = own !== fetched && await ask("drawn", { view }).catch(complain);
      if (!fresh || own !== JSON.stringify(viewNow())) return;
      inTurn(async () => {
        const labels = await ask("labels", { drawn: fresh.drawn }), again = (old) => old && previewOf("selection", { selections: [old.token] });
        [drawn, fetched, hover, flash, pointer.row] = [fresh.drawn, own, undefined, undefined, -1];
        scan.update({}, { ...unpackPoints(fresh), ...unpackLabels(labels) });
        selection = await again(selection);
        if (offers?.lit) offers.lit = await again(offers.lit);
        render();
      });
    }, DETAIL_DELAY);
  }

  function onLegend(line, entry) {
    const share = line.querySelector(".share"), area = entry.area < 0.1 ? "< 0.1" : entry.area.toFixed(entry.area < 100 ? 1 : 0);
    Object.assign(share, { textContent: entry.share ? `${area} m²` : "none", title: `${area} m² of surface, and ${share.textContent} of the points` });
    line.setAttribute("aria-current", entry.id === chosenId);
    finishClass(line, entry, () => choose(entry.id === chosenId ? undefined : entry));
  }

  const order = () => classesInOrder(({ share }) => share > 0);
  const stepClass = (by) => choose(cycled(order(), page.chosen, by));

  function toggleCeiling() {
    const cut = byId("cut");
    if (cut.valueAsNumber < cut.max - 1e-3) cut.value = cut.max;
    else scan.openClip();
    cut.oninput();
  }

  function start(view) {
    document.querySelector(".stage").before(byId("editing"));
    byId("middle").append(byId("hint"));
    byId("size-note").textContent = view.note;
    byId("next").onclick = nextDoubtful;
    for (const button of byId("tools").children) button.onclick = () => useTool(button.value);
    for (const button of byId("steps").children) button.onclick = () => resize(button.value - step);
    for (const control of byId("limits").querySelectorAll("select")) control.onchange = () => control.blur();
    for (const type of ["keydown", "keyup", "blur"]) addEventListener(type, ({ key }) => { if ((key ?? " ") === " ") isTurning = type === "keydown"; });
    const onHover = (row, { type, offsetX, offsetY }) => {
      pointer = { row, at: type === "pointerleave" ? undefined : [offsetX, offsetY] };
      if (tool === "brush") scan.cloud.show({});
      preview();
    };
    const isDrawing = () => tool !== "click" && !isTurning, { onObject, onVisit } = review;
    scan = showScan(view, { onPick, onHover, onRest, onWheel, isDrawing, onStroke, onFilter, onLegend, order, onObject, onVisit, over });
  }

  async function show(isChange) {
    const first = !scan && await ask("drawn"), { classes, objects, plans } = state;
    if (first) drawn = first.drawn;
    const labels = await ask("labels", { drawn }), from = byId("from").value;
    if (isChange) hover = selection = offers = undefined;  // A room that is refined leaves them alone.
    if (first) start({ ...state.scene, ...first, ...labels, classes, objects, plans });
    else scan.update({ classes, objects, plans }, unpackLabels(labels));
    byId("from").replaceChildren(new Option("of any class", ""), ...order().map(({ id, name }) => new Option(`only ${name}`, id, false, id === from)));
    const recounted = review.count();
    review.onVisit(scan.visited);
    if (isChange) {
      const light = (changed) => {
        flash = changed.rows.length ? changed : undefined;
        setTimeout(() => { if (flash === changed) { flash = undefined; render(); } }, FLASH);
        render();
      };
      const showAgain = () => inTurn(async () => { light(withRows({ marks: (await ask("labels", { drawn })).changed })); scan.flyTo(flash?.rows ?? []); });
      light(withRows({ marks: labels.changed }));
      tell("point", showAgain, recounted);
    }
    render();
  }

  return {
    page,
    show,
    added: (entries) => choose(entries.length === 1 ? entries[0] : undefined),
    keys: [
      ["1–9", "Choose a class", /^[1-9]$/, ({ key }) => choose(keyedClasses()[key - 1])],
      ["↑ ↓", "The class above or below", /^arrow(up|down)$/, ({ key }) => stepClass(key === "ArrowUp" ? -1 : 1)],
      ["Alt click", "Choose the class there"],
      ["[ ]", "Take less or more; or Shift and the wheel", /^[[\]]$/, ({ key }) => resize(key === "[" ? -1 : 1)],
      ["Shift click", "Add it to the selection"],
      ["C L B X", "Click, lasso, brush, box", /^[clbx]$/, ({ key }) => useTool(byId("tools").children["clbx".indexOf(key.toLowerCase())].value)],
      ["Enter", "Label the selection", /^enter$/, commit],
      ["K", "Show the look-alikes", /^k$/, showOffers],
      ["N", "Next look-alike, or doubtful surface", /^n$/, () => (offers?.lit ? nextOffer() : nextDoubtful())],
      ["Esc", "Let go", /^escape$/, cancel],
      ...review.keys,
      ["H", "Hide or show the class", /^h$/, () => document.querySelector(".class[aria-current=true] input")?.click()],
      ["T", "Ceiling on or off", /^t$/, toggleCeiling],
      ["P", "Plan or 3D", /^p$/, () => scan.showAs(scan.cloud.camera.isPlan ? "3d" : "plan")],
      ["M", "Ruler", /^m$/, () => scan.measure(!scan.isMeasuring)],
      ["F", "Fit the view", /^f$/, () => byId("reset").click()],
    ],
  };
}
