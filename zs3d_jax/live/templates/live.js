// What both live pages do: follow the server, send edits, tell what they changed, and list the keys.
// The server holds the only state. A tab shows what it is told, so two tabs always agree.
const POLL = 400;  // milliseconds
const STOPPED = "The server has stopped. Your edits are kept: run the same command again, and open the address that it prints.";
const CTRL = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";
const MAX_MOVES = 4;  // that are told one by one
const NAME_EDITS = ["add", "only", "remove", "rename"];
const state = {};  // The latest of each part of the server's board.
let revision = 0, showParts, queue = Promise.resolve(), waitingFor = 0;

// The second click of a double-click would land on whatever has taken the button's place.
const action = (title, act, properties = {}) =>
  make("button", { type: "button", onclick: (event) => { event.stopPropagation(); if (event.detail < 2) act(event); }, ...properties }, title);

// One line under the page. It stays until the next, so no change can be missed.
function say(text, { failed = false, actions = [] } = {}) {
  byId("message").replaceChildren(make("span", {}, text), ...actions);
  byId("message").className = failed ? "failed" : "";
}

// The item after or before one, round the ends. From none, it is the first or the last.
function cycled(items, item, by) {
  const index = items.indexOf(item);
  return items.at(index < 0 ? Math.min(0, by) : (index + by) % items.length);
}

const complain = (error) => say(error.message, { failed: true });

function tell(thing, show, more = "") {
  const { told, moves } = state, total = moves.reduce((sum, [, , count]) => sum + count, 0);
  const named = moves.slice(0, MAX_MOVES).map(([from, to, count]) => `${count.toLocaleString("en")} ${from} → ${to}`);
  const detail = total ? `${counted(total, thing)} moved: ${named.join(", ")}${moves.length > MAX_MOVES ? ", and more" : ""}.` : `No ${thing} changed class.`;
  const back = told.is_undo ? "Redo" : "Undo";
  say(`${told.title}. ${detail}${more}`, { actions: [action(back, () => edit(back.toLowerCase())), total ? action("Show", show) : ""] });
}

async function call(path, body, query = "") {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(`${path}${location.search}${query}`, options).catch(() => undefined);
  // A server that was started again has another token.
  const isGone = !reply || reply.status === 403;
  Object.assign(byId("offline"), { textContent: STOPPED, hidden: !isGone });
  if (isGone) throw new Error("That was not done, because the server has stopped.");
  const content = await reply.json().catch(() => ({ error: reply.status === 413 ? "That is too long to send." : STOPPED }));
  if (content.error) throw new Error(content.error);
  return content;
}

async function refresh() {
  const { revision: latest, parts } = await call("state", undefined, `&known=${revision}`);
  if (latest <= revision) return;
  const isFirst = !state.classes;
  revision = latest;
  Object.assign(state, parts);
  showStatus();
  if (parts.classes) await showParts(!isFirst && Boolean(parts.told));
}

// Work is done in the order of the clicks. Resolves to its result, or to nothing if it failed.
function inTurn(work) {
  document.body.classList.toggle("busy", ++waitingFor > 0);
  queue = queue.then(work).catch(complain).finally(() => document.body.classList.toggle("busy", --waitingFor > 0));
  return queue;
}

const send = (path, body) => inTurn(async () => { await call(path, body); await refresh(); return true; });
const edit = async (kind, more) => {
  if (NAME_EDITS.includes(kind) && state.refining) await refined("A change of names");
  return send("edit", { kind, ...more });
};
const ask = async (kind, more) => (await call("ask", { kind, ...more })).result;

// The server would wait too, but nothing else could be done meanwhile.
async function refined(what) {
  say(`${what} waits until every room has its full labels. You can go on editing.`);
  while (state.refining && !state.failure) await new Promise((resolve) => setTimeout(resolve, POLL));
}

async function save() {
  byId("save").textContent = "Saving…";
  if (state.refining) await refined("Save");
  const isSaved = await send("save", {});
  byId("save").textContent = "Save";
  if (isSaved) say(`Saved ${byId("save").dataset.out}, with its edits beside it.`);
}

function showStatus() {
  const { progress, failure, history, notes = [] } = state, isReady = Boolean(history) && !failure;
  [byId("loading").hidden, document.querySelector("main").hidden] = [isReady, !isReady];
  byId("step").textContent = failure ? "This cannot be labelled" : progress?.title ?? "Starting";
  byId("detail").textContent = failure ?? progress?.note ?? "";
  byId("bars").replaceChildren();
  if (!failure && !isReady && !progress?.bars.length) add(byId("bars"), "progress");
  for (const { text, share } of failure || isReady ? [] : progress?.bars ?? []) {
    add(byId("bars"), "progress", { value: share, ariaLabel: text });
    add(byId("bars"), "div", {}, text);
  }
  byId("warnings").hidden = !notes.length;
  byId("warnings").firstElementChild.textContent = counted(notes.length, "note");
  byId("notes").replaceChildren(...notes.map((note) => make("li", {}, note)));
  byId("refining").textContent = state.refining ?? "";
  byId("save").disabled = !isReady;
  if (!history) return;
  for (const [id, verb] of [["undo", "Undo"], ["redo", "Redo"]]) {
    Object.assign(byId(id), { disabled: !history[id], title: history[id] && `${verb} ${history[id]}` });
  }
  const kept = history.edits ? `${counted(history.edits, "edit")} kept on disk` : "No edits yet";
  byId("kept").textContent = `${kept} · ${history.saved ? "all saved to" : "not yet saved to"} ${byId("save").dataset.out}`;
}

// An editor has `show(isChange)`, `added(entries)` and `keys`: rows of [as shown, what it does, pattern, action(event)].
function follow(editor) {
  showParts = editor.show;
  const keys = [
    ...editor.keys,
    ["A", "Add a name", /^a$/, () => byId("new-name").focus()],
    [`${CTRL} Z`, "Undo", /^ctrl z$/, () => byId("undo").click()],
    [`${CTRL} Y`, "Redo", /^ctrl (y|shift z)$/, () => byId("redo").click()],
    [`${CTRL} S`, "Save", /^ctrl s$/, () => byId("save").click()],
  ];
  for (const [shown, text] of keys) byId("keys").append(make("dt", {}, make("kbd", {}, shown)), make("dd", {}, text));
  document.querySelector("aside").append(byId("help"));
  document.querySelector("nav").prepend(byId("adding"));
  // A button that kept the focus after a click would take the next Enter.
  document.addEventListener("pointerup", ({ target }) => setTimeout(() => target.closest("dialog, select") || target.closest("button")?.blur()));
  document.onkeydown = (event) => {
    const control = event.ctrlKey || event.metaKey ? `ctrl ${event.shiftKey ? "shift " : ""}` : "";
    const pressed = control + event.key.toLowerCase(), isTyping = event.target.matches("input:not([type=checkbox], [type=range]), select");
    if (isTyping && pressed === "escape") event.target.blur();
    const act = keys.find(([, , pattern]) => pattern?.test(pressed))?.[3];
    const isOwn = event.target.matches(pressed === "enter" ? "button, summary, .class" : "[type=range]") && /^(enter|arrow)/.test(pressed);
    if (!act || !state.classes || event.altKey || isOwn || byId("asking").open || (isTyping && pressed !== "ctrl s")) return;
    if (pressed !== "escape") event.preventDefault();
    act(event);
  };
  byId("undo").onclick = () => edit("undo");
  byId("redo").onclick = () => edit("redo");
  byId("save").onclick = save;
  byId("adding").onsubmit = (event) => { event.preventDefault(); addNames(event.submitter?.value ?? "add", editor.added); };
  (async function poll() {
    if (!waitingFor) await (queue = queue.then(refresh).catch((error) => byId("offline").hidden && complain(error)));
    setTimeout(poll, POLL);
  })();
}
