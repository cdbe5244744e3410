// Draws a grid of thumbnails into `root`. `view` is plain data from gallery.py.
// `onOpen(card, dialog)` may add to the dialog that a click opens.
function showGallery(root, view, onOpen = () => {}) {
  const LOWEST_COLOUR = [18, 48, 92], HIGHEST_COLOUR = [111, 177, 238];
  const dialog = make("dialog", { closedBy: "any" });

  // A card's points are bytes, with z up, and lie within 127 of the origin.
  function pointsOf(card) {
    const canvas = make("canvas"), xyz = Float32Array.from(unpack(card.points, Int8Array)), rows = range(xyz.length / 3);
    const cloud = cloudView(canvas, xyz), [low, high] = bounds(xyz, rows)[2];
    const colours = rows.map((row) => mixColours(LOWEST_COLOUR, HIGHEST_COLOUR, (xyz[3 * row + 2] - low) / (high - low || 1)));
    cloud.look([0, 0, 0], 127, -2.17, 0.4);
    cloud.show({ rows, colours, spacing: 3 });
    return canvas;
  }

  function open(card) {
    const bars = card.scores.map(([name, share]) => make(
      "div",
      { className: "score", style: `background: linear-gradient(90deg, #cfe0f3 ${100 * share}%, #f1f5f9 0)` },
      make("span", { className: "name" }, name),
      make("span", { className: "share" }, percent(share, 0)),
    ));
    dialog.replaceChildren(
      make("form", { method: "dialog" }, make("button", {}, "Close")),
      make("h3", {}, card.file),
      make("div", { className: "pictures" }, card.picture ? make("img", { src: card.picture, alt: "" }) : "", pointsOf(card)),
      ...bars,
      make("p", { className: "note" }, `${card.note} Drag the points to turn them, and scroll to zoom.`),
    );
    onOpen(card, dialog);
    dialog.showModal();
  }

  const all = view.groups.flatMap((group) => group.cards);
  const ending = (card, parts) => card.file.split(/[\\/]/).slice(-parts).join("/");
  // Where every folder has a `model.obj`, the folder is the name.
  const shownParts = new Set(all.map((card) => ending(card, 1))).size < all.length ? 2 : 1;

  function tile(card) {
    const name = make("span", { className: "name" }, ending(card, shownParts));
    return make(
      "button",
      { className: card.flagged ? "card flagged" : "card", title: card.file, onclick: () => open(card) },
      card.picture ? make("img", { src: card.picture, alt: "", loading: "lazy" }) : pointsOf(card),
      make("span", { className: "caption" }, name, make("span", { className: "share" }, card.caption)),
      card.flagged ? make("span", { className: "unseen" }, view.flag) : "",
    );
  }

  const groups = view.groups.map(({ name, cards }) => {
    const [tiles, count] = [cards.map(tile), make("span", { className: "count" })];
    const grid = make("div", { className: "grid" });
    for (const node of tiles) grid.append(node);
    return { name, cards, tiles, count, node: make("section", { className: "group" }, make("h2", {}, name, count), grid) };
  });
  const filter = make("input", { type: "search", placeholder: "Filter by name or answer", ariaLabel: "Filter" });
  const onlyFlagged = make("input", { type: "checkbox" });
  const choices = groups.map((group, index) => new Option(`${group.name} (${group.cards.length})`, index));
  const chosen = make("select", { ariaLabel: "Class", hidden: groups.length < 2 }, new Option("All classes", ""), ...choices);
  const total = make("span", { className: "share" });
  const flagged = all.filter((card) => card.flagged).length;

  function refresh() {
    const wanted = filter.value.trim().toLowerCase();
    let shownInAll = 0;
    groups.forEach((group, index) => {
      const isChosen = ["", String(index)].includes(chosen.value);
      const fits = (card) => `${card.file}\n${card.label ?? group.name}`.toLowerCase().includes(wanted);
      group.cards.forEach((card, at) => {
        group.tiles[at].hidden = !(isChosen && fits(card) && (card.flagged || !onlyFlagged.checked));
      });
      const shown = group.tiles.filter((node) => !node.hidden).length;
      group.node.hidden = !shown;
      group.count.textContent = shown;
      shownInAll += shown;
    });
    total.textContent = `${shownInAll} of ${all.length} shapes`;
  }

  const flaggedLabel = make("label", { hidden: !flagged }, onlyFlagged, `Only the ${flagged} ${view.flag}`);
  root.classList.add("gallery");
  root.replaceChildren(
    make("p", { className: "note" }, view.note),
    make("div", { className: "tools", oninput: refresh }, filter, chosen, flaggedLabel, total),
    make("div", { className: "groups" }, ...groups.map((group) => group.node)),
    dialog,
  );
  refresh();
}
