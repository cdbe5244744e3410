// Editing shapes: move one to a class, and it becomes an example. `showGallery` draws them, as on the offline page.
function shapesEditor() {
  const MANY_NAMES = 30;  // With more, as in the everyday list, a class is listed only once it is in use.
  const gallery = byId("gallery"), added = new Set();
  let itemOf, matches, listed = [], pointed, dragged;  // The last two are files. `matches` is a search's result.

  const markOf = (file) => state.labels.marks.find((mark) => mark.file === file);
  const entryOf = (name) => state.labels.classes.find((entry) => entry.name === name);
  const target = () => gallery.querySelector("dialog[open] h3")?.textContent ?? document.activeElement.closest(".card:focus-visible")?.title ?? pointed;

  function move(file, entry) {
    if (file === undefined || !entry) return;
    edit("mark", { name: entry.id, item: itemOf.get(file) }).then((reply) => reply && say(`${file} is now an example of ${entry.name}.`));
  }

  function unmark(file) {
    const mark = markOf(file);
    if (mark) edit("unmark", { name: mark.id, place: mark.place });
  }

  async function search(query, title) {
    const reply = await send("search", query);
    if (reply) showMatches({ title, items: reply.result });
  }

  const moreLike = (file) => file !== undefined && search({ item: itemOf.get(file) }, `Like ${file}`);

  function showMatches(next) {
    matches = next;
    if (!next) byId("query").value = "";
    byId("back").hidden = !next;
    gallery.classList.toggle("matches", Boolean(next));
    gallery.replaceChildren();
    draw();
  }

  function acceptDrops(node, entry) {
    node.ondragover = (event) => { event.preventDefault(); node.classList.add("target"); };
    node.ondragleave = () => node.classList.remove("target");
    node.ondrop = (event) => { event.preventDefault(); node.classList.remove("target"); move(dragged, entry); };
  }

  function onOpen({ file, label }, dialog) {
    const actions = add(dialog, "div", { className: "actions" }), act = (action) => (event) => { dialog.close(); action(event); };
    const choices = add(actions, "select", { ariaLabel: "Move to", onchange: act(() => move(file, entryOf(choices.value))) });
    add(choices, "option", { textContent: "Move to…", value: "" });
    for (const { name } of state.labels.classes.toSorted((a, b) => a.name.localeCompare(b.name))) add(choices, "option", { textContent: name, value: name });
    if (markOf(file)) add(actions, "button", { textContent: "No longer an example", onclick: act(() => unmark(file)) });
    else add(actions, "button", { textContent: `Confirm as ${label}`, onclick: act(() => move(file, entryOf(label))) });
    add(actions, "button", { textContent: "More like this", onclick: act(() => moreLike(file)) });
    dialog.querySelector("h3").after(actions);
    for (const bar of dialog.querySelectorAll(".score")) {
      const name = bar.querySelector(".name").textContent;
      Object.assign(bar, { role: "button", title: `Move to ${name}`, onclick: act(() => move(file, entryOf(name))) });
    }
  }

  function currentView() {
    const whole = (label) => (card) => ({ ...state.scene[itemOf.get(card.file)], ...card, label });
    const groups = state.labels.groups.map(({ name, cards }) => ({ name, cards: cards.map(whole(name)) }));
    const { flag } = state.labels;
    if (!matches) return { flag, groups, note: `${state.labels.note} Drag a shape onto a class, and others like it follow.` };
    const answered = new Map(groups.flatMap(({ cards }) => cards.map((card) => [card.file, card])));
    const cards = matches.items.map(([item]) => answered.get(state.scene[item].file) ?? state.scene[item]);
    const note = "The best match is first. Under each shape is its class.";
    return { flag, groups: [{ name: matches.title, cards: cards.map((card) => ({ ...card, caption: card.label ?? "" })) }], note };
  }

  // The gallery is made anew, so its filters and its place are carried over.
  function draw() {
    const view = currentView(), { scrollTop } = gallery;
    const [text, answer, flagged] = gallery.querySelectorAll(".tools :is(input, select)");
    const answerName = answer?.value && gallery.querySelectorAll(".group h2")[answer.value].firstChild.textContent;
    showGallery(gallery, view, onOpen);
    if (text) {
      const now = gallery.querySelectorAll(".tools :is(input, select)"), index = view.groups.findIndex(({ name }) => name === answerName);
      [now[0].value, now[1].value, now[2].checked] = [text.value, index < 0 ? "" : index, flagged.checked && !now[2].parentNode.hidden];
      now[0].dispatchEvent(new Event("input", { bubbles: true }));
    }
    for (const tile of gallery.querySelectorAll(".card")) {
      Object.assign(tile, { draggable: true, ondragstart: () => { dragged = tile.title; } });
      if (!markOf(tile.title)) continue;
      tile.classList.add("example");
      add(tile, "span", { className: "examples", textContent: "example" });
    }
    if (!matches) gallery.querySelectorAll(".group").forEach((node, index) => acceptDrops(node, entryOf(view.groups[index].name)));
    gallery.scrollTop = scrollTop;
  }

  function listClasses() {
    const { classes } = state.labels;
    // A class stays once it is listed, and new ones come last, so that the keys keep their meaning.
    const isUsed = ({ id, count, examples, fixed }) => count || examples || fixed || added.has(id);
    for (const entry of classes.filter(isUsed)) added.add(entry.id);
    listed = classes.length <= MANY_NAMES ? classes : [...added].flatMap((id) => classes.filter((entry) => entry.id === id));
    byId("classes").replaceChildren();
    listed.forEach((entry, index) => {
      const line = add(byId("classes"), "div", { className: entry.count ? "" : "empty" });
      addName(line, entry.name, false);
      add(line, "span", { className: "share", textContent: entry.count, title: counted(entry.count, "shape") });
      finishClass(line, entry, index, reveal);
      acceptDrops(line, entry);
    });
    const textContent = `${counted(classes.length - listed.length, "unused name")} hidden. Type one to list it.`;
    if (listed.length < classes.length) add(byId("classes"), "p", { className: "note", textContent });
  }

  function reveal({ name, count }) {
    if (!count) return say(`No shape is ${name} yet. Drag one onto that name.`);
    if (matches) showMatches();
    return gallery.querySelectorAll(".group")[state.labels.groups.findIndex((group) => group.name === name)]?.scrollIntoView();
  }

  gallery.onpointerover = ({ target: node }) => { pointed = node.closest(".card")?.title; };
  gallery.onpointerleave = () => { pointed = undefined; };
  byId("back").onclick = () => showMatches();
  byId("searching").onsubmit = (event) => {
    event.preventDefault();
    const text = byId("query").value.trim();
    byId("query").blur();
    if (text) search({ text }, text);
    else showMatches();
  };

  return {
    added(entry) {
      if (!entry) return;
      added.add(entry.id);
      listClasses();
      reveal(entry);
    },
    show() {
      itemOf ??= new Map(state.scene.map(({ file }, item) => [file, item]));
      byId("size-note").textContent = `${counted(state.scene.length, "shape")}.`;
      listClasses();
      draw();
    },
    keys: [
      ["Click", "Open a shape"],
      ["Drag", "Move it to a class"],
      ["1–9", "Move the shape you point at", /^[1-9]$/, ({ key }) => move(target(), listed[key - 1])],
      ["L", "More like it", /^l$/, () => moreLike(target())],
      ["Delete", "No longer an example", /^(delete|backspace)$/, () => unmark(target())],
      ["/", "Search", /^\/$/, () => byId("query").focus()],
      ["Esc", "Back to all shapes", /^escape$/, () => matches && !gallery.querySelector("dialog[open]") && showMatches()],
    ],
  };
}
