// Reviewing a scan's objects: a close-up for each, and one key to accept, rename, reject, join or split it.
// `page` has the `scan`, the `drawn` points' token, the `chosen` class and the `selection`.
function objectReview(page) {
  const pictures = new Map(), waiting = new WeakMap();  // Addresses by what they show, and each picture's object.
  let partner, counts = new Map(), loading = Promise.resolve();

  // One at a time, and only those in sight, so that an edit never waits behind them.
  const keyOf = ({ instance, points, size }) => [instance, points, ...size].join();
  const watcher = new IntersectionObserver((seen) => {
    for (const { target } of seen.filter(({ isIntersecting }) => isIntersecting)) {
      const object = waiting.get(target);
      watcher.unobserve(target);
      loading = loading.then(() => queue).then(async () => {
        if (target.isConnected && !pictures.has(keyOf(object))) pictures.set(keyOf(object), await ask("picture", { instance: object.instance }));
        if (target.isConnected) target.src = pictures.get(keyOf(object));
      }).catch(() => {});  // The object has gone since.
    }
  });

  const step = (by) => page.scan.visit(cycled(page.scan.listed(), page.scan.visited, by));

  async function change(kind, more = {}) {
    const { visited } = page.scan;
    if (!visited) return say("Choose an object in the list first, or press →.");
    if (waitingFor || !await edit(kind, { instance: visited.instance, ...more })) return undefined;
    const next = page.scan.listed().find(({ reviewed }) => !reviewed);
    return page.scan.visit(["join", "split"].includes(kind) ? page.scan.visited : next);
  }

  async function rename() {
    const { visited } = page.scan, isOther = page.chosen && page.chosen !== state.classes[visited?.label];
    const name = !visited || isOther ? page.chosen?.id : await pickClass(`Rename ${visited.name} ${visited.instance} to`, "Rename");
    if (name || !visited) change("relabel", { name });
  }

  const selections = (preview) => (preview?.count ? { selections: [preview.token] } : {});
  const acts = {
    accept: () => change("accept"),
    rename,
    reject: () => change("reject"),
    join: () => change("join", selections(page.selection ?? partner)),
    split: () => change("split", selections(page.selection)),
  };

  return {
    get partner() { return state.objects.find(({ instance }) => instance === partner?.instance); },
    async onVisit(object) {
      partner = undefined;
      const found = object && await ask("thing", { instance: object.instance, drawn: page.drawn }).catch(() => undefined);
      if (!found || page.scan.visited?.instance !== object.instance) return;
      partner = found;
      page.scan.listObjects();
      page.scan.cloud.show({});
    },
    onObject(row, object) {
      const picture = make("img", { alt: "" }), known = pictures.get(keyOf(object));
      if (known) picture.src = known;
      else { waiting.set(picture, object); watcher.observe(picture); }
      row.prepend(picture);
      if (object !== page.scan?.visited) return;
      const other = page.chosen && page.chosen !== state.classes[object.label] ? ` to ${page.chosen.name}` : "…";
      const joined = page.selection ? "the selection" : partner?.count ? `${object.name} ${partner.instance}` : "";
      const button = (key, title, act, disabled = false) => action(make("span", {}, make("kbd", {}, key), ` ${title}`), act, { disabled, className: "name" });
      add(
        row, "div", { className: "actions" },
        button("Y", "Accept", acts.accept), button("Del", "Reject", acts.reject), button("R", `Rename${other}`, acts.rename),
        button("S", page.selection ? "Split off the selection" : "Split", acts.split), button("J", `Join ${joined}`, acts.join, !joined),
      );
    },
    // Returns the counts that have changed, in words.
    count() {
      const [before, now] = [counts, counts = Map.groupBy(state.objects, ({ name }) => name)], of = (some, name) => some.get(name)?.length ?? 0;
      const changed = [...new Set([...before.keys(), ...now.keys()])].filter((name) => of(before, name) !== of(now, name));
      byId("reviewed").textContent = `${state.objects.filter(({ reviewed }) => reviewed).length} of ${state.objects.length} reviewed`;
      return changed.length ? ` Objects: ${changed.map((name) => `${name} ${of(before, name)} → ${of(now, name)}`).join(", ")}.` : "";
    },
    keys: [
      ["← →", "Previous or next object", /^arrow(left|right)$/, ({ key }) => step(key === "ArrowLeft" ? -1 : 1)],
      ["Y", "Accept it", /^y$/, acts.accept],
      ["Delete", "Reject it", /^(delete|backspace)$/, acts.reject],
      ["R", "Rename it", /^r$/, acts.rename],
      ["J", "Join it to the dashed one, or to the selection", /^j$/, acts.join],
      ["S", "Split it, or split the selection off", /^s$/, acts.split],
    ],
  };
}
