// Editing a scan: choose a class, and click surfaces. `showScan` draws it, as on the offline page.
function scanEditor() {
  const NEAR_MARK = 0.4;  // metres from the pointer within which Delete finds a click
  let scan, surfaceOf, chosen, spread = true, hovered = -1, focused;  // `chosen` is a class's id.
  const visited = new Set();  // Doubtful surfaces that were already shown.

  const classes = () => state.labels.classes.slice(0, -1);
  const entryOf = (id) => classes().find((entry) => entry.id === id);
  const classAt = (row) => state.labels.classes[scan.data.prediction[row]];

  function rowsOf(surface) {
    const rows = [];
    for (let row = 0; row < surfaceOf.length; row++) if (surfaceOf[row] === surface) rows.push(row);
    return rows;
  }

  function choose(entry) {
    chosen = entry?.id;
    scan.listClasses();
    document.querySelector(".class[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    showHint();
  }

  function showHint() {
    const name = entryOf(chosen)?.name, doubt = focused && `This may be “${focused.name}” (${focused.confidence}%). `;
    const next = !name ? `Choose a class on the left, then click ${focused ? "it" : "a surface"}.`
      : focused ? `Click it to ${name === focused.name ? "agree" : `label it “${name}”`}.`
      : `Click a surface to label it “${name}”. ${spread ? "Similar surfaces follow." : "Nothing else changes."}`;
    byId("hint").textContent = (doubt ?? "") + next;
    document.body.classList.toggle("picking", Boolean(name));
    for (const button of byId("reach").children) button.ariaPressed = (button.value === "like") === spread;
  }

  function onPick(row, { shiftKey, altKey }) {
    if (row < 0) return;
    if (altKey || !entryOf(chosen)) choose(classAt(row));
    else edit("mark", { name: chosen, item: row, spread: spread && !shiftKey });
  }

  // The surface that a click would take is lit up.
  function onHover(row) {
    const isSame = row >= 0 && hovered >= 0 && surfaceOf[row] === surfaceOf[hovered];
    hovered = row;
    byId("under").hidden = row < 0;
    if (row >= 0) byId("under").textContent = `${classAt(row).name}, ${scan.data.confidence[row]}% sure`;
    if (isSame) return;
    const colours = scan.colours().slice();
    for (const member of row < 0 ? [] : rowsOf(surfaceOf[row])) {
      colours[member] += (0xffffff - colours[member]) >> 2 & 0x3f3f3f;
    }
    scan.cloud.recolour(colours);
  }

  function onLegend(line, entry) {
    const share = line.querySelector(".share"), area = entry.area < 0.1 ? "< 0.1" : entry.area.toFixed(entry.area < 100 ? 1 : 0);
    Object.assign(share, { textContent: entry.area ? `${area} m²` : "none", title: `${area} m² of surface, and ${share.textContent} of the points` });
    line.classList.toggle("empty", !entry.area);
    line.ariaCurrent = entry.id === chosen;
    finishClass(line, entry, classes().indexOf(entry), () => choose(entry.id === chosen ? undefined : entry));
  }

  function nextDoubtful() {
    const { doubtful } = state.labels;
    if (doubtful.every((surface) => visited.has(surface))) visited.clear();
    const surface = doubtful.find((one) => !visited.has(one));
    if (surface === undefined) return say("No large surface is in doubt.");
    visited.add(surface);
    const rows = rowsOf(surface), sum = rows.reduce((total, row) => total + scan.data.confidence[row], 0);
    const largest = [...Map.groupBy(rows, classAt)].reduce((best, group) => (group[1].length > best[1].length ? group : best));
    focused = { name: largest[0].name, confidence: Math.round(sum / rows.length) };
    scan.focus(rows);
    return showHint();
  }

  function unfocus() {
    if (focused) scan.focus([]);
    focused = undefined;
    showHint();
  }

  function unmark() {
    const away = ({ at }) => Math.hypot(...at.map((value, axis) => value - scan.xyz[3 * hovered + axis]));
    const [mark] = state.labels.marks.filter((one) => hovered >= 0 && away(one) < NEAR_MARK).sort((a, b) => away(a) - away(b));
    if (mark) edit("unmark", { name: mark.id, place: mark.place });
    else say("Point at the dot of a click to remove it.");
  }

  function step(by) {
    const index = classes().indexOf(entryOf(chosen));
    choose(classes().at(index < 0 ? Math.min(0, by) : (index + by) % classes().length));
  }

  function toggleCeiling() {
    const cut = byId("cut");
    if (cut.valueAsNumber < cut.max - 1e-3) cut.value = cut.max;
    else scan.resetCut();
    scan.redraw();
  }

  function start(view) {
    byId("classes").append(byId("legend"));
    document.querySelector(".stage").append(byId("hint"), byId("tools"), byId("under"));
    byId("size-note").textContent = view.note;
    byId("boxes").checked = false;
    byId("next").onclick = nextDoubtful;
    for (const button of byId("reach").children) button.onclick = () => { spread = button.value === "like"; showHint(); };
    surfaceOf = unpack(view.surface, Uint32Array);
    scan = showScan(view, { onPick, onHover, onLegend });
  }

  return {
    get scan() { return scan; },
    added: (entry) => choose(entry),
    show(parts) {
      const next = { ...parts.labels, objects: state.objects };
      if (parts.labels) next.marks = parts.labels.marks.map(({ id, at }) => ({ ...entryOf(id), at }));
      if (!scan) start({ ...state.scene, ...next });
      else scan.update(next);
      if (parts.labels) unfocus();
      const row = hovered;
      hovered = -1;
      onHover(row);
    },
    keys: [
      ["1–9", "Choose a class", /^[1-9]$/, ({ key }) => choose(classes()[key - 1])],
      ["↑ ↓", "The class above or below", /^arrow(up|down)$/, ({ key }) => step(key === "ArrowUp" ? -1 : 1)],
      ["Click", "Correct similar surfaces"],
      ["Shift click", "Correct one surface"],
      ["Alt click", "Choose the class there"],
      ["Delete", "Remove the click there", /^(delete|backspace)$/, unmark],
      ["N", "Next doubtful surface", /^n$/, nextDoubtful],
      ["H", "Hide or show the class", /^h$/, () => document.querySelector(".class[aria-current=true] input")?.click()],
      ["C", "Ceiling off or on", /^c$/, toggleCeiling],
      ["Drag", "Turn; right-drag moves"],
      ["R", "Reset the view", /^r$/, () => { unfocus(); scan.resetView(); }],
      ["Esc", "Deselect", /^escape$/, () => (focused ? unfocus() : choose())],
    ],
  };
}
