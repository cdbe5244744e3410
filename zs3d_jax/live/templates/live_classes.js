// The list of classes, on both live pages: adding, renaming and removing names, and their number keys.
const keyed = new Set();  // The ids of the classes in use, in the order of their keys.
const entryOf = (id) => state.classes.find((entry) => entry.id === id);

function keyedClasses() {
  const entries = new Map(state.classes.map((entry) => [entry.id, entry]));
  return [...keyed].flatMap((id) => entries.get(id) ?? []);
}

// A class keeps its key once it has one, and an empty one gets none until it is wanted.
function classesInOrder(isUsed) {
  for (const entry of state.classes) if (isUsed(entry)) keyed.add(entry.id);
  return [...keyedClasses(), ...state.classes.filter(({ id }) => !keyed.has(id))];
}

// Resolves to the control's value, or to nothing if the user cancels.
function prompted(title, control, verb) {
  const dialog = byId("asking"), cancel = action("Cancel", () => dialog.close(""));
  dialog.replaceChildren(make("form", { method: "dialog" }, make("label", {}, title, control), make("button", { value: "yes", className: "primary" }, verb), cancel));
  control.onkeydown = (event) => { if (event.key === "Enter") { event.preventDefault(); dialog.close("yes"); } };
  dialog.returnValue = "";
  dialog.showModal();
  control.select?.();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue ? control.value : undefined); });
}

function pickClass(title, verb) {
  const rest = state.classes.filter(({ id }) => !keyed.has(id)).sort((a, b) => a.name.localeCompare(b.name));
  return prompted(title, make("select", {}, ...[...keyedClasses(), ...rest].map(({ id, name }) => new Option(name, id))), verb);
}

async function renameClass({ id, name }) {
  const to = (await prompted(`Rename “${name}” to`, make("input", { value: name }), "Rename"))?.trim(), order = [...keyed];
  if (!to || to === id) return;
  keyed.clear();
  for (const one of order) for (const own of one === id ? [id, to] : [one]) keyed.add(own);
  edit("rename", { name: id, to });
}

// `kind` is `add`, or `only` to replace the list. A name that is already there is listed, and is no error.
async function addNames(kind, onAdded) {
  const name = byId("new-name").value, typed = name.split(",").map((one) => one.trim().toLowerCase()).filter(Boolean);
  const before = new Set(state.classes.map(({ id }) => id)), isTyped = ({ id }) => typed.includes(id.toLowerCase());
  const isKnown = kind === "add" && typed.length && state.classes.filter(isTyped).length === typed.length;
  if (!isKnown && !await edit(kind, { name })) return;
  const entries = state.classes.filter((entry) => isTyped(entry) || !before.has(entry.id));
  if (kind === "only") keyed.clear();
  for (const { id } of entries) keyed.add(id);
  byId("new-name").value = "";
  document.activeElement.blur();
  onAdded(entries);
}

// Makes a class's line clickable, and gives it its key and its buttons.
function finishClass(line, entry, onChoose) {
  const key = keyedClasses().indexOf(entry) + 1, choose = ({ target, detail }) => detail > 1 || target.matches("input, button") || onChoose(entry);
  const button = (sign, verb, act) => action(sign, act, { title: `${verb} ${entry.name}`, ariaLabel: `${verb} ${entry.name}` });
  line.classList.add("class");
  Object.assign(line, { tabIndex: 0, onclick: choose, onkeydown: (event) => event.key === "Enter" && choose(event) });
  line.prepend(make("kbd", {}, key > 0 && key < 10 ? key : ""));
  if (entry.fixed) return;
  const remove = () => waitingFor || edit("remove", { name: entry.id });
  add(line, "span", { className: "buttons" }, button("✎", "Rename", () => renameClass(entry)), button("×", "Remove", remove));
}
