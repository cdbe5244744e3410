// Draws a grid of thumbnails into `root`. `view` is plain data from gallery.py; its text is only ever set as text.
// `onOpen(card, dialog)` may add to the dialog that a click opens.
function showGallery(root, view, onOpen = () => {}) {
  const make = (tag, properties = {}, ...children) => {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  };
  const percent = (share) => `${Math.round(100 * share)}%`;
  const dialog = make("dialog", { closedBy: "any" });

  function turntable(packed) {
    const points = Int8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    const canvas = make("canvas", { width: 640, height: 640, title: "Drag to turn" });
    let [heading, tilt] = [0.6, 0.4];
    function paint() {
      const pen = canvas.getContext("2d");
      const seen = [];
      for (let i = 0; i < points.length; i += 3) {
        const [x, y, z] = points.subarray(i, i + 3);
        const away = x * Math.sin(heading) + y * Math.cos(heading);
        const right = x * Math.cos(heading) - y * Math.sin(heading);
        seen.push([right, z * Math.cos(tilt) + away * Math.sin(tilt), away * Math.cos(tilt) - z * Math.sin(tilt)]);
      }
      pen.clearRect(0, 0, 640, 640);
      for (const [right, up, depth] of seen.sort((a, b) => b[2] - a[2])) {
        pen.fillStyle = `hsl(212 45% ${52 + depth / 4}%)`;
        pen.fillRect(317 + 2.4 * right, 317 - 2.4 * up, 6, 6);
      }
    }
    canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      heading += event.movementX / 100;
      tilt += event.movementY / 100;
      paint();
    };
    paint();
    return canvas;
  }

  function open(card) {
    const bars = card.scores.map(([name, share]) => make(
      "div",
      { className: "score", style: `background: linear-gradient(90deg, #cfe0f3 ${100 * share}%, #f1f5f9 0)` },
      make("span", { className: "name" }, name),
      make("span", { className: "share" }, percent(share)),
    ));
    dialog.replaceChildren(
      make("form", { method: "dialog" }, make("button", {}, "Close")),
      make("h3", {}, card.file),
      make("div", { className: "looks" }, make("img", { src: card.picture, alt: "" }), turntable(card.points)),
      ...bars,
      make("p", { className: "note" }, `${card.note} Drag the points to turn them.`),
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
      { className: card.doubtful ? "card doubtful" : "card", title: card.file, onclick: () => open(card) },
      make("img", { src: card.picture, alt: "", loading: "lazy" }),
      make("span", { className: "caption" }, name, make("span", { className: "share" }, card.caption)),
      card.doubtful ? make("span", { className: "unseen" }, "doubtful") : "",
    );
  }

  const groups = view.groups.map(({ name, cards }) => {
    const [tiles, count] = [cards.map(tile), make("span", { className: "count" })];
    const grid = make("div", { className: "grid" });
    for (const node of tiles) grid.append(node);
    return { name, cards, tiles, count, node: make("section", { className: "group" }, make("h2", {}, name, count), grid) };
  });
  const filter = make("input", { type: "search", placeholder: "Filter by file or answer", ariaLabel: "Filter" });
  const onlyDoubtful = make("input", { type: "checkbox" });
  const choices = groups.map((group, index) => new Option(`${group.name} (${group.cards.length})`, index));
  const chosen = make("select", { ariaLabel: "Answer", hidden: groups.length < 2 }, new Option("All answers", ""), ...choices);
  const total = make("span", { className: "share" });
  const doubtful = all.filter((card) => card.doubtful).length;

  function refresh() {
    const wanted = filter.value.trim().toLowerCase();
    let shownInAll = 0;
    groups.forEach((group, index) => {
      const isChosen = ["", String(index)].includes(chosen.value);
      const fits = (card) => `${card.file}\n${group.name}`.toLowerCase().includes(wanted);
      group.cards.forEach((card, at) => {
        group.tiles[at].hidden = !(isChosen && fits(card) && (card.doubtful || !onlyDoubtful.checked));
      });
      const shown = group.tiles.filter((node) => !node.hidden).length;
      group.node.hidden = !shown;
      group.count.textContent = shown;
      shownInAll += shown;
    });
    total.textContent = `${shownInAll} of ${all.length} shapes`;
  }

  const doubtfulLabel = make("label", { hidden: !doubtful }, onlyDoubtful, `Only the ${doubtful} doubtful`);
  root.classList.add("gallery");
  root.replaceChildren(
    make("p", { className: "note" }, view.note),
    make("div", { className: "tools", oninput: refresh }, filter, chosen, doubtfulLabel, total),
    make("div", { className: "groups" }, ...groups.map((group) => group.node)),
    dialog,
  );
  refresh();
}
