// Editing shapes: select some, and move them. Nothing else moves until the user accepts the offer to sort the rest again.
function shapesEditor() {
  const MANY_NAMES = 30;  // With more, as in the everyday list, a class is listed only once it is in use.
  const MIN_DRAG = 40;  // pixels: a shorter drag is a slip of the hand
  const root = byId("gallery"), selected = new Set(), gallery = makeGallery(root, { onTile, onGroup, onClick, onOpen });
  // `special` is a search's result or an offer, shown in place of the classes. `offered` is [item, name] pairs.
  let cards, special, offered = [], changed = new Set(), pointed, anchor, dragged;

  const entryNamed = (name) => state.classes.find((entry) => entry.name === name);
  // What a key acts on: the open shape, else the selection, else the one under the pointer.
  const targets = () => (gallery.opened ? [gallery.opened.item] : selected.size ? [...selected] : pointed === undefined ? [] : [pointed]);

  async function change(kind, items, more) {
    const wasOpen = gallery.opened;
    if (!items.length || waitingFor || !await edit(kind, { items, ...more })) return;
    select([...selected], false);
    if (wasOpen && !gallery.step(1)) root.querySelector("dialog").close();
  }

  const move = (items, name) => name && change("label", items, { name });
  const moveTo = async (items) => items.length && move(items, await pickClass(`Move ${counted(items.length, "shape")} to`, "Move"));

  function select(items, isOn) {
    for (const item of items) selected[isOn ? "add" : "delete"](item);
    for (const tile of root.querySelectorAll(".card")) tile.setAttribute("aria-pressed", selected.has(Number(tile.dataset.item)));
    const count = counted(selected.size, "shape"), primary = { className: "primary", disabled: !selected.size };
    byId("hint").replaceChildren(...(
      special?.isOffer ? [
        "Click a shape to leave it where it is.", action(`Move ${count}`, () => change("resort", [...selected]), primary), action("Dismiss", () => showSpecial()),
      ] : selected.size ? [
        `${count} selected.`, action("Move to… (M)", () => moveTo([...selected]), primary), action("Clear", () => select([...selected], false)),
      ] : offered.length ? [
        `From your examples, the model would move ${counted(offered.length, "more shape")}.`, action("Show them (K)", showOffer, { className: "primary" }),
      ] : ["Tick shapes to select them, or drag them onto a class."]
    ));
  }

  function onClick({ item }, { shiftKey, ctrlKey, metaKey, target }) {
    if (!(selected.size || special?.isOffer || shiftKey || ctrlKey || metaKey || target.matches(".tick"))) return false;
    const order = gallery.shown.map((card) => card.item), ends = [anchor, item].map((one) => order.indexOf(one)).sort((a, b) => a - b);
    if (shiftKey && ends[0] >= 0) select(order.slice(ends[0], ends[1] + 1), true);
    else select([item], !selected.has(item));
    anchor = item;
    return true;
  }

  function onTile(tile, { item, is_set: isSet }) {
    tile.dataset.item = item;
    tile.setAttribute("aria-pressed", selected.has(item));
    tile.classList.toggle("changed", changed.has(item));
    tile.classList.toggle("example", isSet);
    if (isSet) tile.querySelector(".share").textContent = "yours";
    add(tile, "span", { className: "tick", title: "Select" });
    tile.onpointerdown = ({ button, pointerType, clientX, clientY }) => {
      if (!button && pointerType !== "touch" && !special?.isOffer) dragged = { items: selected.has(item) ? [...selected] : [item], from: [clientX, clientY] };
    };
  }

  // The class that the dragged shapes would move to. A slip of the hand, or their own class, is none.
  function dropTarget({ clientX, clientY }) {
    const isFar = dragged && Math.hypot(clientX - dragged.from[0], clientY - dragged.from[1]) > MIN_DRAG;
    const node = isFar && document.elementFromPoint(clientX, clientY)?.closest("[data-takes]");
    document.querySelector(".target")?.classList.remove("target");
    Object.assign(byId("carried"), { hidden: !isFar, textContent: isFar && counted(dragged.items.length, "shape") });
    byId("carried").style.translate = `${clientX + 12}px ${clientY + 12}px`;
    return node && dragged.items.some((item) => cards[item].label !== entryOf(node.dataset.takes).name) ? node : undefined;
  }

  function onGroup(node, { name, cards: own }) {
    const items = own.map(({ item }) => item);
    node.firstChild.append(action("Select all", () => select(items, !items.every((item) => selected.has(item)))));
    if (!special) node.dataset.takes = entryNamed(name).id;
  }

  function onOpen({ item, label, is_set: isSet }, dialog, showShape) {
    dialog.querySelector("h3").after(make(
      "div",
      { className: "actions" },
      isSet ? action("Give back to the model", () => change("unset", [item])) : action(`Confirm as ${label} (Y)`, () => move([item], entryNamed(label).id)),
      action("Move to… (M)", () => moveTo([item])),
      action("More like this (L)", () => moreLike([item])),
    ));
    for (const bar of dialog.querySelectorAll(".score")) {
      const entry = entryNamed(bar.firstChild.textContent);
      Object.assign(bar, { role: "button", title: `Move to ${entry.name}`, onclick: ({ detail }) => detail < 2 && move([item], entry.id) });
    }
    ask("mesh", { item }).then(({ xyz, faces, rgb }) => {
      showShape({ xyz: unpack(xyz, Float32Array), faces: unpack(faces, Uint32Array), colours: unpackColours(rgb) });
    }).catch(complain);
  }

  function search(query, title) {
    inTurn(async () => {
      const { items, fits } = await ask("search", query), note = fits ? "The best match is first." : "Nothing matches. These are the nearest.";
      const groups = () => [{ name: title, cards: items.map(([item]) => ({ ...cards[item], caption: cards[item].label })) }];
      showSpecial({ groups, note: `${note} Under each shape is its class.` });
    });
  }

  function moreLike([item]) {
    root.querySelector("dialog").close();
    if (item !== undefined) search({ item }, `Like ${cards[item].file}`);
  }

  function showOffer() {
    if (!offered.length) return;
    const moving = offered.map(([item, label]) => ({ ...cards[item], label, flagged: false, caption: `was ${cards[item].label}` }));
    showSpecial({ isOffer: true, groups: () => grouped(moving), note: "Nothing has moved yet. Each shape is under the class that it would get." });
    select(offered.map(([item]) => item), true);
  }

  function showSpecial(next) {
    special = next;
    if (!next) byId("query").value = "";
    selected.clear();
    draw(true);
    root.scrollTop = 0;
  }

  function grouped(some) {
    const byLabel = Map.groupBy(some.toSorted((a, b) => b.confidence - a.confidence), ({ label }) => label);
    const names = new Set([...listed().map(({ name }) => name).filter((name) => byLabel.has(name)), ...byLabel.keys()]);
    return [...names].sort((a, b) => (a === "other") - (b === "other")).map((name) => ({ name, cards: byLabel.get(name) }));
  }

  function draw(isAnother = false) {
    const note = special?.note ?? "Model-labelled. Beside each shape is the probability that its answer is right.";
    byId("back").hidden = !special;
    root.classList.toggle("matches", Boolean(special));
    gallery.show({ flag: "doubtful", note, groups: special?.groups() ?? grouped(cards) }, isAnother);
    changed = new Set();
    select([], true);
  }

  function listed() {
    const isFew = state.classes.length <= MANY_NAMES;
    for (const { id } of state.classes.filter(({ count }) => count && !isFew).sort((a, b) => b.count - a.count)) keyed.add(id);
    classesInOrder(({ is_new: isNew }) => isFew || isNew);
    return keyedClasses();
  }

  function listClasses() {
    const shown = listed(), unused = state.classes.length - shown.length;
    byId("legend").replaceChildren(...shown.map((entry) => {
      const line = make("div", { className: entry.count ? "" : "empty" }, nameTag(entry.name), make("span", { className: "share" }, entry.count));
      finishClass(line, entry, () => (selected.size && !special?.isOffer ? move([...selected], entry.id) : reveal(entry)));
      line.dataset.takes = entry.id;
      return line;
    }));
    if (unused) add(byId("legend"), "p", { className: "note" }, `${counted(unused, "everyday name")} have no shape. Type your own, and press “Only these”.`);
  }

  function reveal({ name }) {
    if (special) showSpecial();
    [...root.querySelectorAll(".group h2")].find((title) => title.firstChild.textContent === name)?.parentNode.scrollIntoView();
  }

  async function offerSorting() {
    const { version } = state.history, found = await ask("resort").catch(complain);
    if (!found || version !== state.history.version) return;
    offered = found;
    select([], true);
  }

  function showChanged(items) {
    const groups = () => grouped(items.map((item) => ({ ...cards[item], caption: cards[item].label })));
    showSpecial({ groups, note: "The shapes that the last edit moved." });
  }

  // Else the browser would open a file that is dropped on the page.
  document.ondragover = document.ondrop = (event) => event.preventDefault();
  document.onpointermove = (event) => dropTarget(event)?.classList.add("target");
  document.onpointerup = document.onpointercancel = (event) => {
    if (event.type === "pointerup" && dropTarget(event)) move(dragged.items, dropTarget(event).dataset.takes);
    [dragged, byId("carried").hidden] = [undefined, true];
  };
  root.onpointerover = ({ target }) => { pointed = target.closest(".card") ? Number(target.closest(".card").dataset.item) : undefined; };
  root.onpointerleave = () => { pointed = undefined; };
  byId("back").onclick = () => showSpecial();
  byId("searching").onsubmit = (event) => {
    event.preventDefault();
    const text = byId("query").value.trim();
    byId("query").blur();
    if (text) search({ text }, text);
    else showSpecial();
  };

  return {
    added() { listClasses(); draw(); },
    show(isChange) {
      cards = state.scene.map((card, item) => ({ ...card, ...state.answers[item], item }));
      [offered, changed] = [[], new Set(isChange ? state.changed : [])];
      if (special?.isOffer) { special = undefined; selected.clear(); }
      listClasses();
      draw();
      if (isChange) tell("shape", () => showChanged(state.changed));
      if (cards.some((card) => card.is_set)) offerSorting();
    },
    keys: [
      ["Click", "Open a shape"],
      ["← →", "The previous or next"],
      [`${CTRL} click`, "Select; with Shift, a run"],
      [`${CTRL} A`, "Select all that are shown", /^ctrl a$/, () => select(gallery.shown.map(({ item }) => item), true)],
      ["1–9", "Move to that class", /^[1-9]$/, ({ key }) => special?.isOffer || move(targets(), keyedClasses()[key - 1]?.id)],
      ["M", "Move to…", /^m$/, () => moveTo(targets())],
      ["Y", "Confirm the open shape", /^y$/, () => gallery.opened && move(targets(), entryNamed(gallery.opened.label).id)],
      ["Delete", "Give back to the model", /^(delete|backspace)$/, () => change("unset", targets().filter((item) => cards[item].is_set))],
      ["K", "Offer to sort the rest", /^k$/, showOffer],
      ["L", "More like it", /^l$/, () => moreLike(targets())],
      ["/", "Search", /^\/$/, () => byId("query").focus()],
      ["Esc", "Let go, or go back", /^escape$/, () => gallery.opened || (selected.size && !special?.isOffer ? select([...selected], false) : special && showSpecial())],
    ],
  };
}
