"use strict";
// Text from results.json reaches the document only through `make`, which never parses it.

const { cells, pool, lines } = JSON.parse(document.getElementById("evidence").textContent);
const dialog = document.getElementById("cell");
const filters = document.getElementById("filters");
const cases = [...document.querySelectorAll(".case")];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// The cells that one link stands for: those of a release's environments that agree.
const namesOf = (link) => `${link.getAttribute("href")} ${link.dataset.also ?? ""}`.trim().split(" ").map((name) => name.slice(1));
const shared = (cell, field) => pool[cell[field]] ?? [];
const pieces = (indexes = []) => indexes.map((index) => pool[index]);

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function setOpen(body, open) {
  body.classList.toggle("open", open);
  body.querySelector("button").setAttribute("aria-expanded", open);
}

// The age is worked out here, so that a page which is no longer rebuilt still tells the truth.
function showAge(element) {
  const [newest, oldest] = ["newest", "oldest"].map((end) => Math.floor((Date.now() - Date.parse(element.dataset[end])) / 86400e3));
  if (Number.isNaN(newest + oldest)) return;
  const ago = (days) => (days < 1 ? "today" : `${days} day${days === 1 ? "" : "s"} ago`);
  element.textContent = oldest === newest ? `Measured ${ago(newest)}.` : `Last measured ${ago(newest)}, the oldest cells ${ago(oldest)}.`;
  element.classList.toggle("stale", newest > 7);
}

document.querySelectorAll("#age").forEach(showAge);

// A cell's evidence

const facts = (pairs) => make("dl", {}, pairs.map(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]));
const part = (title, present, ...children) => Boolean(present) && [make("h3", {}, title), children];

function command(words) {
  const text = pieces(words).join(" ");
  const shown = make("pre", {}, text);
  const button = make("button", { type: "button" }, "Copy");
  button.onclick = () => {
    // Selected as well, for a browser that keeps its clipboard from this page.
    getSelection().selectAllChildren(shown);
    navigator.clipboard?.writeText(text).then(() => (button.textContent = "Copied"), () => {});
  };
  return make("div", { className: "command" }, shown, button);
}

function attempt({ title, texts }) {
  const boxes = texts.map(([name, text], index) =>
    make("details", { open: index === 0 || name === "stderr" }, make("summary", {}, name), make("pre", {}, pool[text].replaceAll("\0", ""))));
  return [make("h4", {}, title), boxes];
}

function night([date, word, tone, counts]) {
  return make("li", { className: `chip ${tone}` }, counts || word, make("small", {}, date));
}

function evidence(name, link) {
  const [caseName, variant, environment] = name.split("/").map(decoded);
  const title = make("h2", { id: "cell-title" }, `${caseName}/${variant} in ${environment}`);
  if (!Object.hasOwn(cells, name)) {
    return [title, make("p", {}, "This table has no such cell. It was skipped, or is no longer in the matrix.")];
  }
  const cell = cells[name];
  const verdict = pool[cell.verdict];
  const [attempts, history, packages, measured] = ["attempts", "history", "packages", "facts"].map((f) => shared(cell, f));
  const row = link?.closest("tr");
  const about = [["Variant", row?.querySelector("th small")?.textContent], ["Runs", row?.dataset.command]];
  const alike = (link ? namesOf(link) : []).filter((other) => other !== name).map((other) => make("li", {}, make("a", { href: `#${other}` }, decoded(other.split("/")[2]))));
  return [
    title,
    make("p", { className: "verdict" },
      make("span", { className: `chip ${verdict.tone}` }, verdict.word + verdict.signs), " ",
      verdict.counts && make("b", {}, `${verdict.counts} `),
      make("span", { className: "soft" }, `(${verdict.meaning})`)),
    facts([...verdict.remarks, ...about.filter(([, text]) => text)]),
    part("Evidence", "evidence" in cell, shared(cell, "evidence").map(([said, lines]) => [make("p", {}, said), lines && make("pre", {}, lines)])),
    part("Repeat it", cell.repeat, command(cell.repeat),
      cell.shell && [make("p", { className: "soft" }, "Or open a shell there:"), command(cell.shell)]),
    part("Stack", "frames" in cell, make("pre", {}, pool[cell.frames])),
    part("Attempts", attempts.length, attempts.map(attempt)),
    part("Earlier runs, oldest first", history.length, make("ol", { className: "nights" }, pieces(history).map(night))),
    part("The same outcome in", alike.length, make("ul", { className: "siblings" }, alike)),
    part("Measured", measured.length, facts(pieces(measured))),
    part(`Packages (${packages.length})`, packages.length,
      make("ul", { className: "packages" }, packages.map((pair) => make("li", {}, pair.join(" ")))),
      shared(cell, "repairs").map((note) => make("p", { className: "soft" }, note))),
  ];
}

function follow() {
  const address = location.hash.slice(1);
  const parts = address.split("/");
  if (address.startsWith("case:") || parts.length !== 3) {
    dialog.close();
    const body = document.getElementById(decoded(address));
    if (body?.matches(".case")) setOpen(body, true);
    return;
  }
  // Mail and chat programs encode an address in their own ways.
  const plain = parts.map(decoded).join("\n");
  const same = (name) => name.split("/").map(decoded).join("\n") === plain;
  const name = Object.hasOwn(cells, address) ? address : Object.keys(cells).find(same) ?? address;
  const link = document.querySelector(`.variant a:is([href="#${CSS.escape(name)}"], [data-also~="#${CSS.escape(name)}"])`);
  if (link && !dialog.open && !document.activeElement.closest("td, .notices")) {
    setOpen(link.closest(".case"), true);
    link.scrollIntoView({ block: "center", inline: "center" });
    link.focus();
  }
  document.getElementById("cell-body").replaceChildren(make("div", {}, evidence(name, link)));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

dialog.addEventListener("close", () => {
  if (!dialog.open && location.hash.split("/").length === 3) history.replaceState(null, "", location.href.split("#")[0]);
});
dialog.addEventListener("click", (event) => {
  if (event.target === dialog && event.clientX < dialog.getBoundingClientRect().left) dialog.close();
});
addEventListener("hashchange", follow);

// Filters

const lowered = new Map();

function searchable(index) {
  if (!lowered.has(index)) lowered.set(index, [pool[index] ?? ""].flat(Infinity).join(" ").toLowerCase());
  return lowered.get(index);
}

function cellMatches(name, outcome, words, version) {
  const cell = cells[name];
  const { word, tone, signs, remarks } = pool[cell.verdict];
  const isBad = tone === "crash" || tone === "stopped";
  if (outcome && outcome !== word && !signs.includes(outcome) && !(outcome === "bad" && isBad)) return false;
  if (!words.length) return true;
  const said = remarks.filter(([kind]) => kind !== "Expected").map(([, text]) => text);
  const own = [decoded(name), version, word, ...said].join(" ").toLowerCase();
  const texts = [cell.frames, ...shared(cell, "attempts").flatMap((each) => each.texts.map(([, text]) => text))];
  return words.every((wanted) => own.includes(wanted) || texts.some((text) => searchable(text).includes(wanted)));
}

function filterCase(body, outcome, words) {
  const group = body.closest(".group");
  const without = (wanted, ...elements) =>
    wanted.filter((word) => !elements.some((element) => element?.textContent.toLowerCase().includes(word)));
  const caseWords = without(words, body.querySelector("button"), body.querySelector("h3"), group.querySelector("h2"));
  const narrowed = Boolean(outcome) || caseWords.length > 0;
  const releases = [...group.querySelectorAll("thead th")].map((label) => label.textContent);
  const matching = new Set();
  let rows = 0;
  for (const row of body.querySelectorAll(".variant")) {
    const rowWords = without(caseWords, row.firstElementChild);
    row.hidden = narrowed;
    for (const link of row.querySelectorAll("td a")) {
      const column = link.parentElement.cellIndex;
      const matches = !narrowed || namesOf(link).some((name) => cellMatches(name, outcome, rowWords, releases[column]));
      link.classList.toggle("dim", !matches);
      if (matches) matching.add(column);
      row.hidden &&= !matches;
    }
    rows += !row.hidden;
  }
  for (const place of body.querySelectorAll(".overall td")) place.classList.toggle("dim", narrowed && !matching.has(place.cellIndex));
  return rows > 0;
}

let openedByFilter = [];

function applyFilters() {
  const chosen = Object.fromEntries(new FormData(filters));
  const words = chosen.text.toLowerCase().split(/\s+/).filter(Boolean);
  for (const body of cases) {
    const wanted = !chosen.package || JSON.parse(body.dataset.packages).includes(chosen.package);
    body.hidden = !(wanted && filterCase(body, chosen.outcome, words));
  }
  for (const group of document.querySelectorAll(".group")) group.hidden = !group.querySelector(".case:not([hidden])");
  const shown = cases.filter((body) => !body.hidden);
  // A match may be in a variant that the case's own row does not show.
  openedByFilter.forEach((body) => setOpen(body, false));
  const opens = (chosen.outcome || words.length) && shown.length <= 10;
  openedByFilter = opens ? shown.filter((body) => !body.classList.contains("open")) : [];
  openedByFilter.forEach((body) => setOpen(body, true));
  const query = new URLSearchParams(Object.entries(chosen).filter(([, value]) => value)).toString();
  document.getElementById("matches").textContent = query && `${shown.length} of ${cases.length} cases match.`;
  history.replaceState(null, "", Object.assign(new URL(location), { search: query }));
}

filters.addEventListener("input", applyFilters);
filters.addEventListener("change", (event) => event.target.matches("select") && applyFilters());
filters.addEventListener("submit", (event) => event.preventDefault());

// Buttons and keys

document.addEventListener("click", ({ target }) => {
  if (target.matches(".overall button")) {
    setOpen(target.closest(".case"), target.getAttribute("aria-expanded") !== "true");
  } else if (target.id === "open-all") {
    const open = target.classList.toggle("on");
    cases.forEach((body) => setOpen(body, open));
    target.textContent = open ? "Close all cases" : "Open all cases";
  }
});

function neighbour(control, key) {
  const place = control.closest("td, th");
  const across = key === "ArrowLeft" || key === "ArrowRight";
  const rows = across ? [] : [...place.closest("table").querySelectorAll(".overall, .variant")];
  const line = across ? [...place.parentElement.cells] : rows.map((row) => row.cells[place.cellIndex]);
  const controls = line.flatMap((other) => [...other.querySelectorAll("a, button")]);
  if (key === "ArrowLeft" || key === "ArrowUp") controls.reverse();
  return controls.slice(controls.indexOf(control) + 1).find((other) => other.offsetParent);
}

document.addEventListener("keydown", (event) => {
  if (dialog.open || event.altKey || event.ctrlKey || event.metaKey) return;
  const place = event.target.closest(":is(.overall, .variant) > *");
  if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    filters.elements.text.focus();
  } else if (place && event.key.startsWith("Arrow")) {
    neighbour(event.target, event.key)?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

const asked = [...new URLSearchParams(location.search)].filter(([name]) => ["package", "outcome", "text"].includes(name));
for (const [name, value] of asked) {
  const field = filters.elements[name];
  if (name === "text" || [...field.options].some((option) => option.value === value)) field.value = value;
}
if (asked.length) applyFilters();
follow();
