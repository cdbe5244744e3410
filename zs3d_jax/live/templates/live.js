// What both live pages do: follow the server, send edits, and list the classes and the keys.
// The server holds the only state. A tab shows what it is told, so two tabs always agree.
const POLL = 400;  // milliseconds
const STOPPED = "The server has stopped. Your edits are kept: run the same command again, and open the address that it prints.";
const CTRL = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";
const state = {};  // The latest of each part of the server's board.
let revision = 0, showParts, queue = Promise.resolve(), waitingFor = 0, fading;

function say(text, failed = false) {
  Object.assign(byId("message"), { textContent: text, hidden: !text, className: failed ? "failed" : "", onclick: () => say("") });
  clearTimeout(fading);
  if (!failed) fading = setTimeout(() => say(""), 6000);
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
  revision = latest;
  Object.assign(state, parts);
  showStatus();
  if (state.labels && (parts.labels || parts.objects)) showParts(parts);
}

// Requests go one after another, in the order of the clicks. Resolves to the reply, or to nothing if it failed.
function send(path, body) {
  document.body.classList.toggle("busy", ++waitingFor > 0);
  queue = queue.then(async () => {
    say("");
    const reply = await call(path, body);
    await refresh();
    return reply;
  }).catch((error) => say(error.message, true)).finally(() => document.body.classList.toggle("busy", --waitingFor > 0));
  return queue;
}

const edit = (kind, more) => send("edit", { kind, ...more });
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

async function save() {
  byId("save").textContent = "Saving…";
  const reply = await send("save", {});
  byId("save").textContent = "Save";
  if (reply) say(`Saved ${byId("save").dataset.out}, with its names and examples beside it.`);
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
    add(byId("bars"), "div", { textContent: text });
  }
  byId("warnings").hidden = !notes.length;
  byId("notes").replaceChildren();
  for (const textContent of notes) add(byId("notes"), "li", { textContent });
  byId("save").disabled = !isReady;
  if (!history) return;
  for (const [id, verb] of [["undo", "Undo"], ["redo", "Redo"]]) {
    Object.assign(byId(id), { disabled: !history[id], title: history[id] && `${verb} ${history[id]}` });
  }
  const kept = history.edits ? `${counted(history.edits, "edit")} kept on disk` : "No edits yet";
  byId("kept").textContent = `${history.reopened ? "Starts from the saved labels · " : ""}${kept} · ${history.saved ? "saved to" : "Save writes"} ${byId("save").dataset.out}`;
}

// Makes a class's line clickable, and gives it its key, its count of examples and a button that removes it.
function finishClass(line, entry, index, onChoose) {
  line.classList.add("class");
  Object.assign(line, { tabIndex: 0, onclick: ({ target }) => target.matches("input, button") || onChoose(entry) });
  line.onkeydown = ({ key, target }) => key === "Enter" && target === line && onChoose(entry);
  line.prepend(add(line, "kbd", { textContent: index < 9 ? index + 1 : "" }));
  const badge = { className: "examples", textContent: entry.examples, title: counted(entry.examples, "example") };
  if (entry.examples) line.querySelector(".share").before(add(line, "span", badge));
  const title = `Remove ${entry.name}`, onclick = () => edit("remove", { name: entry.id });
  add(line, "button", { className: "remove", textContent: "×", title, ariaLabel: title, disabled: entry.fixed, onclick });
}

// An editor has `show(parts)`, `added(entry)` and `keys`: rows of [as shown, what it does, pattern, action(event)].
function follow(editor) {
  showParts = editor.show;
  const keys = [
    ...editor.keys,
    ["A", "Add a name", /^a$/, () => byId("new-name").focus()],
    [`${CTRL} Z`, "Undo", /^ctrl z$/, () => byId("undo").click()],
    [`${CTRL} Y`, "Redo", /^ctrl (y|shift z)$/, () => byId("redo").click()],
    [`${CTRL} S`, "Save", /^ctrl s$/, () => byId("save").click()],
  ];
  for (const [shown, textContent] of keys) {
    add(add(byId("keys"), "dt"), "kbd", { textContent: shown });
    add(byId("keys"), "dd", { textContent });
  }
  document.querySelector("aside").append(byId("help"));
  document.onkeydown = (event) => {
    const control = event.ctrlKey || event.metaKey ? `ctrl ${event.shiftKey ? "shift " : ""}` : "";
    const pressed = control + event.key.toLowerCase();
    const isTyping = event.target.matches("input:not([type=checkbox], [type=range]), select");
    if (isTyping && pressed === "escape") event.target.blur();
    const action = keys.find(([, , pattern]) => pattern?.test(pressed))?.[3];
    if (!action || !state.labels || event.altKey || (isTyping && pressed !== "ctrl s")) return;
    if (pressed !== "escape") event.preventDefault();
    action(event);
  };
  byId("undo").onclick = () => edit("undo");
  byId("redo").onclick = () => edit("redo");
  byId("save").onclick = save;
  byId("adding").onsubmit = async (event) => {
    event.preventDefault();
    const before = new Set(state.labels.classes.map(({ id }) => id));
    const name = byId("new-name").value, known = state.labels.classes.find(({ id }) => id?.toLowerCase() === name.trim().toLowerCase());
    if (!known && !await edit("add", { name })) return;
    byId("new-name").value = "";
    byId("new-name").blur();
    editor.added(known ?? state.labels.classes.findLast(({ id }) => !before.has(id)));
  };
  (async function poll() {
    if (!waitingFor) await refresh().catch((error) => byId("offline").hidden && say(error.message, true));
    setTimeout(poll, POLL);
  })();
}
