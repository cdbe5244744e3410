// A grid of thumbnails in groups, with a filter, an order, and a dialog for each shape. `show` takes plain data from gallery.py.
// The live page adds hooks: `onTile(tile, card)`, `onGroup(node, group)`, `onClick(card, event)`, which may take the click,
// and `onOpen(card, dialog, showShape)`.
const LOWEST_COLOUR = [60, 100, 160], HIGHEST_COLOUR = [140, 195, 245];
const CARD_ORDERS = {
  "As listed": () => 0,
  "Least sure first": (a, b) => (a.confidence ?? 0) - (b.confidence ?? 0),
  "By name": (a, b) => a.file.localeCompare(b.file, undefined, { numeric: true }),
};

// Returns a function that shows `xyz` in the unit ball, with z up, and perhaps its `faces` and `colours`.
function shapeView(canvas) {
  const cloud = cloudView(canvas), ball = range(3).flatMap((axis) => [-1, 1].map((side) => range(3).map((own) => side * (own === axis))));
  cloud.look({ heading: -2.17, tilt: 0.4 }, ball);
  return ({ xyz, faces, colours }) => {
    const count = xyz.length / 3, rows = rowsWhere(count, () => true), [low, high] = bounds(xyz, rows)[2];
    const byHeight = (row) => mixColours(LOWEST_COLOUR, HIGHEST_COLOUR, (xyz[3 * row + 2] - low) / (high - low || 1));
    const drawn = faces ? { sizes: undefined } : { sizes: new Float32Array(count).fill(1.2 / Math.sqrt(count)) };
    colours ??= faces ? new Uint32Array(faces.length / 3).fill(0xe6cdb4) : rows.map(byHeight);
    cloud.show({ ...drawn, xyz, rows, faces, colours });
  };
}

const cardPoints = (card) => ({ xyz: Float32Array.from(unpack(card.points, Int8Array), (value) => value / 127) });

function makeGallery(root, hooks = {}) {
  const dialog = make("dialog", { closedBy: "any" }), note = make("p", { className: "note" }), shelves = make("div", { className: "groups" });
  const filter = make("input", { type: "search", placeholder: "Filter by name or answer", ariaLabel: "Filter" });
  const chosen = make("select", { ariaLabel: "Class" }), total = make("span", { className: "share" });
  const order = make("select", { ariaLabel: "Order" }, ...Object.keys(CARD_ORDERS).map((title) => new Option(title)));
  const onlyFlagged = make("input", { type: "checkbox" }), flaggedText = make("span"), flaggedLabel = make("label", {}, onlyFlagged, flaggedText);
  const pictures = new Map();  // By file. Keeping them makes a new answer quick among thousands.
  let view, shown = [], opened, shownParts;

  const ending = (card, parts = shownParts) => card.file.split(/[\\/]/).slice(-parts).join("/");

  function pictureOf(card) {
    if (!pictures.has(card.file)) {
      pictures.set(card.file, card.picture ? make("img", { src: card.picture, alt: "", loading: "lazy" }) : make("canvas"));
      if (!card.picture && card.points) shapeView(pictures.get(card.file))(cardPoints(card));
    }
    return pictures.get(card.file);
  }

  function open(card, among = shown) {
    const canvas = make("canvas"), showShape = shapeView(canvas), index = among.findIndex(({ file }) => file === card.file);
    const stepper = (by, title) => make("button", { disabled: !among[index + by], onclick: () => step(by) }, title);
    opened = { card, among, index };
    if (card.points) showShape(cardPoints(card));
    dialog.replaceChildren(
      make("div", { className: "steps" }, stepper(-1, "← Previous"), stepper(1, "Next →"), make("button", { onclick: () => dialog.close() }, "Close")),
      make("h3", {}, card.file),
      make("div", { className: "pictures" }, card.picture ? make("img", { src: card.picture, alt: "" }) : "", canvas),
      ...card.scores.map(([name, share]) => make(
        "div",
        { className: "score", style: `background: linear-gradient(90deg, #cfe0f3 ${100 * share}%, #f1f5f9 0)` },
        nameTag(name),
        make("span", { className: "share" }, percent(share, 0)),
      )),
      make("p", { className: "note" }, `${card.note} Drag the shape to turn it, and scroll to zoom.`),
    );
    hooks.onOpen?.(card, dialog, showShape);
    if (!dialog.open) dialog.showModal();
    Object.assign(dialog, { tabIndex: -1 }).focus();
  }

  // The order stays as it was when the dialog opened, even if shapes have moved since.
  function step(by) {
    const next = opened.among[opened.index + by];
    if (next) open(view.groups.flatMap(({ cards }) => cards).find(({ file }) => file === next.file) ?? next, opened.among);
    return Boolean(next);
  }

  function tile(card) {
    const node = make(
      "button",
      { className: card.flagged ? "card flagged" : "card", title: card.file, onclick: (event) => hooks.onClick?.(card, event) || open(card) },
      pictureOf(card),
      make("span", { className: "caption" }, make("span", { className: "name" }, ending(card)), make("span", { className: "share" }, card.caption)),
      card.flagged ? make("span", { className: "unseen" }, view.flag) : "",
    );
    hooks.onTile?.(node, card);
    return node;
  }

  function refresh() {
    const wanted = filter.value.trim().toLowerCase(), count = view.groups.reduce((sum, { cards }) => sum + cards.length, 0);
    const fits = (card, name) => `${ending(card)}\n${card.label ?? name}`.toLowerCase().includes(wanted) && (card.flagged || !onlyFlagged.checked);
    const groups = view.groups
      .filter(({ name }) => !chosen.selectedIndex || chosen.value === name)
      .map(({ name, cards }) => ({ name, cards: cards.filter((card) => fits(card, name)).sort(CARD_ORDERS[order.value]) }))
      .filter(({ cards }) => cards.length);
    shown = groups.flatMap(({ cards }) => cards);
    shelves.replaceChildren(...groups.map((group) => {
      const title = make("h2", {}, group.name, make("span", { className: "count" }, group.cards.length));
      const node = make("section", { className: "group" }, title, make("div", { className: "grid" }, ...group.cards.map(tile)));
      hooks.onGroup?.(node, group);
      return node;
    }));
    if (!shown.length) add(shelves, "p", { className: "note" }, "Nothing matches.");
    total.textContent = `${shown.length} of ${count} shapes`;
  }

  dialog.onkeydown = ({ key, target }) => { if (/^Arrow(Left|Right)$/.test(key) && !target.matches("select")) step(key === "ArrowLeft" ? -1 : 1); };
  root.classList.add("gallery");
  root.replaceChildren(note, make("div", { className: "tools", oninput: refresh }, filter, chosen, order, flaggedLabel, total), shelves, dialog);

  return {
    step,
    get shown() { return shown; },
    get opened() { return dialog.open ? opened.card : undefined; },
    // The filters stay as they are, unless they are to be `cleared`.
    show(next, cleared = false) {
      view = next;
      const all = view.groups.flatMap(({ cards }) => cards), flagged = all.filter((card) => card.flagged).length;
      const name = chosen.selectedIndex > 0 && !cleared && chosen.value;
      // Where every folder has a `model.obj`, the folder is the name.
      shownParts ??= new Set(all.map((card) => ending(card, 1))).size < all.length ? 2 : 1;
      chosen.replaceChildren(new Option("All classes", ""), ...view.groups.map((one) => new Option(`${one.name} (${one.cards.length})`, one.name, false, one.name === name)));
      [chosen.hidden, flaggedLabel.hidden] = [view.groups.length < 2, !flagged];
      [note.textContent, flaggedText.textContent] = [view.note, `Only the ${flagged} ${view.flag}`];
      onlyFlagged.checked &&= flagged > 0 && !cleared;
      if (cleared) filter.value = "";
      refresh();
    },
  };
}
